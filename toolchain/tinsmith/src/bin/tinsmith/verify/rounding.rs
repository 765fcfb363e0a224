//! How far a right library may be from the interpreter, since floats may be summed in any order.

use std::collections::HashSet;

use tinsmith_graph::{Element, Graph, Node, Op, Tensor};

/// For each output, whether float arithmetic leads to it. Quantizing, dequantizing and moving floats are exact.
pub fn inexact_outputs(graph: &Graph) -> Vec<bool> {
    let rounds = |node: &Node| {
        matches!(node.op, Op::Conv(_) | Op::MatMul(_) | Op::Formula(_) | Op::Update(_))
            && node.inputs.iter().chain(&node.outputs).any(|&id| graph[id].ty.element.is_float())
    };
    let any_rounds = graph.body.nodes.iter().any(|node| node.any(&rounds));
    let is_source = |node: &Node| rounds(node) || (any_rounds && matches!(node.op, Op::ReadState(_)));
    let mut inexact = HashSet::new();
    for node in &graph.body.nodes {
        if node.any(&is_source) || node.inputs.iter().any(|id| inexact.contains(id)) {
            inexact.extend(node.outputs.iter().copied());
        }
    }
    graph.body.outputs.iter().map(|id| inexact.contains(id)).collect()
}

/// Whether a model has hybrid layers. They round their inputs, so an input's last bit can move it a whole step.
pub fn is_hybrid(graph: &Graph) -> bool {
    let is_mixed = |node: &&Node| {
        matches!(node.op, Op::Conv(_) | Op::MatMul(_))
            && graph[node.inputs[0]].ty.element.is_float()
            && graph[node.inputs[1]].ty.element == Element::I8
    };
    graph.body.all_nodes().iter().any(is_mixed)
}

/// For an inexact output.
pub fn allowance(expected: &Tensor, is_hybrid: bool) -> f64 {
    let share = match expected.ty.element {
        Element::F32 if !is_hybrid => 1e-4,
        Element::F32 | Element::F16 | Element::Bf16 => 1e-2,
        _ => return f64::from(expected.ty.quantization.is_some()),
    };
    let largest = expected.floats().filter(|x| x.is_finite()).fold(0.0, |largest: f32, x| largest.max(x.abs()));
    1e-6 + share * f64::from(largest)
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
