//! Fuses a slice of rows and columns into the convolution that it reads, as less padding. PyTorch pads a causal
//! convolution on both sides, and cuts the end off afterwards.

use tinsmith_graph::{Axis, Graph, Node, Op};

use crate::rewrite::{Rewriter, carry_axes, each_node};

pub(crate) fn absorb(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some(conv) = cropped(rewriter, &node) {
            (node.op, node.inputs) = (Op::Reshape, conv.outputs.clone());
            rewriter.emit(conv);
        }
        rewriter.emit(node);
    });
}

/// The convolution that gives just what a slice keeps. Reshapes may lie between, as in a 1-D network.
fn cropped(rewriter: &mut Rewriter, node: &Node) -> Option<Node> {
    let Op::Slice(slice) = &node.op else { return None };
    let (whole, result) = (node.inputs[0], node.outputs[0]);
    let made = rewriter.before_reshapes(whole);
    let mut producer = rewriter.producer(made).filter(|_| rewriter.has_one_reader(whole))?.clone();
    let Op::Conv(conv) = &mut producer.op else { return None };
    slice.steps.iter().all(|&step| step == 1).then_some(())?;

    let (from, mut ty) = (&rewriter.ty(whole).shape, rewriter.ty(made).clone());
    let starts = carry_axes(&slice.starts, from, &ty.shape, 0)?;
    let lens = carry_axes(&rewriter.ty(result).shape, from, &ty.shape, 1)?;
    ([lens[0], lens[3]] == [ty.shape[0], ty.shape[3]]).then_some(())?;
    let image = &rewriter.ty(producer.inputs[0]).shape;
    for (at, axis) in [(1, &mut conv.window.rows), (2, &mut conv.window.columns)] {
        *axis = with_outputs(*axis, image[at], starts[at], lens[at])?;
    }
    ty.shape = lens;
    producer.absorb(node, node.provenance.fused.clone());
    producer.outputs = vec![rewriter.graph.add_value(ty)];
    Some(producer)
}

/// The axis that gives `count` outputs from `first` on, if less padding is enough for that.
fn with_outputs(axis: Axis, input_len: usize, first: usize, count: usize) -> Option<Axis> {
    let pad_before = axis.pad_before.checked_sub(first * axis.stride)?;
    let pad_after = ((count - 1) * axis.stride + axis.span()).saturating_sub(pad_before + input_len);
    Some(Axis { pad_before, pad_after, ..axis }.normalized(input_len))
        .filter(|axis| axis.output_len(input_len) == count)
}
