//! How far a right library may be from the interpreter or from another runtime, since floats may be summed in any order.

use std::collections::HashSet;

use tinsmith_graph::formula::{BinaryOp, Formula, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Node, Op, Tensor, ValueId};
use tinsmith_quantize::reals;

use crate::workflow::oracle::Answer;

/// The absolute error that is allowed in a float near 0.
const FLOOR: f64 = 1e-6;

pub struct Rounding {
    /// For each output, whether float arithmetic leads to it.
    inexact: Vec<bool>,
    is_hybrid: bool,
    /// For each output, the real distance that another rounding of floats to integers could explain.
    flips: Vec<f64>,
}

impl Rounding {
    pub fn of(graph: &Graph) -> Self {
        let flips = vec![0.0; graph.body.outputs.len()];
        Self { inexact: inexact_outputs(graph), is_hybrid: is_hybrid(graph), flips }
    }

    /// Allows for a model that the quantizer left partly in float. There a float's last bit can move an integer a whole
    /// step, and all that follows then rounds afresh. So two right results may each be as far from the float model's
    /// `exact` ones as the `interpreted` ones are.
    pub fn quantized(mut self, graph: &Graph, exact: &[Option<Vec<Tensor>>], interpreted: &[Answer]) -> Self {
        let pairs = exact.iter().zip(interpreted).filter_map(|(exact, found)| exact.as_ref().zip(found.as_ref().ok()));
        for (exact, found) in pairs.filter(|_| rounds_inexact_floats(graph)) {
            for ((flips, exact), found) in self.flips.iter_mut().zip(exact).zip(found) {
                let distances = reals(exact).into_iter().zip(reals(found)).map(|(a, b)| f64::from((a - b).abs()));
                let distances = distances.filter(|distance| distance.is_finite() && exact.ty.element.is_float());
                *flips = distances.fold(*flips, |most, distance| most.max(2.0 * distance));
            }
        }
        self
    }

    /// How far each element of an output may be from the interpreter's.
    pub fn against_interpreter(&self, output: usize, expected: &Tensor) -> f64 {
        match self.share(expected) {
            _ if !self.inexact[output] => 0.0,
            Some(share) => FLOOR + share * largest(expected) + self.flips[output],
            None => {
                let steps = expected.ty.scale().map_or(0.0, |scale| (self.flips[output] / f64::from(scale)).floor());
                steps.max(expected.ty.quantization.is_some().into())
            }
        }
    }

    /// As [`Self::against_interpreter`], for each element of a user's results.
    ///
    /// The floor shrinks for an output that is always small, since it would let any small numbers pass. A small element
    /// gets a tenth of a large one's allowance, so that a detector's boxes do not excuse its scores.
    pub fn against_runtime(self, results: &[Vec<Tensor>]) -> impl Fn(usize, &Tensor) -> Vec<f64> + use<> {
        let peak = |output: usize| results.iter().map(|outputs| largest(&outputs[output])).fold(0.0, f64::max);
        let peaks = Vec::from_iter((0..self.inexact.len()).map(peak));
        move |output, expected| {
            let (largest, count) = (largest(expected), expected.ty.element_count());
            match self.share(expected) {
                Some(share) if self.inexact[output] => {
                    let size = |element: f32| f64::from(element.abs()).max(largest / 10.0).min(largest);
                    expected.floats().map(|element| FLOOR.min(share * peaks[output]) + share * size(element)).collect()
                }
                // Another runtime may dequantize in another precision.
                Some(_) => vec![f64::from(2.0 * f32::EPSILON) * largest; count],
                None => vec![self.against_interpreter(output, expected); count],
            }
        }
    }

    /// The share of a float output's largest element that rounding explains.
    fn share(&self, expected: &Tensor) -> Option<f64> {
        match expected.ty.element {
            Element::F32 if !self.is_hybrid => Some(1e-4),
            element => element.is_float().then_some(1e-2),
        }
    }
}

