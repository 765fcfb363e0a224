//! Temporary files, each beside the place that it is for, since a rename cannot cross from one disk to another.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{folder_of, unix};

const PREFIX: &str = ".tinsmith-staged-";

/// Only for the holder of a lock. What is still under a temporary name when this is dropped is removed.
#[derive(Default)]
pub struct Staging {
    count: usize,
    folders: BTreeSet<PathBuf>,
    /// The folders that it had to make.
    made: BTreeSet<PathBuf>,
}

impl Staging {
    /// A name that nothing has.
    pub fn name_beside(&mut self, place: &Path) -> PathBuf {
        let folder = folder_of(place);
        if self.folders.insert(folder.to_owned()) {
            // What a killed build left may be what fills the disk.
            sweep(folder);
        }
        self.count += 1;
        folder.join(format!("{PREFIX}{}-{}", std::process::id(), self.count))
    }

    /// Gives the file's path once its contents are on the disk.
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
            // It goes only if it is empty.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// What cannot be removed does no harm, and is tried again by the next writer.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
