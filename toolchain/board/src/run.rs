//! Runs firmware on samples. The files that pass between them are defined by `harness.c`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::board::Qemu;
use crate::firmware::{SAMPLES, samples_file};
use crate::process::{Finished, execute};
use crate::{Error, Firmware};

/// QEMU's clock advances by `2^ICOUNT_SHIFT` ns for each instruction. A greater shift would make SysTick finer, but
/// wrap it sooner.
const ICOUNT_SHIFT: u32 = 2;

/// The harness's `RESET_EACH_SAMPLE`, in the last byte of the sample count.
const RESET_EACH_SAMPLE: u8 = 0x80;

/// The size of the harness's `struct record`.
const RECORD_SIZE: usize = 24;

#[derive(Clone, Debug)]
pub struct RunOptions {
    /// Extra arguments for QEMU, which follow the board's own.
    pub qemu_arguments: Vec<String>,
    /// The time limit for all the samples together.
    pub time_limit: Duration,
    /// Whether the state is reset before each sample. Otherwise it carries over from one sample to the next.
    pub resets_each_sample: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { qemu_arguments: Vec::new(), time_limit: Duration::from_secs(120), resets_each_sample: false }
    }
}

/// What one call of the library's `run` gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub outputs: Vec<Vec<u8>>,
    /// The stack's high-water mark in bytes, measured by painting it.
    pub stack_used: usize,
    /// The instruction count, accurate to within a few dozen. Only QEMU's system emulator provides it.
    pub instructions: Option<u64>,
}

impl Qemu {
    /// Converts timer ticks to the nearest number of instructions.
    pub(crate) fn instructions(&self, ticks: u64, shift: u32) -> u64 {
        let nanoseconds = u128::from(ticks) * 1_000_000_000 / u128::from(self.timer_hz);
        ((nanoseconds + (1 << shift) / 2) >> shift) as u64
    }
}

impl Firmware {
    /// Resets the library, then runs it on each sample, which holds the bytes of all its inputs in order.
    ///
    /// # Panics
    /// If a sample has the wrong size.
    pub fn run(&mut self, samples: &[Vec<u8>], options: &RunOptions) -> Result<Vec<Outcome>, Error> {
        self.run_each(samples, options, |sample, bytes| self.outcome(sample, bytes))
    }

    /// As [`Firmware::run`], but gives each run's status with its outcome. The state is reset after a fault.
    pub fn run_past_faults(&mut self, samples: &[Vec<u8>], options: &RunOptions) -> Result<Vec<(i32, Outcome)>, Error> {
        self.run_each(samples, options, |sample, bytes| self.status_and_outcome(sample, bytes))
    }

    fn run_each<T>(
        &self,
        samples: &[Vec<u8>],
        options: &RunOptions,
        read: impl Fn(usize, &[u8]) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let (results, finished) = self.launch(samples, options, ICOUNT_SHIFT)?;
        let results = results.chunks_exact(self.result_size());
        let outcomes: Vec<_> =
            results.enumerate().map(|(sample, bytes)| read(sample, bytes)).collect::<Result<_, _>>()?;
        if !finished.success || outcomes.len() != samples.len() {
            return Err(Error::Stopped { sample: outcomes.len(), log: finished.log });
        }
        Ok(outcomes)
    }

    /// The number of bytes that the harness writes for each sample.
    pub(crate) fn result_size(&self) -> usize {
        RECORD_SIZE + self.output_sizes.iter().sum::<usize>()
    }

    /// Runs the firmware, and returns the contents of its results file and how it ended.
    pub(crate) fn launch(
        &self,
        samples: &[Vec<u8>],
        options: &RunOptions,
        shift: u32,
    ) -> Result<(Vec<u8>, Finished), Error> {
        let sample_size: usize = self.input_sizes.iter().sum();
        assert!(samples.iter().all(|sample| sample.len() == sample_size), "a sample has {sample_size} bytes");
        let results_path = self.folder().join("results.bin");
        let mut file = samples_file(samples);
        file[3] |= if options.resets_each_sample { RESET_EACH_SAMPLE } else { 0 };
        fs::write(self.folder().join(SAMPLES), file)?;
        fs::write(&results_path, [])?;

        let mut command = match (&self.board.qemu, &self.board.qemu_user) {
            (Some(qemu), _) => self.qemu_command(qemu, options, shift),
            (None, Some(qemu)) => {
                let mut command = Command::new(&qemu.command[0]);
                command.args(&qemu.command[1..]).args(&options.qemu_arguments).arg(self.image());
                command
            }
            (None, None) => Command::new(self.image()),
        };
        let finished = execute(command.current_dir(self.folder()), options.time_limit)?;
        Ok((fs::read(results_path)?, finished))
    }

    fn qemu_command(&self, qemu: &Qemu, options: &RunOptions, shift: u32) -> Command {
        let mut command = Command::new(&qemu.command[0]);
        command.args(&qemu.command[1..]);
        command.args(["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none", "-no-reboot"]);
        command.args(["-semihosting-config", "enable=on,target=native"]);
        command.args(["-icount", &format!("shift={shift},sleep=off")]);
        command.arg("-kernel").arg(self.image()).args(&options.qemu_arguments);
        command
    }

    pub(crate) fn outcome(&self, sample: usize, bytes: &[u8]) -> Result<Outcome, Error> {
        match self.status_and_outcome(sample, bytes)? {
            (0, outcome) => Ok(outcome),
            (status, _) => Err(Error::Status { sample, status }),
        }
    }

    fn status_and_outcome(&self, sample: usize, bytes: &[u8]) -> Result<(i32, Outcome), Error> {
        let (record, mut rest) = bytes.split_at(RECORD_SIZE);
        let [ticks_low, ticks_high, stack_used, status, arena_overrun, state_overrun] =
            std::array::from_fn(|word| u32::from_le_bytes(record.as_chunks().0[word]));
        if arena_overrun != 0 || state_overrun != 0 {
            return Err(Error::Overrun { sample, block: if arena_overrun != 0 { "arena" } else { "state" } });
        }
        let ticks = u64::from(ticks_high) << 32 | u64::from(ticks_low);
        let output = |&size: &usize| rest.split_off(..size).expect("the result holds every output").to_vec();
        let outcome = Outcome {
            outputs: self.output_sizes.iter().map(output).collect(),
            stack_used: stack_used as usize,
            instructions: self.board.qemu.as_ref().map(|qemu| qemu.instructions(ticks, ICOUNT_SHIFT)),
        };
        Ok((status.cast_signed(), outcome))
    }
}
