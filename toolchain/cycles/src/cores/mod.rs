//! The models of cores. Each gives the cycles of a transition.

pub mod m55;
pub mod m7;
pub mod mca;
pub mod riscv;
mod scoreboard;
pub mod tables;
#[cfg(test)]
pub mod tests;
mod thumb;

use std::collections::HashMap;

use crate::disassembler::Instruction;
use crate::trace::{Stretch, Transition};

/// The instructions of each stretch that ran. None is empty.
pub type Listing = HashMap<Stretch, Vec<Instruction>>;

/// The state of a core that issues instructions in order.
pub trait Core: Clone {
    /// Issues a stretch, takes the jump at its end, and returns the cycles that passed.
    fn run(&mut self, code: &[Instruction]) -> f64;
}

#[derive(Clone, Copy)]
pub struct Predictor {
    /// Whether this is a branch whose direction the core guesses.
    pub predicts: fn(&Instruction) -> bool,
    /// The cycles that a wrong guess costs.
    pub penalty: u64,
}

/// Times each transition, starting from the state in which the stretch before it first left the core.
pub fn simulate<C: Core>(idle: C, transitions: &[Transition], listing: &Listing) -> Vec<f64> {
    let mut after = HashMap::<Stretch, C>::new();
    let time = |Transition { before, stretch }: &Transition| {
        let mut core = after.get(before).unwrap_or(&idle).clone();
        let cycles = core.run(&listing[stretch]);
        after.entry(*stretch).or_insert(core);
        cycles
    };
    transitions.iter().map(time).collect()
}

/// Whether a mnemonic starts with any of these words, which spaces separate.
fn starts_with_any(mnemonic: &str, prefixes: &str) -> bool {
    prefixes.split_ascii_whitespace().any(|prefix| mnemonic.starts_with(prefix))
}

/// Whether a mnemonic is one of these words, which spaces separate.
fn is_any(mnemonic: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|name| mnemonic == name)
}

/// The names and numbers in some operands.
fn words(operands: &str) -> impl Iterator<Item = &str> {
    operands.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
