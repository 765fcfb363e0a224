//! The command line. It exits with 0 on success, 1 when it refuses its input, and 2 on wrong usage.

mod arguments;
mod build;
mod costs;
mod dump;
mod emulation;
mod firmware;
mod inspect;
mod json;
mod linking;
mod manual;
mod noise;
mod page;
mod profile;
mod project;
mod quantizing;
mod reading;
mod report;
mod run;
mod samples;
mod subject;
mod table;
mod trace;
mod verify;

use std::error::Error;
use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tinsmith::Target;
use tinsmith_board::Board;

use crate::arguments::{Command, Listing};

/// What a command prints, or why it refuses.
type Outcome = Result<String, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Init(arguments) => project::init(arguments),
        Command::Build(arguments) => build::build(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Inspect(arguments) => inspect::inspect(arguments),
        Command::Verify(arguments) => verify::verify(arguments),
        Command::Profile(arguments) => profile::profile(arguments),
        Command::Report(arguments) => page::report(arguments),
        Command::Firmware(arguments) => firmware::run(arguments),
        Command::Targets(Listing { json: true }) => Ok(json::targets(&Target::builtins())),
        Command::Targets(_) => Ok(report::targets(&Target::builtins())),
        Command::Boards(Listing { json: true }) => Ok(json::boards(&Board::builtins())),
        Command::Boards(_) => Ok(report::boards(&Board::builtins())),
        Command::Completions(arguments) => manual::completions(arguments),
        Command::Man => manual::man_page(),
    };
    match outcome.and_then(|text| Ok(print(&text)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tell(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes a line to standard error. If that fails there is nowhere left to say so, and the status must still be right.
fn tell(line: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn print(text: &str) -> Result<(), String> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` may leave once it has had enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}")),
        _ => Ok(()),
    }
}
