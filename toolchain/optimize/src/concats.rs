//! Splits a concatenation of very many parts into two levels or more.
//!
//! Each part is a parameter of the kernel, and LLVM's compile time is quadratic in the number of parameters.

use tinsmith_graph::{Graph, Node, Op, ValueId};

use crate::rewrite::{Rewriter, each_node};

const MAX_PARTS: usize = 1024;
const GROUP_LEN: usize = 128;

pub(crate) fn split(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        while let Op::Concat(axis) = node.op
            && node.inputs.len() > MAX_PARTS
        {
            node.inputs = node.inputs.chunks(GROUP_LEN).map(|group| join(rewriter, &node, axis, group)).collect();
        }
        rewriter.emit(node);
    });
}

fn join(rewriter: &mut Rewriter, whole: &Node, axis: usize, group: &[ValueId]) -> ValueId {
    let mut ty = rewriter.ty(whole.outputs[0]).clone();
    ty.shape[axis] = group.iter().map(|&part| rewriter.ty(part).shape[axis]).sum();
    let joined = rewriter.graph.add_value(ty);
    rewriter.emit(whole.part(Op::Concat(axis), group.to_vec(), vec![joined]));
    joined
}
