//! Takes out of formulas what fixed point could not follow and does not need: care for NaN, and work on constants.

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Scalar, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use crate::formulas::rewritten;
use crate::rewrite::each_node;

pub(super) fn simplify(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Op::Formula(formula) = &node.op {
            let (graph, mut formula) = (&mut *rewriter.graph, formula.clone());
            // Backwards, to meet each guard before what it guards has changed.
            (0..formula.steps.len()).rev().for_each(|at| drop_guards(&mut formula.steps, at));
            for at in 0..formula.steps.len() {
                precompute(graph, &mut formula, &mut node.inputs, at);
            }
            // This drops the steps that have lost their use.
            let indices = Scalar::indices(&graph[node.outputs[0]].ty.shape);
            node = rewritten(graph, &node, &formula, &indices, |_, id, at| graph.source(id).read(at));
        }
        rewriter.emit(node);
    });
}

/// JAX's extremes pass a NaN on from either side, and its softmax takes a maximum with minus infinity.
fn drop_guards(steps: &mut [Step], at: usize) {
    let term = |steps: &[Step], register: Register| match &steps[register.0] {
        Step::Compute(_, term) => Some(term.clone()),
        Step::Loop { .. } | Step::Carry { .. } => None,
    };
    if let Step::Compute(Element::F32, Term::Select([is_number, extreme, x])) = steps[at]
        && term(steps, is_number) == Some(Term::Binary(BinaryOp::Equal, [x, x]))
        && matches!(term(steps, extreme), Some(Term::Binary(BinaryOp::Min | BinaryOp::Max, [_, second])) if second == x)
    {
        steps[at] = steps[extreme.0].clone();
    }
    let lowest = Some(Term::Literal(f32::NEG_INFINITY.to_bits().into()));
    if let Step::Compute(Element::F32, Term::Binary(BinaryOp::Max, [a, b])) = steps[at]
        && let Some((_, other)) = [(a, b), (b, a)].into_iter().find(|&(bound, _)| term(steps, bound) == lowest)
        && let Some(read @ Term::Read(..)) = term(steps, other)
    {
        steps[at] = Step::Compute(Element::F32, read);
    }
}

/// A function of a constant becomes another constant, and a quotient by one becomes a product.
fn precompute(graph: &mut Graph, formula: &mut Formula, operands: &mut Vec<ValueId>, at: usize) -> Option<()> {
    let steps = formula.steps.clone();
    let mut read_of = |read: Register, function: &dyn Fn(Scalar) -> Scalar| {
        let Step::Compute(_, Term::Read(operand, coordinates)) = &steps[read.0] else { return None };
        let changed = mapped(graph, operands[*operand], function)?;
        operands.push(graph.add_constant(changed));
        Some(Step::Compute(Element::F32, Term::Read(operands.len() - 1, coordinates.clone())))
    };
    let is_used_once = |register: Register| {
        let uses = steps.iter().flat_map(|step| match step {
            Step::Compute(_, term) => term.arguments().to_vec(),
            Step::Carry { initial, next, .. } => vec![*initial, *next],
            Step::Loop { .. } => Vec::new(),
        });
        uses.chain(formula.results.clone()).filter(|&used| used == register).count() == 1
    };
    match steps[at] {
        Step::Compute(Element::F32, Term::Unary(UnaryOp::Bits, read)) => {
            formula.steps[at] = read_of(read, &|x| x.bits_as(Element::F32))?;
        }
        Step::Compute(Element::F32, Term::Unary(op, read)) if op != UnaryOp::Convert => {
            formula.steps[at] = read_of(read, &|x| x.unary(op))?;
        }
        Step::Compute(Element::F32, Term::Binary(BinaryOp::Div, [dividend, read])) if is_used_once(read) => {
            formula.steps[read.0] = read_of(read, &|x| Scalar::float(1.0) / x)?;
            formula.steps[at] = Step::Compute(Element::F32, Term::Binary(BinaryOp::Mul, [dividend, read]));
        }
        _ => {}
    }
    Some(())
}

/// A function of each element of a constant, if all the results are finite.
fn mapped(graph: &Graph, id: ValueId, function: &dyn Fn(Scalar) -> Scalar) -> Option<Tensor> {
    let constant = graph.constant(id)?;
    let ty = TensorType::plain(Element::F32, &constant.ty.shape[..]);
    let (formula, _) = Formula::new(&[function(graph.source(id).read(&Scalar::indices(&ty.shape)))], None);
    Some(evaluate(&Op::Formula(formula), &[constant], &ty)).filter(|mapped| mapped.floats().all(f32::is_finite))
}
