//! Reads the samples that `--input` and `--expect` give.

use std::path::PathBuf;

use tinsmith_graph::{Graph, Tensor, ValueId};

use super::Observer;
use super::event::warn;
use super::oracle::tensors;
use crate::samples::files::{self, Role};
use crate::{Error, Model};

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

/// As [`load`], and also warns of inputs that a quantized model was not calibrated for.
pub fn load_for(model: &Model, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    let mut loaded = load(&model.graph, paths, observer)?;
    if let Some(source) = &model.float {
        let strays = source.stray_inputs(&input_tensors(&model.graph, &loaded.bytes));
        warn(observer, &strays);
        loaded.warnings.extend(strays);
    }
    Ok(loaded)
}

/// Splits each sample into a tensor for each input.
pub fn input_tensors(graph: &Graph, samples: &[Vec<u8>]) -> Vec<Vec<Tensor>> {
    samples.iter().map(|bytes| tensors(graph, &graph.body.inputs, bytes)).collect()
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
