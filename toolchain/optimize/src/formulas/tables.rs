//! Turns any function from one byte to another into a table, and a chain of tables into one.

use tinsmith_graph::formula::{Formula, Scalar, Source, Step, Term};
use tinsmith_graph::{Element, Graph, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::reads_own_place;
use crate::rewrite::{Rewriter, each_node};

pub(crate) fn tabulate(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Some(table) = table_of(rewriter.graph, &node) {
            (node.op, node.inputs) = (Op::Lookup, vec![node.inputs[0], rewriter.graph.add_constant(table)]);
        }
        if node.op == Op::Lookup {
            join_tables(rewriter, &mut node);
        }
        rewriter.emit(node);
    });
}

/// Every value of an 8-bit element, in the order of its bits.
fn all_bytes(element: Element) -> Tensor {
    Tensor::from_integers(TensorType::plain(element, [256]), 0..256)
}

fn table_of(graph: &Graph, node: &Node) -> Option<Tensor> {
    let (from, to) = (graph[*node.inputs.first()?].ty.element, graph[*node.outputs.first()?].ty.element);
    if !matches!(from, Element::I8 | Element::U8) || to.bytes() != 1 {
        return None;
    }
    Some(evaluate(&Op::Formula(function_of(graph, node)?), &[all_bytes(from)], &TensorType::plain(to, [256])))
}

/// If a node is a unary elementwise function, returns its formula over a vector of any length.
pub fn function_of(graph: &Graph, node: &Node) -> Option<Formula> {
    let (Op::Formula(formula), &[input]) = (&node.op, &node.inputs[..]) else { return None };
    let (from, to) = (&graph[input].ty, &graph[node.outputs[0]].ty);
    formula.reads().all(|(_, _, at)| reads_own_place(formula, &to.shape, &from.shape, at)).then_some(())?;
    // If an index is still used once the reads are replaced, the result also depends on the element's position.
    let element = Source::new(ValueId(0), TensorType::plain(from.element, [2])).read(&Scalar::indices(&[2]));
    let elsewhere = Scalar::indices(&[2, 2]).remove(1);
    let results = formula.expand(&vec![elsewhere; to.shape.len()], &mut |_, _, _| element.clone());
    let (function, _) = Formula::new(&results, None);
    let depends_on_place = function.steps.iter().any(|step| matches!(step, Step::Compute(_, Term::Index(1))));
    (!depends_on_place && function.work() < 1 << 16).then_some(function)
}

/// Evaluates a float32 function from [`function_of`] at each of these points.
pub fn sample(function: &Formula, points: Vec<f32>) -> Tensor {
    let vector = TensorType::plain(Element::F32, [points.len()]);
    evaluate(&Op::Formula(function.clone()), &[Tensor::from_floats(vector.clone(), points)], &vector)
}

fn join_tables(rewriter: &mut Rewriter, node: &mut Node) {
    let constant = |rewriter: &Rewriter, id| rewriter.graph.constant(id).expect("a table is a constant");
    let (mut table, mut input) = (constant(rewriter, node.inputs[1]), node.inputs[0]);
    if let Some(Node { op: Op::Lookup, inputs, .. }) = rewriter.producer(rewriter.before_reshapes(input)) {
        let (earlier, shape) = (inputs.clone(), rewriter.ty(input).shape.clone());
        table = evaluate(&Op::Lookup, &[constant(rewriter, earlier[1]), table.clone()], &table.ty);
        rewriter.note_fusion(node, input);
        input = rewriter.reshape(earlier[0], rewriter.ty(earlier[0]).with_shape(shape), &node.origin);
        node.inputs = vec![input, rewriter.graph.add_constant(table.clone())];
    }
    if table == all_bytes(rewriter.ty(input).element) {
        (node.op, node.inputs) = (Op::Reshape, vec![input]);
    }
}
