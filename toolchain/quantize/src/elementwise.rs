//! Reads the simplest float formulas: an addition of two tensors, and a scale or a clamp of one.

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Node, Op, ValueId};

use super::encoding::UNBOUNDED;

/// A float32 formula node, with methods that match patterns in its steps.
#[derive(Clone, Copy)]
pub(super) struct Pattern<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    pub formula: &'a Formula,
}

/// An operand, and the shape under which it broadcasts: the result's, with 1 for each axis that it lacks.
pub(super) struct Broadcast {
    pub id: ValueId,
    pub shape: Vec<usize>,
}

/// The clamped sum of two tensors.
pub(super) struct Addition {
    pub operands: [Broadcast; 2],
    pub clamp: [f32; 2],
}

impl<'a> Pattern<'a> {
    pub fn new(graph: &'a Graph, node: &'a Node) -> Option<Self> {
        let Op::Formula(formula) = &node.op else { return None };
        (graph[node.outputs[0]].ty.element == Element::F32).then_some(Self { graph, node, formula })
    }

    pub fn result(self) -> Register {
        self.formula.results[0]
    }

    pub fn shape(self) -> &'a [usize] {
        &self.graph[self.node.outputs[0]].ty.shape
    }

    pub fn term(self, register: Register) -> Option<&'a Term<Register>> {
        if let Step::Compute(_, term) = &self.formula.steps[register.0] { Some(term) } else { None }
    }

    pub fn arguments(self, register: Register, op: BinaryOp) -> Option<[Register; 2]> {
        self.term(register).and_then(|term| match term {
            &Term::Binary(found, arguments) if found == op => Some(arguments),
            _ => None,
        })
    }

    /// The value of a float32 register, if it is a literal or an int32 literal converted to float.
    pub fn number(self, register: Register) -> Option<f32> {
        match *self.term(register)? {
            Term::Literal(bits) => Some(f32::from_bits(bits as u32)),
            Term::Unary(UnaryOp::Convert, integer) => match self.formula.steps[integer.0] {
                Step::Compute(Element::I32, Term::Literal(word)) => Some(word as f32),
                _ => None,
            },
            _ => None,
        }
    }

    /// Matches `1 / (1 + exp(-x))`, and returns `x`.
    pub fn logistic(self, register: Register) -> Option<Register> {
        let argument = |register, op| match *self.term(register)? {
            Term::Unary(found, argument) if found == op => Some(argument),
            _ => None,
        };
        let [one, sum] = self.arguments(register, BinaryOp::Div)?;
        let (power, addend) = self.with_number(sum, BinaryOp::Add)?;
        (self.number(one)? == 1.0 && addend == 1.0).then_some(())?;
        argument(argument(power, UnaryOp::Exp)?, UnaryOp::Negate)
    }

    /// Matches `x op number` or `number op x`, and returns `x` and the number.
    fn with_number(self, register: Register, op: BinaryOp) -> Option<(Register, f32)> {
        let [a, b] = self.arguments(register, op)?;
        self.number(b).map(|number| (a, number)).or_else(|| Some((b, self.number(a)?)))
    }

    /// Strips any minimums and maximums with constants from a register. Returns the inner value and the clamp's bounds.
    pub fn unclamped(self, register: Register) -> (Register, [f32; 2]) {
        let bound = |op, apply: fn(f32, f32) -> f32| {
            let (inner, number) = self.with_number(register, op)?;
            let (inner, clamp) = self.unclamped(inner);
            Some((inner, clamp.map(|bound| apply(bound, number))))
        };
        bound(BinaryOp::Max, f32::max).or_else(|| bound(BinaryOp::Min, f32::min)).unwrap_or((register, UNBOUNDED))
    }

    /// Strips any multiplications and divisions by constants from a register. Returns the inner value and the factor.
    pub fn unscaled(self, register: Register) -> (Register, f32) {
        let quotient = || self.arguments(register, BinaryOp::Div).and_then(|[a, b]| Some((a, self.number(b)?.recip())));
        self.with_number(register, BinaryOp::Mul).or_else(quotient).map_or((register, 1.0), |(inner, factor)| {
            let (inner, earlier) = self.unscaled(inner);
            (inner, earlier * factor)
        })
    }

    /// Matches a broadcasting read of a tensor that is not a constant. Its axes must be some of the result's, in order.
    pub fn broadcast(self, register: Register) -> Option<Broadcast> {
        let Term::Read(operand, at) = self.term(register)? else { return None };
        let (id, mut shape, mut next) = (self.node.inputs[*operand], vec![1; self.shape().len()], 0);
        for (&len, &at) in self.graph[id].ty.shape.iter().zip(at).filter(|&(&len, _)| len > 1) {
            let &Term::Index(axis) = self.term(at)? else { return None };
            (axis >= next && self.shape()[axis] == len).then_some(())?;
            (shape[axis], next) = (len, axis + 1);
        }
        self.graph[id].constant.is_none().then_some(Broadcast { id, shape })
    }

    /// Matches a tensor times a positive constant, and returns that constant.
    pub fn scaling(self) -> Option<f32> {
        let (read, factor) = self.unscaled(self.result());
        let operand = self.broadcast(read).filter(|operand| operand.shape == self.shape())?;
        (self.node.inputs == [operand.id] && factor.is_normal() && factor > 0.0).then_some(factor)
    }

    pub fn addition(self) -> Option<Addition> {
        let (sum, clamp) = self.unclamped(self.result());
        let [a, b] = self.arguments(sum, BinaryOp::Add)?;
        let [a, b] = [self.broadcast(a)?, self.broadcast(b)?];
        let fills_result = a.shape.iter().zip(&b.shape).map(|(a, b)| a.max(b)).eq(self.shape());
        fills_result.then_some(Addition { operands: [a, b], clamp })
    }
}
