//! Runs a trial in a child process, so that a crash or a hang is a failure like any other.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;

use crate::Result;
use crate::trial::Verdict;

const CPU_SECONDS: libc::rlim_t = 30;
const TOO_LARGE: i32 = 3;

/// A failure is all that the child printed, and how it ended. The caller must be this process's only thread.
pub fn isolated(trial: impl FnOnce() -> Result<Verdict>) -> io::Result<Result<Verdict, String>> {
    let (mut reader, writer) = io::pipe()?;
    io::stdout().flush()?;
    // SAFETY: there is no other thread, so no lock is held and the child may do anything.
    let child = checked(unsafe { libc::fork() })?;
    if child == 0 {
        // SAFETY: each call is given valid arguments, and `_exit` runs none of the parent's destructors.
        unsafe {
            libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
            libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: CPU_SECONDS, rlim_max: CPU_SECONDS + 1 });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::_exit(exit_code(trial));
        }
    }
    drop(writer);
    let (mut printed, mut status) = (Vec::new(), 0);
    reader.read_to_end(&mut printed)?;
    // SAFETY: the child is ours, and the status is written to a local.
    checked(unsafe { libc::waitpid(child, &raw mut status, 0) })?;
    let (status, printed) = (ExitStatus::from_raw(status), String::from_utf8_lossy(&printed));
    Ok(match status.code() {
        Some(0) => Ok(Verdict::Passed),
        Some(TOO_LARGE) => Ok(Verdict::TooLarge),
        Some(_) => Err(printed.into_owned()),
        None => Err(format!("{printed}{status}")),
    })
}

fn exit_code(trial: impl FnOnce() -> Result<Verdict>) -> i32 {
    match panic::catch_unwind(AssertUnwindSafe(trial)) {
        Ok(Ok(Verdict::Passed)) => 0,
        Ok(Ok(Verdict::TooLarge)) => TOO_LARGE,
        Ok(Err(problem)) => {
            eprintln!("{problem}");
            1
        }
        // The panic has printed its message.
        Err(_) => 1,
    }
}

fn checked(result: libc::pid_t) -> io::Result<libc::pid_t> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
