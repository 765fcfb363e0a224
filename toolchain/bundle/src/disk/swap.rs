//! Exchanges a folder's files for staged ones.
//!
//! No system call replaces several files atomically. So every old file is set aside before any new one is installed,
//! and the folder never holds files from both builds. A file that is equal in both builds stays in place throughout.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::staging::Staging;
use super::{WriteError, cannot_write, rule};
use crate::File;

pub struct Swap {
    steps: Vec<Step>,
    _staging: Staging,
}

/// One rename.
struct Step {
    action: Action,
    place: PathBuf,
    temporary: PathBuf,
}

/// The kinds of step, in the order that they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    SetAside,
    Install,
    /// Installs over an equal file, which was not set aside, so that Make sees a new modification time.
    Overwrite,
}

impl Swap {
    /// Stages the files and plans the renames. Files are set aside in order, and installed in reverse order. A file
    /// that has a path in `copies` is moved there, and so is kept.
    pub fn prepare(
        folder: &Path,
        files: &[File],
        outdated: &[PathBuf],
        copies: &BTreeMap<PathBuf, PathBuf>,
    ) -> Result<Self, WriteError> {
        let places: Vec<_> = files.iter().map(|file| folder.join(&file.name)).collect();
        let exists = |place: &Path| fs::symlink_metadata(place).is_ok();
        let differs = |(file, place): (&File, &PathBuf)| exists(place) && !rule::holds(place, &file.contents);
        let mut leaves: Vec<bool> = files.iter().zip(&places).map(differs).collect();
        if let Some(first) = places.first() {
            // The first file stands for the whole set, so it is set aside if anything changes.
            let changes = leaves.contains(&true) || !outdated.is_empty() || !places.iter().all(|place| exists(place));
            leaves[0] = exists(first) && changes;
        }

        let (mut staging, mut steps) = (Staging::default(), Vec::new());
        for ((file, place), &leaves) in files.iter().zip(&places).zip(&leaves).rev() {
            let temporary = staging.write(place, &file.contents, file.is_executable).map_err(cannot_write(place))?;
            let action = if exists(place) && !leaves { Action::Overwrite } else { Action::Install };
            steps.push(Step { action, place: place.clone(), temporary });
        }
        let mut leaving = places.iter().zip(leaves).filter_map(|(place, leaves)| leaves.then_some(place));
        for place in leaving.next().into_iter().chain(outdated).chain(leaving) {
            let temporary = copies.get(place).cloned().unwrap_or_else(|| staging.name_beside(place));
            steps.push(Step { action: Action::SetAside, place: place.clone(), temporary });
        }
        steps.sort_by_key(|step| step.action);
        Ok(Self { steps, _staging: staging })
    }

    /// If a step fails, those before it are undone.
    pub fn run(self) -> Result<(), WriteError> {
        for (done, step) in self.steps.iter().enumerate() {
            #[cfg(test)]
            tests::maybe_kill(done);
            let [from, to] = step.ends();
            if let Err(cause) = fs::rename(from, to) {
                let undone = self.steps[..done].iter().rev().filter(|step| step.action != Action::Overwrite);
                // Undoing stops at its first failure, since going on would mix the two builds.
                let _ = undone.map(Step::ends).try_for_each(|[from, to]| fs::rename(to, from));
                return Err(cannot_write(&step.place)(cause));
            }
        }
        Ok(())
    }
}

impl Step {
    fn ends(&self) -> [&Path; 2] {
        if self.action == Action::SetAside { [&self.place, &self.temporary] } else { [&self.temporary, &self.place] }
    }
}

#[cfg(test)]
pub mod tests {
    use std::cell::Cell;
    use std::collections::BTreeSet;

    use tempfile::TempDir;

    use super::*;

    thread_local! {
        pub static RENAMES_BEFORE_KILL: Cell<Option<usize>> = const { Cell::new(None) };
    }

