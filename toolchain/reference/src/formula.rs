//! Interprets formulas and updates, by running every step for every index.

use std::ops::Range;

use tinsmith_graph::formula::{Formula, Register, Step, Term, Update};
use tinsmith_graph::{Tensor, TensorType};

use crate::index::{Index, indices};
use crate::scalar;

pub(crate) fn formula(formula: &Formula, operands: &[Tensor], result: &TensorType) -> Tensor {
    let mut machine = Machine::new(formula, operands);
    let words = indices(&result.shape).map(|index| {
        machine.run(0..formula.steps.len(), &index);
        machine.registers[formula.results[0].0]
    });
    Tensor::from_integers(result.clone(), words)
}

pub(crate) fn update(Update { domain, formula }: &Update, operands: &[Tensor], result: &TensorType) -> Tensor {
    let mut machine = Machine::new(formula, operands);
    let (writes, value, at) = (formula.results[0], formula.results[1], &formula.results[2..]);
    for index in indices(domain) {
        machine.run(0..formula.steps.len(), &index);
        if machine.registers[writes.0] != 0 {
            let offset = machine.offset(0, at);
            machine.words[0][offset] = machine.registers[value.0];
        }
    }
    Tensor::from_integers(result.clone(), machine.words.swap_remove(0))
}

struct Machine<'a> {
    formula: &'a Formula,
    operands: &'a [Tensor],
    /// Each operand's elements.
    words: Vec<Vec<i64>>,
    registers: Vec<i64>,
}

impl<'a> Machine<'a> {
    fn new(formula: &'a Formula, operands: &'a [Tensor]) -> Self {
        let words = operands.iter().map(|operand| operand.words().collect()).collect();
        Self { formula, operands, words, registers: vec![0; formula.steps.len()] }
    }

    fn offset(&self, operand: usize, at: &[Register]) -> usize {
        let axes = self.operands[operand].ty.shape.iter().zip(at);
        axes.fold(0, |offset, (&len, at)| offset * len + self.registers[at.0].clamp(0, len as i64 - 1) as usize)
    }

    fn run(&mut self, range: Range<usize>, index: &Index) {
        let formula = self.formula;
        for Range { start, end } in formula.outermost(range) {
            match &formula.steps[start] {
                Step::Compute(element, term) => {
                    let (word, of) =
                        (|at: &Register| self.registers[at.0], |at: &Register| formula.steps[at.0].element());
                    self.registers[start] = match term {
                        Term::Literal(word) => *word,
                        Term::Index(axis) => index[*axis] as i64,
                        Term::Read(operand, at) => self.words[*operand][self.offset(*operand, at)],
                        Term::Unary(op, a) => scalar::unary(*op, of(a), *element, word(a)),
                        Term::Binary(op, [a, b]) => scalar::binary(*op, of(a), word(a), word(b)),
                        Term::Select([condition, a, b]) => word(if word(condition) != 0 { a } else { b }),
                    };
                }
                Step::Loop { count, .. } => self.repeat(start..end, *count, index),
                Step::Carry { .. } => {}
            }
        }
    }

    fn repeat(&mut self, Range { start, end }: Range<usize>, count: usize, index: &Index) {
        let formula = self.formula;
        let mut values: Vec<i64> = formula.carries(start).map(|[_, initial, _]| self.registers[initial.0]).collect();
        let carried = start + 1..start + 1 + values.len();
        for iteration in 0..count {
            self.registers[start] = iteration as i64;
            self.registers[carried.clone()].copy_from_slice(&values);
            self.run(carried.end..end, index);
            for (value, [_, _, next]) in values.iter_mut().zip(formula.carries(start)) {
                *value = self.registers[next.0];
            }
        }
        self.registers[carried].copy_from_slice(&values);
    }
}
