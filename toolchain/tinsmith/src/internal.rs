//! What the command line and the tests need of the other crates' types. Not public API: it may change in any release.

use std::path::Path;

use tinsmith_board::{Board, Firmware, Image, Library};
use tinsmith_bundle::{File, Port};
use tinsmith_graph::Graph;

use crate::pipeline::Hooks;
pub use crate::samples::{files, npy};
use crate::{Bundle, Error, Model, Options, ReadOptions, Target, pipeline};

/// A model named `model`, from a verified graph.
pub fn model_from_graph(graph: Graph) -> Model {
    Model { path: "model".into(), files: Vec::new(), graph }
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
pub fn external_files(path: &Path, bytes: &[u8]) -> Vec<std::path::PathBuf> {
    tinsmith_import::external_files(bytes, &ReadOptions::default().for_importer(path))
}

pub fn graph(model: &Model) -> &Graph {
    &model.graph
}

pub fn contents(bundle: &Bundle) -> &tinsmith_bundle::Bundle {
    &bundle.contents
}

/// The kernels, by the numbers that the hooks are given.
pub fn layers(bundle: &Bundle) -> &[tinsmith_lower::Layer] {
    &bundle.layers
}

/// The bundle again, with the same plan and kernels, but with a call of a hook before and after each step.
pub fn with_hooks(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::Steps)
}

/// The bundle again, but instrumented with the hooks of the boards' `dump_layers.c`.
pub fn for_dumping(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::Dump)
}

/// Compiles another model as the bundle's was, but with no limits to meet.
pub fn compile_like(model: &Model, target: &Target, bundle: &Bundle) -> Result<Bundle, Error> {
    pipeline::compile_like(model, target, bundle, Hooks::None)
}

/// The files that a bundle of this model is made from.
pub fn sources(model: &Path, target: &Target) -> Vec<std::path::PathBuf> {
    [model.to_owned()].into_iter().chain(target.path()).collect()
}

/// Adds to the files that the bundle's depfile lists.
pub fn add_sources(bundle: &mut Bundle, sources: Vec<std::path::PathBuf>) {
    bundle.sources.extend(sources);
}

/// Refuses to write over a file that the bundle was made from.
pub fn check_not_source(bundle: &Bundle, output: &Path) -> Result<(), Error> {
    bundle.check_not_source(output)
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
    bundle.sources.extend(board.file.clone());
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
