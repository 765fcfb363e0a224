//! The model that a workflow other than `build` works on: a file, or one of a project's models with its settings.

use std::path::{Path, PathBuf};

use tinsmith_board::Board;
use tinsmith_import::Outline;

use super::event::warn;
use super::project::{DEFAULT_FILE, Project};
use super::settings::items;
use super::{Event, Observer, Settings, quantize};
use crate::model::{outline, read_model_file};
use crate::samples::folder::with_contents;
use crate::{Error, Model, Target};

/// Which model to work on, and how to compile it.
pub struct Subject {
    /// A model's file, or the name of a project's model, whose settings are then the defaults.
    pub model: PathBuf,
    /// The project file that names the model. By default it is `tinsmith.toml`.
    pub config: Option<PathBuf>,
    /// The board comes from these alone, and never from the project.
    pub settings: Settings,
}

impl Subject {
    pub(super) fn board(&self) -> Result<Option<Board>, Error> {
        self.settings.board.as_deref().map(Board::find).transpose().map_err(Error::other)
    }

    pub(super) fn required_board(&self) -> Result<Board, Error> {
        self.board()?.ok_or_else(|| Error::other("there is no board; give one with --board"))
    }

    /// Finds the model's file, and merges the settings. `inputs` are the other files that the workflow will read.
    pub(super) fn resolve(&self, inputs: &[PathBuf], observer: Observer) -> Result<ModelFile, Error> {
        let config = self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
        let mut file = if self.config.is_none() && (self.model.is_file() || !config.exists()) {
            self.warn_if_project_differs(config, observer);
            ModelFile::new(self.model.clone(), self.settings.clone())
        } else {
            self.find_in_project(config)?
        };
        file.sources.extend(with_contents(inputs));
        Ok(file)
    }

    fn find_in_project(&self, config: &Path) -> Result<ModelFile, Error> {
        let models = Project::read(config)?.models;
        let Some(model) = models.iter().find(|model| self.model == Path::new(model.name.as_str())) else {
            let names = Vec::from_iter(models.iter().map(|model| model.name.as_str())).join(", ");
            let what = if self.config.is_some() { "is not" } else { "is neither a file nor" };
            let (model, config) = (self.model.display(), config.display());
            return Err(Error::other(format!("{model} {what} a model of {config}, which has: {names}")));
        };
        let defaults = Settings { name: Some(model.name.to_string()), ..model.inheritable_settings()? };
        let mut file = ModelFile::new(model.path.clone(), self.settings.or(&defaults));
        file.sources.push(config.to_owned());
        file.deciding_build = model.deciding_build().cloned();
        Ok(file)
    }

    /// Without this warning, a user could verify one library and ship another. `build` reports a broken project.
    fn warn_if_project_differs(&self, config: &Path, observer: Observer) {
        let (Ok(project), Ok(file)) = (Project::read(config), self.model.canonicalize()) else { return };
        for model in project.models.iter().filter(|model| model.path.canonicalize().is_ok_and(|path| path == file)) {
            if model.inheritable_settings().is_ok_and(|defaults| self.settings.or(&defaults) != self.settings) {
                let (config, name) = (config.display(), &model.name);
                warn(observer, [format!("{config} builds this file with other settings; give `{name}` to use them")]);
            }
        }
    }
}

/// A model's file, with its merged settings.
pub(super) struct ModelFile {
    pub path: PathBuf,
    pub settings: Settings,
    /// The files that the workflow reads, except those that the model's file refers to. No output may replace one.
    pub sources: Vec<PathBuf>,
    /// The project's build whose target guides the quantizer, whichever target the model is compiled for.
    deciding_build: Option<Settings>,
}

impl ModelFile {
    fn new(path: PathBuf, settings: Settings) -> Self {
        let mut sources = [&[path.clone()][..], &settings.calibration_files(), items(&settings.add_object)].concat();
        // The workflow reports a board that cannot be read.
        if let Some(Ok(board)) = settings.board.as_deref().map(Board::find) {
            sources.extend(board.sources().into_iter().chain(target_file(&board.target)));
        }
        sources.extend(settings.target.as_deref().and_then(target_file));
        Self { path, settings, sources, deciding_build: None }
    }

    /// Reads the model, and quantizes it if the settings say so.
    pub fn read(&self, observer: Observer) -> Result<Model, Error> {
        self.quantize(Model::read_with(&self.path, &self.settings.read_options())?, observer)
    }

    /// As [`Self::read`], and also lists the file's own nodes.
    pub fn read_with_outline(&self, observer: Observer) -> Result<(Model, Outline), Error> {
        let (bytes, options) = (read_model_file(&self.path)?, self.settings.read_options());
        let model = self.quantize(Model::parse(self.path.clone(), &bytes, &options)?, observer)?;
        Ok((model, outline(&self.path, &bytes, &options)?))
    }

    fn quantize(&self, mut model: Model, observer: Observer) -> Result<Model, Error> {
        model.add_files(&self.sources);
        let (model, summary) = quantize::apply(model, &self.settings, || self.target(), observer)?;
        summary.iter().for_each(|summary| observer(Event::Quantized(summary)));
        model.as_called(&self.settings.compile_options())
    }

    /// The target whose costs guide the quantizer, if the settings name one.
    fn target(&self) -> Result<Option<Target>, Error> {
        let settings = self.deciding_build.as_ref().unwrap_or(&self.settings);
        let board = settings.board.as_deref().map(Board::find).transpose().map_err(Error::other)?;
        board.map(|board| board.target).or(settings.target.clone()).as_deref().map(Target::find).transpose()
    }
}

/// The file of a target, unless it is a shipped one.
fn target_file(name_or_path: &str) -> Option<PathBuf> {
    tinsmith_target::Target::is_path(name_or_path).then(|| name_or_path.into())
}
