//! Gives products of two computed float tensors to the tiles.
//!
//! They are imported as formulas, since that is what recognition and the quantizer look for.

use tinsmith_compose::matmul_element;
use tinsmith_graph::formula::{Formula, Scalar};
use tinsmith_graph::{Element, Finish, Graph, Node, Op, TensorType, ValueId};

use crate::rewrite::{Rewriter, each_node};

pub(crate) fn to_tiles(graph: &mut Graph) {
    each_node(graph, |rewriter, node| match factors(rewriter, &node) {
        Some([left, right]) => rewriter.replace(&node, |composer| {
            if !composer.can_tile_floats(left, right) {
                return Err(composer.error("it is too small for the tiles"));
            }
            let like = composer.ty(node.outputs[0]).clone();
            composer.packed_matmul([left, right], |_| Finish::FLOAT, &like)
        }),
        None => rewriter.emit(node),
    });
}

/// The factors, if a node is the very formula that a float matrix product is composed as.
fn factors(rewriter: &Rewriter, node: &Node) -> Option<[ValueId; 2]> {
    let Op::Formula(formula) = &node.op else { return None };
    let (factors, result) = ([*node.inputs.first()?, *node.inputs.last()?], rewriter.ty(node.outputs[0]));
    let [left, right] = factors.map(|id| rewriter.graph.source(id));
    let (left_batch, &[rows, depth]) = left.ty.shape.split_last_chunk()?;
    let (right_batch, &[right_depth, columns]) = right.ty.shape.split_last_chunk()?;
    let shape = [TensorType::broadcast(left_batch, right_batch)?, vec![rows, columns]].concat();
    let are_floats = [&left.ty, &right.ty, result].iter().all(|ty| ty.element == Element::F32);
    (are_floats && depth == right_depth && shape == result.shape).then_some(())?;
    let element = matmul_element([&left, &right], Element::F32, &Scalar::indices(&shape));
    let (expected, operands) = Formula::new(&[element], None);
    (expected == *formula && operands == node.inputs).then_some(factors)
}
