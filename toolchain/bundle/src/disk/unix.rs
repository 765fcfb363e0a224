//! All of this crate's Unix-only code.

use std::fs::{Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

/// The path that names this process's standard output.
pub const STDOUT: &str = "/dev/stdout";

/// Whether two paths lead to one file, through whatever links.
pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether a file is a character device, a pipe or a socket. These have no contents that a write could destroy.
pub fn is_stream(file: &Metadata) -> bool {
    let kind = file.file_type();
    kind.is_char_device() || kind.is_fifo() || kind.is_socket()
}

/// Sets the permissions that a new file gets, before the umask applies.
pub fn set_permissions(options: &mut OpenOptions, is_executable: bool) -> &mut OpenOptions {
    options.mode(if is_executable { 0o777 } else { 0o666 })
}

/// Whether locking failed because a network file system has no lock service.
pub fn is_lock_unavailable(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENOLCK)
}
