//! Takes the product of a loop's input out of the loop. One product over all the steps of a sequence reuses each weight
//! that it loads, and needs RAM for all their sums.

use std::collections::HashMap;

use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Scalar, Step, Term};
use tinsmith_graph::{Graph, Node, Op, Region, ValueId};

use crate::formulas::{formula_of, rewritten};
use crate::rewrite::{Rewriter, each_node, reshaped};

/// The limit on the bytes of one product's sums for all steps.
const MAX_SUMS_BYTES: usize = 16 << 10;
/// The share of a product's time that must be saved for that RAM.
const LEAST_SAVING: f64 = 0.1;

/// Estimates the cycles that a matrix product with constant weights would take on the target, with this many rows.
pub type ProductCycles<'a> = &'a dyn Fn(&Graph, &Node, usize) -> f64;

/// A product in a loop's body whose rows are one step of a sequence that the loop does not change.
struct Projection {
    /// The positions in the body of the formula that reads the step, and of the product.
    read: usize,
    product: usize,
    /// The sequence's position among the carried values.
    sequence: usize,
}

pub(crate) fn project(graph: &mut Graph, cycles: ProductCycles) {
    each_node(graph, |rewriter, mut node| {
        while let Some(projection) = find(rewriter.graph, &node, cycles) {
            hoist(rewriter, &mut node, &projection);
        }
        rewriter.emit(node);
    });
}

pub(crate) fn has_projection(graph: &Graph, cycles: ProductCycles) -> bool {
    graph.body.all_nodes().into_iter().any(|node| find(graph, node, cycles).is_some())
}

fn find(graph: &Graph, node: &Node, cycles: ProductCycles) -> Option<Projection> {
    let Op::While { condition, body } = &node.op else { return None };
    let producers: HashMap<ValueId, usize> =
        body.nodes.iter().enumerate().flat_map(|(at, node)| node.outputs.iter().map(move |&id| (id, at))).collect();
    // A loop that only counters can end is likely to visit every step.
    let is_counter = |at: usize| producers.get(&body.outputs[at]).is_some_and(|&by| counts(&body.nodes[by], body, at));
    let is_steady = |region: &Region, id: &ValueId| {
        let position = region.inputs.iter().position(|input| input == id);
        position.is_none_or(|at| {
            is_counter(at) || body.inputs[at] == body.outputs[at] || graph[body.outputs[at]].constant.is_some()
        })
    };
    condition.nodes.iter().flat_map(|node| &node.inputs).all(|id| is_steady(condition, id)).then_some(())?;

    body.nodes.iter().enumerate().find_map(|(product, inner)| {
        let (Op::MatMul(_), &[rows, weights, bias]) = (&inner.op, &inner.inputs[..]) else { return None };
        let read = *producers.get(&rows)?;
        let (id, [rows, sums]) =
            (sequence_of(graph, &body.nodes[read])?, [rows, inner.outputs[0]].map(|id| &graph[id].ty));
        let sequence = body.inputs.iter().zip(&body.outputs).position(|(&old, &new)| old == id && new == id)?;
        let steps = graph[id].ty.element_count() / rows.element_count();
        let is_constant = |id: ValueId| graph[id].constant.is_some();
        let suits = rows.shape.len() == 2
            && graph[weights].ty.shape.len() == 2
            && [weights, bias].into_iter().all(is_constant)
            && !is_constant(node.inputs[sequence])
            && body.nodes[read].inputs.iter().all(|id| is_steady(body, id));
        (suits && steps > 1 && steps * sums.bytes() <= MAX_SUMS_BYTES).then_some(())?;
        let [one, all] = [1, steps].map(|steps| cycles(graph, inner, steps * rows.shape[0]));
        (all <= (1.0 - LEAST_SAVING) * one * steps as f64).then_some(Projection { read, product, sequence })
    })
}

/// Whether a node adds a literal to the carried scalar at this position.
fn counts(node: &Node, body: &Region, position: usize) -> bool {
    let Op::Formula(formula) = &node.op else { return false };
    let is_simple = |step: &Step| {
        matches!(step, Step::Compute(_, Term::Literal(_) | Term::Read(..) | Term::Binary(BinaryOp::Add, _)))
    };
    node.inputs == [body.inputs[position]] && formula.steps.iter().all(is_simple)
}

