//! Finds additions and softmaxes in float formulas, and the pieces that other patterns are made of.

use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Element, Graph, Node, Op, ValueId};

use super::encoding::UNBOUNDED;
use super::reductions::Reduction;

/// A node that is a formula.
#[derive(Clone, Copy)]
pub(super) struct Pattern<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    pub formula: &'a Formula,
}

/// Of two tensors that broadcast, then clamped.
pub(super) struct Addition {
    pub operands: [ValueId; 2],
    pub clamp: [f32; 2],
}

/// Of `beta` times a tensor, along its last axis.
pub(super) struct Softmax {
    pub input: ValueId,
    pub beta: f32,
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

    /// The value of a float32 that is written out.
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

    /// The other argument of an operation with a number on either side.
    fn with_number(self, register: Register, op: BinaryOp) -> Option<(Register, f32)> {
        let [a, b] = self.arguments(register, op)?;
        self.number(b).map(|number| (a, number)).or_else(|| Some((b, self.number(a)?)))
    }

    /// What a register clamps, and its bounds.
    pub fn unclamped(self, register: Register) -> (Register, [f32; 2]) {
        let bound = |op, apply: fn(f32, f32) -> f32| {
            let (inner, number) = self.with_number(register, op)?;
            let (inner, clamp) = self.unclamped(inner);
            Some((inner, clamp.map(|bound| apply(bound, number))))
        };
        bound(BinaryOp::Max, f32::max).or_else(|| bound(BinaryOp::Min, f32::min)).unwrap_or((register, UNBOUNDED))
    }

    /// What a register is a multiple of, and the factor.
    pub fn unscaled(self, register: Register) -> (Register, f32) {
        let quotient = || self.arguments(register, BinaryOp::Div).and_then(|[a, b]| Some((a, self.number(b)?.recip())));
        self.with_number(register, BinaryOp::Mul).or_else(quotient).map_or((register, 1.0), |(inner, factor)| {
            let (inner, earlier) = self.unscaled(inner);
            (inner, earlier * factor)
        })
    }

    /// The operand that a register reads, if that is no constant and broadcasts to the result as in NumPy.
    fn broadcast(self, register: Register) -> Option<ValueId> {
        let Term::Read(operand, at) = self.term(register)? else { return None };
        let (id, shape) = (self.node.inputs[*operand], self.shape());
        let follows = |((axis, &len), &at): ((usize, &usize), &Register)| {
            len == 1 || (len == shape[axis] && self.term(at) == Some(&Term::Index(axis)))
        };
        let axes = (shape.len().checked_sub(at.len())?..).zip(&self.graph[id].ty.shape);
        (self.graph[id].constant.is_none() && axes.zip(at).all(follows)).then_some(id)
    }

    /// The operands of an operation on two tensors that together have the result's shape.
    fn elementwise(self, register: Register, op: BinaryOp) -> Option<[ValueId; 2]> {
        let [a, b] = self.arguments(register, op)?;
        let operands = [self.broadcast(a)?, self.broadcast(b)?];
        let has = |id: &ValueId, back, len| self.graph[*id].ty.shape.iter().rev().nth(back).unwrap_or(&1) == len;
        let mut axes = self.shape().iter().rev().enumerate();
        axes.all(|(back, len)| operands.iter().any(|id| has(id, back, len))).then_some(operands)
    }

    pub fn addition(self) -> Option<Addition> {
        let (sum, clamp) = self.unclamped(self.result());
        Some(Addition { operands: self.elementwise(sum, BinaryOp::Add)?, clamp })
    }

    /// This node is the division that ends it.
    pub fn softmax(self) -> Option<Softmax> {
        let made = |id| Self::new(self.graph, self.graph.body.nodes.iter().find(|node| node.outputs == [id])?);
        let is_along_rows = |id: ValueId, op: BinaryOp, input: ValueId| {
            let found = made(id).filter(|reducer| reducer.node.inputs == [input]).and_then(Reduction::find);
            found.is_some_and(|reduction| reduction.is_along_rows(op))
        };
        let [exps, sum] = self.elementwise(self.result(), BinaryOp::Div)?;
        let exponential = made(exps)?;
        let &Term::Unary(UnaryOp::Exp, exponent) = exponential.term(exponential.result())? else { return None };
        let (difference, beta) = exponential.unscaled(exponent);
        let [input, max] = exponential.elementwise(difference, BinaryOp::Sub)?;
        let is_whole = is_along_rows(sum, BinaryOp::Add, exps) && is_along_rows(max, BinaryOp::Max, input);
        is_whole.then_some(Softmax { input, beta })
    }
}
