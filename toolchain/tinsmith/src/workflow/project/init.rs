//! Writes a first project file.

use std::path::{self, Path, PathBuf};
use std::{fs, iter};

use tinsmith_board::Board;
use tinsmith_bundle::{Name, NamedFile, Origin, WriteError};

use super::file::{DEFAULT_NAME, FORMAT};
use crate::{Error, Target};

pub struct InitOptions {
    /// The models' files. With none, those beside the project file and in its folder `models` are taken.
    pub models: Vec<PathBuf>,
    /// The names or the files of the targets.
    pub target: Vec<String>,
    /// A board, which takes the place of the targets.
    pub board: Option<String>,
    /// The project file to write.
    pub config: PathBuf,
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

/// Returns the names that it gave to the models.
pub fn init(options: &InitOptions) -> Result<Vec<String>, Error> {
    let config = &options.config;
    let folder = path::absolute(config).and_then(|file| file.with_file_name("").canonicalize());
    let folder = folder.map_err(|cause| Error::other(format!("cannot write {}: {cause}", config.display())))?;

    let mut text =
        format!("# Paths are relative to this file. `tinsmith build` writes to build/TARGET/.\nformat = {FORMAT}\n");
    text += &destination_line(options, &folder)?;
    text += HINTS;
    let models = if options.models.is_empty() { find_models(&folder) } else { options.models.clone() };
    let mut names: Vec<Name> = Vec::new();
    for model in &models {
        let name = unused_name(model, &names);
        text += &format!("\n[models.{name}]\npath = {}\n", relative(model, &folder, "")?);
        names.push(name);
    }
    if names.is_empty() {
        text += PLACEHOLDER;
    }
    write(config, &models, &text)?;
    Ok(names.iter().map(Name::to_string).collect())
}

/// The line that gives the board or the targets, each of which must exist.
fn destination_line(InitOptions { target: targets, board, .. }: &InitOptions, folder: &Path) -> Result<String, Error> {
    let name_or_path = |text: &String| {
        if tinsmith_target::Target::is_path(text) { relative(Path::new(text), folder, "./") } else { Ok(quoted(text)) }
    };
    if let Some(board) = board {
        Board::find(board).map_err(Error::other)?;
        return Ok(format!("board = {}\n", name_or_path(board)?));
    }
    targets.iter().try_for_each(|target| Target::find(target).map(drop))?;
    let targets: Vec<_> = targets.iter().map(name_or_path).collect::<Result<_, _>>()?;
    Ok(format!("targets = [{}]  # `tinsmith targets` lists them\n", targets.join(", ")))
}

fn write(config: &Path, models: &[PathBuf], text: &str) -> Result<(), Error> {
    // A project file belongs to the user as soon as it is written, so none is ever replaced.
    let file = NamedFile { path: config, inputs: models, recognise: &|_| Origin::Foreign };
    let advise = |error: WriteError| match error {
        WriteError::Foreign { .. } => {
            format!("{} already exists; edit it, or name another file with --config", config.display())
        }
        _ => error.advise("name another file with --config"),
    };
    file.write(text.as_bytes()).map(drop).map_err(|error| Error::other(advise(error)))
}

/// Takes the models of only one format, since a folder often has the same model in several.
fn find_models(folder: &Path) -> Vec<PathBuf> {
    let found = ["tflite", "onnx", "mlir"]
        .map(|format| [models_in(folder, format), models_in(&folder.join("models"), format)].concat());
    found.into_iter().find(|models| !models.is_empty()).unwrap_or_default()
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

/// Spells an existing path relative to a canonical folder, as a TOML string.
fn relative(path: &Path, folder: &Path, prefix: &str) -> Result<String, Error> {
    // The last part is kept as given, since a link such as `latest.tflite` is meant to be followed at each build.
    let real = fs::metadata(path).and_then(|_| match path.file_name() {
        Some(name) => Ok(path::absolute(path)?.with_file_name("").canonicalize()?.join(name)),
        None => path.canonicalize(),
    });
    let real = real.map_err(|cause| Error::other(format!("cannot read {}: {cause}", path.display())))?;
    let relative = pathdiff::diff_paths(&real, folder).unwrap_or(real);
    let not_utf8 = || Error::other(format!("{}: TOML can hold only a UTF-8 path; rename it", path.display()));
    let relative = relative.to_str().ok_or_else(not_utf8)?;
    Ok(quoted(&format!("{prefix}{relative}")))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
