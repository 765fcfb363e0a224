//! Reads the samples that `--input` and `--expect` give.

use std::path::PathBuf;

use tinsmith_graph::{Graph, ValueId};

use super::Observer;
use super::event::warn;
use crate::Error;
use crate::samples::files::{self, Role};

pub struct Loaded {
    /// Each sample holds the bytes of all its tensors, in order.
    pub bytes: Vec<Vec<u8>>,
    /// The observer has already been given these.
    pub warnings: Vec<String>,
}

/// Takes a file for each of the graph's inputs.
pub fn load(graph: &Graph, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    let role = Role { files: "--input once", name: "input", must_be_finite: false };
    load_ports(graph, &graph.body.inputs, paths, role, observer)
}

/// Takes a file for each of the graph's outputs.
pub fn load_expected(graph: &Graph, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    let role = Role { files: "--expect once", name: "output", must_be_finite: false };
    load_ports(graph, &graph.body.outputs, paths, role, observer)
}

fn load_ports(
    graph: &Graph,
    ports: &[ValueId],
    paths: &[PathBuf],
    role: Role,
    observer: Observer,
) -> Result<Loaded, Error> {
    let (bytes, warnings) = files::load(graph, ports, paths, role).map_err(Error::other)?;
    warn(observer, &warnings);
    Ok(Loaded { bytes, warnings })
}
