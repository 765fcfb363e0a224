//! Undoes broadcasting in the constants that formulas read. Reads clamp their coordinates, so an axis whose slices are
//! all equal can shrink to size 1.

use std::collections::HashMap;

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Graph, Op, Tensor};

use super::{formula_of, rewritten};
use crate::rewrite::{each_node, reshaped};

pub(crate) fn shrink_constants(graph: &mut Graph) {
    let mut shrunk = HashMap::new();
    each_node(graph, |rewriter, mut node| {
        if matches!(node.op, Op::Formula(_) | Op::Update(_)) {
            let graph = &mut *rewriter.graph;
            for &id in &node.inputs {
                shrunk
                    .entry(id)
                    .or_insert_with(|| graph.constant(id).map_or(id, |tensor| graph.add_constant(shrink(tensor))));
            }
            let (formula, domain) = formula_of(graph, &node).expect("it is a formula");
            node = rewritten(graph, &node, &formula, &Scalar::indices(&domain), |_, id, at| {
                match graph.constant(shrunk[&id]).filter(|tensor| tensor.ty.element_count() == 1) {
                    Some(only) => Scalar::literal(only.ty.element, only.words().sum()),
                    None => graph.source(shrunk[&id]).read(at),
                }
            });
        }
        rewriter.emit(node);
    });
}

fn shrink(mut tensor: Tensor) -> Tensor {
    for axis in 0..tensor.ty.shape.len() {
        let mut shape = tensor.ty.shape.clone();
        let slice = shape[axis + 1..].iter().product::<usize>() * tensor.ty.element.bytes();
        let runs = tensor.data.chunks(slice * std::mem::replace(&mut shape[axis], 1));
        if shape != tensor.ty.shape && runs.clone().all(|run| run[slice..] == run[..run.len() - slice]) {
            tensor =
                Tensor { ty: reshaped(&tensor.ty, shape), data: runs.flat_map(|run| &run[..slice]).copied().collect() };
        }
    }
    tensor
}
