//! Counts the instructions of each step of a library with hooks. `profile.c` defines what the firmware writes.

use crate::{Board, Error, Firmware, RunOptions};

/// At 128 ns an instruction, a timer of 16 MHz or more ticks twice for each, so a short step's count is exact.
const ICOUNT_SHIFT: u32 = 7;

/// The size of `struct step`.
const STEP_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The layer number that the hooks were given, or `None` for a step that only moves data.
    pub layer: Option<usize>,
    /// The step's instructions, excluding those of the hooks.
    pub instructions: u64,
}

impl Board {
    pub fn counts_instructions(&self) -> bool {
        self.runner().is_ok_and(|runner| runner.qemu.is_some())
    }
}

impl Firmware {
    /// Runs the samples on a library that calls the hooks, and gives the steps of the last one in order.
    ///
    /// # Panics
    /// If there is no sample, one has the wrong size, or the board does not count instructions.
    pub fn profile(&mut self, samples: &[Vec<u8>], options: &RunOptions) -> Result<Vec<Step>, Error> {
        let last = samples.len() - 1;
        // The number of steps depends on the data, so a run without the last sample shows where its steps start.
        let start = if last == 0 { 0 } else { self.launch(&samples[..last], options, ICOUNT_SHIFT)?.0.len() };
        // The whole run comes last, so that it is the one whose files a plugin leaves.
        let (results, finished) = self.launch(samples, options, ICOUNT_SHIFT)?;
        let Some(end) = results.len().checked_sub(self.result_size()).filter(|_| finished.success) else {
            return Err(Error::Stopped { sample: last, log: finished.log });
        };
        self.outcome(last, &results[end..])?;

        let qemu = self.board.qemu.as_ref().expect("the board counts instructions");
        let step = |step: &[u8; STEP_SIZE]| {
            let [layer, ticks] = std::array::from_fn(|field| u64::from_le_bytes(step.as_chunks().0[field]));
            (layer.cast_signed(), qemu.instructions(ticks, ICOUNT_SHIFT))
        };
        let mut steps = results[start..end].as_chunks().0.iter().map(step);
        let (_, hooks) = steps.next().unwrap_or_default();
        let without_hooks = |(layer, count): (i64, u64)| Step {
            layer: layer.try_into().ok(),
            instructions: count.saturating_sub(hooks),
        };
        Ok(steps.map(without_hooks).collect())
    }
}
