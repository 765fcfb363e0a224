//! The transpose of a product of two computed tensors is the product of the same two in the other order.

use tinsmith_graph::{Finish, Graph, Node, Op, Tensor};

use crate::rewrite::{Rewriter, each_node, reshaped};

/// Swaps the factors of each product whose rows a transpose turns into the last axis. What is left of that transpose
/// moves only whole rows, or nothing.
pub(crate) fn swap_transposed(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Op::Transpose(order) = &node.op
            && order.last().is_some_and(|axis| axis + 2 == order.len())
            && let Some(mut product) = swapped(rewriter, &node)
        {
            let rows = order.len() - 2;
            let order = Vec::from_iter(order.iter().map(|&axis| if axis < rows { axis } else { 2 * rows + 1 - axis }));
            if order.is_sorted() {
                product.absorb(&node, node.provenance.fused.clone());
            }
            node.op = if order.is_sorted() { Op::Reshape } else { Op::Transpose(order) };
            node.inputs.clone_from(&product.outputs);
            rewriter.emit(product);
        }
        rewriter.emit(node);
    });
}

/// If only `transpose` reads a product whose channels all have the same bias and multiplier, returns that product with
/// its factors swapped.
fn swapped(rewriter: &mut Rewriter, transpose: &Node) -> Option<Node> {
    let result = transpose.inputs[0];
    let mut product = rewriter.producer(result).filter(|_| rewriter.has_one_reader(result))?.clone();
    let (Op::MatMul(finish), &[input, weights, bias]) = (&mut product.op, &product.inputs[..]) else { return None };
    let biases = rewriter.graph.constant(bias)?;
    let are_computed = [input, weights].iter().all(|&id| rewriter.graph[id].constant.is_none());
    if !are_computed || biases.words().any(|bias| bias != biases.word(0)) {
        return None;
    }
    let mut shape = rewriter.ty(result).shape.clone();
    let last = shape.len() - 1;
    shape.swap(last - 1, last);
    if let Finish::Rescale(rescale) = finish {
        let first = rescale.multipliers[0];
        rescale.multipliers.iter().all(|&multiplier| multiplier == first).then_some(())?;
        rescale.multipliers = vec![first; shape[last]];
    }
    let biases = Tensor::from_integers(reshaped(&biases.ty, [shape[last]]), vec![biases.word(0); shape[last]]);
    product.inputs = vec![weights, input, rewriter.graph.add_constant(biases)];
    product.outputs = vec![rewriter.graph.add_value(reshaped(rewriter.ty(result), shape))];
    Some(product)
}
