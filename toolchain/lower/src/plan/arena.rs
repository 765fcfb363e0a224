//! Gives every buffer its address, in an arena whose size is the peak of the stages' needs.
//!
//! The arena fragments, because an overlapping output starts a little below its input and dead tensors leave holes.
//! When a stage does not fit, the live tensors are compacted. That always makes room, and costs a small part of a
//! layer's time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tinsmith_target::{Buffer, BufferKind};

use super::gaps::Gaps;
use super::lifetimes::Lifetimes;
use super::stage::{Overlap, Stage};
use super::{Plan, Step, Stepping};
use crate::Memory;
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Network, Operand, Space, TensorId};

/// With thousands of live tensors in a full arena, every stage could move them all. So the arena grows instead, once
/// the moves exceed this limit plus `MAX_MOVES_PER_TENSOR` for each tensor.
const MAX_MOVES: usize = 1 << 14;
const MAX_MOVES_PER_TENSOR: usize = 16;

struct Allocator<'a> {
    network: &'a Network,
    lifetimes: &'a Lifetimes,
    capacity: usize,
    /// Each live tensor's entry in `buffers`.
    live: BTreeMap<TensorId, usize>,
    /// The live tensors whose space has been removed from `gaps`, as pairs of the last user and the tensor.
    settled: BTreeSet<(usize, TensorId)>,
    gaps: Gaps,
    buffers: Vec<Buffer>,
    stage: usize,
}

/// Where a stage's workspace and outputs go.
struct Placement {
    workspace: usize,
    outputs: Vec<(TensorId, usize)>,
}

/// The arena has at least `size` bytes, and more if the stages need them.
pub fn lay_out(network: &Network, machine: &Machine, stages: &[Stage], size: usize) -> Plan {
    let lifetimes = Lifetimes::new(network);
    let least = peak_stage(stages).map_or(lifetimes.bytes_before[0], |stage| stage.bytes);
    let grow = |capacity: &usize| Some((capacity + capacity.div_ceil(16)).next_multiple_of(network.align));
    let mut capacities = std::iter::successors(Some(least.max(size)), grow);
    capacities
        .find_map(|capacity| lay_out_within(network, &lifetimes, machine, stages, capacity))
        .expect("with room for every tensor, none moves")
}

fn peak_stage(stages: &[Stage]) -> Option<&Stage> {
    stages.iter().rev().max_by_key(|stage| stage.bytes)
}

/// Lays the stages out in `capacity` bytes. Returns `None` if that takes too many moves.
fn lay_out_within(
    network: &Network,
    lifetimes: &Lifetimes,
    machine: &Machine,
    stages: &[Stage],
    capacity: usize,
) -> Option<Plan> {
    let mut allocator = Allocator::new(network, lifetimes, capacity);
    let mut moves_left = MAX_MOVES + MAX_MOVES_PER_TENSOR * network.tensors.len();

    // The input that is overwritten first goes lowest, with the free space below it.
    let mut inputs = network.inputs.clone();
    inputs.sort_by_key(|&input| {
        stages.first().and_then(|stage| stage.overlap).is_some_and(|overlap| overlap.input == input)
    });
    let mut top = capacity;
    for input in inputs {
        top -= network.size(input);
        allocator.occupy(input, top);
        allocator.settle(input);
    }
    let input_offsets = network.inputs.iter().map(|&input| allocator.address(input)).collect();

    let (mut steppings, mut steps) = (Vec::new(), Vec::new());
    for (index, stage) in stages.iter().enumerate() {
        allocator.stage = index;
        let next_overlap =
            stages.get(index + 1).filter(|next| next.bytes_apart > capacity).and_then(|next| next.overlap);
        let wants_room_below = next_overlap.map(|overlap| overlap.input);
        let mut moves = Vec::new();
        let placement = allocator.find_room(stage, wants_room_below).unwrap_or_else(|| {
            moves = allocator.compact(stage.overlap.map(|overlap| overlap.input));
            allocator.find_room(stage, wants_room_below).expect("the capacity is enough for every stage")
        });
        moves_left = moves_left.checked_sub(moves.len())?;
        allocator.enter(stage, &placement);
        moves.extend(allocator.steps(stage, placement.workspace));
        steps.push(moves);
        let stepping = |(&variant, scratch): (&Variant, &Range<usize>)| Stepping {
            variant,
            scratch_space: Space::Arena,
            scratch_offset: placement.workspace + scratch.start,
        };
        steppings.extend(stage.variants.iter().zip(&stage.workspace.scratch).map(stepping));
        allocator.leave(stage);
    }
    allocator.live.values().for_each(|&buffer| allocator.buffers[buffer].last_stage = allocator.stage);

    let memory = Memory {
        arena_size: capacity + machine.profile.over_read,
        arena_align: network.align,
        state_size: 0,
        input_offsets,
        output_offsets: network
            .outputs
            .iter()
            .map(|(output, _)| allocator.address(output.tensor) + output.offset)
            .collect(),
        peak_layer: peak_stage(stages)
            .map_or_else(|| "the inputs".to_owned(), |stage| describe(network, &stage.layers)),
        buffers: allocator.buffers,
        fast: None,
    };
    Some(Plan { network: network.clone(), steppings, stages: steps, memory })
}

