//! `tinsmith firmware`: an image for a board, and flashing it.

mod files;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::json;
use tinsmith::{Bundle, internal};
use tinsmith_board::{Board, Error};
use tinsmith_bundle::{Destination, Name, Notes};
use tinsmith_graph::Graph;

use self::files::ImageFiles;
use crate::build::{self, DEFAULT_OUT};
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
    let (mut file, mut options) = arguments.on_board.subject.resolve()?;
    file.sources.extend_from_slice(&arguments.input);
    options.name = arguments.name.map(|name| name.to_string()).or(options.name);
    let set = ImageFiles(internal::bundle_name(&file.path, &options)?);
    let folder = arguments.out.unwrap_or_else(|| Path::new(DEFAULT_OUT).join(&board.name));
    let extensions = if board.memory.is_empty() { &["elf"][..] } else { &["elf", "hex"] };
    let destination = Destination { folder: &folder, set: &set, inputs: &file.sources };
    destination.check(&Vec::from_iter(extensions.iter().map(|end| set.name(end)))).map_err(build::advise)?;

    let model = file.read()?;
    let destination = Destination { inputs: internal::model_sources(&model), ..destination };
    if board.memory.contains_key("flash") {
        // Only now is it known whether this is the model's own data.
        destination.check(&[set.name("bin")]).map_err(build::advise)?;
    }
    let samples = load_samples(internal::graph(&model), &arguments.input)?;
    let bundle = internal::compile_for_board(&model, &board, options)?;
    check_room(&board, &bundle, &samples)?;

    let image = internal::link_image(&bundle, &board, &samples).map_err(advise)?;
    let mut files = set.of(image).map_err(advise)?;
    files.extend_from_slice(internal::emitted(&bundle));
    let names: Vec<_> = files.iter().map(|file| file.name.clone()).collect();
    terminal::warn(destination.write(files, Notes::new()).map_err(build::advise)?);

    if arguments.json {
        let (bundle, folder) = (json::manifest(&bundle), folder.to_string_lossy());
        return Ok(json::document(json!({ "board": board.name, "bundle": bundle, "folder": folder, "files": names })));
    }
    let text = format!("{}wrote {} in {}\n", summary::text(&bundle), names.join(", "), folder.display());
    if !arguments.flash {
        return Ok(text);
    }
    terminal::print(&text)?;
    board.flash(&folder.join(&names[0]), Duration::from_secs(arguments.time_limit.into())).map_err(advise)?;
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