/// If a formula only reads whole rows of a tensor, returns that tensor.
fn sequence_of(graph: &Graph, node: &Node) -> Option<ValueId> {
    let Op::Formula(formula) = &node.op else { return None };
    let Step::Compute(_, Term::Read(operand, at)) = &formula.steps[formula.results[0].0] else { return None };
    let (id, shape) = (node.inputs[*operand], &graph[node.outputs[0]].ty.shape);
    let is_column = |step: &Step| matches!(step, Step::Compute(_, Term::Index(axis)) if axis + 1 == shape.len());
    let column = *at.last().filter(|last| is_column(&formula.steps[last.0]))?;
    let uses = formula.steps.iter().map(|step| match step {
        Step::Compute(_, term) => term.arguments().iter().filter(|&&argument| argument == column).count(),
        Step::Loop { .. } | Step::Carry { .. } => usize::MAX,
    });
    let reads_once = formula.reads().filter(|read| read.1 == *operand).count() == 1;
    let is_row = uses.fold(0, usize::saturating_add) == 1 && graph[id].ty.shape.last() == shape.last();
    (reads_once && is_row).then_some(id)
}

fn hoist(rewriter: &mut Rewriter, node: &mut Node, projection: &Projection) {
    let Op::While { condition, body } = &mut node.op else { unreachable!("only a loop has a projection") };
    let (read, mut product) = (body.nodes[projection.read].clone(), body.nodes[projection.product].clone());
    let (sequence, sums) = (node.inputs[projection.sequence], product.outputs[0]);
    let [rows_type, sums_type] = [product.inputs[0], sums].map(|id| rewriter.ty(id).clone());

    let mut shape = rewriter.ty(sequence).shape.clone();
    let rows = rewriter.ty(sequence).element_count() / rows_type.shape[1];
    product.inputs[0] = rewriter.reshape(sequence, reshaped(&rows_type, [rows, rows_type.shape[1]]), &product.origin);
    product.outputs[0] = rewriter.graph.add_value(reshaped(&sums_type, [rows, sums_type.shape[1]]));
    rewriter.emit(product.clone());
    shape.last_mut().into_iter().for_each(|columns| *columns = sums_type.shape[1]);
    let all_type = reshaped(&sums_type, shape);
    node.inputs.push(rewriter.reshape(product.outputs[0], all_type.clone(), &product.origin));

    let graph = &mut *rewriter.graph;
    for list in [&mut node.outputs, &mut condition.inputs, &mut body.inputs] {
        list.push(graph.add_value(all_type.clone()));
    }
    let (inner_sequence, all) = (body.inputs[projection.sequence], body.inputs[body.inputs.len() - 1]);
    body.outputs.push(all);

    let (step, graph) = (formula_of(graph, &read).expect("it is a formula").0, &*graph);
    let sum_at = |at: &[Scalar]| {
        let source = |operand: usize| Some(read.inputs[operand]).filter(|&id| id != inner_sequence).unwrap_or(all);
        step.expand(at, &mut |_, operand, at| graph.source(source(operand)).read(at)).remove(0)
    };
    let (formula, inputs) = Formula::new(&[sum_at(&Scalar::indices(&sums_type.shape))], None);
    body.nodes[projection.product] = read.part(Op::Formula(formula), inputs, vec![sums]);

    // A formula reads the sums where they lie. Any other reader gets a copy of its step.
    for reader in body.nodes.iter_mut().filter(|reader| reader.inputs.contains(&sums)) {
        let Op::Formula(formula) = &reader.op else { continue };
        let domain = &graph[reader.outputs[0]].ty.shape;
        let analysis = Analysis::new(formula, domain);
        let fused = rewritten(graph, reader, formula, &Scalar::indices(domain), |register, id, at| match id == sums {
            true => sum_at(&analysis.clamped(formula, register, at, &sums_type.shape)),
            false => graph.source(id).read(at),
        });
        *reader = fused;
    }
}
