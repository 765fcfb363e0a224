//! Replaces a set of files, leaving the old ones whole if the new cannot all be written.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// A relative path, with `/` after each folder.
    pub name: String,
    pub contents: Vec<u8>,
}

impl File {
    pub fn new(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), contents: contents.into() }
    }

    pub(crate) fn within(self, folder: &str) -> Self {
        Self { name: format!("{folder}/{}", self.name), ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot create the folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot remove {}, which is from an earlier build: {cause}", path.display())]
    Stale { path: PathBuf, cause: io::Error },
}

/// Writes every file under a temporary name beside its place, and only then renames them.
/// Last, it removes any archive that a package no longer has.
pub fn write_files(folder: &Path, files: &[File]) -> Result<(), WriteError> {
    fs::create_dir_all(folder).map_err(|cause| WriteError::Folder { path: folder.to_owned(), cause })?;
    let error = |file: &File, cause| WriteError::File { path: folder.join(&file.name), cause };
    let staged: Vec<_> =
        files.iter().map(|file| stage(folder, file).map_err(|cause| error(file, cause))).collect::<Result<_, _>>()?;
    for (file, temporary) in files.iter().zip(staged) {
        temporary.persist(folder.join(&file.name)).map_err(|failure| error(file, failure.error))?;
    }
    for path in crate::package::stale_archives(folder, files) {
        fs::remove_file(&path).map_err(|cause| WriteError::Stale { path, cause })?;
    }
    Ok(())
}

fn stage(folder: &Path, file: &File) -> io::Result<TempPath> {
    // The rename would fail, and by then other files might have been replaced.
    let destination = folder.join(&file.name);
    if destination.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let folder = destination.parent().unwrap_or(folder);
    fs::create_dir_all(folder)?;
    // Opened in the ordinary way, since `tempfile` would make it private to its owner.
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    let (mut handle, path) = tempfile::Builder::new().prefix(".tinsmith-").make_in(folder, create)?.into_parts();
    handle.write_all(&file.contents)?;
    handle.sync_all()?;
    Ok(path)
}