    /// Simulates a kill with a panic, which likewise undoes no rename.
    pub(super) fn maybe_kill(renames: usize) {
        assert_ne!(RENAMES_BEFORE_KILL.get(), Some(renames), "killed on purpose");
    }

    fn write_files(folder: &Path, files: &[File]) -> Result<(), WriteError> {
        Swap::prepare(folder, files, &[], &BTreeMap::new())?.run()
    }

    /// The names and contents of a build's files.
    type Build = [(&'static str, &'static str); 5];

    const OLD: Build = [("lib", "1"), ("h", "1"), ("cmake", ""), ("p/h", "1"), ("gone/lib", "1")];
    const NEW: Build = [("lib", "2"), ("h", "2"), ("cmake", ""), ("p/h", "2"), ("added/lib", "2")];
    const SAME_LIBRARY: Build = [("lib", "1"), ("h", "2"), ("cmake", ""), ("p/h", "2"), ("added/lib", "1")];

    fn files(build: Build) -> [File; 5] {
        build.map(|(name, contents)| File::new(name, contents))
    }

    fn expected(folder: &Path, build: Build) -> BTreeSet<(PathBuf, Vec<u8>)> {
        build.map(|(name, contents)| (folder.join(name), contents.into())).into()
    }

    pub fn found(folder: &Path) -> BTreeSet<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths
            .flat_map(
                |path| if path.is_dir() { found(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() },
            )
            .collect()
    }

    /// Calls `test` for each step of replacing the old build with `new`, each time in a fresh folder.
    fn at_each_step(new: Build, test: impl Fn(&Path, Swap, usize)) {
        for step in 0.. {
            let folder = TempDir::new().unwrap();
            write_files(folder.path(), &files(OLD)).unwrap();
            let swap =
                Swap::prepare(folder.path(), &files(new), &[folder.path().join("gone/lib")], &BTreeMap::new()).unwrap();
            if step == swap.steps.len() {
                return assert_eq!(step, 9);
            }
            test(folder.path(), swap, step);
        }
    }

    #[test]
    fn a_kill_leaves_a_part_of_one_build_and_the_next_repairs_it() {
        for new in [NEW, SAME_LIBRARY] {
            at_each_step(new, |folder, swap, step| {
                swap.steps[..=step].iter().map(Step::ends).for_each(|[from, to]| fs::rename(from, to).unwrap());
                std::mem::forget(swap);
                let mut visible = found(folder);
                visible.retain(|(path, _)| !path.file_name().unwrap().to_string_lossy().starts_with('.'));
                let builds = [OLD, new].map(|build| expected(folder, build));
                assert!(builds.iter().any(|build| visible.is_subset(build)), "{step}: {visible:?}");
                assert!(builds.contains(&visible) || !folder.join("lib").exists(), "{step}: {visible:?}");
                assert!(folder.join("cmake").exists());

                write_files(folder, &files(new)).unwrap();
                let mut repaired = found(folder);
                repaired.retain(|(path, _)| !path.starts_with(folder.join("gone")));
                assert_eq!(repaired, builds[1]);
            });
        }
    }

    #[test]
    fn the_library_is_away_while_files_are_added_to_its_build() {
        let folder = TempDir::new().unwrap();
        write_files(folder.path(), &files(OLD)[..3]).unwrap();
        let swap = Swap::prepare(folder.path(), &files(OLD), &[], &BTreeMap::new()).unwrap();
        let changes = swap.steps.iter().filter(|step| step.action != Action::Overwrite);
        let names = changes.map(|step| step.place.strip_prefix(folder.path()).unwrap().to_str().unwrap());
        assert_eq!(Vec::from_iter(names), ["lib", "gone/lib", "p/h", "lib"]);
    }

    #[test]
    fn a_failed_rename_brings_the_old_build_back() {
        at_each_step(NEW, |folder, mut swap, step| {
            swap.steps[step].temporary = folder.join("absent/file");
            swap.run().unwrap_err();
            assert_eq!(found(folder), expected(folder, OLD), "{step}");
            assert!(!folder.join("added").exists());
        });
    }
}
