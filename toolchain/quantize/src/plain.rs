//! Simplifies formulas for translation to fixed point: removes the handling of NaN and -0, and precomputes functions of
//! constants.

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Scalar, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Op, Tensor, TensorType, ValueId};
use tinsmith_optimize::formulas::rewritten;
use tinsmith_optimize::rewrite::each_node;
use tinsmith_reference::evaluate;

pub(super) fn simplify(graph: &mut Graph) {
    each_node(graph, |rewriter, mut node| {
        if let Op::Formula(formula) = &node.op {
            let (graph, mut formula) = (&mut *rewriter.graph, formula.clone());
            // Going backwards matches each guard before the steps that it guards have changed.
            (0..formula.steps.len()).rev().for_each(|at| drop_guards(&mut formula.steps, at));
            for at in 0..formula.steps.len() {
                precompute(graph, &mut formula, &mut node.inputs, at);
            }
            // Rebuilding the formula drops its dead steps.
            let indices = Scalar::indices(&graph[node.outputs[0]].ty.shape);
            node = rewritten(graph, &node, &formula, &indices, |_, id, at| graph.source(id).read(at));
        }
        rewriter.emit(node);
    });
}

/// Removes guards around a minimum or a maximum. StableHLO's order +0 above -0 and propagate a NaN from either side.
fn drop_guards(steps: &mut [Step], at: usize) {
    let term = |steps: &[Step], register: Register| match &steps[register.0] {
        Step::Compute(_, term) => Some(term.clone()),
        Step::Loop { .. } | Step::Carry { .. } => None,
    };
    if let Some(extreme) = before_sign_of_zero(steps, Register(at)) {
        steps[at] = steps[extreme.0].clone();
    }
    if let Step::Compute(Element::F32, Term::Select([is_number, extreme, x])) = steps[at]
        && term(steps, is_number) == Some(Term::Binary(BinaryOp::Equal, [x, x]))
        && matches!(term(steps, extreme), Some(Term::Binary(BinaryOp::Min | BinaryOp::Max, [_, second])) if second == x)
    {
        steps[at] = steps[extreme.0].clone();
    }
}

/// If a register only corrects the sign of zero in a maximum or a minimum, returns that maximum or minimum.
fn before_sign_of_zero(steps: &[Step], register: Register) -> Option<Register> {
    let term = |register: Register| if let Step::Compute(_, term) = &steps[register.0] { Some(term) } else { None };
    let unary = |register, op| match *term(register)? {
        Term::Unary(found, argument) if found == op => Some(argument),
        _ => None,
    };
    let binary = |register, op| match *term(register)? {
        Term::Binary(found, arguments) if found == op => Some(arguments),
        _ => None,
    };
    let is_literal = |register, word: i64| term(register) == Some(&Term::Literal(word));
    let with_zero = |magnitude, op, zero: f32| {
        let extreme = unary(magnitude, UnaryOp::Abs)?;
        is_literal(binary(extreme, op)?[1], zero.to_bits().into()).then_some(extreme)
    };
    let with_sign = |op, [outer, inner]: [BinaryOp; 2], mask: i32| {
        let [bits, masked] = binary(unary(register, UnaryOp::Bits)?, outer)?;
        let ([sign, literal], guarded) = (binary(masked, inner)?, unary(bits, UnaryOp::Bits)?);
        let &Term::Select([_, extreme, second]) = term(guarded)? else { return None };
        let is_same = unary(sign, UnaryOp::Bits)? == second && binary(extreme, op)?[1] == second;
        (is_same && is_literal(literal, mask.into())).then_some(guarded)
    };
    (steps[register.0].element() == Element::F32).then_some(())?;
    with_zero(register, BinaryOp::Max, 0.0)
        .or_else(|| with_zero(unary(register, UnaryOp::Negate)?, BinaryOp::Min, -0.0))
        .or_else(|| with_sign(BinaryOp::Max, [BinaryOp::And, BinaryOp::Or], i32::MAX))
        .or_else(|| with_sign(BinaryOp::Min, [BinaryOp::Or, BinaryOp::And], i32::MIN))
}

/// Folds a function of a constant tensor into a new constant, and turns division by a constant into multiplication.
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

/// Applies a function to each element of a constant. Returns `None` unless all the results are finite.
fn mapped(graph: &Graph, id: ValueId, function: &dyn Fn(Scalar) -> Scalar) -> Option<Tensor> {
    let constant = graph.constant(id)?;
    let ty = TensorType::plain(Element::F32, &constant.ty.shape[..]);
    let (formula, _) = Formula::new(&[function(graph.source(id).read(&Scalar::indices(&ty.shape)))], None);
    Some(evaluate(&Op::Formula(formula), &[constant], &ty)).filter(|mapped| mapped.floats().all(f32::is_finite))
}
