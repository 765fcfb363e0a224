use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tinsmith_graph::Graph;

use crate::error::{Error, Kind};

const MAX_FILE_BYTES: u64 = 512 << 20;

/// A network that has been read and checked. It can be compiled any number of times.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) path: PathBuf,
    pub(crate) graph: Graph,
}

impl Model {
    /// Reads a TFLite file of up to 512 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(path.as_ref().to_owned(), &read_file(path.as_ref())?)
    }

    pub(crate) fn parse(path: PathBuf, bytes: &[u8]) -> Result<Self, Error> {
        match tinsmith_import::import(bytes) {
            Ok(graph) => Ok(Self { path, graph }),
            Err(problem) => Err(Kind::Refused { model: path, problem: problem.to_string() }.into()),
        }
    }

    /// Reports a stage's error as something in this model that cannot be compiled.
    pub(crate) fn refusal(&self, problem: impl Display) -> Error {
        Kind::Refused { model: self.path.clone(), problem: problem.to_string() }.into()
    }

    /// Reports a stage's error as a fault of the compiler.
    pub(crate) fn fault(&self, stage: &'static str, problem: impl Display) -> Error {
        Kind::Internal { model: self.path.clone(), stage, problem: problem.to_string() }.into()
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    Ok(read_within_limit(path).map_err(|cause| Kind::Read { path: path.to_owned(), cause })?)
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    // A pipe or a device does not know its length.
    if file.metadata()?.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
