//! Writes every output safely. No file of the user's is lost, and neither a failure, a kill nor a concurrent build
//! leaves files from two builds side by side.
//!
//! A writer takes the folder's [`lock`], and asks the [`rule`] whether it may replace each existing file. It then
//! writes every file under a temporary name ([`staging`]), and only then exchanges the old files for the new
//! ([`swap`]). A [`stamp`] beside the files lists them for the next writer, and a [`seal`] serves where there is none.

mod lock;
mod named;
mod rule;
mod seal;
mod set;
mod staging;
mod stamp;
mod swap;
mod unix;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use self::lock::stop_writing;
pub use self::named::NamedFile;
pub use self::rule::Origin;
pub use self::seal::{blank_seal, listing, sealed};
pub use self::set::{Destination, OutputSet};
pub use self::stamp::{Notes, Stamp, digest_file};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot create the folder {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("will not replace {}: it is an input of this build", path.display())]
    Input { path: PathBuf },
    #[error("will not replace {}: Tinsmith did not write it, or wrote it as another kind of output", path.display())]
    Foreign { path: PathBuf },
}

impl WriteError {
    /// The message, followed by a remedy. `elsewhere` tells the user how to write to another place.
    pub fn advise(&self, elsewhere: &str) -> String {
        let move_it = if matches!(self, Self::Foreign { .. }) { "move it away, or " } else { "" };
        format!("{self}; {move_it}{elsewhere}")
    }
}

/// Something that a write did to preserve a file, and that the user should be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The file was replaced, and its old contents are in the copy.
    KeptCopy { path: PathBuf, copy: PathBuf },
    /// An earlier build wrote the file and this one does not, but it was kept since it may have been edited.
    LeftStale { path: PathBuf },
    /// Several files were replaced that had no digests to check. The copies' paths are relative to the folder.
    KeptUnchecked { folder: PathBuf, copies: Vec<PathBuf> },
    /// Several files of a package were kept as for [`Self::LeftStale`]. Their paths are relative to its folder.
    LeftPackage { folder: PathBuf, files: Vec<PathBuf> },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
        match self {
            Self::KeptCopy { path, copy } => {
                write!(
                    f,
                    "{} may have been edited since Tinsmith wrote it; that version is now {}",
                    path.display(),
                    copy.display()
                )
            }
            Self::LeftStale { path } => write!(
                f,
                "{} is from an earlier build and is out of date; it stays, since it may have been edited",
                path.display()
            ),
            Self::KeptUnchecked { folder, copies } => write!(
                f,
                "{} files in {} could not be told from edited ones, and may come from Tinsmith 0.1.0; if you changed \
                 none, delete their copies: {}",
                copies.len(),
                folder.display(),
                list(copies)
            ),
            Self::LeftPackage { folder, files } => write!(
                f,
                "{} is a package from an earlier build and is out of date; ask for it again, or delete it. These \
                 files stay, since they may have been edited: {}",
                folder.display(),
                list(files)
            ),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |cause| WriteError::File { path: path.to_owned(), cause }
}
