//! What the command line and the tests need of the other crates' types. Not public API: it may change in any release.

use std::path::{Path, PathBuf};

use tinsmith_board::{Board, Firmware, Image, Library};
use tinsmith_bundle::{File, Name, Notice, Port, WriteError};
use tinsmith_graph::Graph;

use crate::pipeline::Hooks;
pub use crate::samples::{files, npy};
use crate::{Bundle, Emit, Error, Model, Options, Ranges, ReadOptions, Target, Weights, pipeline};

/// A model named `model`, from a verified graph.
pub fn model_from_graph(graph: Graph) -> Model {
    Model { path: "model".into(), files: Vec::new(), graph, original: None }
}

/// The bytes of a model's file, within the limit on its size.
pub fn read_model_file(path: &Path) -> Result<Vec<u8>, Error> {
    crate::model::read_model_file(path)
}

/// As [`Model::read`], from what [`read_model_file`] gave.
pub fn model_from_bytes(path: &Path, bytes: &[u8], options: &ReadOptions) -> Result<Model, Error> {
    Model::parse(path.to_owned(), bytes, options)
}

/// What a model's file holds, even if it cannot be compiled.
pub fn outline(path: &Path, bytes: &[u8], options: &ReadOptions) -> Result<tinsmith_import::Outline, String> {
    tinsmith_import::outline(bytes, &options.for_importer(path)).map_err(|error| format!("{}: {error}", path.display()))
}

/// The files that a model's own file refers to.
pub fn external_files(path: &Path, bytes: &[u8]) -> Vec<PathBuf> {
    tinsmith_import::external_files(bytes, &ReadOptions::default().for_importer(path))
}

pub fn graph(model: &Model) -> &Graph {
    &model.graph
}

/// The graph before any quantization.
pub fn graph_as_read(model: &Model) -> &Graph {
    model.graph_as_read()
}

/// False if [`Bundle::macs`] depends on the data.
pub fn macs_are_exact(bundle: &Bundle) -> bool {
    bundle.macs_are_exact
}

pub fn contents(bundle: &Bundle) -> &tinsmith_bundle::Bundle {
    &bundle.contents
}

/// The kernels, by the numbers that the hooks are given.
pub fn layers(bundle: &Bundle) -> &[tinsmith_lower::Layer] {
    &bundle.layers
}

/// The bundle again, with the same plan and kernels, but with a call of a hook before and after these steps.
pub fn with_hooks(
    model: &Model,
    target: &Target,
    bundle: &Bundle,
    steps: tinsmith_lower::HookedSteps,
) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::Steps(steps))
}

/// The bundle again, but instrumented with the hooks of the boards' `dump_layers.c`.
pub fn for_dumping(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::Dump)
}

/// Compiles another model as the bundle's was, but with no limits to meet.
pub fn compile_like(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::None)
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

/// The files that a bundle of this model is made from.
pub fn sources(model: &Path, target: &Target) -> Vec<PathBuf> {
    [model.to_owned()].into_iter().chain(target.path()).collect()
}

/// Adds to the files that nothing made from this model may replace.
pub fn add_sources(model: &mut Model, sources: &[PathBuf]) {
    model.add_files(sources);
}

/// The model's own file, those that it refers to, and those that [`add_sources`] added.
pub fn model_sources(model: &Model) -> &[PathBuf] {
    &model.files
}

/// The name of the bundle that [`crate::compile`] would make from this file.
pub fn bundle_name(model: &Path, options: &Options) -> Result<Name, Error> {
    pipeline::bundle_name(model, options)
}

/// The names of the files that these options ask for, other than packages' and those that every bundle has.
pub fn optional_files(name: &Name, options: &Options) -> Vec<String> {
    let forms = Emit::ALL.into_iter().filter(|&form| options.emits(form)).map(Emit::extension);
    let weights = (options.weights == Weights::External).then_some("weights");
    forms.chain(weights).map(|extension| format!("{name}.{extension}")).collect()
}

/// As [`Bundle::write`], with what the user should be told.
pub fn write(bundle: &Bundle, folder: &Path) -> Result<Vec<Notice>, WriteError> {
    bundle.write_with_notices(folder)
}

/// Refuses now a path that [`save_ranges`] would.
pub fn check_ranges_path(path: &Path, inputs: &[PathBuf]) -> Result<(), WriteError> {
    Ranges::check_path(path, inputs)
}

/// As [`Ranges::write`], with what the user should be told.
pub fn save_ranges(ranges: &Ranges, path: &Path) -> Result<Option<Notice>, WriteError> {
    ranges.write_with_notice(path)
}

pub fn target_file(target: &Target) -> &tinsmith_target::Target {
    &target.file
}

/// All that a bundle takes from a target: its file, and what the installed LLVM makes of it on this machine.
pub fn identity(target: &Target) -> String {
    let file = tinsmith_target::Target { origin: String::new(), ..target.file.clone() };
    format!("{file:?} {}", target.backend.identity())
}

/// What [`Bundle::write`] writes, but for the depfile.
pub fn files(bundle: &Bundle) -> Vec<File> {
    bundle.files()
}

/// The intermediate forms among those files.
pub fn emitted(bundle: &Bundle) -> &[File] {
    &bundle.emitted
}

/// A board's target, and these options with the room on the board for each limit that they leave open.
pub fn configure(board: &Board, mut options: Options) -> Result<(Target, Options), Error> {
    options.ram_limit = options.ram_limit.or(board.ram_limit());
    options.flash_limit = options.flash_limit.or(board.flash_limit());
    Ok((Target::find(&board.target)?, options))
}

pub fn is_over_limit(error: &Error) -> bool {
    error.is_over_limit()
}

/// Compiles as [`configure`] says. A model that does not fit is told where the limits come from.
pub fn compile_for_board(model: &Model, board: &Board, options: Options) -> Result<Bundle, Error> {
    let (target, options) = configure(board, options)?;
    let mut bundle =
        crate::compile(model, &target, &options).map_err(|error| match (board.ram_limit(), board.flash_limit()) {
            (Some(ram), Some(flash)) if error.is_over_limit() => Error::other(format!(
                "{error}\n{} has room for {ram} bytes of RAM and {flash} of flash beside its firmware",
                board.name
            )),
            _ => error,
        })?;
    bundle.sources.extend(board.toml_files.clone());
    Ok(bundle)
}

pub fn link(bundle: &Bundle, board: &Board) -> Result<Firmware, tinsmith_board::Error> {
    with_library(bundle, |library| Firmware::link(board, library))
}

pub fn link_image(bundle: &Bundle, board: &Board, samples: &[Vec<u8>]) -> Result<Image, tinsmith_board::Error> {
    with_library(bundle, |library| Image::link(board, &library, samples))
}

fn with_library<T>(Bundle { contents, .. }: &Bundle, link: impl FnOnce(Library) -> T) -> T {
    let sizes = |ports: &[Port]| ports.iter().map(|port| port.ty.bytes()).collect();
    let library = Library {
        name: contents.name.as_str(),
        header: &contents.header(),
        archive: &contents.archive(),
        weights: contents.weights.as_ref().map(|weights| &weights.file[..]),
        input_sizes: sizes(&contents.inputs),
        output_sizes: sizes(&contents.outputs),
    };
    link(library)
}
