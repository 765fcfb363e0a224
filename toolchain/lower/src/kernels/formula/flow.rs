//! Which of a formula's steps are needed, which axes each varies along, and which reductions can be reordered.

use std::collections::BTreeMap;

use tinsmith_graph::Element;
use tinsmith_graph::formula::{BinaryOp, Formula, Register, Step, Term};

use super::Evaluation;
use super::access::{Access, Accesses};
use super::idioms::Idiom;

/// A bit for each axis that something varies along.
pub type Axes = u32;

/// Finds the steps whose values are needed. A coordinate that only advances a pointer is not live.
pub fn liveness(formula: &Formula, accesses: &Accesses, idioms: &[Option<Idiom>]) -> Vec<bool> {
    let shares = |access: &Access| access.shares.iter().map(|share| share.register).collect::<Vec<_>>();
    let mut pending = [shares(&accesses.write), formula.results.iter().take(2).copied().collect()].concat();
    let mut is_live = vec![false; formula.steps.len()];
    while let Some(register) = pending.pop() {
        if std::mem::replace(&mut is_live[register.0], true) {
            continue;
        }
        match &formula.steps[register.0] {
            _ if let Some(idiom) = &idioms[register.0] => pending.push(idiom.source),
            Step::Compute(_, Term::Read(..)) => pending.extend(shares(&accesses.reads[&register])),
            Step::Compute(_, term) => pending.extend(term.arguments()),
            Step::Carry { initial, next, .. } => {
                let own_loop = formula.steps[..register.0].iter().rposition(|step| matches!(step, Step::Loop { .. }));
                pending.extend([*initial, *next].into_iter().chain(own_loop.map(Register)));
            }
            Step::Loop { .. } => {}
        }
    }
    is_live
}

/// Finds the axes that each step varies along. A reduction and its carried values vary along the axes of every step in
/// its body, but a step in the body varies only with its own arguments.
pub fn variation(formula: &Formula, is_update: bool) -> Vec<Axes> {
    let mut varies: Vec<Axes> = vec![0; formula.steps.len()];
    let mut of_loops: Vec<Axes> = varies.clone();
    loop {
        let before = varies.clone();
        let mut own_loop = 0;
        for (at, step) in formula.steps.iter().enumerate() {
            varies[at] = match step {
                Step::Compute(_, Term::Index(axis)) => 1 << axis,
                Step::Compute(_, Term::Read(0, _)) if is_update => Axes::MAX,
                Step::Compute(_, term) => term.arguments().iter().fold(0, |all, register| all | varies[register.0]),
                Step::Carry { initial, next, .. } => of_loops[own_loop] | varies[initial.0] | varies[next.0],
                Step::Loop { len, .. } => {
                    own_loop = at;
                    of_loops[at] = varies[at + 1..=at + len].iter().fold(0, |all, axes| all | axes);
                    0
                }
            };
        }
        if varies == before {
            return varies.iter().zip(of_loops).map(|(own, of_loop)| own | of_loop).collect();
        }
    }
}

/// If the iterations of the innermost loop at `position` can be taken in any order, gives the operation with which each
/// live carry takes in a term. Float sums are not among those, since their rounding depends on the order.
pub fn associative_operations(kernel: &Evaluation, position: usize) -> Option<BTreeMap<Register, BinaryOp>> {
    use BinaryOp::{Add, And, Max, Min, Or};
    let Step::Loop { len, .. } = kernel.formula.steps[position] else { return None };
    let body = &kernel.formula.steps[position + 1..=position + len];
    let uses = |register: Register| {
        let in_step = |step: &Step| match step {
            Step::Compute(_, term) => term.arguments().iter().filter(|&&argument| argument == register).count(),
            Step::Carry { next, .. } => usize::from(*next == register),
            Step::Loop { .. } => 0,
        };
        body.iter().map(in_step).sum::<usize>()
    };
    let operation = |[carry, _, next]: [Register; 3]| {
        let Step::Compute(element, Term::Binary(op, [left, right])) = kernel.formula.steps[next.0] else { return None };
        let is_associative = match element {
            // A NaN on the right is passed over, whatever the order.
            Element::F32 => matches!(op, Min | Max) && left == carry,
            Element::Bool => matches!(op, And | Or) && (left == carry || right == carry),
            _ => matches!(op, Add | Min | Max | And | Or) && element.bytes() <= 4 && (left == carry || right == carry),
        };
        (is_associative && uses(carry) == 1 && uses(next) == 1).then_some((carry, op))
    };
    let is_innermost = !body.iter().any(|step| matches!(step, Step::Loop { .. }));
    let live = kernel.formula.carries(position).filter(|[carry, ..]| kernel.is_live[carry.0]);
    live.map(operation).collect::<Option<_>>().filter(|_| is_innermost)
}
