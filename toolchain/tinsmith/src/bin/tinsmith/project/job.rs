//! One model of a project, for one target.

use std::error::Error;
use std::path::PathBuf;
use std::{fmt, fs};

use tinsmith::internal;
use tinsmith_bundle::{BundleFiles, Destination, Name, NamedFile, OutputSet, WriteError, depfile};

use super::file::{Model, Project};
use super::{Settings, stamp};
use crate::build::Built;
use crate::recipe::Recipe;
use crate::terminal;

pub struct Job {
    pub name: Name,
    model: PathBuf,
    recipe: Recipe,
    project: PathBuf,
    pub folder: PathBuf,
    pub sources: Vec<PathBuf>,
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
        let (name, project) = (model.name.clone(), project.path.clone());
        let sources = [recipe.sources(&model.path), vec![project.clone()]].concat();
        Ok(Self { name, model: model.path.clone(), recipe, project, folder, sources })
    }

    /// Refuses, before any work, the files that are already known to be in the way.
    pub fn check_outputs(&self, read: &[PathBuf]) -> Result<(), String> {
        self.recipe.check_outputs(&self.model, &self.folder, read).map_err(|problem| format!("{self}: {problem}"))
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

    /// Makes the bundle, unless the one in its folder is up to date. `read` has the sources of every job.
    pub fn run(&self, compiler: &str, read: &[PathBuf]) -> Result<Built, Box<dyn Error>> {
        let name = self.name.as_str();
        let (inputs, external) = self.inputs(compiler)?;
        let (folder, set, read) = (&self.folder, BundleFiles(self.name.clone()), [read, &external].concat());
        // It spells paths from the working folder, so it can change while the bundle does not.
        let depfile = depfile(&self.name, &self.folder, &[&self.sources[..], &external].concat());
        // Only calibrating again can tell what the saved ranges should be.
        if let Some(built) =
            stamp::up_to_date(&self.folder, name, &inputs).filter(|_| !self.recipe.quantizing.saves_ranges())
        {
            let path = folder.join(&depfile.name);
            if !fs::read(&path).is_ok_and(|old| old == depfile.contents) {
                let recognise = |old: &[u8]| set.recognise(folder, &depfile.name, old);
                let file = NamedFile { path: &path, inputs: &read, recognise: &recognise };
                file.write(&depfile.contents).map_err(super::advise)?;
            }
            return Ok(built);
        }
        let (bundle, quantized) = self.recipe.compile(&self.model)?;
        let (built, mut files) = (Built::new(&bundle, &self.folder, quantized), internal::files(&bundle));
        files.push(depfile);
        fs::create_dir_all(folder)
            .map_err(|cause| super::advise(WriteError::Folder { path: folder.clone(), cause }))?;
        let notes = stamp::bundle_notes(&self.project, folder, inputs, &built.manifest);
        terminal::warn(Destination { folder, set: &set, inputs: &read }.write(files, notes).map_err(super::advise)?);
        Ok(built)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.name, self.recipe.target.name())
    }
}
