//! The model that a command compiles for a board: a file, or one of the project's with its settings.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Args;
use tinsmith::{Model, Options, ReadOptions, internal};
use tinsmith_board::Board;
use tinsmith_import::Outline;

use crate::project::{self, DEFAULT_FILE};
use crate::quantizing::Quantizing;
use crate::tuning::Tuning;

const BOARD_HELP: &str = "A name from `tinsmith boards`, or the path of a board's folder";

#[derive(Args)]
pub struct Subject {
    /// A model's file, or the name of a project's model, whose settings are then the defaults
    model: PathBuf,
    /// The project file that names the model [default: tinsmith.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    tuning: Tuning,
    #[arg(long, help = BOARD_HELP)]
    board: Option<String>,
}

// For a command that cannot do without a board.
#[derive(Args)]
#[command(mut_arg("board", |flag| flag.required(true)))]
pub struct OnBoard {
    #[command(flatten)]
    pub subject: Subject,
}

/// For a command that can, and has more to say.
pub fn board_help(more: &str) -> String {
    format!("{BOARD_HELP}. {more}")
}

impl OnBoard {
    pub fn board(&self) -> Result<Board, tinsmith_board::Error> {
        Ok(self.subject.board()?.expect("clap requires one"))
    }
}

impl Subject {
    pub fn board(&self) -> Result<Option<Board>, tinsmith_board::Error> {
        self.board.as_deref().map(Board::find).transpose()
    }

    /// The model's file, and the options to compile it with.
    pub fn resolve(&self) -> Result<(ModelFile, Options), Box<dyn Error>> {
        let as_file = (self.file(self.model.clone(), &self.tuning), self.tuning.options());
        let config = self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
        if self.config.is_none() && (self.model.is_file() || !config.exists()) {
            self.warn_if_project_differs(config);
            return Ok(as_file);
        }
        let models = project::read(config)?.models;
        let Some(model) = models.iter().find(|model| self.model == Path::new(model.name.as_str())) else {
            let names = Vec::from_iter(models.iter().map(|model| model.name.as_str())).join(", ");
            let what = if self.config.is_some() { "is not" } else { "is neither a file nor" };
            return Err(
                format!("{} {what} a model of {}, which has: {names}", self.model.display(), config.display()).into()
            );
        };
        let tuning = self.tuning.or(&model.tuning()?);
        let mut options = tuning.options();
        options.name = Some(model.name.to_string());
        let mut file = self.file(model.path.clone(), &tuning);
        file.sources.push(config.to_owned());
        Ok((file, options))
    }

    fn file(&self, path: PathBuf, tuning: &Tuning) -> ModelFile {
        let mut sources = [vec![path.clone()], tuning.quantizing.sources(), tuning.options().objects].concat();
        // A board that cannot be read is for the command to report.
        if let Ok(Some(board)) = self.board() {
            sources.extend(board.sources().into_iter().chain(target_file(&board.target)));
        }
        ModelFile { path, sources, options: tuning.reading.options(), quantizing: tuning.quantizing.clone() }
    }

    /// Otherwise a user could verify one library and ship another. A broken project is for `build` to report.
    fn warn_if_project_differs(&self, config: &Path) {
        let (Ok(project), Ok(file)) = (project::read(config), self.model.canonicalize()) else { return };
        for model in project.models.iter().filter(|model| model.path.canonicalize().is_ok_and(|path| path == file)) {
            if model.tuning().is_ok_and(|tuning| self.tuning.or(&tuning) != self.tuning) {
                let (config, name) = (config.display(), &model.name);
                crate::terminal::tell(format_args!(
                    "warning: {config} builds this file with other settings; give `{name}` to use them"
                ));
            }
        }
    }
}

/// The file of a target, unless it is a shipped one.
pub fn target_file(name_or_path: &str) -> Option<PathBuf> {
    tinsmith_target::Target::is_path(name_or_path).then(|| name_or_path.into())
}

/// A model's file, and how to read it.
pub struct ModelFile {
    pub path: PathBuf,
    /// The files that the command reads, but for those that the model's own refers to. A command adds its samples.
    pub sources: Vec<PathBuf>,
    options: ReadOptions,
    quantizing: Quantizing,
}

impl ModelFile {
    pub fn read(&self) -> Result<Model, Box<dyn Error>> {
        self.prepare(Model::read_with(&self.path, &self.options)?)
    }

    pub fn read_with_outline(&self) -> Result<(Model, Outline), Box<dyn Error>> {
        let Self { path, options, .. } = self;
        let bytes = internal::read_model_file(path)?;
        let model = self.prepare(internal::model_from_bytes(path, &bytes, options)?)?;
        Ok((model, internal::outline(path, &bytes, options)?))
    }

    fn prepare(&self, mut model: Model) -> Result<Model, Box<dyn Error>> {
        internal::add_sources(&mut model, &self.sources);
        self.quantizing.apply_and_tell(model)
    }
}
