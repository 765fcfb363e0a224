//! The fused recurrent layers, whose memory is in variable tensors.

use tinsmith_graph::{StateId, ValueId};

use super::lstm::lstm;
use super::svdf::svdf;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("SVDF", 5..=5, "f32 i8 i8*i16", svdf)
        .data(&[0, 1, 2])
        .note("On int8, a fused `RELU` is left to the range of the result, as in both runtimes."),
    rule("UNIDIRECTIONAL_SEQUENCE_LSTM", 20..=24, "f32 f32*i8 i8 i16*i8", lstm)
        .data(&[0, 2])
        .note("With all four gates and tanh, and no peephole, projection or layer normalisation."),
];

/// Reads a variable operand. Returns its state, and its contents in this shape.
pub(super) fn memory(node: &mut Node, position: usize, shape: Vec<usize>) -> Result<(StateId, ValueId)> {
    let described = node.described(position)?;
    let state = node.variable(&described)?;
    let value = node.read_state(state)?;
    Ok((state, node.reshape(value, shape)?))
}
