//! Decodes the outputs of a run into numbers.

use serde::Serialize;
use tinsmith_board::Outcome;
use tinsmith_bundle::{Port, element_name};
use tinsmith_graph::{Tensor, TensorType};

use crate::Bundle;
use crate::workflow::numbers::largest;

/// The result of running one sample.
#[derive(Serialize)]
pub struct Sample {
    /// Only QEMU's system emulator counts instructions.
    pub instructions: Option<u64>,
    pub outputs: Vec<Output>,
}

#[derive(Serialize)]
pub struct Output {
    pub name: String,
    pub dtype: &'static str,
    pub shape: Vec<usize>,
    /// The elements as they are stored, unless they are floats.
    pub stored: Option<Vec<i64>>,
    /// The numbers that the elements stand for, unless they are plain integers.
    pub real: Option<Vec<f32>>,
}

impl Sample {
    pub(super) fn new(bundle: &Bundle, outcome: &Outcome) -> Self {
        let output = |(Port { name, ty, .. }, bytes): (&Port, &Vec<u8>)| {
            let (stored, real) = values(ty, bytes);
            Output { name: name.clone(), dtype: element_name(ty.element), shape: ty.shape.clone(), stored, real }
        };
        let outputs = bundle.contents.outputs.iter().zip(&outcome.outputs).map(output).collect();
        Self { instructions: outcome.instructions, outputs }
    }
}

impl Output {
    /// The index of the largest element, if the output is a single row of scores, as a classifier's is.
    pub fn largest_score(&self) -> Option<usize> {
        self.real.as_deref().filter(|real| real.len() > 1 && self.shape.contains(&real.len())).map(largest)
    }
}

/// Returns an [`Output`]'s `stored` and `real`.
pub(super) fn values(ty: &TensorType, bytes: &[u8]) -> (Option<Vec<i64>>, Option<Vec<f32>>) {
    let tensor = Tensor { ty: ty.clone(), data: bytes.into() };
    if ty.element.is_float() {
        return (None, Some(tensor.floats().collect()));
    }
    let stored: Vec<i64> = tensor.integers().collect();
    let reals = |scale| stored.iter().map(|&value| (value - i64::from(ty.zero_point())) as f32 * scale).collect();
    let reals = ty.scale().map(reals);
    (Some(stored), reals)
}
