//! All of this crate's Unix-only code, apart from the shell commands and the devices that tests name.

use std::fs::{self, Permissions};
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

pub fn make_executable(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

pub fn belongs_to_root(path: &Path) -> bool {
    fs::metadata(path).unwrap().uid() == 0
}

/// The number of the signal that ended a process, if one did.
pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Whether the process with this id has ended, even if nobody has waited for it.
pub fn has_ended(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |status| status.contains(") Z "))
}
