//! Writes files so that no failure, kill or other build leaves those of two builds side by side.
//!
//! A writer takes the folder's [`lock`], writes every file under a temporary name ([`staging`]), and only then
//! exchanges the old files for the new ([`swap`]).

mod lock;
mod staging;
mod swap;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use self::lock::Lock;
use self::staging::Staging;
use self::swap::Swap;
use crate::File;
use crate::package::stale_archives;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot create the folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

/// A folder that no other build writes to while this lasts.
pub struct Folder {
    path: PathBuf,
    _lock: Lock,
}

impl Folder {
    /// Makes the folder if need be, and waits for its turn.
    pub fn lock(path: &Path) -> Result<Self, WriteError> {
        fs::create_dir_all(path).map_err(|cause| WriteError::Folder { path: path.to_owned(), cause })?;
        Ok(Self { path: path.to_owned(), _lock: Lock::take(path).map_err(cannot_write(path))? })
    }

    /// Replaces these files, and removes the outdated ones and any archive that a package no longer has.
    ///
    /// The first file goes first and comes back last, so a build system that finds it has nothing to repair.
    pub fn replace(&self, files: &[File], outdated: &[PathBuf]) -> Result<(), WriteError> {
        let outdated = BTreeSet::from_iter(stale_archives(&self.path, files).into_iter().chain(outdated.to_vec()));
        Swap::prepare(&self.path, files, &outdated)?.run()
    }
}

/// As [`Folder::replace`], with nothing outdated.
pub fn write_files(folder: &Path, files: &[File]) -> Result<(), WriteError> {
    Folder::lock(folder)?.replace(files, &[])
}

/// Replaces a file that the user named, or the one that it links to. A device, a pipe or a link to nothing is only
/// written to.
pub fn write_file(path: &Path, contents: &[u8]) -> Result<(), WriteError> {
    let real = if path.is_symlink() { path.canonicalize().ok() } else { Some(path.to_owned()) };
    match real.filter(|real| real.is_file() || !real.exists()) {
        Some(real) => place(&real, contents, |from, to| fs::rename(from, to)),
        None => fs::write(path, contents).map_err(cannot_write(path)),
    }
}

/// Writes a file whole, unless something has its name.
pub fn create_file(path: &Path, contents: &[u8]) -> Result<(), WriteError> {
    place(path, contents, |from, to| match fs::symlink_metadata(to) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => fs::rename(from, to),
    })
}

fn place(path: &Path, contents: &[u8], rename: impl Fn(&Path, &Path) -> io::Result<()>) -> Result<(), WriteError> {
    let _turn = Folder::lock(folder_of(path))?;
    let mut staging = Staging::default();
    staging.write(path, contents, false).and_then(|staged| rename(&staged, path)).map_err(cannot_write(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |cause| WriteError::File { path: path.to_owned(), cause }
}
