//! Counts each layer's instructions on QEMU, and models its cycles.

pub(crate) mod counting;
pub(crate) mod metering;
mod trace;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
pub use tinsmith_board::Clock;

use self::counting::Counter;
use super::costs::Costs;
use super::{Observer, Subject};
use crate::{Bundle, Error};

pub struct ProfileOptions {
    /// The files whose first sample is run. With none, a random sample is.
    pub input: Vec<PathBuf>,
    /// The rate that turns cycles into milliseconds. By default it is the board's.
    pub clock: Option<Clock>,
    /// The file to write each step to, as a Chrome trace.
    pub trace: Option<PathBuf>,
    /// How long each run on the board or in the interpreter may take.
    pub time_limit: Duration,
}

#[derive(Serialize)]
pub struct Profile {
    #[serde(skip)]
    pub bundle: Bundle,
    #[serde(flatten)]
    pub costs: Costs,
}

/// Compiles the model for the subject's board, and counts one run.
pub fn profile(subject: &Subject, options: &ProfileOptions, observer: Observer) -> Result<Profile, Error> {
    let board = subject.required_board()?;
    let file = subject.resolve(&options.input, observer)?;
    options.trace.iter().try_for_each(|path| trace::check(path, &file.sources))?;
    let (model, outline) = file.read_with_outline(observer)?;
    let counter = Counter { input: &options.input, clock: options.clock, time_limit: options.time_limit, observer };
    let (bundle, measurement) = counter.measure(&model, board, file.settings.compile_options())?;
    if let Some(path) = &options.trace {
        trace::write(path, &model.files, &trace::chrome_trace(&bundle, &measurement), observer)?;
    }
    Ok(Profile { costs: Costs::new(&model, &outline, &bundle, Some(measurement)), bundle })
}
