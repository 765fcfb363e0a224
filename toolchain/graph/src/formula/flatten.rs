//! Converts expression trees to a formula's list of steps, and back.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::reduction::Reduction;
use super::scalar::{Kind, Tree, descend};
use super::source::UPDATED;
use super::{Formula, Register, Scalar, Step, Term};
use crate::ValueId;

impl Formula {
    /// Flattens these results into a formula, and returns it with its operands in the order of their first reads. The
    /// tensor that an update writes is operand 0. Common subexpressions are computed once, and loop invariants are
    /// hoisted.
    pub fn new(results: &[Scalar], updated: Option<ValueId>) -> (Self, Vec<ValueId>) {
        let mut flattener = Flattener { blocks: vec![Block::default()], ..Flattener::default() };
        flattener.operands.extend(updated.map(|_| UPDATED));
        let results: Vec<Register> = results.iter().map(|result| flattener.scalar(result)).collect();

        let Flattener { steps, blocks, operands, .. } = flattener;
        let mut positions = vec![Register(0); steps.len()];
        blocks[0].order.iter().enumerate().for_each(|(at, label)| positions[label.0] = Register(at));
        let place = |label: &Register| positions[label.0];
        let placed = |label: &Register| match &steps[label.0] {
            Step::Compute(element, term) => Step::Compute(*element, term.map(place)),
            Step::Carry { element, initial, next } => {
                Step::Carry { element: *element, initial: place(initial), next: place(next) }
            }
            step @ Step::Loop { .. } => step.clone(),
        };
        let formula =
            Self { steps: blocks[0].order.iter().map(placed).collect(), results: results.iter().map(place).collect() };
        (formula, operands.into_iter().map(|id| updated.filter(|_| id == UPDATED).unwrap_or(ValueId(id))).collect())
    }

    /// Rebuilds the results as expression trees, at these indices. `read` supplies the value of each read, given its
    /// register, its operand and its coordinates.
    pub fn expand(
        &self,
        indices: &[Scalar],
        read: &mut dyn FnMut(Register, usize, &[Scalar]) -> Scalar,
    ) -> Vec<Scalar> {
        let mut expander = Expander { formula: self, indices, read, values: vec![Scalar::int(0); self.steps.len()] };
        expander.steps(0..self.steps.len());
        self.results.iter().map(|result| expander.values[result.0].clone()).collect()
    }
}

/// The steps at the formula's top level, or in the body of a loop that is still being flattened.
#[derive(Default)]
struct Block {
    reduction: Option<usize>,
    order: Vec<Register>,
}

/// Flattens trees into steps. Until the steps' final order is known, a register is a label: a position in `steps`.
#[derive(Default)]
struct Flattener {
    steps: Vec<Step>,
    blocks: Vec<Block>,
    operands: Vec<usize>,
    trees: HashMap<*const Tree, Register>,
    terms: HashMap<Step, Register>,
    /// The registers that hold each reduction's results, by the reduction's id.
    reductions: HashMap<usize, Vec<Register>>,
}

impl Flattener {
    fn label(&mut self, step: Step) -> Register {
        self.steps.push(step);
        Register(self.steps.len() - 1)
    }

    /// The outermost open block that a tree can be computed in.
    fn depth(&self, tree: &Tree) -> usize {
        let depth = self.blocks.iter().position(|block| block.reduction == tree.reductions.last().copied());
        depth.expect("a reduction's variables are used only within it")
    }

    fn scalar(&mut self, scalar: &Scalar) -> Register {
        let tree = &*scalar.0;
        if let Some(&known) = self.trees.get(&Rc::as_ptr(&scalar.0)) {
            return known;
        }
        let register = descend(|| match &tree.kind {
            Kind::Term(term) => self.term(tree, term),
            Kind::Variable => panic!("a reduction's variables are used only within it"),
            Kind::Reduced(reduction, index) => {
                if !self.reductions.contains_key(&reduction.id) {
                    self.reduction(reduction, self.depth(tree));
                }
                self.reductions[&reduction.id][*index]
            }
        });
        self.trees.insert(tree, register);
        register
    }

