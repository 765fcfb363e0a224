//! `tinsmith init`.

use std::path::{Path, PathBuf};

use clap::Args;
use tinsmith::workflow::project::{DEFAULT_FILE, InitOptions, init};

use super::Printout;

#[derive(Args)]
pub struct Arguments {
    /// Model files [default: the .tflite files beside the project file and in its folder `models`, or else the .onnx
    /// ones, or else the .mlir ones]
    models: Vec<PathBuf>,
    /// Names from `tinsmith targets`, or paths of target files, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "cortex-m4f")]
    target: Vec<String>,
    /// In place of --target: a name from `tinsmith boards`, or a board's folder
    #[arg(long, conflicts_with = "target")]
    board: Option<String>,
    /// The project file to write
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
}

pub fn execute(Arguments { models, target, board, config }: Arguments) -> Printout {
    let names = init(&InitOptions { models, target, board, config: config.clone() })?;
    let (contents, when) = match names[..] {
        [] => ("no models, as there is no .tflite, .onnx or .mlir file here; add one to it".to_owned(), "then"),
        _ => (names.join(", "), "next"),
    };
    let flag = if config == Path::new(DEFAULT_FILE) { "" } else { " with the same --config" };
    Ok(format!("wrote {} with {contents}\n{when}, run `tinsmith build`{flag}\n", config.display()))
}
