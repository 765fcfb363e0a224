//! The loops of the [SWAR tiles](crate::isa::swar) for Thumb cores without the DSP extension. Each uses every register.

use tinsmith_loops::{Builder, Expr};

use super::Assembler;
use crate::isa::Job;
use crate::isa::swar::{HALF_RANGE, Loops, PAIR_GROUP, SplitSum};

/// Roughly, the bytes of code around a loop that start and finish its four sums.
const THUMB1_EPILOGUE_BYTES: usize = 360;
const THUMB2_EPILOGUE_BYTES: usize = 200;

/// One loop. `r7` points to the weights. The first sum is in `r8` and `r9`, and the second in `r10` and `r11`.
struct Loop<'a> {
    /// The register that points to the inputs, and its first value.
    inputs: (&'static str, &'a Expr),
    /// A register that holds a literal throughout.
    literal: Option<(&'static str, i32)>,
    group: Vec<String>,
    /// The number of depth positions in a group.
    depth: usize,
}

impl Loop<'_> {
    fn emit(self, b: &mut Builder, job: &Job, sums: [SplitSum; 2], is_thumb1: bool) {
        let mut assembler = if is_thumb1 { Assembler::thumb1() } else { Assembler::default() };
        assembler.in_out("{r7}", job.constants);
        assembler.consume(b, &format!("{{{}}}", self.inputs.0), self.inputs.1.clone());
        let halves = sums.iter().flat_map(|sum| [sum.both, sum.high]);
        for (register, var) in ["{r8}", "{r9}", "{r10}", "{r11}"].into_iter().zip(halves) {
            assembler.in_out(register, var);
        }
        if let Some((register, literal)) = self.literal {
            assembler.input(&format!("{{{register}}}"), literal.into());
        }
        let is_free =
            |register: &&str| *register != self.inputs.0 && self.literal.is_none_or(|held| held.0 != *register);
        assembler.clobber(["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r12", "lr"].into_iter().filter(is_free));

        let (epilogue, line) = if is_thumb1 { (THUMB1_EPILOGUE_BYTES, 2) } else { (THUMB2_EPILOGUE_BYTES, 4) };
        let room = job.code_budget.saturating_sub(epilogue) / (line * self.group.len());
        assembler.repeat(&self.group, job.depth / self.depth, room, |assembler| {
            let end = assembler.on_stack(job.constants.at(job.depth * job.width));
            vec![format!("ldr r0, {end}"), "cmp r7, r0".to_owned()]
        });
        assembler.finish(b);
    }
}

/// Splits a listing at its semicolons.
fn lines(listing: &str) -> Vec<String> {
    listing.split(';').map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}

pub struct Thumb2Loops;

impl Loops for Thumb2Loops {
    fn pair_pixels(&self) -> &'static [usize] {
        &[2]
    }

    fn pair_cycles(&self, _: usize) -> f64 {
        35.0
    }

    /// `r0` to `r3` hold the inputs. The first weight's register takes the group.
    fn pixel_pairs(&self, b: &mut Builder, job: &Job, sums: &[[SplitSum; 2]]) {
        let channel = |both: &str, high: &str| {
            format!(
                "ldrsb r4, [r7], #1; ldrsb r5, [r7], #1; ldrsb r6, [r7], #1; ldrsb lr, [r7], #1;
                 mul r4, r0, r4; mla r4, r1, r5, r4; mla r4, r2, r6, r4; mla r4, r3, lr, r4;
                 add r4, r4, #{HALF_RANGE}; add {both}, r4; add {high}, {high}, r4, asr #16;"
            )
        };
        let inputs = "ldr r0, [r12], #4; ldr r1, [r12], #4; ldr r2, [r12], #4; ldr r3, [r12], #4;";
        let group = lines(&[inputs, &channel("r8", "r9"), &channel("r10", "r11")].concat());
        Loop { inputs: ("r12", &job.scratch), literal: None, group, depth: PAIR_GROUP }.emit(b, job, sums[0], false);
    }

    fn quads(&self) -> usize {
        1
    }

    fn quad_cycles(&self, group: usize, _: usize) -> f64 {
        9.0 * group as f64 + 9.0
    }

    /// `r4` sums the whole words, `r5` their odd bytes, and `r6` the inputs.
    fn channel_quads(&self, b: &mut Builder, job: &Job, depth: usize, sums: &[[SplitSum; 2]]) {
        let loads = "ldrsb r0, [r12], #1; ldr r1, [r7], #4; ldrsb r2, [r12], #1; ldr r3, [r7], #4;";
        let first = "mul r4, r0, r1; and r1, lr, r1, lsr #8; mul r5, r0, r1; add r6, r0, r2;";
        let later = "mla r4, r0, r1, r4; and r1, lr, r1, lsr #8; mla r5, r0, r1, r5; add r6, r0; add r6, r2;";
        let second = "mla r4, r2, r3, r4; and r3, lr, r3, lsr #8; mla r5, r2, r3, r5;";
        let finish = format!(
            "add r6, r6, r6, lsl #16; rsb r6, r6, #{}; sub r4, r4, r5, lsl #8;
             add r4, r4, r6, lsl #7; add r8, r4; add r9, r9, r4, asr #16;
             add r5, r5, r6, lsl #7; add r10, r5; add r11, r11, r5, asr #16;",
            HALF_RANGE >> 7
        );
        let rest = [loads, later, second].concat().repeat(depth / 2 - 1);
        let group = lines(&[loads, first, second, &rest, &finish].concat());
        Loop { inputs: ("r12", &job.inputs), literal: Some(("lr", 0x00FF_00FF)), group, depth }
            .emit(b, job, sums[0], false);
    }
}

