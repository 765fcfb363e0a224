//! When each row is computed, and where each byte lives.
//!
//! A plan is a list of *stages*. A stage is one layer over whole tensors, or several consecutive layers that are
//! interleaved a few rows at a time, so that the tensors between them never exist whole. `partition` chooses the
//! stages, `stage` works out the memory that one needs, `arena` assigns the addresses, and `check` verifies the result
//! independently.

mod arena;
mod check;
mod gaps;
mod interleave;
mod lifetimes;
mod order;
mod partition;
mod stage;
#[cfg(test)]
mod tests;
mod workspace;

use std::ops::Range;

pub use check::check;
pub use order::reorder;

use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::Network;
use crate::{Arena, Memory};
use partition::Partitions;
use stage::{MOVE_CYCLES, Stage};

/// Some rows of one image of a layer.
#[derive(Clone, Debug)]
pub struct Call {
    pub layer: usize,
    pub image: usize,
    pub rows: Range<usize>,
}

/// One action of a plan. Its addresses are offsets into the arena.
#[derive(Clone, Debug)]
pub enum Step {
    /// Moves whole words. The two ranges may overlap.
    Move { to: usize, from: usize, len: usize },
    /// Calls a kernel. Each address is where the operand's first byte would be if the whole tensor were in memory. For
    /// a constant, it is an offset into that constant.
    Run { call: Call, inputs: Vec<isize>, output: isize },
}

/// How a layer is called.
#[derive(Clone, Copy, Debug)]
pub struct Stepping {
    pub variant: Variant,
    pub scratch_offset: usize,
}

pub struct Plan {
    pub network: Network,
    /// The stepping of each layer.
    pub steppings: Vec<Stepping>,
    pub stages: Vec<Vec<Step>>,
    pub memory: Memory,
}

/// An unstreamed arena may grow by one of these parts of itself, if that saves this share of the estimated time.
const GROWTH_DIVISORS: [usize; 3] = [256, 64, 16];
const WORTHWHILE_SAVING: f64 = 0.02;

/// One of several equivalent networks, partitioned into stages.
struct Form<'a> {
    network: &'a Network,
    stages: Vec<Stage>,
    peak: usize,
    /// The estimated cycles of the stages.
    cycles: f64,
}

impl Form<'_> {
    /// Also returns the estimated cycles, with the moves between the stages.
    fn lay_out(&self, machine: &Machine, size: usize) -> (Plan, f64) {
        let plan = arena::lay_out(self.network, machine, &self.stages, size);
        let lens = plan.stages.iter().flatten().map(|step| if let Step::Move { len, .. } = step { *len } else { 0 });
        let moves = MOVE_CYCLES * lens.sum::<usize>() as f64 / machine.profile.word_bytes as f64;
        (plan, self.cycles + moves)
    }
}

/// Partitions each of several equivalent networks into stages, and lays out the one that best meets `wanted`.
pub fn best(networks: &[Network], machine: &Machine, wanted: Arena) -> Plan {
    let limit =
        if let Arena::Within(limit) = wanted { Some(limit.saturating_sub(machine.profile.over_read)) } else { None };
    let forms = Vec::from_iter(networks.iter().map(|network| {
        let partitions = Partitions::new(network, machine, wanted != Arena::Unstreamed);
        let stages = match limit {
            Some(limit) => partitions.fastest_within(limit),
            None => partitions.smallest_at_fair_speed(),
        };
        let peak = stages.iter().map(|stage| stage.bytes).max().unwrap_or(0);
        Form { network, peak, cycles: stages.iter().map(|stage| stage.cycles).sum(), stages }
    }));
    let size = |form: &Form| form.peak.max(limit.unwrap_or(0));
    let smallest = forms.iter().min_by(|a, b| size(a).cmp(&size(b)).then(a.cycles.total_cmp(&b.cycles)));
    let smallest = smallest.expect("one form at least");
    let (mut plan, mut cycles) = smallest.lay_out(machine, 0);

    // The smallest arena may need moves, or a form that copies its concatenations.
    for divisor in GROWTH_DIVISORS.into_iter().filter(|_| wanted == Arena::Unstreamed) {
        let size = (smallest.peak + smallest.peak / divisor).next_multiple_of(smallest.network.align);
        for form in forms.iter().filter(|form| form.peak <= size) {
            let goal = (1.0 - WORTHWHILE_SAVING) * cycles;
            if let Some(faster) = (form.cycles < goal).then(|| form.lay_out(machine, size)).filter(|new| new.1 < goal) {
                (plan, cycles) = faster;
            }
        }
    }
    plan
}
