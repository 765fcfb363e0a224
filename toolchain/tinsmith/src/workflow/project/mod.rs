//! Builds every model of a project file for each of its targets.

mod file;
mod folder;
mod init;
mod job;
mod joint;
mod per_target;
mod stamp;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use tinsmith_bundle::{ArenaUser, SharedArena, WriteError};

pub use self::file::Project;
use self::folder::ProjectFolder;
pub use self::init::{InitOptions, init};
use self::job::Job;
use super::build::Built;
use super::event::task;
use super::recipe::Recipe;
use super::{Event, Observer, Settings, json};
use crate::Error;

pub const DEFAULT_FILE: &str = "tinsmith.toml";

/// Each job gets as much stack as the main thread has, so that a model that builds alone also builds in a project.
const STACK_BYTES: usize = 8 << 20;

/// All that a build wrote or found up to date.
#[derive(Serialize)]
pub struct Build {
    /// The bundles in the order of the project file.
    pub bundles: Vec<Built>,
    pub headers: Vec<Header>,
    /// The folders of the packages that hold several targets.
    pub packages: Vec<String>,
}

/// The project's header in one folder, with the size and the alignment of the arena that its models share.
#[derive(Serialize)]
pub struct Header {
    #[serde(serialize_with = "json::path")]
    pub path: PathBuf,
    pub arena: usize,
    pub align: usize,
}

/// How the build of one bundle ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    Built,
    UpToDate,
    Failed,
}

/// Builds the project in the file `config`, on `jobs` threads or else on one for each processor.
///
/// Each of the settings overrides the key of its name, except that the file alone names the bundles.
pub fn build(
    config: &Path,
    settings: &Settings,
    jobs: Option<NonZero<usize>>,
    observer: Observer,
) -> Result<Build, Error> {
    if settings.has_destination() {
        // A mistake in a flag is reported here, so that it is not blamed on a line of the file.
        Recipe::new(settings.clone())?;
    }
    let (project, threads) = (Project::read(config)?, jobs);
    let jobs = job::plan(&project, settings)?;
    let inputs = Vec::from_iter(jobs.iter().flat_map(|job| job.sources.iter().cloned()));
    for job in &jobs {
        job.check_outputs(&inputs)?;
        ProjectFolder { project: &project, path: &job.folder, inputs: &inputs }.check_header().map_err(advise)?;
    }
    let bundles = run_all(&jobs, &inputs, threads, observer)?;
    let finish = |(path, arena): (&Path, SharedArena)| {
        ProjectFolder { project: &project, path, inputs: &inputs }.finish(&arena, observer).map_err(advise)
    };
    let headers = shared_arenas(&jobs, &bundles).into_iter().map(finish).collect::<Result<_, _>>()?;
    // A flag that names one target leaves what belongs to all of them alone.
    let built = Vec::from_iter(jobs.iter().zip(&bundles).filter(|_| !settings.has_destination()));
    let packages = joint::write(&project.path, &built, &inputs, observer)?;
    Ok(Build { bundles, headers, packages: packages.iter().map(|folder| folder.display().to_string()).collect() })
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("choose another folder with `out`"))
}

/// A failure stops no other job, so that one run shows every problem.
fn run_all(
    jobs: &[Job],
    inputs: &[PathBuf],
    threads: Option<NonZero<usize>>,
    observer: Observer,
) -> Result<Vec<Built>, Error> {
    let compiler = stamp::compiler_identity()?;
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(jobs.len())).stack_size(STACK_BYTES);
    let pool = pool.build().map_err(Error::other)?;

    let (total, ended) = (jobs.len(), AtomicUsize::new(0));
    let run = |job: &Job| {
        let name = &job.to_string();
        let result = task(observer, name, || job.run(&compiler, inputs, observer));
        let outcome = match &result {
            Ok(built) if built.up_to_date => Outcome::UpToDate,
            Ok(_) => Outcome::Built,
            Err(_) => Outcome::Failed,
        };
        observer(Event::BundleEnded { name, outcome, done: ended.fetch_add(1, Ordering::Relaxed) + 1, total });
        result.map_err(|problem| format!("{name}: {problem}"))
    };
    observer(Event::BundlesStarted { total });
    let results: Vec<_> = pool.install(|| jobs.par_iter().with_max_len(1).map(run).collect());
    observer(Event::BundlesEnded);

    let problems: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).map(String::as_str).collect();
    if !problems.is_empty() {
        let count = problems.len();
        return Err(Error::other(format!("{count} of {total} bundles could not be built\n{}", problems.join("\n"))));
    }
    Ok(results.into_iter().flatten().collect())
}

/// The arena that the bundles in each folder share.
fn shared_arenas<'a>(jobs: &'a [Job], bundles: &[Built]) -> BTreeMap<&'a Path, SharedArena> {
    let mut arenas: BTreeMap<&Path, SharedArena> = BTreeMap::new();
    for (job, built) in jobs.iter().zip(bundles) {
        let [arena_size, arena_align] = ["arena", "align"].map(|key| built.size("ram", key));
        arenas.entry(&job.folder).or_default().users.push(ArenaUser {
            name: job.name.clone(),
            arena_size,
            arena_align,
        });
    }
    arenas
}
