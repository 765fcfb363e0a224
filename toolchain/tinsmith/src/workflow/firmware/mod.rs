//! Links a model into an image for a board, and flashes it.

mod files;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Serialize, Serializer};
use tinsmith_board::Board;
use tinsmith_bundle::{Destination, Notes};

use self::files::ImageFiles;
use super::build::{self, DEFAULT_OUT};
use super::event::warn;
use super::{Observer, Subject, emulation, json, samples};
use crate::board::{compile_for_board, link_image};
use crate::pipeline::bundle_name;
use crate::{Bundle, Error, Model};

pub struct FirmwareOptions {
    /// The files of the samples to put in the image. With none, it gets one sample of zeros.
    pub input: Vec<PathBuf>,
    /// Whether [`Firmware::flash`] will follow. If so, a board that cannot be flashed is refused before any work.
    pub flash: bool,
}

/// An image that is on the disk.
#[derive(Serialize)]
pub struct Firmware {
    #[serde(serialize_with = "board_name")]
    board: Board,
    #[serde(serialize_with = "json::bundle")]
    pub bundle: Bundle,
    #[serde(serialize_with = "json::path")]
    pub folder: PathBuf,
    /// The ELF file is the first.
    pub files: Vec<String>,
}

fn board_name<S: Serializer>(board: &Board, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&board.name)
}

impl Firmware {
    /// Writes the image to a connected board with probe-rs, and runs it. probe-rs inherits this process's output.
    pub fn flash(&self, time_limit: Duration) -> Result<(), Error> {
        let elf = self.folder.join(&self.files[0]);
        self.board.flash(&elf, time_limit).map_err(|error| emulation::advise(&self.board, &error, true))
    }
}

/// Compiles the model for the subject's board, and writes the image to the settings' `out`.
pub fn firmware(subject: &Subject, options: &FirmwareOptions, observer: Observer) -> Result<Firmware, Error> {
    let board = subject.required_board()?;
    let advise = |error| emulation::advise(&board, &error, options.flash);
    if options.flash {
        board.chip().map_err(advise)?;
    }
    let file = subject.resolve(&options.input, observer)?;
    let compile_options = file.settings.compile_options();
    let set = ImageFiles(bundle_name(&file.path, &compile_options)?);
    let folder = file.settings.out.clone().unwrap_or_else(|| Path::new(DEFAULT_OUT).join(&board.name));
    let extensions = if board.memory.is_empty() { &["elf"][..] } else { &["elf", "hex"] };
    let destination = Destination { folder: &folder, set: &set, inputs: &file.sources };
    destination.check(&Vec::from_iter(extensions.iter().map(|end| set.name(end)))).map_err(build::advise)?;

    let model = file.read(observer)?;
    let destination = Destination { inputs: &model.files, ..destination };
    if board.memory.contains_key("flash") {
        // `NAME.bin` may hold the model's external data, which is known only once the model is read.
        destination.check(&[set.name("bin")]).map_err(build::advise)?;
    }
    let samples = load_samples(&model, &options.input, observer)?;
    let bundle = compile_for_board(&model, &board, compile_options)?;
    check_room(&board, &bundle, &samples).map_err(Error::other)?;

    let files =
        link_image(&bundle, &board, &samples).and_then(|image| set.of(image, &bundle.emitted)).map_err(advise)?;
    let names = files.iter().map(|file| file.name.clone()).collect();
    warn(observer, destination.write(files, Notes::new()).map_err(build::advise)?);
    Ok(Firmware { board, bundle, folder, files: names })
}

fn load_samples(model: &Model, paths: &[PathBuf], observer: Observer) -> Result<Vec<Vec<u8>>, Error> {
    let graph = &model.graph;
    if paths.is_empty() {
        return Ok(vec![vec![0; graph.body.inputs.iter().map(|&id| graph[id].ty.bytes()).sum()]]);
    }
    Ok(samples::load(model, paths, observer)?.bytes)
}

/// Checks that the samples fit beside the library. They do not lower its limit, so every workflow builds the same one.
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
