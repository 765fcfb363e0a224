//! Moves the buffers with the most accesses for each byte from the arena to a second, faster area.
//!
//! The stages and their calls stay as they are. Each area is laid out as the arena of a network in which the other
//! area's tensors take no room, and the two layouts are then merged.

use std::ops::Range;

use tinsmith_target::FastArea;

use super::lifetimes::Lifetimes;
use super::stage::{MOVE_CYCLES, Stage};
use super::{Plan, Step, WORTHWHILE_SAVING, arena};
use crate::Arena;
use crate::accesses::Accesses;
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Home, Network, Space, TensorId};

/// An output cannot overwrite an input in the other area, so two areas need more than one. Together they may exceed it
/// by this fraction and by these bytes.
const GROWTH_DIVISOR: usize = 9;
const GROWTH_BYTES: usize = 320;

/// What can move to the fast area.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Tensor(TensorId),
    /// The scratch of this layer.
    Scratch(usize),
}

/// What one area holds.
struct Contents {
    /// The tensors that it holds have the arena as their home.
    network: Network,
    /// A layer whose scratch is in the other area has none here.
    variants: Vec<Variant>,
    /// For each stage: the bytes that are live when it starts, and those that it adds.
    held: Vec<usize>,
    added: Vec<usize>,
}

impl Contents {
    fn peak(&self) -> usize {
        self.held.iter().zip(&self.added).map(|(held, added)| held + added).max().unwrap_or(0)
    }
}

/// A plan's buffers, divided between the areas.
struct Division<'a> {
    plan: &'a Plan,
    machine: &'a Machine,
    lifetimes: Lifetimes,
    /// The layers of each stage.
    stages: Vec<Range<usize>>,
    /// Indexed by [`Space`].
    areas: [Contents; 2],
}

/// Returns the plan with a fast area of at most `limit` bytes, unless nothing fits there.
pub fn with_fast_area(plan: Plan, machine: &Machine, accesses: &[Accesses], limit: usize, wanted: Arena) -> Plan {
    let size = plan.memory.arena_size;
    let most = size + size / GROWTH_DIVISOR + GROWTH_BYTES;
    let total = if let Arena::Within(limit) = wanted { limit.clamp(size, most) } else { most };
    let mut division = Division::new(&plan, machine);
    let items = division.items(accesses);
    let mut moved = division.choose(&items, [total, limit]);
    // A layout takes more than its peak if that would need too many moves.
    while let Some(&(last, _)) = moved.last() {
        let mut divided = division.lay_out([total, limit]);
        let fast = divided.memory.fast.as_mut().expect("it was laid out");
        if fast.size <= limit {
            let [arena_moves, fast_moves] = Space::BOTH.map(|space| move_accesses(&divided.stages, machine, space));
            let all: f64 = accesses.iter().enumerate().map(|(layer, own)| planned(&plan, layer, own)).sum();
            let own: f64 = moved.iter().map(|&(_, accesses)| accesses).sum();
            fast.access_share = (1000.0 * (own + fast_moves) / (all + arena_moves + fast_moves)).round() / 1000.0;
            return divided;
        }
        division.place(last, Space::Arena);
        moved.pop();
    }
    plan
}

/// Each word that is moved takes a load and a store.
fn move_accesses(stages: &[Vec<Step>], machine: &Machine, wanted: Space) -> f64 {
    let len = |step: &Step| match *step {
        Step::Move { space, len, .. } if space == wanted => len,
        _ => 0,
    };
    (2 * stages.iter().flatten().map(len).sum::<usize>() / machine.profile.word_bytes) as f64
}

/// Each of a layer's buffers, with its accesses to that one.
fn by_item(plan: &Plan, index: usize, accesses: &Accesses) -> Vec<(Item, f64)> {
    let layer = &plan.network.layers[index];
    let operands = layer.inputs.iter().zip(&accesses.inputs).chain([(&layer.output, &accesses.output)]);
    let in_arena = operands.filter(|(operand, _)| plan.network.tensors[operand.tensor.0].is_in_arena());
    let scratch = (plan.steppings[index].variant.scratch > 0).then_some((Item::Scratch(index), accesses.scratch));
    in_arena.map(|(operand, &count)| (Item::Tensor(operand.tensor), count)).chain(scratch).collect()
}

fn planned(plan: &Plan, layer: usize, accesses: &Accesses) -> f64 {
    by_item(plan, layer, accesses).iter().map(|&(_, count)| count).sum()
}