fn describe(network: &Network, layers: &Range<usize>) -> String {
    let [first, last] = [layers.start, layers.end - 1].map(|layer| &network.layers[layer].origin);
    if layers.len() == 1 { first.to_string() } else { format!("{first} to {last}") }
}

impl<'a> Allocator<'a> {
    fn new(network: &'a Network, lifetimes: &'a Lifetimes, capacity: usize) -> Self {
        let (live, settled, mut gaps, buffers): (_, _, Gaps, _) = Default::default();
        gaps.free(0..capacity);
        Self { network, lifetimes, capacity, live, settled, gaps, buffers, stage: 0 }
    }

    fn address(&self, tensor: TensorId) -> usize {
        self.buffers[self.live[&tensor]].offset
    }

    fn place(&self, tensor: TensorId) -> Range<usize> {
        self.address(tensor)..self.address(tensor) + self.network.size(tensor)
    }

    fn record(&mut self, name: String, kind: BufferKind, offset: usize, size: usize) {
        self.buffers.push(Buffer { name, kind, offset, size, first_stage: self.stage, last_stage: self.stage });
    }

    fn occupy(&mut self, tensor: TensorId, offset: usize) {
        self.live.insert(tensor, self.buffers.len());
        let storage = &self.network.tensors[tensor.0];
        self.record(storage.name.clone(), BufferKind::Tensor, offset, storage.bytes);
    }

    fn settle(&mut self, tensor: TensorId) {
        self.gaps.take(self.place(tensor));
        self.settled.insert((self.lifetimes.last_user(tensor), tensor));
    }

    /// Frees the settled tensors that no layer from this one on uses.
    fn retire(&mut self, layer: usize) {
        while let Some(&(_, tensor)) = self.settled.first().filter(|(last_user, _)| *last_user < layer) {
            self.settled.pop_first();
            self.gaps.free(self.place(tensor));
            let buffer = self.live.remove(&tensor).expect("it is live");
            self.buffers[buffer].last_stage = self.stage;
        }
    }

    /// Ends a stage. An output's space can be taken from `gaps` only after the input that it overlaps has been freed.
    fn leave(&mut self, stage: &Stage) {
        self.retire(stage.layers.end);
        stage.outputs.iter().for_each(|&output| self.settle(output));
        self.retire(stage.layers.end);
    }

    fn find_room(&mut self, stage: &Stage, wants_room_below: Option<TensorId>) -> Option<Placement> {
        [None, stage.overlap].into_iter().find_map(|overlap| {
            let mut taken = Vec::new();
            let placement = self.fit(stage, overlap, wants_room_below, &mut taken);
            taken.into_iter().for_each(|place| self.gaps.free(place));
            placement
        })
    }

    /// Tries to place a stage's outputs and workspace. It adds each range that it takes from `gaps` to `taken`, even if
    /// it fails.
    fn fit(
        &mut self,
        stage: &Stage,
        overlap: Option<Overlap>,
        wants_room_below: Option<TensorId>,
        taken: &mut Vec<Range<usize>>,
    ) -> Option<Placement> {
        let mut claim = |gaps: &mut Gaps, start: usize, size: usize| {
            gaps.take(taken.push_mut(start..start + size).clone());
            start
        };
        let mut outputs = Vec::new();
        if let Some(Overlap { output, input, lead }) = overlap {
            let below = Some(self.gaps.below(self.address(input))).filter(|gap| gap.len() >= lead)?;
            outputs.push((output, claim(&mut self.gaps, below.end - lead, lead)));
        }
        // Tensors are placed towards the ends of the arena, which keeps the free space contiguous.
        let mut take = |size: usize, high: bool| {
            let gap = if high { self.gaps.highest(size) } else { self.gaps.tightest(size) }?;
            let at_end = high || gap.start > 0 || gap.end == self.capacity;
            Some(claim(&mut self.gaps, if at_end { gap.end - size } else { gap.start }, size))
        };
        for &output in stage.outputs.iter().filter(|&&output| overlap.is_none_or(|overlap| overlap.output != output)) {
            outputs.push((output, take(self.network.size(output), wants_room_below == Some(output))?));
        }
        let workspace = if stage.workspace.size == 0 { 0 } else { take(stage.workspace.size, false)? };
        Some(Placement { workspace, outputs })
    }

