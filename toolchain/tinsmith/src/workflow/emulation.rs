//! Runs bundles on an emulated board, and adds advice to what goes wrong.

use std::time::Duration;

use tinsmith_board::{Board, Dump, Firmware, Outcome, RunOptions};

use super::{Event, Observer};
use crate::board::link;
use crate::{Bundle, Error, Target};

/// The default of `--time-limit`, for each workflow that runs a model.
pub const DEFAULT_TIME_LIMIT_SECONDS: u32 = 120;

pub struct Emulation {
    pub board: Board,
    pub target: Target,
    pub options: RunOptions,
}

impl Emulation {
    pub fn new(board: Board, time_limit: Duration, observer: Observer) -> Result<Self, Error> {
        let target = Target::find(&board.target)?;
        if let Some(stand_in) = &board.stand_in {
            observer(Event::StandIn { board: &board.name, stand_in });
        }
        Ok(Self { board, target, options: RunOptions { time_limit, ..RunOptions::default() } })
    }

    /// Fails if any run does.
    pub fn run(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<Outcome>, Error> {
        self.with_firmware(bundle, |firmware| firmware.run(samples, &self.options))
    }

    /// Returns each run's status with its outcome.
    pub fn run_past_faults(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<(i32, Outcome)>, Error> {
        self.with_firmware(bundle, |firmware| firmware.run_past_faults(samples, &self.options))
    }

    /// Returns the layers' outputs for each sample. The bundle must have the hooks for dumping.
    pub fn dump(&self, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<Vec<Dump>, Error> {
        self.with_firmware(bundle, |firmware| firmware.dump(samples, &self.options))
    }

    /// Links the bundle, and calls `run` with the firmware.
    pub fn with_firmware<T>(
        &self,
        bundle: &Bundle,
        run: impl FnOnce(&mut Firmware) -> Result<T, tinsmith_board::Error>,
    ) -> Result<T, Error> {
        let result = link(bundle, &self.board).and_then(|mut firmware| run(&mut firmware));
        result.map_err(|error| advise(&self.board, &error, true))
    }
}

/// Names the board in its error. `has_time_limit` says whether `--time-limit` applied to the work that failed.
pub fn advise(board: &Board, error: &tinsmith_board::Error, has_time_limit: bool) -> Error {
    let timed_out = has_time_limit && matches!(error, tinsmith_board::Error::TimeLimit { .. });
    Error::other(format!("{}: {error}{}", board.name, if timed_out { "; --time-limit allows more" } else { "" }))
}
