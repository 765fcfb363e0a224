//! Makes the writers of a folder take turns. The system releases a lock when its process ends, even by a kill.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::{io, mem};

use super::{WriteError, cannot_write, unix};

/// The folder itself would do, but NFS does not share a folder's lock, and a user's `flock` may be holding it.
const NAME: &str = ".tinsmith-lock";

/// Each [`Lock`] of this process holds a share.
static WRITERS: RwLock<()> = RwLock::new(());

/// Waits for the writes under way, and lets no other begin. It is for a process that is about to end.
pub fn stop_writing() {
    mem::forget(WRITERS.write());
}

/// A thread holds one at a time.
pub struct Lock {
    path: PathBuf,
    _file: File,
    _writer: RwLockReadGuard<'static, ()>,
}

impl Lock {
    /// Makes the folder if need be, and waits for its turn.
    pub fn take(folder: &Path) -> Result<Self, WriteError> {
        fs::create_dir_all(folder).map_err(|cause| WriteError::Folder { path: folder.to_owned(), cause })?;
        Self::wait_for(folder.join(NAME)).map_err(cannot_write(folder))
    }

    fn wait_for(path: PathBuf) -> io::Result<Self> {
        loop {
            let writer = WRITERS.read().unwrap_or_else(PoisonError::into_inner);
            // Another user's can only be read, which is enough on a local disk.
            let writable = File::options().append(true).create(true).open(&path);
            let file = writable.or_else(|error| File::open(&path).map_err(|_| error))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    // A signal need not wait for another process's write.
                    drop(writer);
                    file.lock()?;
                    continue;
                }
                Err(TryLockError::Error(error)) if !has_no_locks(&error) => return Err(error),
                _ => {}
            }
            // The last holder may have removed the file since we opened it.
            let held = file.metadata()?;
            if fs::metadata(&path).is_ok_and(|named| unix::is_same_file(&named, &held)) {
                return Ok(Self { path, _file: file, _writer: writer });
            }
        }
    }
}

/// Some network file systems have none. A build there goes on without taking turns.
fn has_no_locks(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported || unix::is_lock_unavailable(error)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If it stays, the next writer takes it over.
        let _ = fs::remove_file(&self.path);
    }
}
