//! Which of a formula's steps are needed, and which axes each varies along.

use tinsmith_graph::formula::{Register, Step, Term};

use super::Evaluation;
use super::access::Access;

/// A bit for each axis that something varies along.
pub type Axes = u32;

/// Finds the steps whose values are needed. A coordinate that only advances a pointer is not live.
pub fn liveness(kernel: &Evaluation) -> Vec<bool> {
    let (formula, accesses) = (&kernel.formula, &kernel.accesses);
    let shares = |access: &Access| access.shares.iter().map(|share| share.register).collect::<Vec<_>>();
    let mut pending = [shares(&accesses.write), formula.results.iter().take(2).copied().collect()].concat();
    let mut is_live = vec![false; formula.steps.len()];
    while let Some(register) = pending.pop() {
        if std::mem::replace(&mut is_live[register.0], true) {
            continue;
        }
        match &formula.steps[register.0] {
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
pub fn variation(kernel: &Evaluation) -> Vec<Axes> {
    let formula = &kernel.formula;
    let mut varies: Vec<Axes> = vec![0; formula.steps.len()];
    let mut of_loops: Vec<Axes> = varies.clone();
    loop {
        let before = varies.clone();
        let mut own_loop = 0;
        for (at, step) in formula.steps.iter().enumerate() {
            varies[at] = match step {
                Step::Compute(_, Term::Index(axis)) => 1 << axis,
                Step::Compute(_, Term::Read(0, _)) if kernel.is_update => Axes::MAX,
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
