//! Makes the writers of a folder take turns. The system releases a lock when its process ends, even by a kill.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The folder itself would do, but NFS does not share a folder's lock, and a user's `flock` may be holding it.
const NAME: &str = ".tinsmith-lock";

pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub fn take(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        loop {
            // Another user's can only be read, which is enough on a local disk.
            let writable = File::options().append(true).create(true).open(&path);
            let file = writable.or_else(|error| File::open(&path).map_err(|_| error))?;
            file.lock().or_else(|error| if has_no_locks(&error) { Ok(()) } else { Err(error) })?;
            // Whoever we waited for has removed the file that we opened.
            let held = file.metadata()?.ino();
            if fs::metadata(&path).is_ok_and(|named| named.ino() == held) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

/// Some network file systems have none. A build there goes on without taking turns.
fn has_no_locks(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported || error.raw_os_error() == Some(libc::ENOLCK)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If it stays, the next writer takes it over.
        let _ = fs::remove_file(&self.path);
    }
}
