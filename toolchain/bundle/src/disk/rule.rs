//! The one rule for every output: never replace a file that the command reads, or one that Tinsmith did not write.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::{WriteError, cannot_write, seal, unix};

/// A larger file is taken to be foreign without being read.
const MAX_MARKED_BYTES: u64 = 1 << 30;

/// What is known of where a file came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nothing shows that Tinsmith wrote it.
    Foreign,
    /// Tinsmith wrote it, but it may have been edited since.
    Marked,
    /// Tinsmith wrote it, and it has not changed.
    Intact,
}

impl Origin {
    pub fn marked_if(has_mark: bool) -> Self {
        if has_mark { Self::Marked } else { Self::Foreign }
    }
}

/// Fails if replacing the file at `place` could lose data. If it may have been edited, returns the path that it must first
/// be moved to. `new` is the contents to be written, if they are known yet.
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
        Origin::Marked => Ok(Some(name_for_copy(place))),
        Origin::Intact => Ok(None),
    }
}

/// Whether `file` is one of `paths`. It compares inodes, so links and other spellings of a path match too.
pub fn is_among(file: &Metadata, paths: &[PathBuf]) -> bool {
    paths.iter().flat_map(fs::metadata).any(|other| unix::is_same_file(&other, file))
}

/// Judges a regular file by its contents.
pub fn examine(place: &Path, recognise: impl FnOnce(&[u8]) -> Origin) -> io::Result<Origin> {
    let Some(contents) = read(place)? else { return Ok(Origin::Foreign) };
    Ok(match recognise(&contents) {
        Origin::Marked if seal::is_sealed(&contents) => Origin::Intact,
        origin => origin,
    })
}

/// A file's contents, unless it is too large to be ours, or is no regular file.
pub fn read(place: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = fs::metadata(place)?;
    (file.is_file() && file.len() <= MAX_MARKED_BYTES).then(|| fs::read(place)).transpose()
}

pub fn holds(place: &Path, contents: &[u8]) -> bool {
    fs::metadata(place).is_ok_and(|file| file.is_file() && file.len() == contents.len() as u64)
        && fs::read(place).is_ok_and(|old| old == contents)
}

/// The first `.edited-N` name that is free, or that already holds the same contents.
fn name_for_copy(place: &Path) -> PathBuf {
    let contents = fs::read(place);
    let is_equal = |copy: &Path| contents.as_ref().is_ok_and(|contents| holds(copy, contents));
    let mut copies = (1..).map(|number| place.with_added_extension(format!("edited-{number}")));
    copies.find(|copy| fs::symlink_metadata(copy).is_err() || is_equal(copy)).expect("numbers never run out")
}
