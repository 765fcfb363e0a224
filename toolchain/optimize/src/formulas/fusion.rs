//! Fuses a formula, a slice or a transpose into the formula that reads it, so that its result is never stored.

use std::collections::HashMap;
use std::ops::Range;

use tinsmith_graph::formula::{Analysis, Formula, Register, Scalar, Step, Term};
use tinsmith_graph::{Element, Graph, Node, Op, ValueId};

use super::gathers::after_gather;
use super::{formula_of, rewritten};
use crate::rewrite::{Rewriter, each_node};

/// These limit a fused formula. A larger one no longer fits in the registers or in a small cache.
const MAX_STEPS: usize = 320;
const MAX_OPERANDS: usize = 12;
const MAX_LOOPS: usize = 8;

pub(crate) fn fuse(graph: &mut Graph) {
    fuse_where(graph, |_, _| true);
}

/// Whether to fuse, given a producer, its reader, and the node that would do the work of both.
type Filter = fn(&Graph, [&Node; 3]) -> bool;

pub fn fuse_where(graph: &mut Graph, filter: Filter) {
    each_node(graph, |rewriter, mut node| {
        let fuse =
            |rewriter: &Rewriter, node: &Node, operand| Some((fuse_operand(rewriter, node, operand, filter)?, operand));
        let mut joined = after_gather(rewriter, &node).and_then(|own| fuse(rewriter, &own, own.inputs[0]));
        while let Some((mut fused, operand)) =
            joined.take().or_else(|| node.inputs.iter().find_map(|&operand| fuse(rewriter, &node, operand)))
        {
            rewriter.note_fusion(&mut fused, operand);
            rewriter.recount(&node, &fused);
            node = fused;
        }
        rewriter.emit(node);
    });
}

fn fuse_operand(rewriter: &Rewriter, node: &Node, operand: ValueId, filter: Filter) -> Option<Node> {
    let graph = &*rewriter.graph;
    let made = rewriter.before_reshapes(operand);
    let producer = rewriter.producer(made)?;
    let is_move = |node: &Node| matches!(node.op, Op::Slice(_) | Op::Transpose(_));
    // An update that reads its own base cannot work in place.
    let is_base = |&id: &ValueId| rewriter.before_reshapes(id) == rewriter.before_reshapes(node.inputs[0]);
    let is_updated =
        matches!(node.op, Op::Update(_)) && (node.inputs[0] == operand || producer.inputs.iter().any(is_base));
    // An unfused slice is already cheap: it is a view, or copies whole words.
    if is_updated || matches!(producer.op, Op::Update(_)) || (matches!(node.op, Op::Slice(_)) && is_move(producer)) {
        return None;
    }
    let ((inner, inner_shape), (outer, domain)) = (formula_of(graph, producer)?, formula_of(graph, node)?);
    let shape = &graph[operand].ty.shape;
    let axes = split_axes(shape, &inner_shape)?;

    let repeats = outer.repeats();
    let reads = outer.reads().filter(|read| node.inputs[read.1] == operand).map(|read| repeats[read.0.0]);
    let evaluations = reads.fold(0, usize::saturating_add).saturating_mul(domain.iter().product());
    let repeats_no_work = rewriter.has_one_reader(operand) && evaluations <= inner_shape.iter().product();
    let is_free = repeats_no_work || only_moves(&inner, &inner_shape);
    if !is_free && inner.gathers().next().is_none() {
        return None;
    }

    let (analysis, mut known) = (Analysis::new(&outer, &domain), HashMap::new());
    let fused = rewritten(graph, node, &outer, &Scalar::indices(&domain), |register, id, at| {
        if id != operand {
            return graph.source(id).read(at);
        }
        let at = analysis.clamped(&outer, register, at, shape);
        let joined =
            |run: &Range<usize>| run.clone().fold(Scalar::int(0), |outer, axis| outer * shape[axis] + &at[axis]);
        let indices: Vec<Scalar> = axes.iter().map(joined).collect();
        let value = || inner.expand(&indices, &mut |_, own, at| graph.source(producer.inputs[own]).read(at)).remove(0);
        known.entry(register).or_insert_with(value).clone()
    });
    let formula = formula_of(graph, &fused)?.0;
    // Fusing a gather is also free if the reader already computes its indices, as with a table's rows and their scales.
    if !is_free && formula.work() > outer.work() {
        return None;
    }
    let fits =
        formula.steps.len() <= MAX_STEPS && fused.inputs.len() <= MAX_OPERANDS && formula.loop_count() <= MAX_LOOPS;
    (fits && filter(graph, [producer, node, &fused])).then_some(fused)
}

/// If `from` is `to` with some axes split, returns for each axis of `to` the range of axes of `from` that it splits
/// into.
fn split_axes(from: &[usize], to: &[usize]) -> Option<Vec<Range<usize>>> {
    let mut end = 0;
    let run = |&len: &usize| {
        let (start, mut covered) = (end, 1);
        while covered < len {
            covered *= from.get(end)?;
            end += 1;
        }
        (covered == len).then_some(start..end)
    };
    to.iter().map(run).collect()
}

/// Whether a formula is a single read whose coordinates are affine in the indices.
fn only_moves(formula: &Formula, shape: &[usize]) -> bool {
    let analysis = Analysis::new(formula, shape);
    let is_index =
        |register: &Register| matches!(formula.steps[register.0], Step::Compute(Element::I32, Term::Index(_)));
    let is_plain = |&at: &_| analysis.form(at).factors.keys().all(is_index);
    formula.reads().any(|(register, _, at)| register == formula.results[0] && at.iter().all(is_plain))
}