impl<'a> Division<'a> {
    /// Everything starts in the arena.
    fn new(plan: &'a Plan, machine: &'a Machine) -> Self {
        let layers = |steps: &Vec<Step>| {
            let all =
                steps.iter().filter_map(|step| if let Step::Run { call, .. } = step { Some(call.layer) } else { None });
            Some(all.clone().min()?..all.max()? + 1)
        };
        let (stages, lifetimes) =
            (Vec::from_iter(plan.stages.iter().filter_map(layers)), Lifetimes::new(&plan.network));
        let (variants, none) = (Vec::from_iter(plan.steppings.iter().map(|each| each.variant)), vec![0; stages.len()]);
        let mut network = Network { inputs: Vec::new(), outputs: Vec::new(), ..plan.network.clone() };
        network.tensors.iter_mut().filter(|each| each.is_in_arena()).for_each(|each| each.home = Home::Fast);
        let without_scratch = variants.iter().map(|&variant| Variant { scratch: 0, ..variant }).collect();
        let fast = Contents { network, variants: without_scratch, held: none.clone(), added: none.clone() };
        let held = stages.iter().map(|layers| lifetimes.bytes_before[layers.start]).collect();
        let arena = Contents { network: plan.network.clone(), variants, held, added: none };
        let mut this = Self { plan, machine, lifetimes, stages, areas: [arena, fast] };
        (0..this.stages.len()).for_each(|stage| this.survey(stage));
        this
    }

    fn stage(&self, space: Space, lifetimes: &Lifetimes, stage: usize) -> Stage {
        let (area, layers) = (&self.areas[space as usize], self.stages[stage].clone());
        Stage::new(&area.network, self.machine, lifetimes, layers.start, area.variants[layers].to_vec())
    }

    fn survey(&mut self, stage: usize) {
        let before = self.lifetimes.bytes_before[self.stages[stage].start];
        for space in Space::BOTH {
            self.areas[space as usize].added[stage] = self.stage(space, &self.lifetimes, stage).bytes - before;
        }
    }

    fn stage_of(&self, layer: usize) -> usize {
        self.stages.partition_point(|layers| layers.end <= layer)
    }

    /// What may move, with its accesses. Those with the most for each byte come first. Inputs and outputs stay in the
    /// arena, where the header says that they are.
    fn items(&self, accesses: &[Accesses]) -> Vec<(Item, f64)> {
        let network = &self.plan.network;
        let mut sizes = Vec::from_iter((0..network.tensors.len()).map(|tensor| network.size(TensorId(tensor))));
        for stage in 0..self.stages.len() {
            let row_buffers = self.stage(Space::Arena, &self.lifetimes, stage).workspace.row_buffers;
            row_buffers.into_iter().for_each(|(tensor, place)| sizes[tensor.0] = place.len());
        }
        let (mut tensors, mut items) = (vec![0.0; sizes.len()], Vec::new());
        for (item, count) in accesses.iter().enumerate().flat_map(|(layer, own)| by_item(self.plan, layer, own)) {
            match item {
                Item::Tensor(tensor) => tensors[tensor.0] += count,
                Item::Scratch(_) => items.push((item, count)),
            }
        }
        let is_inner =
            |&tensor: &usize| !self.lifetimes.uses[tensor].is_output && !network.inputs.contains(&TensorId(tensor));
        items.extend((0..sizes.len()).filter(is_inner).map(|tensor| (Item::Tensor(TensorId(tensor)), tensors[tensor])));
        items.retain(|&(_, count)| count > 0.0);
        let density = |&(item, count): &(Item, f64)| match item {
            Item::Tensor(tensor) => count / sizes[tensor.0] as f64,
            Item::Scratch(layer) => count / self.plan.steppings[layer].variant.scratch as f64,
        };
        items.sort_by(|a, b| density(b).total_cmp(&density(a)));
        items
    }

    /// Moves an item from the other area to this one.
    fn place(&mut self, item: Item, to: Space) {
        let (first, last) = match item {
            Item::Scratch(layer) => (layer, layer),
            Item::Tensor(tensor) => {
                (self.lifetimes.first_writer(tensor).expect("inputs stay"), self.lifetimes.last_user(tensor))
            }
        };
        let [first, last] = [first, last].map(|layer| self.stage_of(layer));
        for (space, area) in Space::BOTH.into_iter().zip(&mut self.areas) {
            match item {
                Item::Scratch(layer) => {
                    area.variants[layer].scratch =
                        if space == to { self.plan.steppings[layer].variant.scratch } else { 0 };
                }
                Item::Tensor(tensor) => {
                    let size = self.plan.network.size(tensor);
                    area.network.tensors[tensor.0].home = if space == to { Home::Arena } else { Home::Fast };
                    for held in &mut area.held[first + 1..last + 1] {
                        *held = if space == to { *held + size } else { *held - size };
                    }
                }
            }
        }
        self.survey(first);
        if last > first {
            self.survey(last);
        }
    }

