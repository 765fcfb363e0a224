//! Shortens each chain of reshapes to one, or to none where it ends in the type that it began with.

use tinsmith_graph::{Graph, Op};

use crate::rewrite::each_node;

/// Only operands are redirected. A region's outputs stay the same values, so that they keep their names.
pub fn merge(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        for input in &mut node.inputs {
            let source = rewriter.before_reshapes(*input);
            if matches!(node.op, Op::Reshape) || rewriter.ty(source) == rewriter.ty(*input) {
                *input = source;
            }
        }
        rewriter.emit(node);
    });
}
