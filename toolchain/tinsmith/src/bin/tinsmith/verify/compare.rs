//! Compares outputs, sample by sample.

use serde::Serialize;
use tinsmith_board::Outcome;
use tinsmith_graph::{Element, Graph, Tensor, ValueId};
use tinsmith_reference::Interpreter;

use super::rounding;

/// The outputs of each sample.
pub type Results = Vec<Vec<Tensor>>;

#[derive(Serialize)]
pub struct Comparison {
    pub tolerance: f64,
    pub differing_samples: usize,
    /// Between any two elements, even within the tolerance.
    pub largest_distance: f64,
    pub first: Option<Difference>,
}

/// An output that is out of tolerance, and its first such element. Values are as stored.
#[derive(Serialize)]
pub struct Difference {
    pub sample: usize,
    pub output: usize,
    pub name: String,
    pub differing_elements: usize,
    pub elements: usize,
    pub element: usize,
    pub got: f64,
    pub expected: f64,
}

impl Comparison {
    pub fn new(graph: &Graph, got: &Results, expected: &Results, tolerance: f64) -> Self {
        Self::with_allowance(graph, got, expected, tolerance, |_, _| 0.0)
    }

    /// On the graph as it was read, so that the optimiser is checked too.
    pub fn with_interpreter(
        graph: &Graph,
        got: &Results,
        samples: &[Vec<u8>],
    ) -> Result<Self, tinsmith_reference::Error> {
        let (mut interpreter, inexact) = (Interpreter::new(graph), rounding::inexact_outputs(graph));
        let is_hybrid = rounding::is_hybrid(graph);
        let expected = samples.iter().map(|sample| interpreter.run(&tensors(graph, &graph.body.inputs, sample)));
        let allowance = |output: usize, expected: &Tensor| {
            if inexact[output] { rounding::allowance(expected, is_hybrid) } else { 0.0 }
        };
        Ok(Self::with_allowance(graph, got, &expected.collect::<Result<_, _>>()?, 0.0, allowance))
    }

    /// `allowance` adds to the tolerance, for an output's position and its expected contents.
    fn with_allowance(
        graph: &Graph,
        got: &Results,
        expected: &Results,
        tolerance: f64,
        allowance: impl Fn(usize, &Tensor) -> f64,
    ) -> Self {
        let mut comparison = Self { tolerance, differing_samples: 0, largest_distance: 0.0, first: None };
        for (sample, (got, expected)) in got.iter().zip(expected).enumerate() {
            let mut differs = false;
            for (output, (got, expected)) in got.iter().zip(expected).enumerate() {
                let (distances, tolerance) = (distances(got, expected), tolerance + allowance(output, expected));
                comparison.largest_distance = distances.iter().copied().fold(comparison.largest_distance, f64::max);
                let Some(element) = distances.iter().position(|&distance| distance > tolerance) else { continue };
                differs = true;
                comparison.first.get_or_insert_with(|| Difference {
                    sample,
                    output,
                    name: graph[graph.body.outputs[output]].name.clone(),
                    differing_elements: distances.iter().filter(|&&distance| distance > tolerance).count(),
                    elements: distances.len(),
                    element,
                    got: stored(got)[element],
                    expected: stored(expected)[element],
                });
            }
            comparison.differing_samples += usize::from(differs);
        }
        comparison
    }
}

fn distances(got: &Tensor, expected: &Tensor) -> Vec<f64> {
    if !got.ty.element.is_float() {
        return got.integers().zip(expected.integers()).map(|(a, b)| a.abs_diff(b) as f64).collect();
    }
    let distance = |(a, b): (f32, f32)| match (f64::from(a) - f64::from(b)).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    };
    got.floats().zip(expected.floats()).map(distance).collect()
}

pub fn stored(tensor: &Tensor) -> Vec<f64> {
    match tensor.ty.element {
        Element::F16 | Element::Bf16 | Element::F32 => tensor.floats().map(f64::from).collect(),
        _ => tensor.integers().map(|value| value as f64).collect(),
    }
}

/// Splits the bytes of several values.
pub fn tensors(graph: &Graph, values: &[ValueId], mut bytes: &[u8]) -> Vec<Tensor> {
    let tensor = |&id: &ValueId| {
        let ty = graph[id].ty.clone();
        Tensor { data: bytes.split_off(..ty.bytes()).expect("the bytes are of these values").into(), ty }
    };
    values.iter().map(tensor).collect()
}

pub fn outputs(graph: &Graph, outcomes: &[Outcome]) -> Results {
    outcomes.iter().map(|outcome| tensors(graph, &graph.body.outputs, &outcome.outputs.concat())).collect()
}

#[cfg(test)]
mod tests {
    use tinsmith_graph::TensorType;

    use super::*;

    #[test]
    fn a_nan_is_near_nothing_but_a_nan() {
        let floats = |values: [f32; 4]| Tensor::from_floats(TensorType::plain(Element::F32, [4]), values);
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        let found = distances(&floats([nan, nan, infinity, 1.0]), &floats([nan, 0.0, infinity, 1.5]));
        assert_eq!(found, [0.0, f64::INFINITY, 0.0, 0.5]);
    }
}
