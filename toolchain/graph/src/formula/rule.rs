//! The type rule of a formula.

use std::ops::Range;

use super::{Formula, Register, Scheduled, Step, Term, Update};
use crate::Element::{self, Bool, I32};
use crate::limits::{MAX_FORMULA_STEPS, MAX_NESTING, MAX_RANK, MAX_TENSOR_BYTES};
use crate::text::commas;
use crate::verify::{Check, bounded_bytes, ensure};
use crate::{TensorType, Value};

pub(crate) fn formula(formula: &Formula, operands: &[&Value], result: &TensorType) -> Check<Vec<usize>> {
    check(formula, operands, result.shape.len(), &[result.element])?;
    Ok(result.shape.clone())
}

pub(crate) fn scheduled(scheduled: &Scheduled, operands: &[&Value], result: &TensorType) -> Check<Vec<usize>> {
    let shape = formula(&scheduled.formula, operands, result)?;
    scheduled.check(&shape).map(|()| shape)
}

pub(crate) fn update(
    Update { domain, formula }: &Update,
    operands: &[&Value],
    result: &TensorType,
) -> Check<Vec<usize>> {
    let Some(Value { ty, .. }) = operands.first() else { return Err("there is nothing to update".to_owned()) };
    ensure!(ty.element == result.element, "the result is {}, but must be {}", result.element, ty.element);
    let is_bounded = domain.len() <= MAX_RANK && bounded_bytes(Bool, domain).is_some_and(|count| count > 0);
    ensure!(is_bounded, "the domain {domain:?} is empty, or larger than a tensor may be");
    check(formula, operands, domain.len(), &[vec![Bool, ty.element], vec![I32; ty.shape.len()]].concat())?;
    Ok(ty.shape.clone())
}

fn check(formula: &Formula, operands: &[&Value], rank: usize, results: &[Element]) -> Check {
    let count = formula.steps.len();
    ensure!(count <= MAX_FORMULA_STEPS, "the formula has {count} steps, over the limit of {MAX_FORMULA_STEPS}");
    let mut checker = Checker { formula, operands, rank, visible: vec![false; count] };
    checker.steps(0..count, 0)?;
    let found = checker.elements(&formula.results)?;
    ensure!(found == results, "the formula gives ({}), but must give ({})", commas(&found), commas(results));
    Ok(())
}

struct Checker<'a> {
    formula: &'a Formula,
    operands: &'a [&'a Value],
    rank: usize,
    visible: Vec<bool>,
}

impl Checker<'_> {
    fn elements(&self, registers: &[Register]) -> Check<Vec<Element>> {
        let element = |&Register(at): &Register| {
            ensure!(self.visible.get(at) == Some(&true), "${at} has no value where it is used");
            Ok(self.formula.steps[at].element())
        };
        registers.iter().map(element).collect()
    }

    fn steps(&mut self, range: Range<usize>, depth: usize) -> Check {
        let mut at = range.start;
        while at < range.end {
            match self.formula.steps[at] {
                Step::Compute(element, ref term) => {
                    self.term(element, term)?;
                    self.visible[at] = true;
                }
                Step::Loop { count, len } => {
                    ensure!(len < range.end - at, "the loop at ${at} runs past its end");
                    ensure!((1..=MAX_TENSOR_BYTES).contains(&count), "a loop cannot have {count} iterations");
                    ensure!(depth < MAX_NESTING, "loops nest more than {MAX_NESTING} deep");
                    self.repeat(at..at + len + 1, depth)?;
                    at += len;
                }
                Step::Carry { .. } => return Err(format!("the carry ${at} does not open a loop")),
            }
            at += 1;
        }
        Ok(())
    }

    fn repeat(&mut self, Range { start, end }: Range<usize>, depth: usize) -> Check {
        let column = |index: usize| self.formula.carries(start).map(|carry| carry[index]).collect::<Vec<_>>();
        let [carried, initial, next] = [0, 1, 2].map(column);
        let body = start + 1 + carried.len()..end;
        let initial = self.elements(&initial)?;
        self.visible[start..body.start].fill(true);
        self.steps(body.clone(), depth + 1)?;
        let [carried, next] = [self.elements(&carried)?, self.elements(&next)?];
        ensure!(
            carried == initial && carried == next,
            "a loop carries ({}), but gives ({})",
            commas(&initial),
            commas(&next)
        );
        self.visible[start] = false;
        self.visible[body].fill(false);
        Ok(())
    }

    fn term(&self, element: Element, term: &Term<Register>) -> Check {
        let arguments = self.elements(term.arguments())?;
        let (name, holds) = match (term, &arguments[..]) {
            (Term::Literal(word), _) => ("this literal", element.word(*word) == *word),
            (Term::Index(axis), _) => ("this index", *axis < self.rank && element == I32),
            (Term::Read(operand, _), at) => {
                let fits = |ty: &TensorType| ty.element == element && at == vec![I32; ty.shape.len()];
                ("this read", self.operands.get(*operand).is_some_and(|value| fits(&value.ty)))
            }
            (Term::Unary(op, _), from) => (op.name(), op.accepts(from[0], element)),
            (Term::Binary(op, _), from) => {
                (op.name(), from[0] == from[1] && op.accepts(from[0]) && op.result(from[0]) == element)
            }
            (Term::Select(_), from) => ("select", from == [Bool, element, element]),
        };
        ensure!(holds, "{name} cannot give {element} from ({})", commas(&arguments));
        Ok(())
    }
}
