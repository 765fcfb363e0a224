//! The model that a command compiles for a board: a file, or one of the project's with its settings.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Args;
use tinsmith::Options;

use crate::arguments::Tuning;
use crate::project::{self, DEFAULT_FILE};
use crate::reading::ModelFile;

#[derive(Args)]
pub struct Subject {
    /// A model's file, or the name of a project's model, whose settings are then the defaults
    model: PathBuf,
    /// The project file that names the model [default: tinsmith.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    tuning: Tuning,
}

impl Subject {
    /// The model's file, and the options to compile it with.
    pub fn resolve(&self) -> Result<(ModelFile, Options), Box<dyn Error>> {
        let as_file = (ModelFile::new(self.model.clone(), &self.tuning), self.tuning.options());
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
        Ok((ModelFile::new(model.path.clone(), &tuning), options))
    }

    /// Otherwise a user could verify one library and ship another. A broken project is for `build` to report.
    fn warn_if_project_differs(&self, config: &Path) {
        let (Ok(project), Ok(file)) = (project::read(config), self.model.canonicalize()) else { return };
        for model in project.models.iter().filter(|model| model.path.canonicalize().is_ok_and(|path| path == file)) {
            if model.tuning().is_ok_and(|tuning| self.tuning.or(&tuning) != self.tuning) {
                let (config, name) = (config.display(), &model.name);
                crate::tell(format_args!(
                    "warning: {config} builds this file with other settings; give `{name}` to use them"
                ));
            }
        }
    }
}
