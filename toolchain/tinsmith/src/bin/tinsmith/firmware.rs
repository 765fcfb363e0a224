//! `tinsmith firmware`: an image for a board, and flashing it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::json;
use tinsmith::{Bundle, internal};
use tinsmith_board::{Board, Error, Image};
use tinsmith_bundle::{File, Name, write_files};
use tinsmith_graph::Graph;

use crate::build::DEFAULT_OUT;
use crate::subject::OnBoard;
use crate::{Outcome, json, samples, summary, terminal};

#[derive(Args)]
pub struct Firmware {
    #[command(flatten)]
    on_board: OnBoard,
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

pub fn firmware(arguments: Firmware) -> Outcome {
    let board = arguments.on_board.board()?;
    let advise = |error: Error| match error {
        Error::TimeLimit { .. } if arguments.flash => format!("{}: {error}; --time-limit allows more", board.name),
        _ => format!("{}: {error}", board.name),
    };
    if arguments.flash {
        board.chip().map_err(advise)?;
    }
    let (file, mut options) = arguments.on_board.subject.resolve()?;
    let model = file.read()?;
    let samples = load_samples(internal::graph(&model), &arguments.input)?;
    options.name = arguments.name.map(|name| name.to_string()).or(options.name);
    let bundle = internal::compile_for_board(&model, &board, options)?;
    check_room(&board, &bundle, &samples)?;

    let image = internal::link_image(&bundle, &board, &samples).map_err(advise)?;
    let mut files = files(bundle.name(), image).map_err(advise)?;
    files.extend_from_slice(internal::emitted(&bundle));
    let folder = arguments.out.unwrap_or_else(|| Path::new(DEFAULT_OUT).join(&board.name));
    write_files(&folder, &files).map_err(|error| format!("{error}; choose another folder with -o"))?;

    let names: Vec<_> = files.iter().map(|file| &*file.name).collect();
    if arguments.json {
        let (bundle, folder) = (json::manifest(&bundle), folder.to_string_lossy());
        return Ok(json::document(json!({ "board": board.name, "bundle": bundle, "folder": folder, "files": names })));
    }
    let text = format!("{}wrote {} in {}\n", summary::text(&bundle), names.join(", "), folder.display());
    if !arguments.flash {
        return Ok(text);
    }
    terminal::print(&text)?;
    board.flash(&folder.join(names[0]), Duration::from_secs(arguments.time_limit.into())).map_err(advise)?;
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
    let file = |extension: &str, contents| File::new(format!("{name}.{extension}"), contents);
    let is_program = image.regions.is_empty();
    let hex = if is_program { None } else { Some(file("hex", image.hex()?.into_bytes())) };
    // One file for regions that lie far apart would be mostly padding.
    let binaries = image.regions.into_iter().map(|(region, span)| match &*region {
        "flash" => file("bin", span.bytes),
        _ => file(&format!("{region}.bin"), span.bytes),
    });
    Ok([File { is_executable: is_program, ..file("elf", image.elf) }].into_iter().chain(binaries).chain(hex).collect())
}
