//! A checked target, and where to find one.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::{Architecture, Error, Pipeline, file, nearest};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/targets");

/// As a triple or a CPU, this name means the machine that runs the compiler.
pub const HOST: &str = "host";

const MAX_FILE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FloatAbi {
    /// No floating-point instructions.
    Soft,
    /// The FPU is used if there is one, but arguments go in integer registers.
    SoftFp,
    /// Arguments go in the FPU's registers.
    Hard,
}

/// How far apart code and data may lie. On RISC-V, `Small` is GCC's `medlow` and `Medium` is `medany`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeModel {
    #[default]
    Small,
    Medium,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RelocationModel {
    Static,
    /// Position-independent.
    Pic,
}

/// A target file whose fields agree with each other, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The file's stem.
    pub name: String,
    /// For messages: the path of a user's file, or the name of a shipped target.
    pub origin: String,
    pub description: String,
    pub triple: String,
    pub architecture: Architecture,
    /// Whether the code runs under an operating system.
    pub hosted: bool,
    /// LLVM's name for the CPU, or [`HOST`].
    pub cpu: String,
    /// Changes to the CPU's features, each with its `+` or `-`.
    pub features: Vec<String>,
    pub float_abi: FloatAbi,
    pub abi: String,
    pub code_model: CodeModel,
    pub relocation_model: RelocationModel,
    /// In bytes. Unrolled loops are sized to fit it.
    pub instruction_cache: usize,
    pub pipeline: Pipeline,
}

impl Target {
    /// Reads the file if this has a folder or an extension, and otherwise gives the shipped target of this name.
    pub fn find(name_or_path: &str) -> Result<Self, Error> {
        if Self::is_path(name_or_path) {
            return Self::read(Path::new(name_or_path));
        }
        let (_, text) = shipped().find(|&(name, _)| name == name_or_path).ok_or_else(|| Error::Unknown {
            name: name_or_path.to_owned(),
            nearest: nearest(name_or_path, shipped().map(|(name, _)| name)).map(str::to_owned),
            known: Self::builtins().into_iter().map(|target| target.name).collect(),
        })?;
        Self::parse(name_or_path, text)
    }

    /// Whether [`Target::find`] takes this for a path.
    pub fn is_path(name_or_path: &str) -> bool {
        name_or_path.contains(|c| c == '.' || std::path::is_separator(c))
    }

    /// The shipped targets, sorted by name. `host` is left out on a machine that we cannot compile for.
    pub fn builtins() -> Vec<Self> {
        let mut targets: Vec<Self> = shipped().filter_map(|(name, text)| Self::parse(name, text).ok()).collect();
        targets.sort_by(|a, b| a.name.cmp(&b.name));
        targets
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let origin = path.display().to_string();
        let text = read_text(path).map_err(|cause| Error::Read { origin: origin.clone(), cause })?;
        file::parse(&path.file_stem().unwrap_or_default().to_string_lossy(), &origin, &text)
    }

    /// Reads the text of a target file.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        file::parse(name, name, text)
    }

    /// Makes an error that rejects one of this target's fields.
    pub fn refuse(&self, key: &'static str, problem: impl Into<String>) -> Error {
        Error::Field { origin: self.origin.clone(), key, problem: problem.into() }
    }
}

/// The name and text of each shipped file.
fn shipped() -> impl Iterator<Item = (&'static str, &'static str)> {
    SHIPPED.files().filter_map(|file| Some((file.path().to_str()?.strip_suffix(".toml")?, file.contents_utf8()?)))
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} KiB", MAX_FILE_BYTES / 1024)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}
