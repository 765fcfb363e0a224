//! Makes time the row axis of a 1-D network.
//!
//! Kernels and schedules divide their work by rows, and `[N, 1, T, C]` has only one row. `[N, T, 1, C]` has the same
//! bytes, so each layer is rewritten to that shape, between two reshapes. The reshapes between neighbouring layers then
//! cancel.

use tinsmith_graph::{Axis, Conv, Graph, Node, Op, Pool, Tensor, Window};

use crate::rewrite::{Rewriter, carry_axes, each_node, reshaped};

/// New shapes for a node's leading operands, and for its result.
struct Shapes {
    operands: Vec<Vec<usize>>,
    result: Vec<usize>,
}

pub(crate) fn make_row_axis(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        let shapes = match node.op {
            Op::Conv(_) | Op::Pool(_) => transpose_window(rewriter, &mut node),
            Op::Add(_) => follow_operands(rewriter, &node, 2),
            Op::Lookup | Op::Quantize | Op::Dequantize => follow_operands(rewriter, &node, 1),
            _ => None,
        };
        match shapes {
            Some(shapes) => emit_between_reshapes(rewriter, node, shapes),
            None => rewriter.emit(node),
        }
    });
}

/// Makes a window that moves along a single row move down a single column.
fn transpose_window(rewriter: &Rewriter, node: &mut Node) -> Option<Shapes> {
    let (Op::Conv(Conv { window, .. }) | Op::Pool(Pool { window, .. })) = &mut node.op else { return None };
    let [_, 1, (2..), _] = rewriter.ty(node.inputs[0]).shape[..] else { return None };
    if window.rows != Axis::POINT {
        return None;
    }
    *window = Window { rows: window.columns, columns: Axis::POINT };
    let transposed = |&id| {
        let mut shape = rewriter.ty(id).shape.clone();
        shape.swap(1, 2);
        shape
    };
    // A convolution's weights have their rows and columns swapped too.
    Some(Shapes {
        operands: node.inputs.iter().take(2).map(transposed).collect(),
        result: transposed(&node.outputs[0]),
    })
}

/// Moves an elementwise node to the shape `[N, T, 1, C]`, if one of its first `count` operands is reshaped from that.
fn follow_operands(rewriter: &Rewriter, node: &Node, count: usize) -> Option<Shapes> {
    let operands = &node.inputs[..count];
    let old = &rewriter.ty(node.outputs[0]).shape;
    operands.iter().find_map(|&operand| {
        let new = &rewriter.ty(rewriter.before_reshapes(operand)).shape;
        if new == old || !matches!(new[..], [_, (2..), 1, _]) {
            return None;
        }
        let carried = operands.iter().map(|&id| carry_axes(&rewriter.ty(id).shape, old, new, 1));
        Some(Shapes { operands: carried.collect::<Option<_>>()?, result: new.clone() })
    })
}

fn emit_between_reshapes(rewriter: &mut Rewriter, mut node: Node, shapes: Shapes) {
    for (input, shape) in node.inputs.iter_mut().zip(shapes.operands) {
        let ty = reshaped(rewriter.ty(*input), shape);
        let constant = rewriter.graph.constant(*input);
        *input = match constant {
            Some(tensor) => rewriter.graph.add_constant(Tensor { ty, data: tensor.data }),
            None => rewriter.reshape(*input, ty, &node.origin),
        };
    }
    let old = node.outputs[0];
    let new = rewriter.graph.add_value(reshaped(rewriter.ty(old), shapes.result));
    rewriter.graph[new].name = rewriter.graph[old].name.clone();
    let back = node.part(Op::Reshape, vec![new], vec![old]);
    rewriter.emit(Node { outputs: vec![new], ..node });
    rewriter.emit(back);
}