    /// Moves the live tensors so that all the free space is just below `lowest_above`, or else at the bottom of the
    /// arena.
    fn compact(&mut self, lowest_above: Option<TensorId>) -> Vec<Step> {
        let mut tensors = Vec::from_iter(self.live.iter().map(|(&id, &buffer)| (self.buffers[buffer].offset, id)));
        tensors.sort_unstable();
        let (below, above) =
            tensors.split_at(tensors.iter().position(|&(_, tensor)| Some(tensor) == lowest_above).unwrap_or(0));
        let (mut bottom, mut top, mut moves) = (0, self.capacity, Vec::new());
        for &(from, tensor) in below {
            moves.extend((from != bottom).then(|| self.relocate(tensor, bottom)));
            bottom += self.network.size(tensor);
        }
        for &(from, tensor) in above.iter().rev() {
            top -= self.network.size(tensor);
            moves.extend((from != top).then(|| self.relocate(tensor, top)));
        }
        moves
    }

    /// Moves a tensor before the current stage starts.
    fn relocate(&mut self, tensor: TensorId, to: usize) -> Step {
        let place = self.place(tensor);
        self.buffers[self.live[&tensor]].last_stage = self.stage.saturating_sub(1);
        self.gaps.free(place.clone());
        self.occupy(tensor, to);
        self.settle(tensor);
        Step::Move { space: Space::Arena, to, from: place.start, len: place.len() }
    }

    fn enter(&mut self, stage: &Stage, placement: &Placement) {
        for &(tensor, offset) in &placement.outputs {
            self.occupy(tensor, offset);
        }
        let network = self.network;
        let rows = |tensor: &TensorId| (format!("rows of {}", network.tensors[tensor.0].name), BufferKind::Rows);
        let scratch = |layer: usize| (format!("scratch of {}", network.layers[layer].origin), BufferKind::Scratch);
        let row_buffers = stage.workspace.row_buffers.iter().map(|(tensor, place)| (rows(tensor), place));
        let scratches = stage.layers.clone().map(scratch).zip(&stage.workspace.scratch);
        for ((name, kind), place) in row_buffers.chain(scratches).filter(|(_, place)| !place.is_empty()) {
            self.record(name, kind, placement.workspace + place.start, place.len());
        }
    }

    fn steps(&self, stage: &Stage, workspace: usize) -> Vec<Step> {
        // For each streamed tensor, this is the offset in the tensor of its row buffer's first byte.
        let mut starts: BTreeMap<TensorId, usize> =
            stage.workspace.row_buffers.keys().map(|&tensor| (tensor, 0)).collect();
        let mut steps = Vec::new();
        for (index, call) in stage.calls.iter().enumerate() {
            let layer = &self.network.layers[call.layer];
            if let Some(slide) = stage.workspace.slides.get(&index) {
                let to = workspace + stage.workspace.row_buffers[&layer.output.tensor].start;
                let before = starts.insert(layer.output.tensor, slide.start).expect("only row buffers slide");
                steps.extend((slide.kept > 0).then_some(Step::Move {
                    space: Space::Arena,
                    to,
                    from: to + slide.start - before,
                    len: slide.kept,
                }));
            }
            let locate = |operand: &Operand| match stage.workspace.row_buffers.get(&operand.tensor) {
                Some(buffer) => {
                    (workspace + buffer.start + operand.offset).cast_signed() - starts[&operand.tensor].cast_signed()
                }
                None if self.live.contains_key(&operand.tensor) => {
                    (self.address(operand.tensor) + operand.offset).cast_signed()
                }
                None => operand.offset.cast_signed(),
            };
            steps.push(Step::Run {
                call: call.clone(),
                inputs: layer.inputs.iter().map(locate).collect(),
                output: locate(&layer.output),
            });
        }
        steps
    }
}