/// The largest finite magnitude among a tensor's floats, or 0.
fn largest(tensor: &Tensor) -> f64 {
    if !tensor.ty.element.is_float() {
        return 0.0;
    }
    tensor.floats().filter(|x| x.is_finite()).fold(0.0, |largest: f32, x| largest.max(x.abs())).into()
}

/// For each output, whether float arithmetic leads to it.
fn inexact_outputs(graph: &Graph) -> Vec<bool> {
    let inexact = inexact_values(graph);
    graph.body.outputs.iter().map(|id| inexact.contains(id)).collect()
}

/// The values of the body that float arithmetic leads to. Quantizing, dequantizing and moving floats are exact.
fn inexact_values(graph: &Graph) -> HashSet<ValueId> {
    let rounds = |node: &Node| match &node.op {
        Op::Formula(formula) if only_converts(graph, node, formula) => false,
        Op::Conv(_) | Op::MatMul(_) | Op::Composite(_) | Op::Formula(_) | Op::Update(_) => {
            node.inputs.iter().chain(&node.outputs).any(|&id| graph[id].ty.element.is_float())
        }
        _ => false,
    };
    let any_rounds = graph.body.nodes.iter().any(|node| node.any(&rounds));
    let is_source = |node: &Node| rounds(node) || (any_rounds && matches!(node.op, Op::ReadState(_)));
    let mut inexact = HashSet::new();
    for node in &graph.body.nodes {
        if node.any(&is_source) || node.inputs.iter().any(|id| inexact.contains(id)) {
            inexact.extend(node.outputs.iter().copied());
        }
    }
    inexact
}

/// Whether a formula quantizes or dequantizes, with one product of floats. No compiler can round that in another way.
fn only_converts(graph: &Graph, node: &Node, formula: &Formula) -> bool {
    let is_product = |step: &&Step| matches!(step, Step::Compute(Element::F32, Term::Binary(BinaryOp::Mul, _)));
    let is_exact = |step: &Step| match step {
        Step::Compute(Element::F32, Term::Binary(op, _)) => matches!(op, BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max),
        Step::Compute(Element::F32, term) => {
            matches!(term, Term::Literal(_) | Term::Read(..) | Term::Unary(UnaryOp::Convert, _))
        }
        step => !step.element().is_float(),
    };
    let is_integer = |&id: &ValueId| graph[id].constant.is_some() || !graph[id].ty.element.is_float();
    (node.inputs.iter().all(is_integer) || graph[node.outputs[0]].ty.quantization.is_some())
        && formula.steps.iter().all(is_exact)
        && formula.steps.iter().filter(is_product).count() == 1
}

/// Whether the result of float arithmetic is quantized anywhere.
fn rounds_inexact_floats(graph: &Graph) -> bool {
    let inexact = inexact_values(graph);
    let quantizes = |node: &Node| node.outputs.iter().any(|&id| graph[id].ty.quantization.is_some());
    graph.body.nodes.iter().any(|node| node.outputs.iter().any(|id| inexact.contains(id)) && node.any(&quantizes))
}

/// Whether a model has hybrid layers. They round their inputs, so an input's last bit can move it a whole step.
fn is_hybrid(graph: &Graph) -> bool {
    let is_mixed = |node: &&Node| {
        matches!(node.op, Op::Conv(_) | Op::MatMul(_))
            && graph[node.inputs[0]].ty.element.is_float()
            && graph[node.inputs[1]].ty.element == Element::I8
    };
    graph.body.all_nodes().iter().any(is_mixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_follows_float_arithmetic_is_inexact() {
        let graph = "version 1 graph (%0: i8[2]{0.5, 0}) {
            %1: f32[2] = dequantize(%0)
            %2: f32[2] = formula(%1) { $0: i32 = index 0 $1: f32 = read 0($0) $2: f32 = exp($1) yield ($2) }
            %3: i8[2]{0.5, 0} = quantize(%2)
            return (%0, %1, %2, %3)
        }";
        assert_eq!(inexact_outputs(&graph.parse().unwrap()), [false, false, true, true]);
    }
}
