//! Gives every buffer its address, in an arena that is no larger than the hungriest stage needs.
//!
//! Each overlap leaves its output a little lower than its input, and lifetimes leave holes. When a stage finds no
//! room, the live tensors are moved together. That always makes room, and costs a small part of a layer's time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::lifetimes::Lifetimes;
use super::stage::Stage;
use super::{Plan, Step, Stepping};
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Network, Operand, TensorId};
use crate::{Buffer, Memory};

struct Arena<'a> {
    network: &'a Network,
    capacity: usize,
    /// Each live tensor's entry in `buffers`.
    live: BTreeMap<TensorId, usize>,
    buffers: Vec<Buffer>,
    stage: usize,
}

/// Where a stage's workspace and outputs go.
struct Placement {
    workspace: usize,
    outputs: Vec<(TensorId, usize)>,
}

pub fn lay_out(network: &Network, machine: &Machine, stages: &[Stage]) -> Plan {
    let lifetimes = Lifetimes::new(network);
    let peak = stages.iter().rev().max_by_key(|stage| stage.bytes);
    let capacity = peak.map_or(lifetimes.bytes_before[0], |stage| stage.bytes);
    let mut arena = Arena { network, capacity, live: BTreeMap::new(), buffers: Vec::new(), stage: 0 };

    // The input that is overwritten first goes lowest, with the free space below it.
    let mut inputs = network.inputs.clone();
    inputs.sort_by_key(|&input| {
        stages.first().and_then(|stage| stage.overlap).is_some_and(|overlap| overlap.input == input)
    });
    let mut top = capacity;
    for input in inputs {
        top -= network.size(input);
        arena.occupy(input, top);
    }
    let input_offsets = network.inputs.iter().map(|&input| arena.address(input)).collect();

    let (mut steppings, mut steps) = (Vec::new(), Vec::new());
    for (index, stage) in stages.iter().enumerate() {
        arena.stage = index;
        let next_overlap =
            stages.get(index + 1).filter(|next| next.bytes_apart > capacity).and_then(|next| next.overlap);
        let wants_room_below = next_overlap.map(|overlap| overlap.input);
        let mut moves = Vec::new();
        let placement = arena.find_room(stage, wants_room_below).unwrap_or_else(|| {
            moves = arena.compact(stage.overlap.map(|overlap| overlap.input));
            arena.find_room(stage, wants_room_below).expect("the capacity is enough for every stage")
        });
        arena.enter(stage, &placement);
        moves.extend(arena.steps(stage, placement.workspace));
        steps.push(moves);
        let stepping = |(&variant, scratch): (&Variant, &Range<usize>)| Stepping {
            variant,
            scratch_offset: placement.workspace + scratch.start,
        };
        steppings.extend(stage.variants.iter().zip(&stage.workspace.scratch).map(stepping));
        arena.live.retain(|&tensor, _| lifetimes.last_user(tensor) >= stage.layers.end);
    }

    let memory = Memory {
        arena_size: capacity + machine.profile.over_read,
        arena_align: network.align,
        state_size: 0,
        input_offsets,
        output_offsets: network
            .outputs
            .iter()
            .map(|(output, _)| arena.address(output.tensor) + output.offset)
            .collect(),
        peak_layer: peak.map_or_else(|| "the inputs".to_owned(), |stage| describe(network, &stage.layers)),
        buffers: arena.buffers,
    };
    Plan { network: network.clone(), steppings, stages: steps, memory }
}

fn describe(network: &Network, layers: &Range<usize>) -> String {
    let [first, last] = [layers.start, layers.end - 1].map(|layer| &network.layers[layer].origin);
    if layers.len() == 1 { first.clone() } else { format!("{first} to {last}") }
}

