//! The one rule for every output: never replace a file that the command reads, or one that Tinsmith did not write.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::{WriteError, cannot_write, unix};

/// A larger file is not read to look for a mark.
const MAX_MARKED_BYTES: u64 = 1 << 30;

/// What is known of where a file came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nothing shows that Tinsmith wrote it.
    Foreign,
    /// Tinsmith wrote it, and it has changed since.
    Edited,
    /// Tinsmith wrote it, and nothing shows whether it has changed.
    Marked,
    /// It is as Tinsmith wrote it.
    Intact,
}

impl Origin {
    pub fn marked_if(has_mark: bool) -> Self {
        if has_mark { Self::Marked } else { Self::Foreign }
    }
}

/// Refuses to replace what is at `place` unless nothing would be lost. An edited file must first be moved to the path
/// that this gives. `new` is what would be written, if that is known yet.
pub fn permit(
    place: &Path,
    new: Option<&[u8]>,
    inputs: &[PathBuf],
    origin: impl FnOnce() -> io::Result<Origin>,
) -> Result<Option<PathBuf>, WriteError> {
    let foreign = || Err(WriteError::Foreign { path: place.to_owned() });
    let Ok(file) = fs::metadata(place) else { return if place.is_symlink() { foreign() } else { Ok(None) } };
    if file.is_dir() {
        return Err(cannot_write(place)(io::ErrorKind::IsADirectory.into()));
    }
    if is_among(&file, inputs) {
        return Err(WriteError::Input { path: place.to_owned() });
    }
    if !file.is_file() {
        return foreign();
    }
    if file.len() == 0 || new.is_some_and(|new| holds(place, new)) {
        return Ok(None);
    }
    match origin().map_err(cannot_write(place))? {
        Origin::Foreign => foreign(),
        Origin::Edited => Ok(Some(name_for_copy(place))),
        Origin::Marked | Origin::Intact => Ok(None),
    }
}

/// Compares the files themselves, so no link or spelling of a path hides one.
pub fn is_among(file: &Metadata, paths: &[PathBuf]) -> bool {
    paths.iter().flat_map(fs::metadata).any(|other| unix::is_same_file(&other, file))
}

/// Judges a regular file by its contents.
pub fn examine(place: &Path, recognise: impl FnOnce(&[u8]) -> Origin) -> io::Result<Origin> {
    Ok(if fs::metadata(place)?.len() > MAX_MARKED_BYTES { Origin::Foreign } else { recognise(&fs::read(place)?) })
}

pub fn holds(place: &Path, contents: &[u8]) -> bool {
    fs::metadata(place).is_ok_and(|file| file.is_file() && file.len() == contents.len() as u64)
        && fs::read(place).is_ok_and(|old| old == contents)
}

/// The first numbered name that is free, or that an equal copy has.
fn name_for_copy(place: &Path) -> PathBuf {
    let contents = fs::read(place);
    let is_equal = |copy: &Path| contents.as_ref().is_ok_and(|contents| holds(copy, contents));
    let mut copies = (1..).map(|number| place.with_added_extension(format!("edited-{number}")));
    copies.find(|copy| fs::symlink_metadata(copy).is_err() || is_equal(copy)).expect("numbers never run out")
}
