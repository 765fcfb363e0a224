//! An output that is one file, whose path the user gives. It has no stamp, so only its contents show that it is ours.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::lock::Lock;
use super::staging::Staging;
use super::{Notice, Origin, WriteError, cannot_write, folder_of, rule, unix};

pub struct NamedFile<'a> {
    pub path: &'a Path,
    /// The files that the command reads.
    pub inputs: &'a [PathBuf],
    /// Decides from an existing file's contents whether Tinsmith wrote it.
    pub recognise: &'a dyn Fn(&[u8]) -> Origin,
}

impl NamedFile<'_> {
    /// Fails if [`Self::write`] would refuse the path, but changes nothing.
    pub fn check(&self) -> Result<(), WriteError> {
        self.permit().map(drop)
    }

    /// Replaces the file, or the one that it links to. A terminal, a pipe or a dangling link is written to in place.
    pub fn write(&self, contents: &[u8]) -> Result<Option<Notice>, WriteError> {
        let path = self.path;
        if self.is_log() {
            return io::stdout().write_all(contents).map(|()| None).map_err(cannot_write(path));
        }
        let real = if path.is_symlink() { path.canonicalize().ok() } else { Some(path.to_owned()) };
        let Some(real) = real.filter(|real| real.is_file() || !real.exists()) else {
            self.check()?;
            return fs::write(path, contents).map(|()| None).map_err(cannot_write(path));
        };
        let _lock = Lock::take(folder_of(&real))?;
        let copy = self.permit()?;
        let mut staging = Staging::default();
        let staged = staging.write(&real, contents, false).map_err(cannot_write(path))?;
        if let Some(copy) = &copy {
            let old = fs::read(&real).and_then(|old| staging.write(copy, &old, false));
            old.and_then(|old| fs::rename(old, copy)).map_err(cannot_write(copy))?;
        }
        fs::rename(staged, &real).map_err(cannot_write(path))?;
        Ok(copy.map(|copy| Notice::KeptCopy { path: path.to_owned(), copy }))
    }

    /// Whether the path links to standard output, and that is redirected to a non-empty file. Such a file is appended
    /// to.
    fn is_log(&self) -> bool {
        let is_output = |file: fs::Metadata| file.len() > 0 && rule::is_among(&file, &[unix::STDOUT.into()]);
        self.path.is_symlink() && fs::metadata(self.path).is_ok_and(is_output)
    }

    fn permit(&self) -> Result<Option<PathBuf>, WriteError> {
        let holds_nothing = fs::metadata(self.path).map_or(true, |file| unix::is_stream(&file));
        if holds_nothing || self.is_log() {
            return Ok(None);
        }
        rule::permit(self.path, None, self.inputs, || rule::examine(self.path, self.recognise))
    }
}
