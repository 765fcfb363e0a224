//! The commands and their flags. The doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use tinsmith::{Emit, Optimize, Options, Package};

/// Compiles a trained neural network into a static library and a C header.
#[derive(Parser)]
#[command(name = "tinsmith", version)]
pub enum Command {
    /// Write a first tinsmith.toml
    Init(crate::project::Init),
    /// Compile a model, or each model of tinsmith.toml, into libNAME.a, NAME.h and NAME.json
    Build(crate::build::Build),
    /// Compile a model, run it here or on an emulated board, and print its outputs
    Run(Run),
    /// List a model's inputs, outputs and layers, and anything unsupported, without compiling it
    Inspect(crate::inspect::Inspect),
    /// Run a model on an emulated board, and check its outputs against the interpreter's and your own
    Verify(crate::verify::Verify),
    /// Count the instructions of each layer on an emulated board
    Profile(crate::profile::Profile),
    /// Write an HTML page with a model's graph, each layer's cost and flash, and the arena over time
    Report(crate::page::Report),
    /// Link a model into an image for a board, as .elf, .bin and .hex, and optionally flash it
    Firmware(crate::firmware::Arguments),
    /// List the shipped targets
    Targets(Listing),
    /// List the shipped boards
    Boards(Listing),
    /// Print a script that completes commands, flags, targets and boards in a shell
    Completions(crate::manual::Completions),
    /// Print the man page
    Man,
}

#[derive(Args)]
pub struct Listing {
    /// Print the list as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub subject: crate::subject::Subject,
    /// A name from `tinsmith boards`, or the path of a board's folder. Without one, the model runs in this process
    #[arg(long)]
    pub board: Option<String>,
    /// A .npy file of one sample or several for each of the model's inputs, in order, or one .npz file
    #[arg(long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// Also write each layer's output into this folder, as a .npy file
    #[arg(long, value_name = "DIR")]
    pub dump_layers: Option<PathBuf>,
    #[command(flatten)]
    pub time_limit: crate::emulation::TimeLimit,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, PartialEq)]
pub struct Tuning {
    /// What to favour. No choice changes an output bit [default: speed]
    #[arg(long, value_name = "GOAL")]
    optimize: Option<Goal>,
    /// The most RAM for arena, state and stack, as in 28K, 1M or 4000
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    ram_limit: Option<usize>,
    /// The most flash for code, constants and helper routines
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    flash_limit: Option<usize>,
    /// Divide each layer among this many cores, through your NAME_parallel_for [default: 1]
    #[arg(long, value_name = "N", value_parser = parse_cores)]
    cores: Option<usize>,
    #[command(flatten)]
    linking: crate::linking::Linking,
    #[command(flatten)]
    pub reading: crate::reading::Reading,
    #[command(flatten)]
    pub quantizing: crate::quantizing::Quantizing,
}

impl Tuning {
    /// These flags, and the others' for any that were not given.
    pub fn or(&self, others: &Self) -> Self {
        Self {
            optimize: self.optimize.or(others.optimize),
            ram_limit: self.ram_limit.or(others.ram_limit),
            flash_limit: self.flash_limit.or(others.flash_limit),
            cores: self.cores.or(others.cores),
            linking: self.linking.or(&others.linking),
            quantizing: self.quantizing.or(&others.quantizing),
            reading: self.reading.or(&others.reading),
        }
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.optimize = match self.optimize.unwrap_or(Goal::Speed) {
            Goal::Speed => Optimize::Speed,
            Goal::Ram => Optimize::Ram,
            Goal::Flash => Optimize::Flash,
        };
        options.ram_limit = self.ram_limit;
        options.flash_limit = self.flash_limit;
        options.cores = self.cores;
        self.linking.apply(&mut options);
        options
    }
}

// These repeat the library's enums, so that clap is no part of its API.

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Goal {
    Speed,
    Ram,
    Flash,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Graph,
    Loops,
    LlvmIr,
    Asm,
}

impl From<Form> for Emit {
    fn from(form: Form) -> Self {
        match form {
            Form::Graph => Self::Graph,
            Form::Loops => Self::Loops,
            Form::LlvmIr => Self::LlvmIr,
            Form::Asm => Self::Asm,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum BuildSystem {
    Zephyr,
    EspIdf,
    Arduino,
    Platformio,
    Rust,
}

impl From<BuildSystem> for Package {
    fn from(system: BuildSystem) -> Self {
        match system {
            BuildSystem::Zephyr => Self::Zephyr,
            BuildSystem::EspIdf => Self::EspIdf,
            BuildSystem::Arduino => Self::Arduino,
            BuildSystem::Platformio => Self::PlatformIo,
            BuildSystem::Rust => Self::Rust,
        }
    }
}

fn parse_cores(text: &str) -> Result<usize, String> {
    let cores = text.parse().ok().filter(|cores| (1..=Options::MAX_CORES).contains(cores));
    cores.ok_or_else(|| format!("expected a whole number from 1 to {}", Options::MAX_CORES))
}

/// Units are powers of 1024, as in a linker script or a chip's data sheet.
fn parse_size(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a whole number of bytes, or of K (1024 bytes) or M (1024 K), as in 28K";
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        _ => return Err(EXPECTED),
    };
    digits.parse::<usize>().ok().and_then(|count| count.checked_mul(unit)).ok_or(EXPECTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for (text, bytes) in [("0", 0), ("4000", 4000), ("28K", 28672), ("28 kB", 28672), ("1MiB", 1 << 20)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "K", "-1", "1.5M", "28Q", "0x100", "99999999999999999M", "２K"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
