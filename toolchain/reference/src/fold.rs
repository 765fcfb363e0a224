//! The constant folder.

use std::mem;

use tinsmith_compose::Folder;
use tinsmith_graph::formula::Scheduled;
use tinsmith_graph::{Composite, Graph, Op, Region, Tensor, TensorType};

use crate::evaluate;

/// The limit on the total [cost](folding_cost) of folding a graph's constants.
pub const MAX_FOLDING_COST: usize = tinsmith_compose::limits::MAX_CONSTANT_STEPS;

/// The limit on the bytes that folding creates by filling or broadcasting. They end up in the library, so this many
/// cost all of [`MAX_FOLDING_COST`].
pub const MAX_INVENTED_BYTES: usize = 1 << 24;

/// What a [`Composer`](tinsmith_compose::Composer) folds constants with.
pub const FOLDER: Folder = Folder { cost: folding_cost, evaluate };

/// A copy of a graph in which each composite is replaced by its expansion.
pub fn expanded(graph: &Graph) -> Graph {
    let mut graph = graph.clone();
    tinsmith_compose::expand(&mut graph, FOLDER, |_, _| true);
    graph
}

/// Replaces each pure node whose operands are all constants by its result. The graph must be verified. A node that
/// would take the [cost](folding_cost) past `room` stays, and is computed at run time.
pub fn fold_constants(graph: &mut Graph, mut room: usize) {
    let mut body = mem::take(&mut graph.body);
    fold_region(graph, &mut body, &mut room);
    graph.body = body;
}

fn fold_region(graph: &mut Graph, region: &mut Region, room: &mut usize) {
    region.nodes.retain_mut(|node| {
        for inner in node.op.regions_mut() {
            fold_region(graph, inner, room);
        }
        let operands: Option<Vec<_>> = node.inputs.iter().map(|&id| graph.constant(id)).collect();
        let Some(operands) = operands.filter(|_| node.op.is_pure()) else { return true };
        let result = &mut graph[node.outputs[0]];
        let Some(left) = room.checked_sub(folding_cost(&node.op, &operands, &result.ty)) else { return true };
        *room = left;
        result.constant = Some(evaluate(&node.op, &operands, &result.ty).data);
        false
    });
}

/// About how many operations [`evaluate`] takes.
pub fn folding_cost(op: &Op, operands: &[Tensor], result: &TensorType) -> usize {
    let read: usize = operands.iter().map(|operand| operand.ty.element_count()).sum();
    let (count, each) = match op {
        Op::Reshape => return 0,
        Op::Conv(_) | Op::MatMul(_) => (result.element_count(), op.depth(&operands[1].ty)),
        Op::Pool(pool) => (result.element_count(), pool.window.rows.size * pool.window.columns.size),
        Op::Composite(Composite::Pool { window, .. } | Composite::LocalResponse { window, .. }) => {
            (result.element_count(), window.iter().map(|axis| axis.size).fold(1, usize::saturating_mul))
        }
        Op::Formula(formula) | Op::Scheduled(Scheduled { formula, .. }) => (result.element_count(), formula.work()),
        Op::Update(update) => (update.domain.iter().product(), update.formula.work()),
        _ => (result.bytes(), 1),
    };
    // A conversion makes its operands at most 8 times larger. Any bytes beyond that come from a fill or a broadcast.
    let invented = result.bytes().saturating_sub(8 * read);
    count.saturating_mul(each).saturating_add(read).max(invented * (MAX_FOLDING_COST / MAX_INVENTED_BYTES))
}
