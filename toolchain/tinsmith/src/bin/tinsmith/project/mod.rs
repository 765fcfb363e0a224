//! Builds every model of a project file for each of its targets.

mod file;
mod folder;
mod init;
mod job;
mod settings;
mod stamp;

use std::collections::BTreeMap;
use std::error::Error;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::CommandFactory;
use clap::error::ErrorKind;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;
use tinsmith_bundle::{SharedArena, Tenant, WriteError};

use self::file::Project;
pub use self::file::read;
use self::folder::ProjectFolder;
pub use self::init::{Init, init};
use self::job::Job;
pub use self::settings::Settings;
use crate::build::Built;
use crate::commands::Command;
use crate::numbers::grouped;
use crate::recipe::Recipe;
use crate::{Outcome, json};

pub const DEFAULT_FILE: &str = "tinsmith.toml";

/// As much as the main thread has, so that a model that builds alone builds in a project.
const STACK_BYTES: usize = 8 << 20;

/// The project's header in one folder.
#[derive(Serialize)]
struct Header {
    #[serde(serialize_with = "json::path")]
    path: PathBuf,
    arena: usize,
    align: usize,
}

pub fn build(config: Option<PathBuf>, typed: &Settings, threads: Option<NonZero<usize>>, json: bool) -> Outcome {
    let flags = typed.flags()?;
    if flags.name.is_some() {
        wrong_usage("--name needs a <MODEL>; the project file names a project's models");
    }
    if config.is_none() && !Path::new(DEFAULT_FILE).exists() {
        let problem =
            format!("there is no {DEFAULT_FILE} here; give a <MODEL>, or start a project with `tinsmith init`");
        return if typed.is_empty() { Err(problem.into()) } else { wrong_usage(&problem) };
    }
    if flags.has_destination() {
        // A mistake in a flag is not the file's.
        Recipe::new(&flags)?;
    }
    let project = read(&config.unwrap_or_else(|| DEFAULT_FILE.into()))?;
    let jobs = job::plan(&project, typed)?;
    let inputs = Vec::from_iter(jobs.iter().flat_map(|job| job.sources.iter().cloned()));
    for job in &jobs {
        job.check_outputs(&inputs)?;
        ProjectFolder { project: &project, path: &job.folder, inputs: &inputs }.check_header().map_err(advise)?;
    }
    let bundles = run_all(&jobs, &inputs, threads)?;
    let headers = finish_folders(&project, &jobs, &bundles, &inputs)?;
    if json {
        return Ok(json::document(json!({ "bundles": bundles, "headers": headers })));
    }
    Ok(summary(&jobs, &bundles, &headers))
}

fn advise(error: WriteError) -> String {
    error.advise("choose another folder with `out`")
}

fn wrong_usage(problem: &str) -> ! {
    let mut command = Command::command();
    command.build();
    let build = command.find_subcommand_mut("build").expect("this is that command");
    build.error(ErrorKind::MissingRequiredArgument, problem).exit()
}

/// A failure stops no other job, so that one run shows every problem.
fn run_all(jobs: &[Job], inputs: &[PathBuf], threads: Option<NonZero<usize>>) -> Result<Vec<Built>, Box<dyn Error>> {
    let compiler = stamp::compiler_identity()?;
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(jobs.len())).stack_size(STACK_BYTES).build()?;

    // The bar shows only on a terminal. The lines are for logs as well.
    let (bar, finished) = (ProgressBar::new(jobs.len() as u64), AtomicUsize::new(0));
    bar.tick();
    let run = |job: &Job| {
        let result = crate::crash::during(job, || job.run(&compiler, inputs));
        let state = result.as_ref().map_or("failed", |built| if built.up_to_date { "up to date" } else { "built" });
        let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
        bar.suspend(|| crate::terminal::tell(format_args!("[{done}/{}] {job}: {state}", jobs.len())));
        bar.inc(1);
        result.map_err(|problem| format!("{job}: {problem}"))
    };
    let results: Vec<_> = pool.install(|| jobs.par_iter().with_max_len(1).map(run).collect());
    bar.finish_and_clear();

    let problems: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).map(String::as_str).collect();
    if !problems.is_empty() {
        let (count, total) = (problems.len(), jobs.len());
        return Err(format!("{count} of {total} bundles could not be built\n{}", problems.join("\n")).into());
    }
    Ok(results.into_iter().flatten().collect())
}

fn finish_folders(
    project: &Project,
    jobs: &[Job],
    bundles: &[Built],
    inputs: &[PathBuf],
) -> Result<Vec<Header>, String> {
    let mut arenas: BTreeMap<&Path, SharedArena> = BTreeMap::new();
    for (job, built) in jobs.iter().zip(bundles) {
        let [arena_size, arena_align] = ["arena", "align"].map(|key| figure(built, "ram", key));
        arenas.entry(&built.folder).or_default().tenants.push(Tenant {
            name: job.name.clone(),
            arena_size,
            arena_align,
        });
    }
    let write = |(folder, arena): (&Path, SharedArena)| {
        let file = arena.header(&project.name);
        let path = folder.join(&file.name);
        let folder = ProjectFolder { project, path: folder, inputs };
        folder.write_header(file).and_then(|()| folder.remove_departed()).map_err(advise)?;
        Ok(Header { path, arena: arena.size(), align: arena.align() })
    };
    arenas.into_iter().map(write).collect()
}

fn figure(built: &Built, group: &str, key: &str) -> usize {
    built.manifest[group][key].as_u64().expect("a manifest has its sizes") as usize
}

fn summary(jobs: &[Job], bundles: &[Built], headers: &[Header]) -> String {
    let width = jobs.iter().map(|job| job.name.as_str().len()).max().unwrap_or(0);
    let mut text = String::new();
    // It is the same for each of a model's targets.
    let quantized =
        jobs.iter().zip(bundles).filter_map(|(job, built)| Some((job.name.as_str(), built.quantized.as_ref()?)));
    for (name, summary) in BTreeMap::from_iter(quantized) {
        text += &format!("{name}: {summary}");
    }
    for Header { path, arena, .. } in headers {
        text += &format!("{}: a shared arena of {} bytes\n", path.display(), grouped(arena));
        for (job, built) in jobs.iter().zip(bundles).filter(|(_, built)| path.parent() == Some(&built.folder)) {
            let [ram, flash] = ["ram", "flash"].map(|group| grouped(figure(built, group, "total")));
            text += &format!("  {:width$}  RAM {ram:>9}  flash {flash:>9}\n", job.name.as_str());
        }
    }
    let kept = bundles.iter().filter(|built| built.up_to_date).count();
    text + &format!("{} built, {kept} up to date\n", bundles.len() - kept)
}
