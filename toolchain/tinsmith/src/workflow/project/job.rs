//! One model of a project, for one target.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use tinsmith_bundle::{BundleFiles, Destination, File, Name, NamedFile, OutputSet, WriteError, depfile};

use super::file::{Project, ProjectModel};
use super::per_target::PerTarget;
use super::{advise, stamp};
use crate::model::read_model_file;
use crate::workflow::build::Built;
use crate::workflow::event::warn;
use crate::workflow::recipe::Recipe;
use crate::workflow::{Observer, Settings};
use crate::{Error, ReadOptions, Target};

pub struct Job {
    pub name: Name,
    model: PathBuf,
    recipe: Recipe,
    /// The project's file.
    project: PathBuf,
    pub folder: PathBuf,
    /// The files that the bundle is made from, except those that the model's file refers to.
    pub sources: Vec<PathBuf>,
}

/// Lists a project's jobs, and checks all that can be checked before anything is written.
pub fn plan(project: &Project, overrides: &Settings) -> Result<Vec<Job>, Error> {
    let mut jobs: Vec<Job> = Vec::new();
    for model in &project.models {
        let refuse = |problem: Error| Error::other(format!("{}: the model `{}`: {problem}", model.place, model.name));
        let overrides = Settings { name: Some(model.name.to_string()), ..overrides.clone() };
        for settings in PerTarget::single(overrides).or(&model.settings).into_builds() {
            let mut job = Job::new(project, model, settings).map_err(refuse)?;
            job.check_clashes(&jobs).map_err(refuse)?;
            // One file of ranges holds one set of choices, so those of the first target serve for all.
            let ranges = &job.recipe.settings.save_ranges;
            if let Some(first) =
                jobs.iter().find(|other| ranges.is_some() && other.recipe.settings.save_ranges == *ranges)
            {
                job.recipe.quantizes_for = first.recipe.target.clone();
            }
            jobs.push(job);
        }
    }
    Ok(jobs)
}

impl Job {
    fn new(project: &Project, model: &ProjectModel, settings: Settings) -> Result<Self, Error> {
        let recipe = Recipe::new(settings)?;
        let folder = recipe.settings.out.as_ref().expect("a project has a default").join(recipe.target.name());
        let (name, project) = (model.name.clone(), project.path.clone());
        let sources = [recipe.sources(&model.path), vec![project.clone()]].concat();
        Ok(Self { name, model: model.path.clone(), recipe, project, folder, sources })
    }

    pub fn target(&self) -> &Target {
        &self.recipe.target
    }

    /// The folder that holds each target's own.
    pub fn out(&self) -> &Path {
        self.folder.parent().filter(|out| !out.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Refuses a job that would overwrite another's files.
    fn check_clashes(&self, others: &[Self]) -> Result<(), Error> {
        let clashes =
            |other: &Self| other.name == self.name || other.recipe.target.identity() != self.recipe.target.identity();
        if others.iter().filter(|other| other.folder == self.folder).any(clashes) {
            let folder = self.folder.display();
            return Err(Error::other(format!("two targets would both be written to {folder}; drop or rename one")));
        }
        let ranges = &self.recipe.settings.save_ranges;
        let saves_there_too = |other: &Self| other.name != self.name && other.recipe.settings.save_ranges == *ranges;
        if ranges.is_some() && others.iter().any(saves_there_too) {
            return Err(Error::other("another model's ranges would be saved to the same file; give each its own"));
        }
        Ok(())
    }

    /// Refuses, before any work, the files that are already known to be in the way.
    pub fn check_outputs(&self, inputs: &[PathBuf]) -> Result<(), Error> {
        let checked = self.recipe.check_outputs(&self.model, &self.folder, inputs);
        checked.map_err(|problem| Error::other(format!("{self}: {problem}")))
    }

    /// Builds the bundle, unless the one in its folder is up to date. `inputs` has the sources of every job.
    pub fn run(&self, compiler: &str, inputs: &[PathBuf], observer: Observer) -> Result<Built, Error> {
        let (digest, external) = self.digest(compiler)?;
        let (folder, inputs) = (&self.folder, [inputs, &external].concat());
        let depfile = depfile(&self.name, folder, &[&self.sources[..], &external].concat());
        // Only calibrating again can tell what the saved ranges should be.
        let may_skip = self.recipe.settings.save_ranges.is_none();
        if may_skip && let Some(built) = stamp::up_to_date(folder, self.name.as_str(), &digest) {
            self.refresh_depfile(&depfile, &inputs).map_err(advise)?;
            return Ok(built);
        }
        let (bundle, quantized) = self.recipe.compile(&self.model, observer)?;
        let (built, mut files) = (Built::new(&bundle, folder, quantized), bundle.files());
        files.push(depfile);
        fs::create_dir_all(folder).map_err(|cause| advise(WriteError::Folder { path: folder.clone(), cause }))?;
        let notes = stamp::bundle_notes(&self.project, folder, digest, &built.manifest);
        let destination = Destination { folder, set: &BundleFiles(self.name.clone()), inputs: &inputs };
        warn(observer, destination.write(files, notes).map_err(advise)?);
        Ok(built)
    }

    /// Returns a digest of all that decides the bundle, and the files that the model's file refers to.
    fn digest(&self, compiler: &str) -> Result<(String, Vec<PathBuf>), Error> {
        let Recipe { settings, target, quantizes_for, options, .. } = &self.recipe;
        let model = read_model_file(&self.model)?;
        let external = tinsmith_import::external_files(&model, &ReadOptions::default().for_importer(&self.model));
        let files = stamp::digest_files(&[&settings.calibration_files()[..], &external, &options.objects].concat());
        let options = format!(
            "{:?}",
            (
                target.identity(),
                quantizes_for.identity(),
                options,
                settings.read_options(),
                settings.quantize_options()
            )
        );
        Ok((stamp::digest(&[compiler.as_bytes(), &model, files.as_bytes(), options.as_bytes()]), external))
    }

    /// A depfile spells paths from the working folder, so it can change while the bundle does not.
    fn refresh_depfile(&self, depfile: &File, inputs: &[PathBuf]) -> Result<(), WriteError> {
        let path = self.folder.join(&depfile.name);
        if fs::read(&path).is_ok_and(|old| old == depfile.contents) {
            return Ok(());
        }
        let recognise = |old: &[u8]| BundleFiles(self.name.clone()).recognise(&self.folder, &depfile.name, old);
        NamedFile { path: &path, inputs, recognise: &recognise }.write(&depfile.contents).map(drop)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.name, self.recipe.target.name())
    }
}
