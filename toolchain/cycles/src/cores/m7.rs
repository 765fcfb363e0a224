//! The Cortex-M7, from LLVM's `ARMScheduleM7.td` and jnk0le's measurements of an STM32H743.
//!
//! Two neighbours issue together unless they clash, or the second must wait for an operand. Latencies count to the late
//! ALU. The shifter and the address adders are a stage before it, and accumulators and stored data are needed after it.

use super::scoreboard::{Cycle, Register, Scoreboard};
use super::thumb::{self, FLAGS, Operation};
use super::{Core, Predictor, is_any};
use crate::disassembler::Instruction;

/// A real core takes 6 or 8 cycles.
pub const PREDICTOR: Predictor = Predictor { predicts: thumb::is_conditional_branch, penalty: 7 };

/// A real core takes 3 to 12.
const DIVIDE: Cycle = 7;

/// These go through the shifter.
const EXTRACTS: &str = "bfi bfc sbfx ubfx rbit rev sxta uxta pkh ssat usat";

/// The two instructions of a pair cannot use the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    /// A store pairs with neither a multiply nor another store, so the two count as one unit.
    MultiplyOrStore,
    Shifter,
    Branch,
    Float,
}

#[derive(Clone, Copy)]
struct Schedule {
    unit: Option<Unit>,
    latency: Cycle,
    /// This operand is needed a cycle sooner.
    early: Option<Register>,
    /// An accumulator is needed this many cycles later.
    accumulator_slack: Cycle,
    /// It can only be the first of a pair.
    leads: bool,
    /// Nothing else issues for this many cycles.
    alone: Cycle,
    /// It runs a stage early if its operands allow.
    hurries: bool,
}

const PLAIN: Schedule =
    Schedule { unit: None, latency: 1, early: None, accumulator_slack: 1, leads: false, alone: 0, hurries: false };

fn on(unit: Unit) -> Schedule {
    Schedule { unit: Some(unit), ..PLAIN }
}

fn schedule(op: &Operation) -> Schedule {
    if op.is_load() || op.is_store() {
        memory_schedule(op)
    } else if op.starts_with("v") {
        float_schedule(op)
    } else if op.is_branch() {
        Schedule { alone: if op.starts_with("tb") { 2 } else { 0 }, ..on(Unit::Branch) }
    } else if op.is("sdiv udiv") {
        Schedule { latency: DIVIDE, alone: DIVIDE, ..PLAIN }
    } else if op.is_multiply() {
        Schedule { latency: 2, ..on(Unit::MultiplyOrStore) }
    } else if op.starts_with(EXTRACTS) {
        let (latency, early) = (if op.starts_with("ssat usat") { 2 } else { 1 }, thumb::registers(&op.operands[1..]));
        Schedule { latency, early: early.last().copied(), leads: true, ..on(Unit::Shifter) }
    } else if op.starts_with("sxt uxt clz sel usad") || op.is_dsp_sum() {
        Schedule { latency: if op.starts_with("q uq usad") { 2 } else { 1 }, leads: true, ..PLAIN }
    } else if op.has_shifted_operand() {
        Schedule { early: op.reads.last().copied(), ..on(Unit::Shifter) }
    } else if has_shifted_constant(op) {
        on(Unit::Shifter)
    } else {
        let is_simple = is_any(op.name.strip_suffix(['s', 'w']).unwrap_or(op.name), "add sub mov lsl lsr asr ror");
        Schedule { hurries: is_simple && !op.is_conditional, ..PLAIN }
    }
}

fn memory_schedule(op: &Operation) -> Schedule {
    if op.words() > 1 || op.has_register_list() {
        let cycles = op.words().div_ceil(2).max(1) as Cycle;
        Schedule { latency: cycles, alone: cycles, ..PLAIN }
    } else if op.is_store() {
        on(Unit::MultiplyOrStore)
    } else {
        Schedule { latency: if op.starts_with("ldrb ldrh ldrsb ldrsh") { 2 } else { 1 }, ..PLAIN }
    }
}

fn float_schedule(op: &Operation) -> Schedule {
    if op.starts_with("vdiv vsqrt") {
        Schedule { latency: 16, alone: 15, ..PLAIN }
    } else if op.starts_with("vfm vfnm") {
        Schedule { latency: 5, accumulator_slack: 2, ..on(Unit::Float) }
    } else if op.starts_with("vml vnml") {
        Schedule { latency: 6, accumulator_slack: 3, ..on(Unit::Float) }
    } else if op.starts_with("vmov") {
        let writes_float = op.operands[0].starts_with(['s', 'd']);
        Schedule { latency: if writes_float { 3 } else { 1 }, alone: (op.operands.len() > 2).into(), ..PLAIN }
    } else {
        Schedule { latency: if op.starts_with("vcmp vmrs") { 1 } else { 3 }, ..on(Unit::Float) }
    }
}

