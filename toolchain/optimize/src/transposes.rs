//! Moves transposes towards the outputs until they meet and cancel.
//!
//! A channels-first model is imported with a transpose on each side of every convolution. The nodes between two
//! convolutions can work on channels-last tensors just as well.

use tinsmith_graph::formula::{Scalar, Step, Term};
use tinsmith_graph::{Graph, Node, Op, Provenance, Reduce, Slice, Tensor, ValueId};
use tinsmith_reference::evaluate;

use crate::formulas::rewritten;
use crate::rewrite::{Rewriter, each_node, reshaped};

pub(crate) fn sink(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Op::Transpose(order) = &mut node.op
            && let Some((input, earlier)) = transposed(rewriter, node.inputs[0])
        {
            *order = permuted(&earlier, order);
            if order.is_sorted() {
                node.op = Op::Reshape;
            } else {
                inherit_transposes(rewriter, &mut node);
            }
            node.inputs[0] = input;
        }
        let Some((order, mut inner)) = before_transpose(rewriter, &node) else { return rewriter.emit(node) };
        let ty = rewriter.ty(node.outputs[0]);
        let ty = reshaped(ty, permuted(&ty.shape, &inverse(&order)));
        inner.outputs = vec![rewriter.graph.add_value(ty)];
        rewriter.graph[inner.outputs[0]].name = rewriter.graph[node.outputs[0]].name.clone();
        node.provenance = Provenance { caller: node.provenance.caller, ..Provenance::default() };
        inherit_transposes(rewriter, &mut node);
        (node.op, node.inputs) = (Op::Transpose(order), inner.outputs.clone());
        rewriter.emit(inner);
        rewriter.emit(node);
    });
}

/// Records, for profiles, that the transposes which a node read are now fused into it. It names the model's own
/// transposes, not the nodes that they have been moved past.
fn inherit_transposes(rewriter: &Rewriter, node: &mut Node) {
    let producers = node.inputs.iter().filter_map(|&id| rewriter.producer(id));
    let transposes = producers.filter(|earlier| matches!(earlier.op, Op::Transpose(_)));
    node.provenance.fused.extend(transposes.map(|each| each.provenance.fused.first().unwrap_or(&each.origin).clone()));
    node.provenance.fused.remove(&node.origin);
}

/// Exporters write into an inner axis by moving it to the front and back again. Without those two transposes, a cache
/// of keys or values is updated in place.
pub(crate) fn cancel_around_updates(graph: &mut Graph) {
    each_node(graph, |rewriter, node| match untransposed_update(rewriter, &node) {
        Some(update) => rewriter.emit(update),
        None => rewriter.emit(node),
    });
}

fn untransposed_update(rewriter: &Rewriter, transpose: &Node) -> Option<Node> {
    let Op::Transpose(order) = &transpose.op else { return None };
    let mut node =
        rewriter.producer(transpose.inputs[0]).filter(|_| rewriter.has_one_reader(transpose.inputs[0]))?.clone();
    let Op::Update(update) = &mut node.op else { return None };
    let (base, _) = transposed(rewriter, node.inputs[0]).filter(|found| found.1 == inverse(order))?;
    (rewriter.ty(base) == rewriter.ty(transpose.outputs[0])).then_some(())?;
    for step in &mut update.formula.steps {
        if let Step::Compute(_, Term::Read(0, at)) = step {
            *at = permuted(at, order);
        }
    }
    let at = update.formula.results.split_off(2);
    update.formula.results.extend(permuted(&at, order));
    inherit_transposes(rewriter, &mut node);
    node.absorb(transpose, transpose.provenance.fused.clone());
    (node.inputs[0], node.outputs[0]) = (base, transpose.outputs[0]);
    Some(node)
}

