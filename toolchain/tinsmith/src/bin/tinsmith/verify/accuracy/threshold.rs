//! Tells whether a binary classifier's one score is a logit or a probability.

use tinsmith_graph::formula::{BinaryOp, Step, Term, UnaryOp};
use tinsmith_graph::{Graph, Op, TensorType, ValueId};

/// Rounding to a quantized type's steps may put a probability this far above 1.
const SLACK: f64 = 0.01;

/// A score outside 0 to 1 shows a logit. So does a linear layer at the end, unless its scores never reach 0 although
/// some samples are of class 0, as when it averages probabilities.
pub fn is_logit(graph: &Graph, output: ValueId, scores: &[f64], labels: &[i64]) -> bool {
    let ty = &graph[output].ty;
    let is_probability = |score: f64| score.is_nan() || (0.0..=1.0 + SLACK).contains(&score);
    let ends = ty.element.range().map(|range| [*range.start(), *range.end()].map(|end| real(ty, end as f64)));
    if ends.is_some_and(|ends| ends.into_iter().all(is_probability)) {
        return false;
    }
    let suits_labels = labels.iter().all(|&label| label == 1) || scores.contains(&0.0);
    !scores.iter().copied().all(is_probability) || (suits_labels && has_no_activation(graph, output))
}

/// The number that a stored one stands for.
pub fn real(ty: &TensorType, stored: f64) -> f64 {
    (stored - f64::from(ty.zero_point())) * f64::from(ty.scale().unwrap_or(1.0))
}

/// Whether a value is a sum of products of the inputs or of hidden values, that has at most been scaled and moved since.
fn has_no_activation(graph: &Graph, mut id: ValueId) -> bool {
    use BinaryOp::{Add, Div, Mul, Sub};
    let is_linear = |step: &Step| match step {
        Step::Compute(_, Term::Unary(op, _)) => matches!(op, UnaryOp::Convert | UnaryOp::Negate),
        Step::Compute(_, Term::Binary(op, _)) => matches!(op, Add | Sub | Mul | Div),
        step => matches!(step, Step::Compute(_, Term::Literal(_) | Term::Index(_) | Term::Read(..))),
    };
    for node in graph.body.nodes.iter().rev() {
        let computed = Vec::from_iter(node.inputs.iter().filter(|&&input| graph[input].constant.is_none()));
        match (&node.op, &computed[..]) {
            _ if !node.outputs.contains(&id) => {}
            (Op::Conv(_) | Op::MatMul(_), _) => return true,
            (Op::Reshape | Op::Transpose(_) | Op::Slice(_) | Op::Quantize | Op::Dequantize | Op::Add(_), [input]) => {
                id = **input;
            }
            (Op::Formula(formula), [input]) if formula.steps.iter().all(is_linear) => id = **input,
            _ => return false,
        }
    }
    false
}
