//! Writes the packages that hold all of a model's targets, beside the targets' own folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_bundle::{Destination, File, JointPackages, Name, OutputSet, Variant};

use super::job::Job;
use super::{advise, stamp};
use crate::Error;
use crate::error::Kind;
use crate::workflow::Observer;
use crate::workflow::build::Built;
use crate::workflow::event::warn;

/// Also removes the packages that the project no longer has. Returns the folder of each that it has.
pub fn write(
    project: &Path,
    built: &[(&Job, &Built)],
    inputs: &[PathBuf],
    observer: Observer,
) -> Result<Vec<PathBuf>, Error> {
    let mut outs: BTreeMap<&Path, BTreeMap<&str, (&Name, Vec<Variant>)>> = BTreeMap::new();
    for (job, built) in built {
        let models = outs.entry(job.out()).or_default();
        models.entry(job.name.as_str()).or_insert((&job.name, Vec::new())).1.push(variant(job, built)?);
    }
    let mut packages = Vec::new();
    for (folder, models) in outs {
        let mut stale = stamp::keys_of(project, folder);
        for (name, variants) in models.into_values() {
            let set = JointPackages(name.clone());
            let files = set.files(&variants);
            if files.is_empty() {
                continue;
            }
            let is_kept = stale.extract_if(.., |key| *key == set.key()).count() > 0;
            packages.extend(files.iter().map(|file| folder.join(PathBuf::from_iter(file.name.split('/').take(2)))));
            // Unchanged files keep their times, so that the firmware is not built again.
            if !(is_kept && stamp::lists_just(folder, &set.key(), &files)) {
                let destination = Destination { folder, set: &set, inputs };
                warn(observer, destination.write(files, stamp::project_notes(project, folder)).map_err(advise)?);
            }
        }
        for name in stale.iter().filter_map(|key| key.strip_suffix(JointPackages::KEY_END)?.parse().ok()) {
            warn(observer, Destination { folder, set: &JointPackages(name), inputs }.remove().map_err(advise)?);
        }
    }
    packages.dedup();
    Ok(packages)
}

/// The files are read back, since a bundle that was up to date is not in memory.
fn variant<'a>(job: &'a Job, built: &Built) -> Result<Variant<'a>, Error> {
    let read = |name: &String| {
        let path = built.folder.join(name);
        Ok(File::new(name, fs::read(&path).map_err(|cause| Kind::Read { path, cause })?))
    };
    let files = built.files.iter().filter(|name| JointPackages::takes(name)).map(read).collect::<Result<_, Error>>()?;
    Ok(Variant { target: &job.target().file, core: job.target().backend.core(), files })
}
