//! From a graph to loop IR: picks each layer's kernel for an instruction set, orders and schedules the layers, and
//! gives every buffer its place in the arena.
//!
//! It knows no model format and nothing of LLVM but the names of intrinsics. Internal to Tinsmith: its API may change
//! in any release.

mod accesses;
mod byte_table;
mod cells;
mod costs;
mod elements;
mod emit;
mod estimate;
mod filter;
mod fixed;
mod footprint;
mod isa;
mod kernels;
mod lanes;
mod library;
mod machines;
mod math;
mod network;
mod plan;
mod probe;
mod quant;
mod schedule;
mod select;
mod steps;
mod tile_sizes;
mod weights;

use std::cell::Cell;
use std::collections::HashSet;

use tinsmith_graph::{Graph, Op, Origin, Provenance, Region, ValueId};
use tinsmith_loops::Module;
use tinsmith_target::{Buffer, Core, FastArea, Interface};

pub use crate::costs::Work;
pub use crate::estimate::{Candidate, candidates, cycles, product_cycles};
use crate::machines::Machines;
use crate::network::Network;
use crate::plan::Plan;
pub use crate::probe::{View, Views};
use crate::select::{Concatenation, DenseInput, Ports};
pub use crate::tile_sizes::TileSizes;
pub use crate::weights::{WRONG_WEIGHTS, weights_checker};

/// Which plan to choose for the arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arena {
    /// Each layer runs over whole tensors, which takes the least code.
    Unstreamed,
    /// As `Unstreamed`, unless streaming saves much RAM on a microcontroller and costs almost no time.
    #[default]
    Fast,
    /// The smallest arena whose speed is close to that of `Unstreamed`.
    Small,
    /// The fastest plan whose arena has at most this size or, if there is none, the plan with the smallest arena.
    Within(usize),
}

/// Which steps have hooks around them. Such steps never nest, so one timer is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookedSteps {
    /// At 0, they are the steps of the main graph. Otherwise they are those of the layers inside branches and loops,
    /// down to this depth of nesting. A branch or a loop at that depth is one step.
    pub depth: usize,
}

/// For tests: what every product that can must use, whatever it costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forced {
    /// This one of its [`candidates`], counting round.
    Candidate(usize),
    Winograd,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The prefix of every symbol.
    pub name: String,
    pub arena: Arena,
    /// Gives int16 layers the kernel that needs no scratch, whatever the arena.
    pub saves_ram: bool,
    /// The share of the nodes, from 0 to 1, that are optimised for size. Those that lose the fewest cycles are chosen
    /// first.
    pub compact_share: f64,
    /// Has `run` call the program's `NAME_before_step(int)` and `NAME_after_step(int)` around these steps, with the
    /// layer's [number](LayerInfo::number), or -1 for a move. A streamed layer takes many steps. The plan stays the same.
    pub hooks: Option<HookedSteps>,
    /// The program's functions to call before and after each step of a layer, with the layer's index and the parts of
    /// its tensors that the step touches. Concatenations are then copied, so that every tensor is contiguous.
    pub probes: Option<[String; 2]>,
    /// Gives each layer a scope, for a debugger.
    pub debug: bool,
    /// Leaves the weights out of the module, which then exports `run_with` in place of `run`.
    pub external_weights: bool,
    /// If this is 2 or more, layers are divided into at most this many tasks, which the program's `NAME_parallel_for`
    /// runs.
    pub cores: usize,
    /// The positions of the inputs whose rows the program's `NAME_read_inputN` gives. They have no place in the arena.
    pub fed_inputs: Vec<usize>,
    /// The most bytes of a second area, which gets what is accessed most.
    pub fast_limit: usize,
    /// Adds `step`, which takes at most this many cycles. It cannot be used with several cores.
    pub max_step: Option<u64>,
    pub forced: Option<Forced>,
}

pub struct Lowered {
    pub module: Module,
    pub interface: Interface,
    pub memory: Memory,
    /// The layers, in the order that they start.
    pub layers: Vec<LayerInfo>,
    /// The file that `run_with` takes.
    pub weights: Option<Vec<u8>>,
}

