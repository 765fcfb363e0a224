//! When each row is computed, and where each byte lives.
//!
//! A plan is a list of *stages*. A stage is one layer over whole tensors, or a run of layers that take turns on a few
//! rows each, so that the tensors between them never exist whole. `partition` chooses the stages, `stage` works out
//! what one needs, `arena` gives out the addresses, and `check` verifies the result on its own.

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

/// Some rows of one image of a layer.
#[derive(Clone, Debug)]
pub struct Call {
    pub layer: usize,
    pub image: usize,
    pub rows: Range<usize>,
}

/// Addresses are offsets into the arena.
#[derive(Clone, Debug)]
pub enum Step {
    /// Whole words. The two ranges may overlap.
    Move { to: usize, from: usize, len: usize },
    /// Each address is that of the operand's first byte, as if all of it were there. A constant's is within itself.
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
    /// Indexed by layer.
    pub steppings: Vec<Stepping>,
    pub stages: Vec<Vec<Step>>,
    pub memory: Memory,
}

/// Plans the one of several forms of a network that comes nearest to the arena that is wanted.
pub fn best(networks: &[Network], machine: &Machine, wanted: Arena) -> Plan {
    let limit =
        if let Arena::Within(limit) = wanted { Some(limit.saturating_sub(machine.profile.over_read)) } else { None };
    let choices = networks.iter().map(|network| {
        let partitions = Partitions::new(network, machine, wanted != Arena::Unstreamed);
        let stages = match limit {
            Some(limit) => partitions.fastest_within(limit),
            None => partitions.smallest_at_fair_speed(),
        };
        let peak = stages.iter().map(|stage| stage.bytes).max().unwrap_or(0);
        let cycles: f64 = stages.iter().map(|stage| stage.cycles).sum();
        (peak.max(limit.unwrap_or(0)), cycles, network, stages)
    });
    let (_, _, network, stages) =
        choices.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).expect("one form at least");
    arena::lay_out(network, machine, &stages)
}
