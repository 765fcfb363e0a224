//! The commands. The doc comments are the help text.

use clap::Parser;

/// Compiles a trained neural network into a static library and a C header.
#[derive(Parser)]
#[command(name = "tinsmith", version)]
pub enum Command {
    /// Write a first tinsmith.toml
    Init(crate::project::Init),
    /// Compile a model, or each model of tinsmith.toml, into libNAME.a, NAME.h and NAME.json
    Build(crate::build::Build),
    /// Compile a model, run it here or on an emulated board, and print its outputs
    Run(crate::run::Run),
    /// List a model's inputs, outputs and layers, and anything unsupported, without compiling it
    Inspect(crate::inspect::Inspect),
    /// Run a model on an emulated board, and check its outputs against the interpreter's and your own
    Verify(crate::verify::Verify),
    /// Count the instructions of each layer on an emulated board
    Profile(crate::profile::Profile),
    /// Write an HTML page with a model's graph, each layer's cost and flash, and the arena over time
    Report(crate::page::Report),
    /// Link a model into an image for a board, as .elf, .bin and .hex, and optionally flash it
    Firmware(crate::firmware::Firmware),
    /// List the shipped targets
    Targets(crate::listing::Listing),
    /// List the shipped boards
    Boards(crate::listing::Listing),
    /// Print a script that completes commands, flags, targets and boards in a shell
    Completions(crate::manual::Completions),
    /// Print the man page
    Man,
}
