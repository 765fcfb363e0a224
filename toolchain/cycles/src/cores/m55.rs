//! The Cortex-M55, with the pipes and the latencies of LLVM's `ARMScheduleM55.td`.
//!
//! A vector instruction holds one of three pipes for two cycles. The next instruction starts in the second of them if
//! it needs another pipe. Two 16-bit instructions issue together if one of them is simple.

use super::scoreboard::{Cycle, Scoreboard};
use super::thumb::{self, Operation};
use super::{Core, words};
use crate::disassembler::Instruction;

/// A taken jump adds these cycles.
const REFILL: Cycle = 2;
/// A real core takes 2 to 12.
const DIVIDE: Cycle = 7;

/// Like multiplies and the DSP's sums, these have a latency of 2.
const SLOW_SCALARS: &str = "ssat usat usad sbfx ubfx sxta uxta asrl lsll lsrl sqrshr sqshl srshr uqrshl uqshl urshr";
const VECTOR_MULTIPLIES: &str = "vmul vml vqdm vqrdm vrmul vrml vaddv vaddlv vcmla vcmul vfm vcvt vrint";
const SLOW_VECTOR_INTEGERS: &str = "vqshl vrshl vqrshl vrshr vadc vsbc";

#[derive(Clone, Copy)]
enum Pipe {
    Memory,
    Integer,
    /// It also does all the floating point.
    Multiply,
}

#[derive(Clone, Copy)]
struct Schedule {
    latency: Cycle,
    pipe: Option<Pipe>,
    /// It holds the pipe for this many cycles.
    occupancy: Cycle,
    /// No other instruction starts for this many cycles.
    issue: Cycle,
    /// It can pair with another 16-bit instruction.
    is_simple: bool,
}

const PLAIN: Schedule = Schedule { latency: 1, pipe: None, occupancy: 1, issue: 1, is_simple: false };

fn in_pipe(pipe: Pipe, latency: Cycle, occupancy: Cycle) -> Schedule {
    Schedule { latency, pipe: Some(pipe), occupancy, ..PLAIN }
}

fn schedule(op: &Operation) -> Schedule {
    let is_vector_register = |word: &str| word.starts_with('q');
    let is_vector = op.operands.iter().flat_map(|operand| words(operand)).any(is_vector_register);
    if op.is_load() || op.is_store() {
        if is_vector { vector_memory_schedule(op) } else { memory_schedule(op) }
    } else if op.starts_with("v") && !op.starts_with("vctp vpst vpnot") {
        if is_vector { vector_schedule(op) } else { float_schedule(op) }
    } else if op.is("sdiv udiv") {
        Schedule { latency: DIVIDE, issue: DIVIDE, ..PLAIN }
    } else if op.is_multiply() || op.is_dsp_sum() || op.starts_with(SLOW_SCALARS) || op.has_shifted_operand() {
        Schedule { latency: 2, ..PLAIN }
    } else {
        let counts = op.starts_with("add sub") && op.last_operand().starts_with('#');
        let is_simple = counts || op.starts_with("nop it mov") || op.is("sxtb sxth uxtb uxth") || op.is_branch();
        Schedule { is_simple, ..PLAIN }
    }
}

/// Two words move in a cycle.
fn memory_schedule(op: &Operation) -> Schedule {
    let cycles = if op.words() > 2 { 1 + op.words() as Cycle / 2 } else { 1 };
    Schedule { issue: cycles, ..in_pipe(Pipe::Memory, cycles + 1, cycles) }
}

/// A gather or a scatter moves two lanes in a cycle.
fn vector_memory_schedule(op: &Operation) -> Schedule {
    let has_vector_address = op.address.len() >= 4;
    let cycles = (lanes(op) / 2).max(2);
    if has_vector_address { in_pipe(Pipe::Memory, cycles, cycles) } else { in_pipe(Pipe::Memory, 1, 2) }
}

fn lanes(op: &Operation) -> Cycle {
    let bits = op.suffix.trim_start_matches(char::is_alphabetic).parse().unwrap_or(8);
    128 / bits
}

