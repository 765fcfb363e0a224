//! Runs a compiler or an emulator within a time limit.

use std::io::{self, Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::Error;

/// Enough for any diagnosis, however much a stray program prints.
const LOG_LIMIT: u64 = 8 << 10;

pub(crate) struct Finished {
    pub success: bool,
    /// What it printed, or else how it ended.
    pub log: String,
}

/// A child that does not outlive this value.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // These fail only if the child has gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn execute(command: &mut Command, limit: Duration) -> Result<Finished, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    // A file cannot fill up and block the child, as a pipe can.
    let mut log_file = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log_file.try_clone()?).stderr(log_file.try_clone()?);
    let mut child = Running(command.spawn().map_err(|cause| start_error(program.clone(), cause))?);
    let status = child.0.wait_timeout(limit)?.ok_or(Error::TimeLimit { program, limit })?;

    let mut log = Vec::new();
    log_file.rewind()?;
    log_file.take(LOG_LIMIT).read_to_end(&mut log)?;
    let log = String::from_utf8_lossy(&log);
    // QEMU warns that a board's built-in network card is not connected, which is as we want it.
    let lines: Vec<_> = log.lines().filter(|line| !line.ends_with("has no peer")).collect();
    let log = if lines.is_empty() { status.to_string() } else { lines.join("\n") };
    Ok(Finished { success: status.success(), log })
}

fn start_error(program: String, cause: io::Error) -> Error {
    match debian_packages(&program) {
        Some(package) if cause.kind() == io::ErrorKind::NotFound => Error::NotInstalled { program, package },
        _ => Error::Start { program, cause },
    }
}

fn debian_packages(program: &str) -> Option<&'static str> {
    match program {
        "cc" => Some("build-essential"),
        "arm-none-eabi-gcc" => Some("gcc-arm-none-eabi"),
        "riscv64-unknown-elf-gcc" => Some("gcc-riscv64-unknown-elf"),
        "clang-22" => Some("clang-22 lld-22"),
        "qemu-system-arm" | "qemu-system-aarch64" => Some("qemu-system-arm"),
        "qemu-system-riscv32" => Some("qemu-system-misc"),
        _ => None,
    }
}
