//! Reads the samples that `--input` and `--expect` give. The observer is given each warning that is returned.

use std::path::PathBuf;

use tinsmith_graph::{Graph, Tensor};

use super::Observer;
use super::event::warn;
use super::oracle::tensors;
use crate::samples::files::{Loaded, Loader, Role};
use crate::{Error, Model};

/// Takes a file or a folder for each of the model's inputs.
pub fn load(model: &Model, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    told(input_loader(model, "--input once").load(paths), observer)
}

/// Takes a file or a folder for each of the model's outputs.
pub fn load_expected(model: &Model, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    let role = Role { files: "--expect once", name: "output", must_be_finite: false };
    told(Loader::new(&model.graph, &model.graph.body.outputs, role, model.hints).load(paths), observer)
}

/// As [`load`], and also warns of inputs that a quantized model was not calibrated for.
pub fn load_for(model: &Model, paths: &[PathBuf], observer: Observer) -> Result<Loaded, Error> {
    Ok(with_strays(model, load(model, paths, observer)?, observer))
}

/// As [`load_for`], from the contents of `.npy` files.
pub fn load_arrays(model: &Model, arrays: &[Vec<u8>], observer: Observer) -> Result<Loaded, Error> {
    Ok(with_strays(model, told(input_loader(model, "an array").load_arrays(arrays), observer)?, observer))
}

/// Splits each sample into a tensor for each input.
pub fn input_tensors(graph: &Graph, samples: &[Vec<u8>]) -> Vec<Vec<Tensor>> {
    samples.iter().map(|bytes| tensors(graph, &graph.body.inputs, bytes)).collect()
}

fn input_loader<'a>(model: &'a Model, files: &'static str) -> Loader<'a> {
    let role = Role { files, name: "input", must_be_finite: false };
    Loader::new(&model.graph, &model.graph.body.inputs, role, model.hints)
}

fn told(loaded: Result<Loaded, String>, observer: Observer) -> Result<Loaded, Error> {
    loaded.inspect(|loaded| warn(observer, &loaded.warnings)).map_err(Error::other)
}

fn with_strays(model: &Model, mut loaded: Loaded, observer: Observer) -> Loaded {
    if let Some(source) = &model.float {
        let strays = source.stray_inputs(&input_tensors(&model.graph, &loaded.bytes));
        warn(observer, &strays);
        loaded.warnings.extend(strays);
    }
    loaded
}
