//! One side of `scripts/same-code`: writes the cases, or what this revision's compiler generates for them.

mod cases;
mod listings;

use std::path::PathBuf;

use clap::Parser;
use tinsmith_llvm::Backend;
use tinsmith_target::Target;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A target for each instruction set.
const TARGETS: [&str; 13] = [
    "cortex-m0plus",
    "cortex-m3",
    "cortex-m4f",
    "cortex-m55",
    "rv32imc",
    "hazard3",
    "rv32gcv",
    "cortex-a53",
    "cortex-a76",
    "aarch64-i8mm",
    "cortex-a7",
    "esp32",
    "host",
];

/// The folder of the cases that every target builds. Each target's own are in a folder of its name.
const SHARED: &str = "shared";

#[derive(Parser)]
enum Command {
    /// Writes the tile-edge graphs and seeded random graphs as text
    Cases { folder: PathBuf },
    /// Writes the loop IR of those graphs and of the fixtures, for each instruction set and goal
    Listings(listings::Arguments),
}

fn main() -> Result {
    match Command::parse() {
        Command::Cases { folder } => cases::write(&folder),
        Command::Listings(arguments) => listings::write(&arguments),
    }
}

fn backend(target: &str) -> Result<Backend> {
    Ok(Backend::new(&Target::find(target)?)?)
}