fn vector_schedule(op: &Operation) -> Schedule {
    let (is_float, last) = (op.suffix.contains('f'), op.last_operand());
    let moves_immediate = op.is_predicable("vmov") && last.starts_with('#');
    let adds_float_scalar = is_float && op.starts_with("vadd vsub") && !last.starts_with('q');
    let reads_lane = op.name == "vmov" && !op.operands[0].starts_with('q');
    let (pipe, latency) = if op.narrows() || op.starts_with("vabav") {
        (Pipe::Integer, 3)
    } else if op.starts_with(VECTOR_MULTIPLIES) || moves_immediate || adds_float_scalar {
        (Pipe::Multiply, 2)
    } else if is_float || op.starts_with("vcmp vpt") || reads_lane {
        (Pipe::Multiply, 1)
    } else if op.starts_with("vmaxv vmaxav vminv vminav") {
        (Pipe::Integer, lanes(op).ilog2().into())
    } else {
        (Pipe::Integer, if op.starts_with(SLOW_VECTOR_INTEGERS) { 2 } else { 1 })
    };
    in_pipe(pipe, latency, 2)
}

/// Divisions and arithmetic on doubles are not pipelined.
fn float_schedule(op: &Operation) -> Schedule {
    let blocking = |cycles| in_pipe(Pipe::Multiply, cycles, cycles);
    let pipelined = |latency| in_pipe(Pipe::Multiply, latency, 1);
    let divides = op.starts_with("vdiv vsqrt");
    match op.suffix {
        "f64" if divides => blocking(30),
        "f16" if divides => blocking(9),
        _ if divides => blocking(16),
        "f64" if op.starts_with("vadd vsub") => blocking(15),
        "f64" if op.starts_with("vmul vnmul") => blocking(21),
        "f64" if op.starts_with("vfm vfnm") => blocking(24),
        "f64" if op.starts_with("vml vnml") => blocking(36),
        _ if op.starts_with("vml vnml") => pipelined(4),
        _ if op.starts_with("vcmp vmrs vmsr") => pipelined(1),
        _ if op.name == "vmov" && !op.last_operand().starts_with(['r', 'l']) => pipelined(1),
        _ => pipelined(2),
    }
}

#[derive(Clone, Default)]
pub struct CortexM55 {
    now: Cycle,
    ready: Scoreboard,
    /// Some vector results reach a store a cycle early.
    storable: Scoreboard,
    /// The cycle in which each pipe is free.
    pipes: [Cycle; 3],
}

impl CortexM55 {
    fn earliest_start(&self, op: &Operation, schedule: &Schedule) -> Cycle {
        let data = if op.is_store() { &self.storable } else { &self.ready };
        let pipe = schedule.pipe.map_or(0, |pipe| self.pipes[pipe as usize]);
        data.latest(&op.reads).max(self.ready.latest(&op.accumulators)).max(self.ready.latest(&op.address)).max(pipe)
    }

    fn issue(&mut self, op: &Operation, schedule: &Schedule, start: Cycle) {
        let Schedule { latency, pipe, occupancy, issue, .. } = *schedule;
        if let Some(pipe) = pipe {
            self.pipes[pipe as usize] = start + occupancy;
        }
        let is_forwarded = latency == 2 && occupancy == 2 && op.address.is_empty();
        self.ready.mark(&op.writes, start + latency);
        self.storable.mark(&op.writes, start + latency - Cycle::from(is_forwarded));
        self.ready.mark(op.written_back.as_slice(), start + 1);
        self.now = start + issue;
    }
}

impl Core for CortexM55 {
    fn run(&mut self, code: &[Instruction]) -> f64 {
        let began = self.now;
        // The last instruction's schedule, while another may still pair with it.
        let mut unpaired: Option<Schedule> = None;
        for op in thumb::operations(code) {
            let schedule = schedule(&op);
            let pairs = op.is_narrow && unpaired.is_some_and(|first| first.is_simple || schedule.is_simple);
            let start = (self.now - Cycle::from(pairs)).max(self.earliest_start(&op, &schedule));
            unpaired = (op.is_narrow && schedule.issue == 1 && start >= self.now).then_some(schedule);
            self.issue(&op, &schedule, start);
        }
        // A low-overhead loop repeats for free, so its last instruction gives its cycle back.
        let repeats = code.last().is_some_and(|last| matches!(&*last.mnemonic, "le" | "letp"));
        self.now += if repeats { -1 } else { REFILL };
        (self.now - began) as f64
    }
}
