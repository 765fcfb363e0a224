//! The command line. It exits with 0 on success, 1 when it refuses its input, and 2 on wrong usage.

mod build;
mod commands;
mod costs;
mod counting;
mod emulation;
mod firmware;
mod inspect;
mod json;
mod linking;
mod listing;
mod manual;
mod noise;
mod numbers;
mod oracle;
mod page;
mod profile;
mod project;
mod quantizing;
mod reading;
mod recipe;
mod run;
mod samples;
mod subject;
mod summary;
mod table;
mod terminal;
mod trace;
mod tuning;
mod unix;
mod verify;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::unix::{crash, signals};

/// What a command prints, or why it refuses.
type Outcome = Result<String, Box<dyn Error>>;

fn main() -> ExitCode {
    crash::guard(execute)
}

fn execute() -> ExitCode {
    signals::catch();
    let outcome = match Command::parse() {
        Command::Init(arguments) => project::init(arguments),
        Command::Build(arguments) => build::build(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Inspect(arguments) => inspect::inspect(arguments),
        Command::Verify(arguments) => verify::verify(arguments),
        Command::Profile(arguments) => profile::profile(arguments),
        Command::Report(arguments) => page::report(arguments),
        Command::Firmware(arguments) => firmware::firmware(arguments),
        Command::Targets(arguments) => Ok(listing::targets(arguments)),
        Command::Boards(arguments) => Ok(listing::boards(arguments)),
        Command::Completions(arguments) => manual::completions(arguments),
        Command::Man => manual::man_page(),
    };
    match outcome.and_then(|text| Ok(terminal::print(&text)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::tell(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
