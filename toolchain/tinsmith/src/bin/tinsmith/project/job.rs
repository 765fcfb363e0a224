//! One model of a project, for one target.

use std::error::Error;
use std::fmt;
use std::path::PathBuf;

use tinsmith::internal;
use tinsmith_bundle::{Folder, Name, depfile};

use super::file::{Model, Project};
use super::{Settings, stamp};
use crate::build::Built;
use crate::recipe::Recipe;

pub struct Job {
    pub name: Name,
    model: PathBuf,
    recipe: Recipe,
    folder: PathBuf,
    sources: Vec<PathBuf>,
}

/// Checks all that can be checked before anything is written.
pub fn plan(project: &Project, typed: &Settings) -> Result<Vec<Job>, String> {
    let mut jobs: Vec<Job> = Vec::new();
    for model in &project.models {
        let refuse = |problem: &dyn fmt::Display| format!("{}: the model `{}`: {problem}", model.place, model.name);
        for settings in model.settings.overridden_by(typed).per_target() {
            let job = Job::new(project, model, &settings).map_err(|problem| refuse(&problem))?;
            for other in jobs.iter().filter(|other| other.folder == job.folder) {
                if other.name == job.name || other.target_identity() != job.target_identity() {
                    let folder = job.folder.display();
                    return Err(refuse(&format!("two targets would both be written to {folder}; drop or rename one")));
                }
            }
            if jobs
                .iter()
                .any(|other| other.name != job.name && job.recipe.quantizing.saves_over(&other.recipe.quantizing))
            {
                return Err(refuse(&"another model's ranges would be saved to the same file; give each its own"));
            }
            jobs.push(job);
        }
    }
    Ok(jobs)
}

impl Job {
    fn new(project: &Project, model: &Model, settings: &Settings) -> Result<Self, Box<dyn Error>> {
        let flags = settings.flags()?;
        let recipe = Recipe::new(&flags)?;
        let folder = flags.out.expect("a project has a default").join(recipe.target.name());
        let mut sources = internal::sources(&model.path, &recipe.target);
        sources.extend(recipe.board.as_ref().and_then(|board| board.file.clone()));
        sources.extend(recipe.options.objects.iter().cloned());
        sources.extend(recipe.quantizing.sources());
        sources.push(project.path.clone());
        Ok(Self { name: model.name.clone(), model: model.path.clone(), recipe, folder, sources })
    }

    fn target_identity(&self) -> String {
        internal::identity(&self.recipe.target)
    }

    /// A digest of all that decides the bundle, and the files that the model's own refers to.
    fn inputs(&self, compiler: &str) -> Result<(String, Vec<PathBuf>), tinsmith::Error> {
        let Recipe { options, reading, quantizing, .. } = &self.recipe;
        let model = internal::read_model_file(&self.model)?;
        let external = internal::external_files(&self.model, &model);
        let files = stamp::digest_files(&[&quantizing.sources()[..], &external, &options.objects].concat());
        let settings = format!("{} {:?}", self.target_identity(), (options, reading, quantizing.options()));
        Ok((stamp::digest(&[compiler.as_bytes(), &model, files.as_bytes(), settings.as_bytes()]), external))
    }

    /// Makes the bundle, unless the one in its folder is up to date.
    pub fn run(&self, compiler: &str) -> Result<Built, Box<dyn Error>> {
        let name = self.name.as_str();
        let (inputs, external) = self.inputs(compiler)?;
        // It spells paths from the working folder, so it can change while the bundle does not.
        let depfile = depfile(&self.name, &self.folder, &[&self.sources[..], &external].concat());
        // Only calibrating again can tell what the saved ranges should be.
        if let Some(built) =
            stamp::up_to_date(&self.folder, name, &inputs).filter(|_| !self.recipe.quantizing.saves_ranges())
        {
            super::write_if_changed(&self.folder, depfile)?;
            return Ok(built);
        }
        let (bundle, quantized) = self.recipe.compile(&self.model)?;
        let (built, mut files) = (Built::new(&bundle, &self.folder, quantized), internal::files(&bundle));
        // As the last file, the stamp is there whenever one that it lists is.
        let stamp = stamp::file(name, inputs, &files, &built.manifest);
        files.extend([depfile, stamp]);
        files.iter().try_for_each(|file| internal::check_not_source(&bundle, &self.folder.join(&file.name)))?;
        let folder = Folder::lock(&self.folder)?;
        folder.replace(&files, &stamp::outdated(&self.folder, name, &files))?;
        Ok(built)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.name, self.recipe.target.name())
    }
}
