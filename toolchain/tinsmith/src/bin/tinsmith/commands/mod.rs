//! The commands. The doc comments are the help text.

mod build;
mod firmware;
mod init;
mod inspect;
mod listing;
mod manual;
mod profile;
mod report;
mod run;
mod verify;

use std::error::Error;

use clap::Parser;
use serde::Serialize;
use tinsmith::workflow::json;

/// What a command prints, or why it refuses.
pub type Printout = Result<String, Box<dyn Error>>;

/// Compiles a trained neural network into a static library and a C header.
#[derive(Parser)]
#[command(name = "tinsmith", version)]
pub enum Command {
    /// Write a first tinsmith.toml
    Init(init::Arguments),
    /// Compile a model, or each model of tinsmith.toml, into libNAME.a, NAME.h and NAME.json
    Build(build::Arguments),
    /// Compile a model, run it here or on an emulated board, and print its outputs
    Run(run::Arguments),
    /// List a model's inputs, outputs and layers, and anything unsupported, without compiling it
    Inspect(inspect::Arguments),
    /// Run a model on an emulated board, and check its outputs against the interpreter's and your own
    Verify(verify::Arguments),
    /// Give each layer's instructions, modelled cycles and milliseconds, from a run on an emulated board
    Profile(profile::Arguments),
    /// Write an HTML page with a model's graph, each layer's cost and flash, and the arena over time
    Report(report::Arguments),
    /// Link a model into an image for a board, as .elf, .bin and .hex, and optionally flash it
    Firmware(firmware::Arguments),
    /// List the shipped targets
    Targets(listing::Arguments),
    /// List the shipped boards
    Boards(listing::Arguments),
    /// Print a script that completes commands, flags, targets and boards in a shell
    Completions(manual::Arguments),
    /// Print the man page
    Man,
}

impl Command {
    pub fn execute(self) -> Printout {
        match self {
            Self::Init(arguments) => init::execute(arguments),
            Self::Build(arguments) => build::execute(arguments),
            Self::Run(arguments) => run::execute(arguments),
            Self::Inspect(arguments) => inspect::execute(arguments),
            Self::Verify(arguments) => verify::execute(arguments),
            Self::Profile(arguments) => profile::execute(arguments),
            Self::Report(arguments) => report::execute(arguments),
            Self::Firmware(arguments) => firmware::execute(arguments),
            Self::Targets(arguments) => Ok(listing::targets(arguments)),
            Self::Boards(arguments) => Ok(listing::boards(arguments)),
            Self::Completions(arguments) => manual::completions(arguments),
            Self::Man => manual::man_page(),
        }
    }
}

/// As [`json::document`], with the keys of each object in alphabetical order.
fn sorted_json(result: impl Serialize) -> String {
    json::document(serde_json::json!(result))
}
