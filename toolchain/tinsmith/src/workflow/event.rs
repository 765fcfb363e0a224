//! What a workflow tells its caller while it runs.

use std::fmt::Display;

use super::project::Outcome;
use super::quantize::{Stage, Summary};

/// Receives each event on the thread that causes it. A project is built on several threads at once.
pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

pub enum Event<'a> {
    /// Something may not be as the user meant it, but the work goes on.
    Warning(&'a str),
    /// QEMU does not model `board`, so the library runs on `stand_in`.
    StandIn { board: &'a str, stand_in: &'a str },
    /// This thread starts the task with this name, which a crash can then be blamed on. Tasks nest.
    TaskStarted(&'a str),
    /// This thread's innermost task is over, whether or not it succeeded.
    TaskEnded,
    /// The quantizer has been through `done` of the `total` samples or layers of a stage. A stage may come again.
    QuantizingProgress { stage: Stage, done: usize, total: usize },
    /// The quantizer is done with this model, whether or not it succeeded.
    QuantizingEnded,
    /// The model was quantized for a workflow whose result does not include the summary.
    Quantized(&'a Summary),
    /// A project's build starts on `total` bundles.
    BundlesStarted { total: usize },
    /// The bundle with this name was the `done`th of `total` to end.
    BundleEnded { name: &'a str, outcome: Outcome, done: usize, total: usize },
    /// All of a project's bundles have ended.
    BundlesEnded,
}

pub(super) fn warn(observer: Observer, warnings: impl IntoIterator<Item: Display>) {
    warnings.into_iter().for_each(|warning| observer(Event::Warning(&warning.to_string())));
}

/// Does some work as a named task.
pub(super) fn task<T>(observer: Observer, name: &str, work: impl FnOnce() -> T) -> T {
    observer(Event::TaskStarted(name));
    let result = work();
    observer(Event::TaskEnded);
    result
}
