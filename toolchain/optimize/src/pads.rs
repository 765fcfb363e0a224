//! Fuses a pad of rows and columns into the convolution that reads it, which saves a copy of the tensor.
//!
//! A pool cannot absorb a pad, since it ignores its own padding.

use tinsmith_graph::{Graph, Node, Op, ValueId};

use crate::rewrite::{Rewriter, carry_axes, each_node};

pub fn absorb(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        while let Op::Conv(conv) = &mut node.op
            && let Some((unpadded, amounts)) = spatial_pad(rewriter, node.inputs[0])
        {
            let mut ty = rewriter.ty(node.inputs[0]).clone();
            let axes = [&mut conv.window.rows, &mut conv.window.columns];
            for ((axis, len), (before, after)) in axes.into_iter().zip(&mut ty.shape[1..]).zip(amounts) {
                axis.pad_before += before;
                axis.pad_after += after;
                *len -= before + after;
            }
            let padded = node.inputs[0];
            rewriter.note_fusion(&mut node, padded);
            node.inputs[0] = rewriter.reshape(unpadded, ty, &node.origin);
        }
        rewriter.emit(node);
    });
}

/// If `image` is another value padded with its zero point in rows and columns only, returns that value and the padding
/// of the two axes.
///
/// Reshapes may lie between, since a 1-D network pads `[N, T, C]` and then adds the fourth axis.
fn spatial_pad(rewriter: &Rewriter, image: ValueId) -> Option<(ValueId, [(usize, usize); 2])> {
    let padded = rewriter.before_reshapes(image);
    let Node { op: Op::Pad(amounts), inputs, .. } = rewriter.producer(padded)? else { return None };
    let (from, to) = (rewriter.ty(padded), rewriter.ty(image));
    match carry_axes(amounts, &from.shape, &to.shape, (0, 0))?[..] {
        [(0, 0), rows, columns, (0, 0)] if from.zero_point() == to.zero_point() => Some((inputs[0], [rows, columns])),
        _ => None,
    }
}
