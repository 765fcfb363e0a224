//! The command line: it parses arguments, calls a workflow of the library, and prints the result.
//!
//! It exits with 0 on success, 1 when it refuses its input, and 2 on wrong usage.

mod commands;
mod flags;
mod progress;
mod serve;
mod summary;
mod table;
mod terminal;
mod unix;

use std::env;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::unix::{crash, signals};

fn main() -> ExitCode {
    crash::guard(execute)
}

fn execute() -> ExitCode {
    signals::catch();
    let printout = match env::args_os().nth(1) {
        Some(word) if word == "serve" => serve::execute(serve::Arguments::parse_from(env::args_os().skip(1))),
        _ => Command::parse().execute(),
    };
    match printout.and_then(|text| Ok(terminal::print(&text)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::tell(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
