//! Chooses how many lanes each loop of a formula runs on, and how far it is unrolled, from rough counts of cycles.

use std::ops::Range;

use tinsmith_graph::Element::{self, F32};
use tinsmith_graph::formula::{BinaryOp, Register, Step, Term, UnaryOp};

use super::Evaluation;
use super::access::{Access, Counter};
use super::flow::{Axes, associative_operations};
use super::idioms::Kind;
use super::operations::has_vector_form;
use crate::isa::Machine;

/// Every vector unit has at least this many 32-bit lanes.
pub const MIN_LANES: usize = 4;
/// The cycles of an instruction on one 128-bit register, where neighbours overlap a little.
const VECTOR_CYCLES: f64 = 1.7;
const LOOP_CYCLES: f64 = 3.0;
/// A reduction of up to this many iterations is unrolled whole, before the loop around it is unrolled at all.
const SHORT_LOOP: usize = 4;
/// A kernel that takes fewer cycles is not worth any more code.
const TRIFLE_CYCLES: f64 = 200.0;

/// A loop that might run on vectors.
struct Candidate {
    counter: Counter,
    count: usize,
    /// The live steps whose values differ between its iterations, each with how often it runs in one.
    steps: Vec<(Register, f64)>,
    writes: bool,
}

impl Candidate {
    /// How many of an address's computed coordinates differ between the iterations.
    fn jumps(&self, access: &Access) -> usize {
        access.shares.iter().filter(|share| self.steps.iter().any(|step| step.0 == share.register)).count()
    }
}

pub struct Costs<'a> {
    pub kernel: &'a Evaluation,
    pub machine: &'a Machine,
}

