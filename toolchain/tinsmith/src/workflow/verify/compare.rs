//! Compares outputs, sample by sample.

use serde::Serialize;
use tinsmith_board::Outcome;
use tinsmith_graph::{Element, Graph, Tensor};

use super::rounding::Rounding;
use crate::workflow::oracle::{Answer, is_not_ready, tensors};

#[derive(Default, Serialize)]
pub struct Comparison {
    /// The tolerance that the user gave, or 0.
    pub tolerance: f64,
    /// The most that any element was allowed for float rounding.
    pub allowance: f64,
    pub differing_samples: usize,
    /// The largest distance between two elements, even if it is within the tolerance.
    pub largest_distance: f64,
    pub first: Option<Difference>,
    pub first_status: Option<StatusDifference>,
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

/// A run that ended with the wrong status.
#[derive(Serialize)]
pub struct StatusDifference {
    pub sample: usize,
    pub got: i32,
    pub expected: i32,
}

impl Comparison {
    /// Compares with the interpreter's answers on the graph as it was read, so that the optimiser is checked too.
    pub(super) fn with_interpreter(graph: &Graph, got: &[Answer], expected: &[Answer], rounding: &Rounding) -> Self {
        Self::new(graph, got, expected, 0.0, |output, expected| {
            vec![rounding.against_interpreter(output, expected); expected.ty.element_count()]
        })
    }

    /// Compares with the user's results. A tolerance takes the place of the allowance for rounding.
    pub(super) fn with_user(graph: &Graph, got: &[Answer], results: Vec<Vec<Tensor>>, tolerance: Option<f64>) -> Self {
        let allowance = Rounding::of(graph).against_runtime(&results);
        // Whatever another runtime leaves in the outputs of a run that is not ready means nothing.
        let answer = |(outputs, got): (_, &Answer)| if is_not_ready(got) { got.clone() } else { Ok(outputs) };
        let expected = Vec::from_iter(results.into_iter().zip(got).map(answer));
        match tolerance {
            Some(tolerance) => {
                Self::new(graph, got, &expected, tolerance, |_, expected| vec![0.0; expected.ty.element_count()])
            }
            None => Self::new(graph, got, &expected, 0.0, allowance),
        }
    }

    /// `allowance` adds to each element's tolerance. It is given an output's position and its expected contents.
    fn new(
        graph: &Graph,
        got: &[Answer],
        expected: &[Answer],
        tolerance: f64,
        allowance: impl Fn(usize, &Tensor) -> Vec<f64>,
    ) -> Self {
        let mut comparison = Self { tolerance, ..Self::default() };
        for (sample, answers) in got.iter().zip(expected).enumerate() {
            let mut differs = false;
            if let (Ok(got), Ok(expected)) = answers {
                for (output, (got, expected)) in got.iter().zip(expected).enumerate() {
                    differs |= comparison.add(graph, [sample, output], got, expected, &allowance(output, expected));
                }
            } else {
                let [got, expected] = [answers.0, answers.1].map(|answer| answer.as_ref().err().copied().unwrap_or(0));
                differs = got != expected;
                if differs {
                    comparison.first_status.get_or_insert(StatusDifference { sample, got, expected });
                }
            }
            comparison.differing_samples += usize::from(differs);
        }
        comparison
    }

    /// Compares one output of one sample, and tells whether it differs.
    fn add(
        &mut self,
        graph: &Graph,
        [sample, output]: [usize; 2],
        got: &Tensor,
        expected: &Tensor,
        allowances: &[f64],
    ) -> bool {
        let distances = distances(got, expected);
        self.allowance = allowances.iter().copied().fold(self.allowance, f64::max);
        self.largest_distance = distances.iter().copied().fold(self.largest_distance, f64::max);
        let differing =
            Vec::from_iter((0..distances.len()).filter(|&at| distances[at] > self.tolerance + allowances[at]));
        let Some(&element) = differing.first() else { return false };
        self.first.get_or_insert_with(|| Difference {
            sample,
            output,
            name: graph[graph.body.outputs[output]].name.clone(),
            differing_elements: differing.len(),
            elements: distances.len(),
            element,
            got: stored(got)[element],
            expected: stored(expected)[element],
        });
        true
    }

    /// The first sample that differs in any way.
    pub fn first_sample(&self) -> Option<usize> {
        self.first.iter().map(|first| first.sample).chain(self.first_status.iter().map(|first| first.sample)).min()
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

/// A tensor's elements as they are stored, with no scale applied.
pub fn stored(tensor: &Tensor) -> Vec<f64> {
    match tensor.ty.element {
        Element::F16 | Element::Bf16 | Element::F32 => tensor.floats().map(f64::from).collect(),
        _ => tensor.integers().map(|value| value as f64).collect(),
    }
}

/// Turns each run on a board into the form that the interpreter's answers have.
pub fn answers(graph: &Graph, runs: &[(i32, Outcome)]) -> Vec<Answer> {
    let answer = |(status, outcome): &(i32, Outcome)| match status {
        0 => Ok(tensors(graph, &graph.body.outputs, &outcome.outputs.concat())),
        _ => Err(*status),
    };
    runs.iter().map(answer).collect()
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
