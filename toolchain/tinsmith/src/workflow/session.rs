//! Keeps a model loaded, and runs it on arrays as they come. The Python module calls a model through this.

use serde::Serialize;
use serde_json::{Value, json};
use tinsmith_bundle::{element_name, quantization};
use tinsmith_graph::{Graph, ValueId};

use super::inspect::Inspection;
use super::{Observer, Subject, samples};
use crate::{Error, Jit, Model, Options};

pub struct Session {
    model: Model,
    options: Options,
    /// The model is compiled for its first run.
    jit: Option<Jit>,
}

#[derive(Serialize)]
pub struct Description {
    /// The ports that a run has, which quantizing and `--carry` make differ from the file's.
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    pub has_state: bool,
    /// The files that the model was made from.
    pub files: Vec<String>,
    pub inspection: Inspection,
}

/// The results of some samples.
pub struct Batch {
    pub samples: usize,
    /// For each output, its bytes in all the samples.
    pub outputs: Vec<Vec<u8>>,
}

/// Why samples gave no results.
pub struct Failure {
    pub error: Error,
    /// What the library's `run` returned, if it was called.
    pub status: Option<i32>,
}

impl Session {
    /// Reads the model, and quantizes it if the settings say so.
    pub fn open(subject: &Subject, observer: Observer) -> Result<(Self, Description), Error> {
        let file = subject.resolve(&[], observer)?;
        let (model, outline) = file.read_with_outline(observer)?;
        let graph = &model.graph;
        let description = Description {
            inputs: ports(graph, &graph.body.inputs),
            outputs: ports(graph, &graph.body.outputs),
            has_state: !graph.states.is_empty(),
            files: model.files.iter().map(|path| path.display().to_string()).collect(),
            inspection: Inspection::new(&outline),
        };
        // The limits are meant for the chip, and not for this computer.
        let options = Options { ram_limit: None, flash_limit: None, ..file.settings.compile_options() };
        Ok((Self { model, options, jit: None }, description))
    }

    pub fn reset(&mut self) {
        self.jit.iter_mut().for_each(Jit::reset);
    }

    /// Takes the contents of a `.npy` file for each input, and runs their samples in order.
    pub fn run(&mut self, arrays: &[Vec<u8>], observer: Observer) -> Result<Batch, Failure> {
        let refused = |error| Failure { error, status: None };
        let samples = samples::load_arrays(&self.model, arrays, observer).map_err(refused)?.bytes;
        let jit = match &mut self.jit {
            Some(jit) => jit,
            empty => empty.insert(Jit::new(&self.model, &self.options).map_err(refused)?),
        };
        let mut outputs = vec![Vec::new(); self.model.graph.body.outputs.len()];
        for (index, sample) in samples.iter().enumerate() {
            let results = jit.run_joined(sample).map_err(|error| Failure {
                status: error.fault().map(|fault| fault.status()),
                error: Error::other(format!("on sample {index}: {error}")),
            })?;
            outputs.iter_mut().zip(results).for_each(|(all, bytes)| all.extend_from_slice(bytes));
        }
        Ok(Batch { samples: samples.len(), outputs })
    }
}

fn ports(graph: &Graph, ids: &[ValueId]) -> Vec<Value> {
    let port = |&id: &ValueId| {
        let (name, ty) = (&graph[id].name, &graph[id].ty);
        json!({ "name": name, "dtype": element_name(ty.element), "shape": ty.shape, "quantization": quantization(ty) })
    };
    ids.iter().map(port).collect()
}
