//! `tinsmith init`, which writes a first project file.

use std::path::{self, Path, PathBuf};
use std::{fs, iter};

use clap::Args;
use tinsmith::Target;
use tinsmith_board::Board;
use tinsmith_bundle::{Name, NamedFile, Origin, WriteError};

use super::DEFAULT_FILE;
use super::file::{DEFAULT_NAME, FORMAT};
use crate::Outcome;

#[derive(Args)]
pub struct Init {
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

const HINTS: &str = r#"
# Each flag that describes a bundle is a key, of all models here or of one in its table.
# optimize = "speed"  # or "ram" or "flash"
# ram-limit = "64K"
# flash-limit = "256K"
"#;

const PLACEHOLDER: &str = r#"
# [models.kws]
# path = "models/kws.tflite"
"#;

pub fn init(Init { mut models, target: targets, board, config }: Init) -> Outcome {
    let shown = config.display();
    let folder = path::absolute(&config).and_then(|file| file.with_file_name("").canonicalize());
    let folder = folder.map_err(|cause| format!("cannot write {shown}: {cause}"))?;
    let name_or_path = |text: &String| {
        if tinsmith_target::Target::is_path(text) { relative(Path::new(text), &folder, "./") } else { Ok(quoted(text)) }
    };

    let mut text =
        format!("# Paths are relative to this file. `tinsmith build` writes to build/TARGET/.\nformat = {FORMAT}\n");
    if let Some(board) = &board {
        Board::find(board)?;
        text += &format!("board = {}\n", name_or_path(board)?);
    } else {
        targets.iter().try_for_each(|target| Target::find(target).map(drop))?;
        let targets: Vec<_> = targets.iter().map(name_or_path).collect::<Result<_, _>>()?;
        text += &format!("targets = [{}]  # `tinsmith targets` lists them\n", targets.join(", "));
    }
    text += HINTS;

    if models.is_empty() {
        // A folder often has one model in several formats.
        let found = ["tflite", "onnx", "mlir"]
            .map(|format| [models_in(&folder, format), models_in(&folder.join("models"), format)].concat());
        models = found.into_iter().find(|models| !models.is_empty()).unwrap_or_default();
    }
    let mut names: Vec<Name> = Vec::new();
    for model in &models {
        let name = unused_name(model, &names);
        text += &format!("\n[models.{name}]\npath = {}\n", relative(model, &folder, "")?);
        names.push(name);
    }
    let next = if names.is_empty() {
        text += PLACEHOLDER;
        "no models, as there is no .tflite, .onnx or .mlir file here; add one to it".to_owned()
    } else {
        Vec::from_iter(names.iter().map(Name::as_str)).join(", ")
    };
    // From its first line on, a project file is the user's.
    let file = NamedFile { path: &config, inputs: &models, recognise: &|_| Origin::Foreign };
    file.write(text.as_bytes()).map_err(|error| match error {
        WriteError::Foreign { .. } => {
            format!("{shown} already exists; edit it, or name another file with --config")
        }
        _ => error.advise("name another file with --config"),
    })?;
    let flag = if config == Path::new(DEFAULT_FILE) { "" } else { " with the same --config" };
    let when = if names.is_empty() { "then" } else { "next" };
    Ok(format!("wrote {shown} with {next}\n{when}, run `tinsmith build`{flag}\n"))
}

fn models_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_model = |path: &PathBuf| {
        // macOS leaves a `._NAME` beside each file on some disks.
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden && path.is_file() && path.extension().is_some_and(|end| end.eq_ignore_ascii_case(extension))
    };
    let mut models: Vec<_> = paths.filter(is_model).collect();
    models.sort();
    models
}

fn unused_name(model: &Path, taken: &[Name]) -> Name {
    let (stem, header) =
        (Name::from_text(&model.file_stem().unwrap_or_default().to_string_lossy()), Name::from_text(DEFAULT_NAME));
    let mut candidates = iter::once(stem.clone()).chain((2..).map(|number| stem.numbered(number)));
    candidates
        .find(|name| !taken.iter().chain([&header]).any(|other| other.clashes_with(name)))
        .expect("numbers never run out")
}

/// The way from a canonical folder to an existing path, as a TOML string.
fn relative(path: &Path, folder: &Path, prefix: &str) -> Result<String, String> {
    // The last part is kept as given, since a link such as `latest.tflite` is meant to be followed at each build.
    let real = fs::metadata(path).and_then(|_| match path.file_name() {
        Some(name) => Ok(path::absolute(path)?.with_file_name("").canonicalize()?.join(name)),
        None => path.canonicalize(),
    });
    let real = real.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let way = pathdiff::diff_paths(&real, folder).unwrap_or(real);
    let way = way.to_str().ok_or_else(|| format!("{}: TOML can hold only a UTF-8 path; rename it", path.display()))?;
    Ok(quoted(&format!("{prefix}{way}")))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
