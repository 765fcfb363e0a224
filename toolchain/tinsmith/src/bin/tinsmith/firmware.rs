//! `tinsmith firmware`: an image for a board, and flashing it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::json;
use tinsmith::{Bundle, internal};
use tinsmith_board::{Board, Error, Image};
use tinsmith_bundle::{File, Name, write_files};
use tinsmith_graph::Graph;

use crate::subject::Subject;
use crate::{Outcome, json, print, report, samples};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// A name from `tinsmith boards`, or the path of a board's folder
    #[arg(long)]
    board: String,
    /// A .npy file of samples to put in the image, one for each of the model's inputs [default: one sample of zeros]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// What the files and the C identifiers start with [default: the model's stem]
    #[arg(long)]
    name: Option<Name>,
    /// The folder to write to [default: build/BOARD]
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Then write the image to a connected board with probe-rs, run it and show what it prints
    #[arg(long)]
    flash: bool,
    /// Stop probe-rs if flashing and running take longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "flash")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Print the result as JSON
    #[arg(long, conflicts_with = "flash")]
    json: bool,
}

pub fn run(arguments: Arguments) -> Outcome {
    let board = Board::find(&arguments.board)?;
    let on_board = |error: Error| match error {
        Error::TimeLimit { .. } if arguments.flash => format!("{}: {error}; --time-limit allows more", board.name),
        _ => format!("{}: {error}", board.name),
    };
    if arguments.flash {
        board.chip().map_err(on_board)?;
    }
    let (file, mut options) = arguments.subject.resolve()?;
    let model = file.read()?;
    let samples = load_samples(internal::graph(&model), &arguments.input)?;
    options.name = arguments.name.map(|name| name.to_string()).or(options.name);
    let bundle = internal::compile_for_board(&model, &board, options)?;
    check_room(&board, &bundle, &samples)?;

    let image = internal::link_image(&bundle, &board, &samples).map_err(on_board)?;
    let mut files = files(bundle.name(), image).map_err(on_board)?;
    files.extend_from_slice(internal::emitted(&bundle));
    let folder = arguments.out.unwrap_or_else(|| Path::new("build").join(&board.name));
    write_files(&folder, &files).map_err(|error| format!("{error}; choose another folder with -o"))?;
    let elf = folder.join(&files[0].name);
    if board.memory.is_empty() {
        make_executable(&elf).map_err(|cause| format!("cannot make {} executable: {cause}", elf.display()))?;
    }

    let names: Vec<_> = files.iter().map(|file| &*file.name).collect();
    if arguments.json {
        let (bundle, folder) = (json::manifest(&bundle), folder.to_string_lossy());
        return Ok(json::document(json!({ "board": board.name, "bundle": bundle, "folder": folder, "files": names })));
    }
    let text = format!("{}wrote {} in {}\n", report::summary(&bundle), names.join(", "), folder.display());
    if !arguments.flash {
        return Ok(text);
    }
    print(&text)?;
    board.flash(&elf, Duration::from_secs(arguments.time_limit.into())).map_err(on_board)?;
    Ok(String::new())
}

fn load_samples(graph: &Graph, paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, String> {
    if paths.is_empty() {
        return Ok(vec![vec![0; graph.body.inputs.iter().map(|&id| graph[id].ty.bytes()).sum()]]);
    }
    Ok(samples::load(graph, paths)?.warn().bytes)
}

/// The samples are no part of the limit on the library, which is thus the one that the other commands make.
fn check_room(board: &Board, bundle: &Bundle, samples: &[Vec<u8>]) -> Result<(), String> {
    let size: usize = samples.iter().map(Vec::len).sum();
    match board.flash_limit().and_then(|limit| limit.checked_sub(bundle.flash_size())) {
        Some(room) if size > room => Err(format!(
            "{}: the samples take {size} bytes of flash, but the library leaves {room}; \
             give fewer, or a lower --flash-limit",
            board.name
        )),
        _ => Ok(()),
    }
}

/// The ELF file comes first. A Linux program has no other form.
fn files(name: &str, image: Image) -> Result<Vec<File>, Error> {
    let file = |extension: &str, contents| File { name: format!("{name}.{extension}"), contents };
    let hex = if image.regions.is_empty() { None } else { Some(file("hex", image.hex()?.into_bytes())) };
    // One file for regions that lie far apart would be mostly padding.
    let binaries = image.regions.into_iter().map(|(region, span)| match &*region {
        "flash" => file("bin", span.bytes),
        _ => file(&format!("{region}.bin"), span.bytes),
    });
    Ok([file("elf", image.elf)].into_iter().chain(binaries).chain(hex).collect())
}

/// For whoever may read it.
fn make_executable(path: &Path) -> std::io::Result<()> {
    let mode = fs::metadata(path)?.permissions().mode();
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}