pub struct Thumb1Loops;

impl Loops for Thumb1Loops {
    fn pair_pixels(&self) -> &'static [usize] {
        &[2]
    }

    fn pair_cycles(&self, _: usize) -> f64 {
        44.0
    }

    /// `r0` to `r3` hold the inputs, `r4` a word of weights, and `r6` the group.
    fn pixel_pairs(&self, b: &mut Builder, job: &Job, sums: &[[SplitSum; 2]]) {
        let channel = |both: &str, high: &str| {
            format!(
                "ldm r7!, {{r4}}; sxtb r6, r4; muls r6, r0, r6; asrs r5, r4, #24; muls r5, r3, r5; adds r6, r5;
                 rev16 r4, r4; sxtb r5, r4; muls r5, r1, r5; adds r6, r5; asrs r4, r4, #24; muls r4, r2, r4; adds r6, r4;
                 add r6, lr; add {both}, r6; asrs r6, r6, #16; add {high}, r6;"
            )
        };
        let inputs = "mov r4, r12; ldm r4!, {r0-r3}; mov r12, r4;";
        let group = lines(&[inputs, &channel("r8", "r9"), &channel("r10", "r11")].concat());
        let literal = Some(("lr", HALF_RANGE));
        Loop { inputs: ("r12", &job.scratch), literal, group, depth: PAIR_GROUP }.emit(b, job, sums[0], true);
    }

    fn quads(&self) -> usize {
        1
    }

    fn quad_cycles(&self, group: usize, _: usize) -> f64 {
        12.0 * group as f64 + 18.0
    }

    /// `r3` sums the whole words, `r4` their odd bytes, and `r12` the inputs.
    fn channel_quads(&self, b: &mut Builder, job: &Job, depth: usize, sums: &[[SplitSum; 2]]) {
        let first = "ldrb r0, [r6]; sxtb r0, r0; mov r12, r0; ldm r7!, {r3};
                     lsrs r4, r3, #8; ands r4, r5; muls r4, r0, r4; muls r3, r0, r3;";
        let later = |position: usize| {
            format!(
                "ldrb r0, [r6, #{position}]; sxtb r0, r0; add r12, r0; ldm r7!, {{r1}};
                 lsrs r2, r1, #8; ands r2, r5; muls r2, r0, r2; adds r4, r2; muls r1, r0, r1; adds r3, r1;"
            )
        };
        // The correction is 128 times `256 - total - (total << 16)`, where 256 stands for half the range.
        let finish = format!(
            "adds r6, #{depth}; mov r0, r12; lsls r0, r0, #16; add r0, r12; subs r0, #128; subs r0, #128; lsls r0, r0, #7;
             lsls r1, r4, #8; subs r3, r1; subs r3, r0; add r8, r3; asrs r3, r3, #16; add r9, r3;
             subs r4, r0; add r10, r4; asrs r4, r4, #16; add r11, r4;"
        );
        let group = lines(&[first, &String::from_iter((1..depth).map(later)), &finish].concat());
        Loop { inputs: ("r6", &job.inputs), literal: Some(("r5", 0x00FF_00FF)), group, depth }
            .emit(b, job, sums[0], true);
    }
}
