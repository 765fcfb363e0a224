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

/// Partitions each of several equivalent networks into stages, and lays out the one that best meets `wanted`.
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
