//! Absorbs a transpose before a dense layer into the layer's weights. A network with its channels first has one there,
//! to flatten its last image in the original order.

use tinsmith_graph::{Graph, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use crate::rewrite::{Rewriter, each_node};

pub(crate) fn absorb_transposes(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some((image, weights)) = untransposed(rewriter, &node) {
            let flattened = node.inputs[0];
            rewriter.note_fusion(&mut node, flattened);
            node.inputs[0] = rewriter.reshape(image, rewriter.ty(flattened).clone(), &node.origin);
            node.inputs[1] = rewriter.graph.add_constant(weights);
        }
        rewriter.emit(node);
    });
}

/// If a product's input is transposed only within each of its rows, returns what was transposed, and the weights in that
/// one's order.
fn untransposed(rewriter: &Rewriter, node: &Node) -> Option<(ValueId, Tensor)> {
    let (Op::MatMul(_), &[input, weights, ..]) = (&node.op, &node.inputs[..]) else { return None };
    let moved = rewriter.before_reshapes(input);
    let Node { op: Op::Transpose(order), inputs, .. } = rewriter.producer(moved)? else { return None };
    // Weights that another layer shares would be stored twice.
    let weights = rewriter
        .graph
        .constant(weights)
        .filter(|_| rewriter.has_one_reader(input) && rewriter.has_one_reader(weights))?;
    let ([channels, depth], shape) = (weights.ty.shape[..].try_into().ok()?, &rewriter.ty(moved).shape);
    let fixed = order.iter().enumerate().take_while(|&(axis, &from)| axis == from).count();
    let first = (0..=fixed).find(|&axis| shape[axis..].iter().product::<usize>() == depth)?;

    let apart = |inner: &[usize]| TensorType::plain(weights.ty.element, [&[channels], inner].concat());
    let back = (first..order.len()).filter_map(|axis| Some(order.iter().position(|&from| from == axis)? - first + 1));
    let operand = Tensor { ty: apart(&shape[first..]), data: weights.data.clone() };
    let turned = evaluate(
        &Op::Transpose([0].into_iter().chain(back).collect()),
        &[operand],
        &apart(&rewriter.ty(inputs[0]).shape[first..]),
    );
    Some((inputs[0], Tensor { data: turned.data, ..weights }))
}
