//! When each row is computed, and where each byte lives.
//!
//! A plan is a list of *stages*. A stage is one layer over whole tensors, or several consecutive layers that are
//! interleaved a few rows at a time, so that the tensors between them never exist whole. `partition` chooses the
//! stages, `stage` works out the memory that one needs, `arena` assigns the addresses, `fast` moves some
//! buffers to a second area, and `check` verifies the result independently.

mod arena;
mod check;
mod fast;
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
pub use fast::with_fast_area;
pub use order::reorder;

use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Network, Space};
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

/// One action of a plan. Its addresses are offsets into the arena or the fast area.
#[derive(Clone, Debug)]
pub enum Step {
    /// Moves whole words. The two ranges may overlap.
    Move { space: Space, to: usize, from: usize, len: usize },
    /// Calls a kernel. Each address is where the operand's first byte would be if the whole tensor were in memory. For
    /// a constant, it is an offset into that constant.
    Run { call: Call, inputs: Vec<isize>, output: isize },
}

/// How a layer is called.
#[derive(Clone, Copy, Debug)]
pub struct Stepping {
    pub variant: Variant,
    pub scratch_space: Space,
    pub scratch_offset: usize,
}

pub struct Plan {
    pub network: Network,
    /// The stepping of each layer.
    pub steppings: Vec<Stepping>,
    pub stages: Vec<Vec<Step>>,
    pub memory: Memory,
}

impl Plan {
    fn moved_words(&self, machine: &Machine) -> f64 {
        let lens = self.stages.iter().flatten().map(|step| if let Step::Move { len, .. } = step { *len } else { 0 });
        lens.sum::<usize>() as f64 / machine.profile.word_bytes as f64
    }
}

/// An unstreamed arena may grow by one of these parts of itself, if that saves this share of the estimated time.
const GROWTH_DIVISORS: [usize; 3] = [256, 64, 16];
const WORTHWHILE_SAVING: f64 = 0.02;

/// Streaming is free if it adds at most this share of the estimated time. It is not worth its code, or the search,
/// unless it saves this share of an arena of at least this size.
const FREE_SLOWDOWN: f64 = 0.02;
const MIN_STREAMING_SAVING: f64 = 0.125;
const MIN_STREAMED_ARENA: usize = 6 << 10;

/// One of several equivalent networks, partitioned into stages.
struct Partitioned<'a> {
    network: &'a Network,
    stages: Vec<Stage>,
    peak: usize,
    /// The estimated cycles of the stages.
    cycles: f64,
}

impl<'a> Partitioned<'a> {
    fn new(network: &'a Network, stages: Vec<Stage>) -> Self {
        let peak = stages.iter().map(|stage| stage.bytes).max().unwrap_or(0);
        Self { network, peak, cycles: stages.iter().map(|stage| stage.cycles).sum(), stages }
    }

    /// Also returns the estimated cycles, with the moves between the stages.
    fn lay_out(&self, machine: &Machine, size: usize) -> (Plan, f64) {
        let plan = arena::lay_out(self.network, machine, &self.stages, size);
        let moves = MOVE_CYCLES * plan.moved_words(machine);
        (plan, self.cycles + moves)
    }
}

/// Partitions each of several equivalent networks into stages, and lays out the one that best meets `wanted`.
pub fn best(networks: &[Network], machine: &Machine, wanted: Arena) -> Plan {
    let streamed = |limit: usize, choose: &dyn Fn(&Partitions) -> Vec<Stage>| {
        let all =
            networks.iter().map(|network| Partitioned::new(network, choose(&Partitions::new(network, machine, true))));
        smallest(&Vec::from_iter(all), limit).lay_out(machine, 0)
    };
    match wanted {
        Arena::Within(limit) => {
            let limit = limit.saturating_sub(machine.profile.over_read);
            streamed(limit, &|partitions| partitions.fastest_within(limit)).0
        }
        Arena::Small => streamed(0, &|partitions| partitions.smallest_at_fair_speed()).0,
        Arena::Unstreamed => unstreamed(networks, machine).0,
        Arena::Fast => {
            let (plan, cycles) = unstreamed(networks, machine);
            let (size, budget) = (plan.memory.arena_size, (1.0 + FREE_SLOWDOWN) * cycles);
            if size < MIN_STREAMED_ARENA || machine.data_cache().is_some() {
                return plan;
            }
            // Moves between the stages are known only once they are laid out, so a first answer may be too slow.
            let attempts = [budget, cycles].into_iter().map(|budget| streamed(0, &|all| all.smallest_within(budget)));
            let saves = |(smaller, _): &(Plan, f64)| {
                smaller.memory.arena_size as f64 <= (1.0 - MIN_STREAMING_SAVING) * size as f64
            };
            attempts.take_while(saves).find(|attempt| attempt.1 <= budget).map_or(plan, |attempt| attempt.0)
        }
    }
}

/// The one with the least peak, or the fastest of those that are within a limit.
fn smallest<'a, 'n>(all: &'a [Partitioned<'n>], limit: usize) -> &'a Partitioned<'n> {
    let best = all.iter().min_by(|a, b| a.peak.max(limit).cmp(&b.peak.max(limit)).then(a.cycles.total_cmp(&b.cycles)));
    best.expect("one network at least")
}

fn unstreamed(networks: &[Network], machine: &Machine) -> (Plan, f64) {
    let partition = |network| Partitioned::new(network, Partitions::new(network, machine, false).fastest_within(0));
    let all = Vec::from_iter(networks.iter().map(partition));
    let least = smallest(&all, 0);
    let mut best = least.lay_out(machine, 0);

    // The smallest arena may need moves, or a network that copies its concatenations.
    for divisor in GROWTH_DIVISORS {
        let size = (least.peak + least.peak / divisor).next_multiple_of(least.network.align);
        for each in all.iter().filter(|each| each.peak <= size) {
            let goal = (1.0 - WORTHWHILE_SAVING) * best.1;
            best = (each.cycles < goal).then(|| each.lay_out(machine, size)).filter(|new| new.1 < goal).unwrap_or(best);
        }
    }
    best
}
