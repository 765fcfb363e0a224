use std::io;
use std::time::Duration;

/// Why firmware could not be made or run. Samples count from 0.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown board `{name}`; the boards are {}", known.join(", "))]
    UnknownBoard { name: String, known: Vec<String> },
    #[error("`{program}` is not installed; on Debian or Ubuntu, run: sudo apt-get install {package}")]
    NotInstalled { program: String, package: &'static str },
    #[error("cannot start `{program}`: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("cannot use the firmware's temporary folder: {0}")]
    Folder(#[from] io::Error),
    #[error("cannot link the firmware:\n{log}")]
    Link { log: String },
    #[error("`{program}` was stopped at the time limit of {} s", limit.as_secs_f64())]
    TimeLimit { program: String, limit: Duration },
    #[error("the firmware stopped at sample {sample}: {log}")]
    Stopped { sample: usize, log: String },
    #[error("the library returned status {status} for sample {sample}")]
    Status { sample: usize, status: i32 },
    #[error("the library wrote outside its {block} on sample {sample}")]
    Overrun { sample: usize, block: &'static str },
}
