//! Loops in a block of Thumb assembly.

pub use crate::isa::assembler::Assembler;
use crate::schedule::Scheduler;

/// The number of Thumb-1 instructions that a conditional branch reaches over, and that a plain one does.
const CONDITIONAL_REACH: usize = 122;
const JUMP_REACH: usize = 1000;

impl Assembler {
    pub fn thumb1() -> Self {
        let mut assembler = Self::default();
        assembler.has_short_branches = true;
        assembler
    }

    /// Emits a loop that runs `step` `count` times, unrolled at most `room` times.
    ///
    /// Each step advances its own pointers, so the first iteration can jump into the middle of the body, as in Duff's
    /// device. `compare` returns the lines that set the Z flag once the last step is done.
    pub fn repeat(
        &mut self,
        step: &[String],
        count: usize,
        room: usize,
        compare: impl FnOnce(&mut Self) -> Vec<String>,
    ) {
        let room = if self.has_short_branches { room.min(JUMP_REACH / step.len()) } else { room };
        let passes = count.div_ceil(room.max(1));
        if passes <= 1 {
            return self.extend((0..count).flat_map(|_| step.iter().cloned()));
        }
        let copies = count.div_ceil(passes);
        let skipped = (copies - count % copies) % copies;
        if skipped > 0 {
            self.lines.push("b 2f".to_owned());
        }
        self.looping(passes, |this| {
            this.lines.push("1:".to_owned());
            for copy in 0..copies {
                if copy == skipped && skipped > 0 {
                    this.lines.push("2:".to_owned());
                }
                this.lines.extend_from_slice(step);
            }
            let compare = compare(this);
            let is_far = this.has_short_branches && copies * step.len() + compare.len() > CONDITIONAL_REACH;
            let branch: &[&str] = if is_far { &["beq 3f", "b 1b", "3:"] } else { &["bne 1b"] };
            this.extend(compare.into_iter().chain(branch.iter().map(|&line| line.to_owned())));
        });
    }

    /// As [`Self::repeat`], but the steps of an iteration overlap. No jump can then enter them, so any remainder follows
    /// the loop. `compare` is given the number of steps that the loop does.
    pub fn repeat_overlapped(
        &mut self,
        scheduler: &Scheduler,
        [prologue, step]: [&[String]; 2],
        (count, room): (usize, usize),
        compare: impl FnOnce(&mut Self, usize) -> Vec<String>,
    ) {
        let steps = |count: usize| vec![step; count].concat();
        if count <= room.max(1) {
            return self.extend(scheduler.lines(&[prologue, &steps(count)].concat()));
        }
        let copies = (1..=room).rfind(|copies| copies + count % copies <= room).unwrap_or(1);
        self.extend(scheduler.lines(prologue));
        self.looping(count / copies, |this| {
            this.lines.push("1:".to_owned());
            this.extend(scheduler.lines(&steps(copies)));
            let compare = compare(this, count - count % copies);
            this.extend(compare);
            this.lines.push("bne 1b".to_owned());
        });
        self.extend(scheduler.lines(&steps(count % copies)));
    }
}

/// Splits a listing at its semicolons.
pub fn lines(listing: &str) -> Vec<String> {
    listing.split(';').map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}
