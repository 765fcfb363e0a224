//! The samples that `--input` and `--expect` give.

use std::path::PathBuf;

use tinsmith::internal::files::{self, Role};
pub use tinsmith::internal::files::{MAX_FILE_BYTES, describe, read};
use tinsmith_graph::{Graph, ValueId};

pub struct Samples {
    /// For each sample, all its inputs in order.
    pub bytes: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
}

impl Samples {
    /// Prints the warnings.
    pub fn warn(self) -> Self {
        crate::terminal::warn(&self.warnings);
        self
    }
}

/// Takes a file for each of the graph's inputs.
pub fn load(graph: &Graph, paths: &[PathBuf]) -> Result<Samples, String> {
    load_ports(graph, &graph.body.inputs, paths, "--input once", "input")
}

/// Takes a file for each of the graph's outputs.
pub fn load_expected(graph: &Graph, paths: &[PathBuf]) -> Result<Samples, String> {
    load_ports(graph, &graph.body.outputs, paths, "--expect once", "output")
}

fn load_ports(
    graph: &Graph,
    ports: &[ValueId],
    paths: &[PathBuf],
    files: &'static str,
    name: &'static str,
) -> Result<Samples, String> {
    let (bytes, warnings) = files::load(graph, ports, paths, Role { files, name, must_be_finite: false })?;
    Ok(Samples { bytes, warnings })
}
