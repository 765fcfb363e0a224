//! Tells whether a binary classifier's one score is a logit or a probability.

use tinsmith_graph::formula::{BinaryOp, Step, Term, UnaryOp};
use tinsmith_graph::{Graph, Op, TensorType, ValueId};

use super::Reading;

/// Rounding to a quantized type's steps may put a probability this far above 1.
const SLACK: f64 = 0.01;

/// Reads scores from 0 to 1 as probabilities, and those on both sides of 0 as logits. Where the scores leave it open and
/// a wrong guess would change the accuracy, it asks for a threshold.
pub fn reading(graph: &Graph, output: ValueId, scores: &[f64], labels: &[i64]) -> Result<Reading, String> {
    let ty = &graph[output].ty;
    let is_probability = |score: f64| score.is_nan() || (0.0..=1.0 + SLACK).contains(&score);
    let ends = ty.element.range().map(|range| [*range.start(), *range.end()].map(|end| real(ty, end as f64)));
    let can_be_logit = !ends.is_some_and(|ends| ends.into_iter().all(is_probability));
    let is_linear = can_be_logit && has_no_activation(graph, output);
    let any = |test: fn(f64) -> bool| scores.iter().copied().any(test);
    let unclear = |why: &str| Err(format!("{why}; give --threshold, which is 0 for a logit and 0.5 for a probability"));
    if !scores.iter().copied().all(is_probability) {
        let is_on_both_sides = any(|score| score > 0.0) && any(|score| score <= 0.0);
        let is_one_class = labels.iter().all(|&label| label == labels[0]);
        if is_linear || is_on_both_sides || is_one_class {
            return Ok(Reading::Logit);
        }
        return unclear("the scores are no probabilities, and all lie on one side of 0");
    }
    // Small logits and an average of probabilities look alike, unless some samples are of class 0.
    if is_linear && labels.iter().all(|&label| label == 1) && any(|score| score > 0.0 && score <= 0.5) {
        return unclear("the scores may be logits or probabilities");
    }
    Ok(Reading::Probability)
}

/// The number that a stored one stands for.
pub fn real(ty: &TensorType, stored: f64) -> f64 {
    (stored - f64::from(ty.zero_point())) * f64::from(ty.scale().unwrap_or(1.0))
}

/// Whether a value is a sum of products of the inputs or of hidden values, that has at most been scaled and moved since.
pub fn has_no_activation(graph: &Graph, mut id: ValueId) -> bool {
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
