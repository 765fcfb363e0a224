//! Wraps a bundle for another build system, in a folder `FORMAT/NAME` that can be moved anywhere.

mod arduino;
mod esp_idf;
mod joint;
mod platformio;
mod rust;
mod zephyr;

use tinsmith_target::{Architecture, Core, Target};

pub use self::joint::{JointPackages, Variant};
use crate::name::plain_text;
use crate::{Bundle, File};

/// These formats must have a version, and a model has none.
const VERSION: &str = "0.0.0";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Zephyr,
    EspIdf,
    Arduino,
    PlatformIo,
    Rust,
}

/// A package format that has been checked to support a target.
#[derive(Clone, Debug)]
pub struct Package {
    format: Format,
}

#[derive(Debug, thiserror::Error)]
#[error("the package `{}` cannot serve the target `{target}`: {reason}", format.name())]
pub struct PackageError {
    format: Format,
    target: String,
    reason: String,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Zephyr => "zephyr",
            Self::EspIdf => "esp-idf",
            Self::Arduino => "arduino",
            Self::PlatformIo => "platformio",
            Self::Rust => "rust",
        }
    }
}

impl Package {
    pub fn new(format: Format, target: &Target, core: &Core) -> Result<Self, PackageError> {
        match format {
            Format::Zephyr => zephyr::check(target),
            Format::EspIdf => esp_idf::check(target, core),
            Format::Arduino => arduino::check(target, core),
            Format::PlatformIo => platformio::check(target),
            Format::Rust => Ok(()),
        }
        .map_err(|reason| PackageError { format, target: target.origin.clone(), reason })?;
        Ok(Self { format })
    }

    /// The bundle must be for the target that [`Package::new`] was given.
    pub fn files(&self, bundle: &Bundle) -> Vec<File> {
        let files = match self.format {
            Format::Zephyr => zephyr::files(bundle),
            Format::EspIdf => esp_idf::files(bundle),
            Format::Arduino => arduino::files(bundle),
            Format::PlatformIo => platformio::files(bundle),
            Format::Rust => rust::files(bundle),
        };
        let folder = format!("{}/{}", self.format.name(), bundle.name);
        // The manifest lists the library and the header, and so their copies. It does not depend on the packages.
        let header = bundle.header();
        let is_copy = |file: &File| file.name.ends_with(".a") || file.contents == header.as_bytes();
        files.into_iter().map(|file| if is_copy(&file) { file } else { file.sealed() }.within(&folder)).collect()
    }
}

/// A one-line description, with no character that any of the formats would need escaped.
fn description(bundle: &Bundle) -> String {
    format!("The neural network {}, compiled by Tinsmith for {}", bundle.name, plain_target(bundle))
}

/// The target's name, made safe to quote. It is a file's stem, so it may hold any character.
fn plain_target(bundle: &Bundle) -> String {
    plain_text(&bundle.target.name)
}

/// Whether a bare-metal RV32 chip with these space-separated extensions and this ABI can link and run a target's code.
fn runs_on_rv32(target: &Target, core: &Core, extensions: &str, abi: &str) -> bool {
    // These are parts of the one-letter extensions, or else every chip has them.
    const IMPLIED: [&str; 8] = ["i", "zaamo", "zalrsc", "zca", "zcf", "zicsr", "zifencei", "zmmul"];
    // LLVM's other features are about tuning.
    let is_extension = |feature: &&str| feature.len() == 1 || feature.starts_with(['z', 'x']);
    let is_there = |name: &str| IMPLIED.contains(&name) || extensions.split(' ').any(|extension| extension == name);
    !target.hosted
        && target.architecture == Architecture::RiscV32
        && target.abi == abi
        && core.features.iter().map(String::as_str).filter(is_extension).all(is_there)
}

/// Whether the RP2350's RISC-V core can run and link a target's code.
fn runs_on_hazard3(target: &Target, core: &Core) -> bool {
    runs_on_rv32(target, core, "m a c b zba zbb zbs zbkb zcb zcmp", "ilp32")
}
