//! What the tests, the soak and the fuzzer need of the other crates' types. Not public API: it may change in any
//! release.

use std::time::Duration;

use tinsmith_bundle::File;
use tinsmith_graph::{Graph, Origin};
use tinsmith_target::Pipeline;

pub use crate::board::{compile_for_board, configure, link, link_image};
pub use crate::entry_point::EntryPoint;
use crate::pipeline::{self, Hooks};
use crate::workflow::DEFAULT_TIME_LIMIT_SECONDS;
use crate::workflow::emulation::Emulation;
use crate::workflow::profile::counting::Counter;
use crate::workflow::profile::metering::Stopwatch;
use crate::{Bundle, Error, Model, Options, Target};

/// A model named `model`, from a verified graph.
pub fn model_from_graph(graph: Graph) -> Model {
    Model::from_graph(graph)
}

/// The same target, tuned for another instruction cache or pipeline.
pub fn retuned(target: Target, instruction_cache: Option<usize>, pipeline: Option<Pipeline>) -> Result<Target, Error> {
    let (file, instruction_cache) = (target.file.clone(), instruction_cache.unwrap_or(target.file.instruction_cache));
    Target::new(tinsmith_target::Target { instruction_cache, pipeline: pipeline.unwrap_or(file.pipeline), ..file })
}

pub fn forcing(options: Options, forced: Option<tinsmith_lower::Forced>) -> Options {
    Options { forced, ..options }
}

/// The node and the cycles of each step, as `profile` finds them for a random sample.
pub fn profile(
    model: &Model,
    board: tinsmith_board::Board,
    options: Options,
) -> Result<Vec<(Origin, Option<u64>)>, Error> {
    let time_limit = Duration::from_secs(DEFAULT_TIME_LIMIT_SECONDS as u64);
    let (bundle, measurement) =
        Counter { input: &[], clock: None, time_limit, observer: &|_| {} }.measure(model, board, options)?;
    Ok(measurement
        .steps
        .iter()
        .filter_map(|step| Some((bundle.layers[step.layer?].origin.clone(), step.time.cycles)))
        .collect())
}

/// The cycles of the longest call of a bundle's `step` on these samples, if the board's core has a model.
pub fn longest_step(bundle: &Bundle, board: tinsmith_board::Board, samples: &[Vec<u8>]) -> Result<Option<u64>, Error> {
    let emulation = Emulation::new(board, Duration::from_secs(DEFAULT_TIME_LIMIT_SECONDS.into()), &|_| {})?;
    Stopwatch::new(&emulation, None).longest_call_of_step(bundle, samples)
}

pub fn graph(model: &Model) -> &Graph {
    &model.graph
}

pub fn contents(bundle: &Bundle) -> &tinsmith_bundle::Bundle {
    &bundle.contents
}

/// The build that is in the bundle's image, if it has one, and otherwise the bundle. [`link`] takes either.
pub fn image_or_library(mut bundle: Bundle) -> Bundle {
    bundle.image.take().map_or(bundle, |image| *image)
}

/// The kernels, by the numbers that the hooks are given.
pub fn layers(bundle: &Bundle) -> &[tinsmith_lower::LayerInfo] {
    &bundle.layers
}

/// The bundle again, but instrumented with the hooks of the boards' `dump_layers.c`.
pub fn for_dumping(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::Dump)
}

/// The bundle again, but with a change to its loop IR or its memory plan. The soak plants faults with this.
pub fn compile_changed(
    model: &Model,
    target: &Target,
    bundle: &Bundle,
    change: impl FnOnce(&mut tinsmith_lower::Lowered),
) -> Result<Bundle, Error> {
    pipeline::compile_changed(model, target, bundle, Hooks::None, change)
}

/// What [`Bundle::write`] writes, but for the depfile.
pub fn files(bundle: &Bundle) -> Vec<File> {
    bundle.files()
}

/// The intermediate forms among those files.
pub fn emitted(bundle: &Bundle) -> &[File] {
    &bundle.emitted
}

/// The least bound on a step that would do, if the error is that the one given is too small.
pub fn least_step(error: &Error) -> Option<u64> {
    error.least_step()
}

pub fn is_over_limit(error: &Error) -> bool {
    error.is_over_limit()
}
