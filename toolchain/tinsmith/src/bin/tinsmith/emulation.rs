//! Runs bundles on a board, and adds advice to what goes wrong.

use std::time::Duration;

use clap::Args;
use tinsmith::{Bundle, Options, Target, internal};
use tinsmith_board::{Board, Dump, Error, Outcome, RunOptions, Step};

#[derive(Args)]
pub struct TimeLimit {
    /// Stop the firmware if it takes longer than this for all the samples, or the interpreter for one
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
}

impl TimeLimit {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.time_limit.into())
    }
}

pub struct Emulation {
    pub board: Board,
    pub target: Target,
    pub options: RunOptions,
}

impl Emulation {
    pub fn new(board: Board, limit: &TimeLimit) -> Result<Self, tinsmith::Error> {
        let (target, _) = internal::configure(&board, Options::default())?;
        if let Some(stand_in) = &board.stand_in {
            crate::terminal::tell(format_args!("note: QEMU has no {}, so its library runs on {stand_in}", board.name));
        }
        let options = RunOptions { time_limit: limit.duration(), ..RunOptions::default() };
        Ok(Self { board, target, options })
    }

    pub fn run(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<Outcome>, String> {
        let outcomes = internal::link(bundle, &self.board).and_then(|mut image| image.run(samples, &self.options));
        outcomes.map_err(|error| self.advise(error))
    }

    /// Gives each run's status with its outcome.
    pub fn run_past_faults(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<(i32, Outcome)>, String> {
        let runs =
            internal::link(bundle, &self.board).and_then(|mut image| image.run_past_faults(samples, &self.options));
        runs.map_err(|error| self.advise(error))
    }

    /// The steps of the last sample. The bundle has hooks.
    pub fn profile(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<Step>, String> {
        let profile = internal::link(bundle, &self.board).and_then(|mut image| image.profile(samples, &self.options));
        profile.map_err(|error| self.advise(error))
    }

    /// The bundle is from [`internal::for_dumping`].
    pub fn dump(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<Dump>, String> {
        let dumps = internal::link(bundle, &self.board).and_then(|mut image| image.dump(samples, &self.options));
        dumps.map_err(|error| self.advise(error))
    }

    fn advise(&self, error: Error) -> String {
        let advice = if matches!(error, Error::TimeLimit { .. }) { "; --time-limit allows more" } else { "" };
        format!("{}: {error}{advice}", self.board.name)
    }
}