/// What reports and profiles are told of a layer, which is a kernel that computes a node or a part of one.
#[derive(Clone, Debug)]
pub struct LayerInfo {
    /// The node, in the model's own terms.
    pub origin: Origin,
    pub provenance: Provenance,
    /// Its index in [`Lowered::layers`]. The layers inside branches and loops are numbered on from the last of those.
    pub number: usize,
    /// The multiply-accumulates that it does each time its node runs.
    pub macs: u64,
    /// The layers of its regions, if it is a branch or a loop.
    pub inner: Vec<LayerInfo>,
    pub kernel: &'static str,
    pub stage: usize,
    /// Its function, and the constants that `run` passes to it. Other layers may have the same ones.
    pub symbols: Vec<String>,
    pub views: Views,
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub arena_size: usize,
    pub arena_align: usize,
    pub state_size: usize,
    /// A fed input has 0.
    pub input_offsets: Vec<usize>,
    pub output_offsets: Vec<usize>,
    /// The layer, or the sequence of layers, whose peak memory use sets the arena's size.
    pub peak_layer: String,
    pub buffers: Vec<Buffer>,
    pub fast: Option<FastArea>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{node} needs an arena of {bytes} bytes, and the limit is {MAX_ARENA}")]
    ArenaTooLarge { node: String, bytes: usize },
    #[error(
        "with {node}, the layers work on more than {MAX_IMAGES} images, and each takes a call; use a smaller batch"
    )]
    TooManyImages { node: String },
    #[error("a step cannot be bounded by {asked} cycles; the least is {least}")]
    StepTooShort { asked: u64, least: u64 },
    #[error("the memory plan is wrong, which is a fault in Tinsmith: {0}")]
    BadPlan(String),
}

/// Offsets into the arena are signed 32-bit numbers, and may point some way past either end.
const MAX_ARENA: usize = 1 << 30;

/// The limit on the number of images, summed over all layers. Each image takes a step of the plan, and a record in
/// flash.
pub const MAX_IMAGES: usize = 1 << 20;

/// The shares of a step that one use of a tuned tile may take by the cost model, in the order that they are tried.
const TILE_SHARES_OF_A_STEP: [f64; 3] = [0.5, 0.2, 0.0];

/// Lowers a verified graph.
pub fn lower(graph: &Graph, core: &Core, options: &Options) -> Result<Lowered, Error> {
    let attempt = |longest_tile: f64| lower_with(&Lowering::new(graph, core, options, longest_tile), core, options);
    // A step cannot end inside a tuned tile's loop. So the layers with long loops, and failing that all, take portable tiles.
    let mut lowered = attempt(f64::INFINITY);
    for share in TILE_SHARES_OF_A_STEP {
        if let Err(Error::StepTooShort { asked, .. }) = lowered {
            lowered = attempt(share * asked as f64);
        }
    }
    lowered
}

fn lower_with(lowering: &Lowering, core: &Core, options: &Options) -> Result<Lowered, Error> {
    let graph = lowering.graph;
    let mut plan = lowering.plan(&graph.body, Ports::Arena)?;
    if lowering.state_size > MAX_ARENA {
        return Err(Error::ArenaTooLarge { node: "the state".to_owned(), bytes: lowering.state_size });
    }
    if options.fast_limit > 0 {
        let machine = lowering.machines.overall();
        let accesses = emit::accesses(machine, &plan);
        plan = plan::with_fast_area(plan, machine, &accesses, options.fast_limit, options.arena);
        plan::check(&plan, machine).map_err(Error::BadPlan)?;
    }
    let mut offsets = std::mem::take(&mut plan.memory.input_offsets).into_iter();
    let offset = |position| if options.fed_inputs.contains(&position) { Some(0) } else { offsets.next() };
    plan.memory.input_offsets = (0..graph.body.inputs.len()).filter_map(offset).collect();
    emit::library(options, core, lowering, &plan)
}

