//! Wraps a bundle for another build system, in a folder `FORMAT/NAME` that can be moved anywhere.

mod arduino;
mod esp_idf;
mod platformio;
mod rust;
mod zephyr;

use tinsmith_target::{Core, Target};

pub(crate) use self::arduino::stale_archives;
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

/// A format, and what it needs to know of a target that it can serve.
#[derive(Clone, Debug)]
pub struct Package {
    format: Format,
    core: Core,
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
        Ok(Self { format, core: core.clone() })
    }

    /// The bundle must be for the target that [`Package::new`] was given.
    pub fn files(&self, bundle: &Bundle) -> Vec<File> {
        let files = match self.format {
            Format::Zephyr => zephyr::files(bundle, &self.core),
            Format::EspIdf => esp_idf::files(bundle, &self.core),
            Format::Arduino => arduino::files(bundle, &self.core),
            Format::PlatformIo => platformio::files(bundle),
            Format::Rust => rust::files(bundle, &self.core),
        };
        let folder = format!("{}/{}", self.format.name(), bundle.name);
        files.into_iter().map(|file| file.within(&folder)).collect()
    }
}

/// One line with no character that any of the formats would need escaped.
fn description(bundle: &Bundle) -> String {
    format!("The neural network {}, compiled by Tinsmith for {}", bundle.name, plain_target(bundle))
}

/// A target's name is a file's stem, which may hold anything.
fn plain_target(bundle: &Bundle) -> String {
    bundle.target.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_")
}

/// Whether the code may touch registers that are off at reset. Even an integer model's may, to copy or to spill.
fn uses_fpu(core: &Core) -> bool {
    ["fpregs", "fp-armv8", "f"].iter().any(|feature| core.has(feature))
}
