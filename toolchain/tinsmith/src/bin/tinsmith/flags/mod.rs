//! The flags that several commands share.

mod settings;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tinsmith::workflow::profile::Clock;
use tinsmith::workflow::{DEFAULT_TIME_LIMIT_SECONDS, Settings, Subject};

pub use self::settings::{Building, Compiling, Reading, SettingFlags};

const BOARD_HELP: &str = "A name from `tinsmith boards`, or the path of a board's folder";

// A doc comment on any of these structs would replace the help of the command that flattens it.

#[derive(Args)]
pub struct SubjectFlags {
    /// A model's file, or the name of a project's model, whose settings are then the defaults
    model: PathBuf,
    /// The project file that names the model [default: tinsmith.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    compiling: SettingFlags<Compiling>,
    #[arg(long, help = BOARD_HELP)]
    board: Option<String>,
}

impl SubjectFlags {
    pub fn into_subject(self) -> Subject {
        let settings = Settings { board: self.board, ..self.compiling.settings };
        Subject { model: self.model, config: self.config, settings }
    }
}

// The subject of a command that needs a board.
#[derive(Args)]
#[command(mut_arg("board", |flag| flag.required(true)))]
pub struct OnBoard {
    #[command(flatten)]
    flags: SubjectFlags,
}

impl OnBoard {
    pub fn into_subject(self) -> Subject {
        self.flags.into_subject()
    }
}

/// The help of `--board` in a command where it is optional, with a sentence that says what it changes.
pub fn board_help(more: &str) -> String {
    format!("{BOARD_HELP}. {more}")
}

#[derive(Args)]
pub struct TimeLimit {
    /// Stop the firmware if it takes longer than this for all the samples, or the interpreter for one
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIME_LIMIT_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
}

impl TimeLimit {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.time_limit.into())
    }
}

#[derive(Args)]
pub struct Counting {
    /// A file or a folder of samples for each of the model's inputs. Its first sample is run [default: random values]
    #[arg(long, value_name = "FILE", requires = "board")]
    pub input: Vec<PathBuf>,
    /// The core's clock, such as 80MHz, which turns modelled cycles into milliseconds [default: the board's]
    #[arg(long, value_name = "FREQUENCY", requires = "board", allow_hyphen_values = true)]
    pub clock: Option<Clock>,
    #[command(flatten)]
    pub time_limit: TimeLimit,
}