/// What all the regions of a graph share.
struct Lowering<'a> {
    graph: &'a Graph,
    machines: Machines,
    arena: Arena,
    saves_ram: bool,
    copies_concatenations: bool,
    cores: usize,
    can_fail: bool,
    fed_inputs: Vec<usize>,
    max_step: Option<u64>,
    /// See [`select::weight_sharers`].
    weight_sharers: HashSet<ValueId>,
    /// The alignment of the arena, the state, and every buffer in them.
    align: usize,
    state_offsets: Vec<usize>,
    state_size: usize,
    /// The number of images in the regions that have been planned so far.
    images: Cell<usize>,
}

impl<'a> Lowering<'a> {
    fn new(graph: &'a Graph, core: &Core, options: &Options, longest_tile: f64) -> Self {
        let machines = Machines::new(graph, core, options, longest_tile);
        let machine = machines.overall();
        // The program's own code reads the model's inputs and outputs, and the tensors of external functions, so those
        // need their elements' alignment.
        let externals = graph.body.all_nodes().into_iter().filter(|node| matches!(node.op, Op::External(_)));
        let shared = externals.flat_map(|node| node.inputs.iter().chain(&node.outputs));
        let sizes = shared.chain(&graph.body.inputs).chain(&graph.body.outputs).map(|&id| graph[id].ty.element.bytes());
        let align = sizes.fold(if machine.pointer_bytes > 4 { 16 } else { 4 }, usize::max);
        let (state_offsets, bytes) = pack(graph.states.iter().map(|state| state.initial.data.len()), align);
        let state_size = if bytes == 0 { 0 } else { bytes + machine.profile.over_read };
        Self {
            graph,
            machines,
            arena: options.arena,
            saves_ram: options.saves_ram,
            copies_concatenations: options.probes.is_some() || !Concatenation::suits_in_place(graph),
            cores: options.cores,
            can_fail: !graph.faults().is_empty(),
            fed_inputs: options.fed_inputs.clone(),
            max_step: options.max_step,
            weight_sharers: select::weight_sharers(graph),
            align,
            state_offsets,
            state_size,
            images: Cell::new(0),
        }
    }

    fn plan(&self, region: &Region, ports: Ports) -> Result<Plan, Error> {
        let machine = self.machines.overall();
        let mut networks: Vec<Network> = Vec::new();
        let choices =
            if self.copies_concatenations { &[Concatenation::Copied] } else { Concatenation::choices(region) };
        let saves_arena = matches!(self.arena, Arena::Small | Arena::Within(_));
        let dense_inputs = if saves_arena { DenseInput::choices(self.graph, region) } else { &[DenseInput::Whole] };
        for (&concatenation, &dense_input) in
            dense_inputs.iter().flat_map(|dense| choices.iter().map(move |each| (each, dense)))
        {
            let network = select::network(self, region, ports, concatenation, dense_input)?;
            let reordered = plan::reorder(&network);
            networks.push(network);
            networks.extend(reordered);
        }
        for layer in &networks[0].layers {
            self.images.update(|images| images + layer.footprint.images);
            if self.images.get() > MAX_IMAGES {
                return Err(Error::TooManyImages { node: layer.origin.to_string() });
            }
        }
        let arena = match (self.arena, ports) {
            (Arena::Within(_), Ports::Cells(_)) => Arena::Small,
            (arena, _) => arena,
        };
        let plan = plan::best(&networks, machine, arena);
        if plan.memory.arena_size > MAX_ARENA {
            return Err(Error::ArenaTooLarge { node: plan.memory.peak_layer, bytes: plan.memory.arena_size });
        }
        plan::check(&plan, machine).map_err(Error::BadPlan)?;
        Ok(plan)
    }
}

/// Lays out buffers of these sizes one after another. Returns their offsets and the total size.
fn pack(sizes: impl Iterator<Item = usize>, align: usize) -> (Vec<usize>, usize) {
    let mut end = 0;
    let place = |size: usize| {
        let start = end;
        end += size.next_multiple_of(align);
        start
    };
    (sizes.map(place).collect(), end)
}