/// Whether an immediate is a byte that the shifter must move into place.
fn has_shifted_constant(op: &Operation) -> bool {
    let is_shifted = |value: u32| value > 0xFF && value >> 16 != value & 0xFFFF;
    let is_plain_binary = op.is_narrow || op.is("addw subw movw movt");
    !is_plain_binary && thumb::immediate(op.last_operand()).is_some_and(|value| is_shifted(value as u32))
}

fn can_pair((first, a): &(Operation, Schedule), second: &Operation, b: &Schedule) -> bool {
    let shares_unit = a.unit.is_some() && a.unit == b.unit;
    // A float multiply-add pairs with no other instruction of the FPU, even a load or a move.
    let is_multiply_add = |op: &Operation| op.starts_with("vfm vfnm vml vnml");
    let crowds_fpu =
        first.starts_with("v") && second.starts_with("v") && (is_multiply_add(first) || is_multiply_add(second));
    a.alone == 0 && b.alone == 0 && !b.leads && !shares_unit && !crowds_fpu
}

/// The base and the offset of an address that has only those.
fn base_and_offset<'a>(op: &Operation<'a>) -> Option<(&'a str, i64)> {
    let place = op.operands.iter().find_map(|operand| operand.strip_prefix('['))?.trim_end_matches([']', '!']);
    let (base, offset) = place.split_once(", ").unwrap_or((place, "#0"));
    Some((base, thumb::immediate(offset)?))
}

/// Two loads pair if one word is even and the other odd. Unless they share a base, that is so half the time.
fn bank_conflict(first: &Operation, second: &Operation) -> f64 {
    let bank = |offset: i64| offset >> 2 & 1;
    match (base_and_offset(first), base_and_offset(second)) {
        _ if !(first.is_load() && second.is_load()) => 0.0,
        (Some((a, a_offset)), Some((b, b_offset))) if a == b => f64::from(bank(a_offset) == bank(b_offset)),
        _ => 0.5,
    }
}

#[derive(Clone, Default)]
pub struct CortexM7 {
    now: Cycle,
    ready: Scoreboard,
    /// A load's result reaches the multiplier and the shifter late.
    loaded: Scoreboard,
}

impl CortexM7 {
    fn operands_ready(&self, op: &Operation, schedule: &Schedule) -> Cycle {
        let ready = &self.ready;
        let reads = ready.latest(&op.reads) - if op.is_store() { 2 } else { 0 };
        let early = ready.latest(&op.address).max(ready.latest(schedule.early.as_slice())) + 1;
        let accumulators = ready.latest(&op.accumulators) - schedule.accumulator_slack;
        let loads = if schedule.early.is_some() || op.is_multiply() { self.loaded.latest(&op.reads) } else { 0 };
        let flags = if op.is_conditional && !op.is_branch() { ready.latest(&[FLAGS]) } else { 0 };
        reads.max(early).max(accumulators).max(loads).max(flags)
    }

    fn issue(&mut self, op: &Operation, schedule: &Schedule, start: Cycle) {
        let must_be_late = start < self.now && op.starts_with("add sub mov");
        let is_hurried = schedule.hurries && self.ready.latest(&op.reads) < start && !must_be_late;
        self.ready.mark(&op.writes, start + schedule.latency - Cycle::from(is_hurried));
        if op.writes.contains(&FLAGS) {
            self.ready.mark(&[FLAGS], start + 1);
        }
        self.ready.mark(op.written_back.as_slice(), start);
        self.loaded.mark(&op.writes, if op.starts_with("ld") { start + 2 } else { 0 });
        self.now = start + schedule.alone.max(1);
    }
}

impl Core for CortexM7 {
    fn run(&mut self, code: &[Instruction]) -> f64 {
        let (began, mut conflicts) = (self.now, 0.0);
        // The last instruction, while another may still pair with it.
        let mut unpaired = None;
        for op in thumb::operations(code) {
            let schedule = schedule(&op);
            let pairs = unpaired.as_ref().is_some_and(|first| can_pair(first, &op, &schedule));
            let start = (self.now - Cycle::from(pairs)).max(self.operands_ready(&op, &schedule));
            let partner = unpaired.take().filter(|_| start < self.now);
            self.issue(&op, &schedule, start);
            match partner {
                Some((first, _)) => conflicts += bank_conflict(&first, &op),
                None => unpaired = Some((op, schedule)),
            }
        }
        (self.now - began) as f64 + conflicts
    }
}
