//! The flags that every command which compiles a model takes.

use clap::{Args, ValueEnum};
use tinsmith::{Optimize, Options};

#[derive(Args, PartialEq)]
pub struct Tuning {
    /// What to favour. No choice changes an integer output [default: speed]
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

// It repeats the library's enum, so that clap is no part of its API.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Goal {
    Speed,
    Ram,
    Flash,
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