/// Replaces a transpose with a reshape if it moves only axes of size 1.
pub(crate) fn remove_idle(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Op::Transpose(order) = &node.op
            && order.iter().filter(|&&axis| rewriter.ty(node.inputs[0]).shape[axis] > 1).is_sorted()
        {
            node.op = Op::Reshape;
        }
        rewriter.emit(node);
    });
}

fn permuted<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    inverse
}

/// If a transpose produces this value, returns that transpose's input and order.
fn transposed(rewriter: &Rewriter, id: ValueId) -> Option<(ValueId, Vec<usize>)> {
    let Node { op: Op::Transpose(order), inputs, .. } = rewriter.producer(id)? else { return None };
    Some((inputs[0], order.clone()))
}

/// Sinks a transpose from a node's operands to its result. Returns the order, and a new node whose result, transposed
/// in that order, equals this node's.
fn before_transpose(rewriter: &mut Rewriter, node: &Node) -> Option<(Vec<usize>, Node)> {
    let shape = rewriter.ty(*node.outputs.first()?).shape.clone();
    let variables = || node.inputs.iter().copied().filter(|&id| rewriter.graph[id].constant.is_none());
    let size = |id: ValueId| (rewriter.ty(id).element_count(), transposed(rewriter, id).is_some());
    let (_, order) =
        transposed(rewriter, variables().max_by_key(|&id| size(id))?).filter(|found| found.1.len() == shape.len())?;
    let back = inverse(&order);

    if let Op::Formula(formula) = &node.op {
        let indices = permuted(&Scalar::indices(&permuted(&shape, &back)), &order);
        let inner = rewritten(rewriter.graph, node, formula, &indices, |_, id, at| match transposed(rewriter, id) {
            Some((input, own)) => rewriter.graph.source(input).read(&permuted(at, &inverse(&own))),
            None => rewriter.graph.source(id).read(at),
        });
        return Some((order, inner));
    }
    let (op, operands) = match &node.op {
        Op::Lookup | Op::Quantize | Op::Dequantize => (node.op.clone(), 1),
        Op::Composite(composite) => (Op::Composite(composite.on_axes(&order)?), node.inputs.len()),
        Op::Reduce(Reduce { kind, axes }) => {
            let axes = (0..order.len()).filter(|&axis| axes.contains(&back[axis])).collect();
            (Op::Reduce(Reduce { kind: *kind, axes }), 1)
        }
        Op::Add(_) => (node.op.clone(), 2),
        Op::Reshape if rewriter.ty(node.inputs[0]).shape == shape => (Op::Reshape, 1),
        Op::Concat(axis) => (Op::Concat(order[*axis]), node.inputs.len()),
        Op::Pad(amounts) => (Op::Pad(permuted(amounts, &back)), 1),
        Op::Slice(Slice { starts, steps }) => {
            (Op::Slice(Slice { starts: permuted(starts, &back), steps: permuted(steps, &back) }), 1)
        }
        _ => return None,
    };
    // A transpose may also change the quantization, which an addition and a dequantization read from their operands.
    let is_bypassable = |id| {
        transposed(rewriter, id)
            .is_some_and(|(input, own)| own == order && rewriter.ty(input).quantization == rewriter.ty(id).quantization)
    };
    variables().all(is_bypassable).then_some(())?;
    let mut inner = Node { op, ..node.clone() };
    for id in &mut inner.inputs[..operands] {
        *id = match rewriter.graph.constant(*id) {
            Some(tensor) => {
                // An operand that broadcasts may lack the leading axes.
                let shape = [&vec![1; back.len() - tensor.ty.shape.len()], &tensor.ty.shape[..]].concat();
                let ty = reshaped(&tensor.ty, permuted(&shape, &back));
                let tensor = Tensor { ty: reshaped(&tensor.ty, shape), ..tensor };
                rewriter.graph.add_constant(evaluate(&Op::Transpose(back.clone()), &[tensor], &ty))
            }
            None => transposed(rewriter, *id)?.0,
        };
    }
    Some((order, inner))
}
