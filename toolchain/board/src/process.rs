//! Runs a compiler, an emulator or a flasher within a time limit, and leaves no process behind.

use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::Error;
use crate::unix::Group;

/// The most bytes of a program's output that are kept. It is enough for any diagnosis.
const LOG_LIMIT: u64 = 8 << 10;

pub(crate) struct Finished {
    pub success: bool,
    /// What the program printed, or its exit status if it printed nothing.
    pub log: String,
}

/// Runs a command to its end, and then ends whatever it started.
pub(crate) fn supervise(command: &mut Command, limit: Duration) -> Result<ExitStatus, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let group = Group::new()?;
    group.add(command.stdin(Stdio::null()));
    let mut child = command.spawn().map_err(|cause| start_error(program.clone(), cause))?;
    let status = child.wait_timeout(limit);
    drop(group);
    // The child is also killed directly, in case it has left the group.
    child.kill()?;
    child.wait()?;
    status?.ok_or(Error::TimeLimit { program, limit })
}

/// As [`supervise`], and keeps what it prints.
pub(crate) fn execute(command: &mut Command, limit: Duration) -> Result<Finished, Error> {
    // A file cannot fill up and block the child, as a pipe can.
    let mut log_file = tempfile::tempfile()?;
    let status = supervise(command.stdout(log_file.try_clone()?).stderr(log_file.try_clone()?), limit)?;

    let mut log = Vec::new();
    log_file.rewind()?;
    log_file.take(LOG_LIMIT).read_to_end(&mut log)?;
    let log = String::from_utf8_lossy(&log);
    // QEMU warns that a board's built-in network card is not connected, which is intended.
    let lines: Vec<_> = log.lines().filter(|line| !line.ends_with("has no peer")).collect();
    let log = if lines.is_empty() { status.to_string() } else { lines.join("\n") };
    Ok(Finished { success: status.success(), log })
}

fn start_error(program: String, cause: io::Error) -> Error {
    match how_to_install(&program) {
        Some(advice) if cause.kind() == io::ErrorKind::NotFound => Error::NotInstalled { program, advice },
        _ => Error::Start { program, cause },
    }
}

fn how_to_install(program: &str) -> Option<String> {
    Some(apt_advice(match program {
        "probe-rs" => return Some("run: cargo install --locked probe-rs-tools".to_owned()),
        "cc" => "build-essential",
        "arm-none-eabi-gcc" => "gcc-arm-none-eabi",
        "riscv64-unknown-elf-gcc" => "gcc-riscv64-unknown-elf",
        "clang-22" => "clang-22 lld-22",
        "qemu-system-arm" | "qemu-system-aarch64" => "qemu-system-arm",
        "qemu-system-riscv32" | "qemu-system-riscv64" | "qemu-system-xtensa" => "qemu-system-misc",
        "qemu-arm" | "qemu-aarch64" | "qemu-riscv64" => "qemu-user",
        _ => return None,
    }))
}

pub(crate) fn apt_advice(packages: &str) -> String {
    format!("on Debian or Ubuntu, run: sudo apt-get install {packages}")
}
