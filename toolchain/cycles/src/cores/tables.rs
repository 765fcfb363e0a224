//! The Cortex-M0+, M3 and M4, from the instruction timings in their technical reference manuals.

use super::thumb::{self, Operation};
use super::{Core, words};
use crate::disassembler::Instruction;

/// A real core takes 2 to 12.
const DIVIDE: usize = 7;
const FLOAT_MULTIPLY_ADD: usize = 3;
const FLOAT_DIVIDE: usize = 14;

/// The cycles in which these cores differ.
#[derive(Clone, Copy)]
pub struct Table {
    /// A load takes 2 cycles, or these if it follows another.
    load_after_load: usize,
    store: usize,
    multiply_add: usize,
    long_multiply: usize,
    /// A taken jump adds these, to refill the pipeline.
    refill: usize,
}

pub const CORTEX_M4: Table = Table { load_after_load: 1, store: 1, multiply_add: 1, long_multiply: 1, refill: 2 };
/// A real long multiply takes 3 to 7 cycles.
pub const CORTEX_M3: Table = Table { multiply_add: 2, long_multiply: 5, ..CORTEX_M4 };
pub const CORTEX_M0PLUS: Table = Table { load_after_load: 2, store: 2, refill: 1, ..CORTEX_M4 };

/// How many words an instruction moves, if it takes a cycle for each and one more.
fn words_in_burst(op: &Operation) -> Option<usize> {
    if op.has_register_list() {
        Some(op.words() + usize::from(words(op.last_operand()).any(|word| word == "pc")))
    } else if op.starts_with("tb ldrex strex") || ((op.is_load() || op.is_store()) && op.words() == 2) {
        Some(2)
    } else {
        (op.name == "vmov" && op.operands.len() > 2).then_some(1)
    }
}

impl Table {
    fn cycles(&self, op: &Operation, follows_load: bool) -> usize {
        match words_in_burst(op) {
            Some(words) => 1 + words,
            None if op.is_load() && follows_load => self.load_after_load,
            None if op.is_load() => 2,
            None if op.is_store() => self.store,
            None if op.is("mla mls") => self.multiply_add,
            None if op.starts_with("smull umull smlal umlal smlsl umaal") => self.long_multiply,
            None if op.is("sdiv udiv") => DIVIDE,
            None if op.is("vmla vmls vnmla vnmls vfma vfms vfnma vfnms") => FLOAT_MULTIPLY_ADD,
            None if op.is("vdiv vsqrt") => FLOAT_DIVIDE,
            None => 1,
        }
    }
}

impl Core for Table {
    fn run(&mut self, code: &[Instruction]) -> f64 {
        let (mut cycles, mut follows_load) = (self.refill, false);
        for op in thumb::operations(code) {
            cycles += self.cycles(&op, follows_load);
            follows_load = op.is_load() && words_in_burst(&op).is_none();
        }
        cycles as f64
    }
}
