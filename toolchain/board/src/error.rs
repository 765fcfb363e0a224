//! Why firmware could not be made or run.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use tinsmith_graph::Fault;

/// A failure to build or run firmware. Sample numbers count from 0.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "unknown board `{name}`{}; give the path of a folder, as in ./{name}, or one of {}",
        .nearest.as_ref().map(|nearest| format!(" (the nearest is `{nearest}`)")).unwrap_or_default(),
        .known.join(", ")
    )]
    UnknownBoard { name: String, nearest: Option<String>, known: Vec<String> },
    #[error("board {}: {problem}", path.display())]
    BadBoard { path: PathBuf, problem: String },
    #[error("the board's file {name} has the name of one that is generated; rename it")]
    ReservedName { name: &'static str },
    #[error("its board.toml has neither `[qemu]` nor `stand-in`, so nothing here can run it")]
    NoEmulator,
    #[error("its board.toml has no `[probe-rs]`, so it cannot be flashed; {} can", flashable.join(", "))]
    NoChip { flashable: Vec<String> },
    #[error("`{program}` is not installed; {advice}")]
    NotInstalled { program: String, advice: String },
    #[error("cannot start `{program}`: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("cannot use the firmware's temporary folder: {0}")]
    Folder(#[from] io::Error),
    #[error("cannot link the firmware:\n{log}")]
    Link { log: String },
    #[error("cannot convert the firmware: {0}")]
    Layout(String),
    #[error(
        "`probe-rs` failed ({status}); its own message is above. \
         If the chip is locked, PROBE_RS_ALLOW_ERASE_ALL=true lets probe-rs unlock it by erasing all of it"
    )]
    Flash { status: ExitStatus },
    #[error("`{program}` was stopped at the time limit of {} s", limit.as_secs_f64())]
    TimeLimit { program: String, limit: Duration },
    #[error("the firmware stopped at sample {sample}: {log}")]
    Stopped { sample: usize, log: String },
    #[error(
        "the library returned status {status} for sample {sample}{}",
        Fault::of_status(*.status).map(|fault| format!(": {fault}")).unwrap_or_default()
    )]
    Status { sample: usize, status: i32 },
    #[error("the library wrote outside its {block} on sample {sample}")]
    Overrun { sample: usize, block: &'static str },
}