impl Arena<'_> {
    fn address(&self, tensor: TensorId) -> usize {
        self.buffers[self.live[&tensor]].offset
    }

    fn place(&self, tensor: TensorId) -> Range<usize> {
        self.address(tensor)..self.address(tensor) + self.network.size(tensor)
    }

    fn record(&mut self, name: String, offset: usize, size: usize) {
        self.buffers.push(Buffer { name, offset, size, first_stage: self.stage, last_stage: self.stage });
    }

    fn occupy(&mut self, tensor: TensorId, offset: usize) {
        self.live.insert(tensor, self.buffers.len());
        let storage = &self.network.tensors[tensor.0];
        self.record(storage.name.clone(), offset, storage.bytes);
    }

    fn by_address(&self) -> Vec<TensorId> {
        let mut tensors: Vec<TensorId> = self.live.keys().copied().collect();
        tensors.sort_by_key(|&tensor| self.address(tensor));
        tensors
    }

    fn gaps(&self) -> Vec<Range<usize>> {
        let places: Vec<Range<usize>> = self.by_address().into_iter().map(|tensor| self.place(tensor)).collect();
        let starts = std::iter::once(0).chain(places.iter().map(|place| place.end));
        starts
            .zip(places.iter().map(|place| place.start).chain([self.capacity]))
            .map(|(start, end)| start..end)
            .collect()
    }

    fn find_room(&self, stage: &Stage, wants_room_below: Option<TensorId>) -> Option<Placement> {
        self.fit(stage, false, wants_room_below).or_else(|| self.fit(stage, true, wants_room_below))
    }

    fn fit(&self, stage: &Stage, overlaps: bool, wants_room_below: Option<TensorId>) -> Option<Placement> {
        let (mut gaps, mut outputs) = (self.gaps(), Vec::new());
        let overlap = stage.overlap.filter(|_| overlaps);
        if let Some(overlap) = overlap {
            let below =
                gaps.iter_mut().find(|gap| gap.end == self.address(overlap.input) && gap.len() >= overlap.lead)?;
            below.end -= overlap.lead;
            outputs.push((overlap.output, below.end));
        }
        // Tensors keep to the ends of the arena, which leaves the free space in one piece.
        let mut take = |size: usize, high: bool| {
            let gap = gaps
                .iter_mut()
                .rev()
                .filter(|gap| gap.len() >= size)
                .min_by_key(|gap| if high { 0 } else { gap.len() })?;
            if high || gap.start > 0 || gap.end == self.capacity {
                gap.end -= size;
                Some(gap.end)
            } else {
                gap.start += size;
                Some(gap.start - size)
            }
        };
        for &output in stage.outputs.iter().filter(|&&output| overlap.is_none_or(|overlap| overlap.output != output)) {
            outputs.push((output, take(self.network.size(output), wants_room_below == Some(output))?));
        }
        Some(Placement { workspace: take(stage.workspace.size, false)?, outputs })
    }

    /// Gathers all the free space just below `lowest_above`, or at the bottom.
    fn compact(&mut self, lowest_above: Option<TensorId>) -> Vec<Step> {
        let tensors = self.by_address();
        let (below, above) =
            tensors.split_at(tensors.iter().position(|&tensor| Some(tensor) == lowest_above).unwrap_or(0));
        let (mut bottom, mut top, mut targets) = (0, self.capacity, Vec::new());
        for &tensor in below {
            targets.push((tensor, bottom));
            bottom += self.network.size(tensor);
        }
        for &tensor in above.iter().rev() {
            top -= self.network.size(tensor);
            targets.push((tensor, top));
        }
        let mut moves = Vec::new();
        for (tensor, to) in targets {
            let place = self.place(tensor);
            if place.start != to {
                moves.push(Step::Move { to, from: place.start, len: place.len() });
                self.occupy(tensor, to);
            }
        }
        moves
    }

    fn enter(&mut self, stage: &Stage, placement: &Placement) {
        for &buffer in self.live.values() {
            self.buffers[buffer].last_stage = self.stage;
        }
        for &(tensor, offset) in &placement.outputs {
            self.occupy(tensor, offset);
        }
        let network = self.network;
        let windows = stage
            .workspace
            .windows
            .iter()
            .map(|(tensor, place)| (format!("rows of {}", network.tensors[tensor.0].name), place));
        let scratch = stage
            .layers
            .clone()
            .map(|layer| format!("scratch of {}", network.layers[layer].origin))
            .zip(&stage.workspace.scratch);
        for (name, place) in windows.chain(scratch).filter(|(_, place)| !place.is_empty()) {
            self.record(name, placement.workspace + place.start, place.len());
        }
    }

    fn steps(&self, stage: &Stage, workspace: usize) -> Vec<Step> {
        // The byte of each streamed tensor that its window starts at.
        let mut starts: BTreeMap<TensorId, usize> = stage.workspace.windows.keys().map(|&tensor| (tensor, 0)).collect();
        let mut steps = Vec::new();
        for (index, call) in stage.calls.iter().enumerate() {
            let layer = &self.network.layers[call.layer];
            if let Some(slide) = stage.workspace.slides.get(&index) {
                let to = workspace + stage.workspace.windows[&layer.output.tensor].start;
                let before = starts.insert(layer.output.tensor, slide.start).expect("only windows slide");
                steps.extend((slide.kept > 0).then_some(Step::Move {
                    to,
                    from: to + slide.start - before,
                    len: slide.kept,
                }));
            }
            let locate = |operand: &Operand| match stage.workspace.windows.get(&operand.tensor) {
                Some(window) => {
                    (workspace + window.start + operand.offset).cast_signed() - starts[&operand.tensor].cast_signed()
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
