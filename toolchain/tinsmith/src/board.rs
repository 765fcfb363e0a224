//! Compiles a model for a board, and links the bundle into that board's firmware.

use tinsmith_board::{Board, Firmware, Image, Library};
use tinsmith_bundle::Port;

use crate::{Bundle, Error, Model, Options, Target};

/// Finds a board's target, and sets each limit that the options leave open to the room on the board.
pub fn configure(board: &Board, mut options: Options) -> Result<(Target, Options), Error> {
    options.ram_limit = options.ram_limit.or(board.ram_limit());
    options.flash_limit = options.flash_limit.or(board.flash_limit());
    Ok((Target::find(&board.target)?, options))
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

/// Links the firmware that runs samples on an emulator.
pub fn link(bundle: &Bundle, board: &Board) -> Result<Firmware, tinsmith_board::Error> {
    with_library(bundle, |library| match &bundle.linked {
        Some(image) => crate::image::link_opener(board, library, image),
        None => Firmware::link(board, library),
    })
}

/// Links an image that holds its samples, for a real board.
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
        interface: contents.interface(),
        fed_inputs: contents.fed_inputs().map(|(position, ..)| position).collect(),
        input_sizes: sizes(&contents.inputs),
        output_sizes: sizes(&contents.outputs),
    };
    link(library)
}
