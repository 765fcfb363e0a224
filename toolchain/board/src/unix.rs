//! All of this crate's Unix-only code: watchdog shells that clean up after this process, however it ends.
//!
//! Each waits for our end of a pipe to close, and then runs a script. So not even a kill leaves an emulator running, or
//! samples in a temporary folder.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::mem;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use crate::Error;

const SHELL: &str = "/bin/sh";

/// The watchdogs that are waiting, in the order that they were started.
type Waiting = BTreeMap<usize, Child>;

static WAITING: Mutex<Waiting> = Mutex::new(BTreeMap::new());

fn waiting() -> MutexGuard<'static, Waiting> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Kills the child programs and removes the temporary folders before it returns. It is for a process that is about to
/// end: any thread that then starts a program or makes a folder blocks for ever.
pub fn clean_up() {
    let mut waiting = waiting();
    // The reverse order ends each program before its folder is removed.
    waiting.values_mut().rev().for_each(finish);
    mem::forget(waiting);
}

/// Triggers a watchdog and waits for it. `wait` closes the pipe first, and fails only if the shell has already gone.
fn finish(shell: &mut Child) {
    let _ = shell.wait();
}

/// A shell that runs its script when this value is dropped, or when the process ends.
#[derive(Debug)]
struct Watchdog(usize);

impl Watchdog {
    /// The shell leads a process group of its own, and outlasts a signal that is sent to all of a service's processes.
    fn start(waiting: &mut Waiting, script: &str, argument: &OsStr) -> Result<Self, Error> {
        let mut shell = Command::new(SHELL);
        shell.args(["-c", &format!("trap '' HUP INT TERM; read -r line; {script}"), SHELL]).arg(argument);
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = shell.spawn().map_err(|cause| Error::Start { program: SHELL.to_owned(), cause })?;
        let number = waiting.last_key_value().map_or(0, |(last, _)| last + 1);
        waiting.insert(number, shell);
        Ok(Self(number))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let mut waiting = waiting();
        waiting.remove(&self.0).iter_mut().for_each(finish);
    }
}

/// A process group that is killed when this value is dropped.
pub(crate) struct Group {
    id: i32,
    _leader: Watchdog,
}

impl Group {
    pub fn new() -> Result<Self, Error> {
        let mut waiting = waiting();
        let leader = Watchdog::start(&mut waiting, "kill -s KILL 0", OsStr::new(""))?;
        Ok(Self { id: waiting[&leader.0].id().cast_signed(), _leader: leader })
    }

    /// Makes the command start its process in this group.
    pub fn add(&self, command: &mut Command) {
        command.process_group(self.id);
    }
}

/// A temporary folder that is removed when this value is dropped.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        // A writer that has not yet stopped may add a file while `rm` runs.
        const REMOVE: &str = r#"for try in 1 2 3 4 5; do [ -e "$1" ] && command -p rm -rf -- "$1"; done"#;
        let mut waiting = waiting();
        let folder = TempDir::with_prefix("tinsmith-")?;
        let watchdog = Watchdog::start(&mut waiting, REMOVE, folder.path().as_os_str())?;
        Ok(Self { folder, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
