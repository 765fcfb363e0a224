//! Counts the instructions of each step of a library with hooks. `profile.c` defines what the firmware writes.

use std::collections::BTreeMap;

use crate::{Board, Error, Firmware, RunOptions};

/// At 128 ns an instruction, a timer of 16 MHz or more ticks twice for each, so a short step's count is exact.
const ICOUNT_SHIFT: u32 = 7;

/// The size of `struct step`.
const STEP_SIZE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// By the number that the hooks were given.
    pub layers: BTreeMap<usize, Tally>,
    pub moves: Tally,
    /// In the order that they ran.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// None for a move.
    pub layer: Option<usize>,
    pub instructions: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub steps: u64,
    /// Without the hooks' own.
    pub instructions: u64,
}

impl Board {
    pub fn counts_instructions(&self) -> bool {
        self.runner().is_ok_and(|runner| runner.qemu.is_some())
    }
}

impl Firmware {
    /// Runs one sample, on a library that calls the hooks.
    ///
    /// # Panics
    /// If the sample has the wrong size, or the board does not count instructions.
    pub fn profile(&mut self, sample: &[u8], options: &RunOptions) -> Result<Profile, Error> {
        let (results, finished) = self.launch(&[sample.to_vec()], options, ICOUNT_SHIFT)?;
        let Some(end) = results.len().checked_sub(self.result_size()).filter(|_| finished.success) else {
            return Err(Error::Stopped { sample: 0, log: finished.log });
        };
        self.outcome(0, &results[end..])?;

        let qemu = self.board.qemu.as_ref().expect("the board counts instructions");
        let mut steps = results[..end].as_chunks::<STEP_SIZE>().0.iter().map(|step| {
            let [layer, ticks] = std::array::from_fn(|field| u64::from_le_bytes(step.as_chunks().0[field]));
            (layer.cast_signed(), qemu.instructions(ticks, ICOUNT_SHIFT))
        });
        let (_, hooks) = steps.next().unwrap_or_default();
        let mut profile = Profile::default();
        for (layer, instructions) in steps {
            let step = Step { layer: layer.try_into().ok(), instructions: instructions.saturating_sub(hooks) };
            let tally = match step.layer {
                Some(layer) => profile.layers.entry(layer).or_default(),
                None => &mut profile.moves,
            };
            tally.steps += 1;
            tally.instructions += step.instructions;
            profile.steps.push(step);
        }
        Ok(profile)
    }
}
