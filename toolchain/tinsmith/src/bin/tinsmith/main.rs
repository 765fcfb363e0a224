//! The command line. It exits with 0 on success, 1 when it refuses its input, and 2 on wrong usage.

mod arguments;
mod costs;
mod emulation;
mod inspect;
mod json;
mod noise;
mod npy;
mod page;
mod profile;
mod report;
mod samples;
mod table;
mod verify;

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use tinsmith::{Model, Target, internal};
use tinsmith_board::{Board, RunOptions};

use crate::arguments::{Build, Command, Run};

/// What a command prints, or why it refuses.
type Outcome = Result<String, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Build(arguments) => build(arguments),
        Command::Run(arguments) => run(arguments),
        Command::Inspect(arguments) => inspect::inspect(arguments),
        Command::Verify(arguments) => verify::verify(arguments),
        Command::Profile(arguments) => profile::profile(arguments),
        Command::Report(arguments) => page::report(arguments),
        Command::Targets => Ok(report::targets(&Target::builtins())),
        Command::Boards => Ok(report::boards(&Board::builtins())),
    };
    match outcome.and_then(|text| Ok(print(&text)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print(text: &str) -> Result<(), String> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` may leave once it has had enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}")),
        _ => Ok(()),
    }
}

fn build(arguments: Build) -> Outcome {
    let model = Model::read(&arguments.model)?;
    let mut options = arguments.tuning.options();
    options.name = arguments.name.map(|name| name.to_string());
    options.emit = arguments.emit.into_iter().map(Into::into).collect();
    options.package = arguments.package.into_iter().map(Into::into).collect();
    let bundle = match (arguments.board, arguments.target) {
        (Some(board), _) => internal::compile_for_board(&model, &Board::find(&board)?, options)?,
        (_, target) => tinsmith::compile(&model, &Target::find(&target.expect("clap requires one"))?, &options)?,
    };

    let folder = arguments.out.unwrap_or_else(|| Path::new("build").join(&internal::contents(&bundle).target.name));
    bundle.write(&folder).map_err(|error| format!("{error}; choose another folder with -o"))?;
    Ok(report::summary(&bundle) + &report::written(&bundle, &folder))
}

fn run(arguments: Run) -> Outcome {
    let board = Board::find(&arguments.board)?;
    let model = Model::read(&arguments.model)?;
    let samples = samples::load(internal::graph(&model), &arguments.input)?;
    for warning in &samples.warnings {
        eprintln!("warning: {warning}");
    }
    let bundle = internal::compile_for_board(&model, &board, arguments.tuning.options())?;

    let options = RunOptions { time_limit: Duration::from_secs(arguments.time_limit.into()), ..RunOptions::default() };
    let outcomes = internal::link(&bundle, &board)
        .map_err(|error| format!("{}: {error}", board.name))?
        .run(&samples.bytes, &options)
        .map_err(|error| match error {
            tinsmith_board::Error::TimeLimit { .. } => format!("{}: {error}; --time-limit allows more", board.name),
            _ => format!("{}: {error}", board.name),
        })?;
    Ok(report::summary(&bundle) + &report::outcomes(&bundle, &board, &outcomes))
}