    fn term(&mut self, tree: &Tree, term: &Term<Scalar>) -> Register {
        let mut term = term.map(|argument| self.scalar(argument));
        if let Term::Read(id, _) = &mut term {
            *id = self.operands.iter().position(|known| known == id).unwrap_or_else(|| {
                self.operands.push(*id);
                self.operands.len() - 1
            });
        }
        let step = Step::Compute(tree.element, term);
        if let Some(&known) = self.terms.get(&step) {
            return known;
        }
        let (register, depth) = (self.label(step.clone()), self.depth(tree));
        self.blocks[depth].order.push(register);
        self.terms.insert(step, register);
        register
    }

    fn reduction(&mut self, reduction: &Reduction, depth: usize) {
        let inner_blocks = self.blocks.split_off(depth + 1);
        let first_label = self.steps.len();
        let counter = self.label(Step::Loop { count: reduction.count, len: 0 });
        self.trees.insert(Rc::as_ptr(&reduction.counter.0), counter);
        let mut carried = Vec::new();
        for [variable, initial, _] in &reduction.carries {
            let initial = self.scalar(initial);
            carried.push(self.label(Step::Carry { element: variable.element(), initial, next: initial }));
            self.trees.insert(Rc::as_ptr(&variable.0), carried[carried.len() - 1]);
        }

        self.blocks.push(Block { reduction: Some(reduction.id), order: carried.clone() });
        for ([_, _, value], carry) in reduction.carries.iter().zip(&carried) {
            let value = self.scalar(value);
            if let Step::Carry { next, .. } = &mut self.steps[carry.0] {
                *next = value;
            }
        }
        let body = self.blocks.pop().expect("the loop's block is open").order;
        // A carry's register holds another value after the loop, so terms from the body cannot be reused outside it.
        self.terms.retain(|_, register| register.0 < first_label || !body.contains(register));
        self.steps[counter.0] = Step::Loop { count: reduction.count, len: body.len() };
        self.blocks[depth].order.extend([counter].into_iter().chain(body));
        self.blocks.extend(inner_blocks);
        self.reductions.insert(reduction.id, carried);
    }
}

struct Expander<'a> {
    formula: &'a Formula,
    indices: &'a [Scalar],
    read: &'a mut dyn FnMut(Register, usize, &[Scalar]) -> Scalar,
    values: Vec<Scalar>,
}

impl Expander<'_> {
    fn steps(&mut self, range: Range<usize>) {
        let formula = self.formula;
        for Range { start, end } in formula.outermost(range) {
            match &formula.steps[start] {
                Step::Compute(element, term) => {
                    self.values[start] = match term.map(|argument| self.values[argument.0].clone()) {
                        Term::Index(axis) => self.indices[axis].clone(),
                        Term::Read(operand, at) => (self.read)(Register(start), operand, &at),
                        Term::Binary(op, [a, b]) => a.binary(op, b),
                        Term::Select([condition, then, otherwise]) => condition.select(&then, otherwise),
                        term @ (Term::Literal(_) | Term::Unary(..)) => Scalar::new(*element, term),
                    };
                }
                Step::Loop { count, .. } => self.repeat(start..end, *count),
                Step::Carry { .. } => {}
            }
        }
    }

    fn repeat(&mut self, Range { start, end }: Range<usize>, count: usize) {
        let carries: Vec<[Register; 3]> = self.formula.carries(start).collect();
        let carried = start + 1..start + 1 + carries.len();
        let initial: Vec<Scalar> = carries.iter().map(|[_, initial, _]| self.values[initial.0].clone()).collect();
        let ends = Scalar::reduce_all(count, &initial, |iteration, so_far| {
            self.values[start] = iteration.clone();
            self.values[carried.clone()].clone_from_slice(so_far);
            self.steps(start + 1..end);
            carries.iter().map(|[_, _, next]| self.values[next.0].clone()).collect()
        });
        self.values[carried].clone_from_slice(&ends);
    }
}
