//! A lock that serialises the writers of a folder. The system releases it when its process ends, even if that is
//! killed.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::{io, mem};

use super::{WriteError, cannot_write, unix};

/// The lock file's name. The folder itself is not locked, since NFS does not share a folder's lock, and a user's
/// `flock` may be holding it.
const NAME: &str = ".tinsmith-lock";

/// Each [`Lock`] of this process holds a read guard, so that [`stop_writing`] can wait for them all.
static WRITERS: RwLock<()> = RwLock::new(());

/// Waits for the writes under way, and lets no other begin. It is for a process that is about to end.
pub fn stop_writing() {
    mem::forget(WRITERS.write());
}

/// The lock on one folder. A thread may hold only one at a time.
pub struct Lock {
    path: PathBuf,
    _file: File,
    _writer: RwLockReadGuard<'static, ()>,
}

impl Lock {
    /// Creates the folder if necessary, and blocks until it has the lock.
    pub fn take(folder: &Path) -> Result<Self, WriteError> {
        fs::create_dir_all(folder).map_err(|cause| WriteError::Folder { path: folder.to_owned(), cause })?;
        Self::wait_for(folder.join(NAME)).map_err(cannot_write(folder))
    }

    fn wait_for(path: PathBuf) -> io::Result<Self> {
        loop {
            let writer = WRITERS.read().unwrap_or_else(PoisonError::into_inner);
            // Another user's lock file can only be opened for reading, which is enough to lock it on a local disk.
            let writable = File::options().append(true).create(true).open(&path);
            let file = writable.or_else(|error| File::open(&path).map_err(|_| error))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    // The guard is dropped so that `stop_writing` need not wait for another process's write.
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

/// Some network file systems do not support locks. A build there goes on without one.
fn has_no_locks(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported || unix::is_lock_unavailable(error)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If the file cannot be removed, the next writer reuses it.
        let _ = fs::remove_file(&self.path);
    }
}
