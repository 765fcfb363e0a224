//! The constant folder.

use std::mem;

use tinsmith_graph::{Graph, Region};

use crate::evaluate;

/// Replaces each pure node whose operands are all constants by its result. The graph must be verified.
pub fn fold_constants(graph: &mut Graph) {
    let mut body = mem::take(&mut graph.body);
    fold_region(graph, &mut body);
    graph.body = body;
}

fn fold_region(graph: &mut Graph, region: &mut Region) {
    region.nodes.retain_mut(|node| {
        for inner in node.op.regions_mut() {
            fold_region(graph, inner);
        }
        let operands: Option<Vec<_>> = node.inputs.iter().map(|&id| graph.constant(id)).collect();
        let Some(operands) = operands.filter(|_| node.op.is_pure()) else { return true };
        let result = &mut graph[node.outputs[0]];
        result.constant = Some(evaluate(&node.op, &operands, &result.ty).data);
        false
    });
}
