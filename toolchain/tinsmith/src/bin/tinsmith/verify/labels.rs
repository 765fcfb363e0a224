//! A classifier's accuracy, from the scores in its first output.

use std::path::Path;

use serde::Serialize;
use tinsmith::internal::npy::Values;
use tinsmith_graph::{Graph, Tensor};

use super::compare::{Results, stored};
use crate::numbers::largest;
use crate::samples::{self, describe};

/// Each sample's class.
pub struct Labels(Vec<usize>);

#[derive(Serialize)]
pub struct Accuracy {
    pub correct: usize,
    pub percent: f64,
    pub minimum: Option<f64>,
}

impl Labels {
    /// Takes a class for each sample, or a one-hot row.
    pub fn read(path: &Path, graph: &Graph, count: usize) -> Result<Self, String> {
        let in_file = |problem| format!("{}: {problem}", path.display());
        let ty = &graph[graph.body.outputs[0]].ty;
        let scores = ty.element_count();
        if scores > 1 && !ty.shape.contains(&scores) {
            return Err(format!("--labels needs one row of scores, but the model's first output is {}", describe(ty)));
        }
        let array = samples::read(path).map_err(in_file)?;
        let values: Vec<f64> = match array.values {
            Values::Integers(values) => values.iter().map(|value| value as f64).collect(),
            Values::Floats(values) => values.iter().collect(),
        };
        if scores > 1 && array.shape == [count, scores] {
            return Ok(Self(values.chunks(scores).map(largest).collect()));
        }
        if values.len() != count {
            let shape = array.shape;
            return Err(in_file(format!(
                "the shape is {shape:?}, but there must be a label for each of {count} samples"
            )));
        }
        let last = scores.max(2) - 1;
        match values.iter().position(|label| label.fract() != 0.0 || !(0.0..=last as f64).contains(label)) {
            Some(at) => Err(in_file(format!("label {at} is {}, but the classes are 0 to {last}", values[at]))),
            None => Ok(Self(values.into_iter().map(|label| label as usize).collect())),
        }
    }

    pub fn accuracy(&self, results: &Results, minimum: Option<f64>) -> Accuracy {
        let correct = results.iter().zip(&self.0).filter(|&(outputs, &label)| class(&outputs[0]) == label).count();
        Accuracy { correct, percent: 100.0 * correct as f64 / results.len() as f64, minimum }
    }
}

/// A single score is the probability of class 1.
fn class(scores: &Tensor) -> usize {
    let real = |score: f64| (score - f64::from(scores.ty.zero_point())) * f64::from(scores.ty.scale().unwrap_or(1.0));
    match stored(scores)[..] {
        [score] => usize::from(real(score) > 0.5),
        ref scores => largest(scores),
    }
}