    /// Whether both areas together, and the fast one alone, are within these sizes.
    fn fits(&self, [total, limit]: [usize; 2]) -> bool {
        let [arena, fast] = self.areas.each_ref().map(|area| area.peak() + self.machine.profile.over_read);
        arena.saturating_add(fast) <= total && fast <= limit
    }

    /// Moves an item to the fast area if it fits there.
    fn try_move(&mut self, item: Item, sizes: [usize; 2]) -> bool {
        self.place(item, Space::Fast);
        let fits = self.fits(sizes);
        if !fits {
            self.place(item, Space::Arena);
        }
        fits
    }

    /// Moves as many of the items as fit, and returns those.
    fn choose(&mut self, items: &[(Item, f64)], sizes @ [_, limit]: [usize; 2]) -> Vec<(Item, f64)> {
        // The total rises while only some of the tensors that overwrite each other have moved. So it is ignored at first.
        let (mut moved, mut kept) = (Vec::new(), 0);
        for &item in items {
            if self.try_move(item.0, [usize::MAX, limit]) {
                moved.push(item);
                kept = if self.fits(sizes) { moved.len() } else { kept };
            }
        }
        moved.drain(kept..).for_each(|(item, _)| self.place(item, Space::Arena));
        let rest = Vec::from_iter(items.iter().filter(|item| !moved.contains(item)));
        moved.extend(rest.into_iter().filter(|(item, _)| self.try_move(*item, sizes)));
        moved
    }

    /// Lays out one area. It takes up to `room` bytes if that spares many moves.
    fn lay_out_area(&self, space: Space, room: usize) -> Plan {
        let (network, machine) = (&self.areas[space as usize].network, self.machine);
        let lifetimes = Lifetimes::new(network);
        let stages = Vec::from_iter((0..self.stages.len()).map(|stage| self.stage(space, &lifetimes, stage)));
        let roomy = room.saturating_sub(machine.profile.over_read) / network.align * network.align;
        let [tight, roomy] = [0, roomy].map(|size| arena::lay_out(network, machine, &stages, size));
        let saved = MOVE_CYCLES * (tight.moved_words(machine) - roomy.moved_words(machine));
        if saved > WORTHWHILE_SAVING * stages.iter().map(|stage| stage.cycles).sum::<f64>() { roomy } else { tight }
    }

    fn lay_out(&self, [total, limit]: [usize; 2]) -> Plan {
        let least_arena = self.areas[Space::Arena as usize].peak() + self.machine.profile.over_read;
        let fast = self.lay_out_area(Space::Fast, limit.min(total.saturating_sub(least_arena)));
        let mut plan = self.lay_out_area(Space::Arena, total.saturating_sub(fast.memory.arena_size));
        for (own, other) in
            plan.steppings.iter_mut().zip(&fast.steppings).filter(|(_, other)| other.variant.scratch > 0)
        {
            *own = super::Stepping { scratch_space: Space::Fast, ..*other };
        }
        for (steps, others) in plan.stages.iter_mut().zip(fast.stages) {
            *steps = merged(&plan.network, std::mem::take(steps), others);
        }
        plan.memory.fast =
            Some(FastArea { size: fast.memory.arena_size, access_share: 0.0, buffers: fast.memory.buffers });
        plan
    }
}

/// Merges a stage's steps in the two layouts. They have the same calls, and each has its own moves.
fn merged(network: &Network, in_arena: Vec<Step>, in_fast: Vec<Step>) -> Vec<Step> {
    let (mut steps, mut in_fast) = (Vec::new(), in_fast.into_iter());
    for mut step in in_arena {
        if let Step::Run { call, inputs, output } = &mut step {
            let layer = &network.layers[call.layer];
            for other in in_fast.by_ref() {
                match other {
                    Step::Move { to, from, len, .. } => steps.push(Step::Move { space: Space::Fast, to, from, len }),
                    Step::Run { inputs: fast_inputs, output: fast_output, .. } => {
                        let addresses = inputs.iter_mut().zip(fast_inputs).chain([(&mut *output, fast_output)]);
                        let operands = layer.inputs.iter().chain([&layer.output]).zip(addresses);
                        let moved =
                            operands.filter(|(operand, _)| network.tensors[operand.tensor.0].home == Home::Fast);
                        moved.for_each(|(_, (address, fast))| *address = fast);
                        break;
                    }
                }
            }
        }
        steps.push(step);
    }
    steps
}
