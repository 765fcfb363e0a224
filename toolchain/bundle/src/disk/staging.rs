//! Temporary files. Each is in the folder of its destination, since a rename cannot cross file systems.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{folder_of, unix};

const PREFIX: &str = ".tinsmith-staged-";

/// A set of temporary files, to be used only while the folder's lock is held. Dropping it removes those that remain.
#[derive(Default)]
pub struct Staging {
    count: usize,
    folders: BTreeSet<PathBuf>,
    /// The folders that it had to make.
    made: BTreeSet<PathBuf>,
}

impl Staging {
    /// An unused temporary name in the same folder as `place`.
    pub fn name_beside(&mut self, place: &Path) -> PathBuf {
        let folder = folder_of(place);
        if self.folders.insert(folder.to_owned()) {
            // Files left by a killed build are removed first, since they may be what fills the disk.
            sweep(folder);
        }
        self.count += 1;
        folder.join(format!("{PREFIX}{}-{}", std::process::id(), self.count))
    }

    /// Writes and syncs a temporary file beside `place`, and returns its path.
    pub fn write(&mut self, place: &Path, contents: &[u8], is_executable: bool) -> io::Result<PathBuf> {
        if place.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let folder = folder_of(place);
        self.made.extend(folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned));
        fs::create_dir_all(folder)?;
        let path = self.name_beside(place);
        let mut file =
            unix::set_permissions(File::options().write(true).create_new(true), is_executable).open(&path)?;
        file.write_all(contents)?;
        file.sync_all()?;
        Ok(path)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.folders.iter().for_each(|folder| sweep(folder));
        for folder in self.made.iter().rev() {
            // This removes the folder only if it is empty.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Removes a folder's temporary files. One that cannot be removed does no harm, and the next writer tries again.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
