//! From a graph to loop IR: picks each layer's kernel for an instruction set, orders and schedules the layers, and
//! gives every buffer its place in the arena.
//!
//! It knows no model format and nothing of LLVM but the names of intrinsics. Internal to Tinsmith: its API may change
//! in any release.

mod emit;
mod footprint;
mod isa;
mod kernels;
mod library;
mod network;
mod plan;
mod quant;
mod select;

use tinsmith_graph::Graph;
use tinsmith_loops::Module;
use tinsmith_target::Core;

use crate::isa::Machine;
use crate::network::Network;
use crate::select::Concatenation;

/// What to spend least of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    Speed,
    Ram,
    Flash,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The prefix of every symbol.
    pub name: String,
    pub goal: Goal,
    /// Asks for the fastest plan whose arena is no larger or, if there is none, for the smallest.
    pub arena_limit: Option<usize>,
}

pub struct Lowered {
    /// Exports `reset` and `run`.
    pub module: Module,
    pub memory: Memory,
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub arena_size: usize,
    pub arena_align: usize,
    pub state_size: usize,
    pub input_offsets: Vec<usize>,
    pub output_offsets: Vec<usize>,
    /// The layer, or the run of layers, that sets the arena's size.
    pub peak_layer: String,
    pub buffers: Vec<Buffer>,
}

/// A part of the arena, and the stages for which it is in use. A tensor that is moved has one for each place.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub first_stage: usize,
    pub last_stage: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{node}: {what} cannot be compiled")]
    Unsupported { node: String, what: &'static str },
    #[error("{node} needs an arena of {bytes} bytes, and the limit is {MAX_ARENA}")]
    ArenaTooLarge { node: String, bytes: usize },
    #[error("the memory plan is wrong, which is a fault in Tinsmith: {0}")]
    BadPlan(String),
}

/// Offsets into the arena are signed 32-bit numbers, and may point some way past either end.
const MAX_ARENA: usize = 1 << 30;

/// Lowers a verified graph.
pub fn lower(graph: &Graph, core: &Core, options: &Options) -> Result<Lowered, Error> {
    let machine = Machine::new(core, options.goal);
    let mut networks: Vec<Network> = Vec::new();
    for &concatenation in Concatenation::choices(graph) {
        let network = select::network(graph, &machine, concatenation)?;
        let reordered = plan::reorder(&network);
        networks.push(network);
        networks.extend(reordered);
    }
    let plan = plan::best(&networks, &machine, options.arena_limit);
    if plan.memory.arena_size > MAX_ARENA {
        return Err(Error::ArenaTooLarge { node: plan.memory.peak_layer, bytes: plan.memory.arena_size });
    }
    plan::check(&plan, &machine).map_err(Error::BadPlan)?;
    Ok(Lowered { module: emit::module(&options.name, &machine, &plan), memory: plan.memory })
}