impl Costs<'_> {
    /// The cycles of the whole kernel.
    pub fn whole(&self) -> f64 {
        let Evaluation { domain, formula, is_live, varies, .. } = self.kernel;
        let (axis, repeats) = (domain.iter().rposition(|&len| len > 1), formula.repeats());
        let runs = |depth: usize| domain.iter().take(depth).product::<usize>() as f64;
        let hoisted = (0..repeats.len()).filter(|&at| is_live[at] && axis.is_none_or(|axis| varies[at] >> axis == 0));
        let outer = hoisted.map(|at| {
            runs((Axes::BITS - varies[at].leading_zeros()) as usize) * repeats[at] as f64 * self.weight(Register(at))
        });
        outer.chain(axis.map(|axis| runs(axis) * self.best(&self.axis(axis, 1 << axis, domain[axis])).1)).sum()
    }

    /// The lanes for the innermost loop over the indices, or 1 if scalars are faster.
    pub fn axis_lanes(&self, axis: usize, axes: Axes, count: usize) -> usize {
        let candidate = self.axis(axis, axes, count);
        // On scalars, its reductions can still run on vectors.
        let repeats = self.kernel.formula.repeats();
        let saving = |(at, own): (usize, Candidate)| repeats[at] as f64 * (self.total(&own, 1) - self.best(&own).1);
        let varying = (0..repeats.len()).filter(|&at| self.kernel.varies[at] & axes != 0);
        let saved: f64 = varying.filter_map(|at| Some((at, self.reduction(at)?))).map(saving).sum();
        let (lanes, cycles) = self.best(&candidate);
        if cycles < self.total(&candidate, 1) - saved * count as f64 { lanes } else { 1 }
    }

    /// The lanes for the reduction at this position.
    pub fn reduction_lanes(&self, position: usize) -> usize {
        self.reduction(position).map_or(1, |candidate| self.best(&candidate).0)
    }

    /// Whether every step that varies along these axes runs on vectors as it is.
    pub fn has_vector_forms(&self, axes: Axes) -> bool {
        self.varying(axes).all(|register| has_vector_form(self.machine, self.kernel, register))
    }

    /// How many iterations of the innermost loop over the indices to compute side by side.
    pub fn copies(&self, axes: Axes, iterations: usize, lanes: usize) -> usize {
        let repeats = self.kernel.formula.repeats();
        let unrolled = |register: Register| if repeats[register.0] <= SHORT_LOOP { repeats[register.0] } else { 1 };
        let size =
            1.0 + self.varying(axes).map(|register| unrolled(register) as f64 * self.weight(register)).sum::<f64>();
        // Each copy needs its own registers.
        let registers = if lanes > 1 { 8 } else { self.machine.arithmetic.integers.count.min(12) };
        self.unrolling(iterations, size, 6.0 * registers as f64)
    }

    /// How many iterations of an innermost reduction to emit in a row.
    pub fn repeats(&self, body: Range<usize>, iterations: usize, copies: usize) -> usize {
        let size = body.filter(|&at| self.kernel.is_live[at]).map(|at| self.weight(Register(at))).sum();
        self.unrolling(iterations, size, 48.0 / if iterations <= SHORT_LOOP { 1.0 } else { copies as f64 })
    }

    fn unrolling(&self, iterations: usize, size: f64, budget: f64) -> usize {
        let most = if self.is_worth_code() { ((budget / size) as usize).clamp(1, 4) } else { 1 };
        // A remainder is a second copy of the body, which only a long loop repays.
        let suits = |&factor: &usize| iterations.is_multiple_of(factor) || iterations >= 8 * factor;
        (1..=most).rev().find(suits).unwrap_or(1)
    }

    fn is_worth_code(&self) -> bool {
        let steps = self.kernel.formula.repeats().into_iter().enumerate().filter(|&(at, _)| self.kernel.is_live[at]);
        let each: f64 = steps.map(|(at, repeats)| repeats as f64 * self.weight(Register(at))).sum();
        let elements = self.kernel.domain.iter().product::<usize>() as f64;
        !self.machine.saves_flash() && (each + LOOP_CYCLES) * elements >= TRIFLE_CYCLES
    }

    fn varying(&self, axes: Axes) -> impl Iterator<Item = Register> {
        let Evaluation { is_live, varies, .. } = self.kernel;
        (0..varies.len()).filter(move |&at| is_live[at] && varies[at] & axes != 0).map(Register)
    }

    fn axis(&self, axis: usize, axes: Axes, count: usize) -> Candidate {
        let repeats = self.kernel.formula.repeats();
        let steps = self.varying(axes).map(|register| (register, repeats[register.0] as f64)).collect();
        Candidate { counter: Counter::Axis(axis), count, steps, writes: true }
    }

    fn reduction(&self, position: usize) -> Option<Candidate> {
        let Step::Loop { count, len } = self.kernel.formula.steps[position] else { return None };
        associative_operations(self.kernel, position)?;
        let body = (position + 1..=position + len).filter(|&at| self.kernel.is_live[at]);
        let mut steps: Vec<(Register, f64)> = body.map(|at| (Register(at), 1.0)).collect();
        // The counter is a vector too, unless it only advances pointers.
        let counter = Register(position);
        let takes_counter = |&(register, _): &(Register, f64)| match &self.kernel.formula.steps[register.0] {
            _ if let Some(idiom) = &self.kernel.idioms[register.0] => idiom.source == counter,
            _ if let Some(read) = self.kernel.accesses.reads.get(&register) => {
                read.shares.iter().any(|share| share.register == counter)
            }
            Step::Compute(_, term) => term.arguments().contains(&counter),
            _ => false,
        };
        if steps.iter().any(takes_counter) {
            steps.push((counter, 1.0));
        }
        Some(Candidate { counter: Counter::Loop(position), count, steps, writes: false })
    }

    /// The fastest number of lanes, and the cycles of the whole loop with it.
    fn best(&self, candidate: &Candidate) -> (usize, f64) {
        let elements = candidate.steps.iter().map(|(register, _)| self.kernel.formula.steps[register.0].element());
        let written = candidate.writes.then_some(self.kernel.accesses.write.element_bytes);
        let widest = elements.map(Element::bytes).chain(written).max().unwrap_or(4).min(4);
        let most = match self.machine.profile.lanes {
            _ if self.machine.saves_flash() => 1,
            // Code that goes a lane at a time grows with the lanes, and gains nothing from them.
            words if !self.is_whole(candidate) => words.min(2 * MIN_LANES),
            1 => 1,
            words => words * 4 / widest,
        };
        let vectors = (MIN_LANES.ilog2()..=most.ilog2()).map(|power| 1 << power);
        let timed = [1].into_iter().chain(vectors).map(|lanes| (lanes, self.total(candidate, lanes)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).expect("scalars always work")
    }

    /// Whether every step has a vector form, and every read is of neighbouring elements or of one.
    fn is_whole(&self, candidate: &Candidate) -> bool {
        candidate.steps.iter().all(|&(register, _)| match self.kernel.accesses.reads.get(&register) {
            Some(access) => self.is_plain(candidate, access),
            None => has_vector_form(self.machine, self.kernel, register),
        })
    }

    fn is_plain(&self, candidate: &Candidate, access: &Access) -> bool {
        let stride = self.kernel.accesses.walks[access.walk].stride(candidate.counter);
        candidate.jumps(access) == 0 && access.element_bytes <= 4 && [0, access.element_bytes as i64].contains(&stride)
    }

    fn total(&self, candidate: &Candidate, lanes: usize) -> f64 {
        let of = |lanes: usize, iterations: usize| iterations as f64 * self.iteration(candidate, lanes);
        if lanes == 1 {
            return of(1, candidate.count);
        }
        let rest = candidate.count % lanes;
        let tail = match candidate.writes {
            true if fills_partly(self.machine, rest % MIN_LANES) => of(MIN_LANES, rest.div_ceil(MIN_LANES)),
            true => of(MIN_LANES, rest / MIN_LANES) + of(1, rest % MIN_LANES),
            false => of(1, rest) + 2.0 * lanes as f64,
        };
        of(lanes, candidate.count / lanes) + tail
    }

    fn iteration(&self, candidate: &Candidate, lanes: usize) -> f64 {
        let steps = candidate.steps.iter().map(|&(register, times)| times * self.step(candidate, register, lanes));
        let write = if candidate.writes { self.access(candidate, &self.kernel.accesses.write, lanes) } else { 0.0 };
        // Scalar loops are unrolled further.
        steps.sum::<f64>() + write + if lanes == 1 { LOOP_CYCLES / 2.0 } else { LOOP_CYCLES }
    }

    fn step(&self, candidate: &Candidate, register: Register, lanes: usize) -> f64 {
        let (weight, step) = (self.weight(register), &self.kernel.formula.steps[register.0]);
        match self.kernel.accesses.reads.get(&register) {
            Some(access) => self.access(candidate, access, lanes),
            None if lanes == 1 || matches!(step, Step::Loop { .. }) => weight,
            None if has_vector_form(self.machine, self.kernel, register) => {
                weight * vector_cycles(step.element().bytes(), lanes)
            }
            // Each lane is moved to a scalar register and back.
            None => (weight + 2.0) * lanes as f64,
        }
    }

    fn access(&self, candidate: &Candidate, access: &Access, lanes: usize) -> f64 {
        let jumps = candidate.jumps(access) as f64;
        match lanes {
            1 => 2.0 + jumps,
            _ if self.is_plain(candidate, access) => vector_cycles(access.element_bytes, lanes),
            _ if gathers(self.machine, access, lanes) => 2.5 + VECTOR_CYCLES * jumps,
            _ => (5.0 + jumps) * lanes as f64,
        }
    }

    /// Roughly, a step's cycles on scalars.
    fn weight(&self, register: Register) -> f64 {
        let steps = &self.kernel.formula.steps;
        let is_read = |register: &Register| matches!(steps[register.0], Step::Compute(_, Term::Read(..)));
        let own = match (self.kernel.idioms[register.0].as_ref().map(|idiom| &idiom.kind), &steps[register.0]) {
            (Some(Kind::Same), _) | (_, Step::Carry { .. } | Step::Compute(_, Term::Literal(_))) => 0.0,
            (Some(Kind::Narrow(None, _)), _) => 2.0,
            (Some(Kind::Rescale(..) | Kind::Narrow(..) | Kind::RoundEven(_)), _) => 5.0,
            (Some(Kind::Logistic), _) => 30.0,
            (None, Step::Loop { .. }) => LOOP_CYCLES,
            (None, Step::Compute(element, term)) => match term {
                Term::Unary(UnaryOp::Convert, from) if is_read(from) && element.is_integer() => 0.0,
                Term::Unary(op, _) if op.is_transcendental() => 30.0,
                Term::Unary(UnaryOp::Sqrt, _) | Term::Binary(BinaryOp::Div | BinaryOp::Rem, _) => 12.0,
                Term::Unary(UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::RoundEven | UnaryOp::RoundAway, _) => 10.0,
                Term::Binary(BinaryOp::Pow, _) => 100.0,
                Term::Binary(BinaryOp::RoundingShift, _) => 6.0,
                Term::Binary(BinaryOp::Min | BinaryOp::Max | BinaryOp::HighMultiply, _) | Term::Read(..) => 2.0,
                _ => 1.0,
            },
        };
        match steps[register.0].element() {
            F32 if !self.machine.arithmetic.has_fpu && !is_read(&register) => 20.0 * own,
            element if element.bytes() == 8 && self.machine.pointer_bytes == 4 => 3.0 * own,
            _ => own,
        }
    }
}

fn vector_cycles(element_bytes: usize, lanes: usize) -> f64 {
    VECTOR_CYCLES * (element_bytes * lanes).div_ceil(16) as f64
}

/// Whether the instruction set loads these lanes with one gather.
pub fn gathers(machine: &Machine, access: &Access, lanes: usize) -> bool {
    machine.profile.gathers && lanes == MIN_LANES && access.element_bytes <= 4
}

/// Whether a loop's last few elements go in a vector that they do not fill.
pub fn fills_partly(machine: &Machine, elements: usize) -> bool {
    machine.profile.gathers && machine.profile.masks && elements > 1
}
