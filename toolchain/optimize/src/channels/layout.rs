//! Chooses the channels to keep, such that the shapes of neighbouring values still agree.
//!
//! The input and the result of a dense layer can shrink independently. Other nodes tie their operands and result into
//! one *family*, which shrinks as a whole. Each member's channels divide into the same number of *slots*, and a slot is
//! kept or removed in all members. A slot is one channel, unless a convolution has groups of several.

use std::collections::{BTreeMap, HashMap, HashSet};

use tinsmith_graph::{Conv, Graph, Op, Region, ValueId};

use super::filters::Filters;
use super::{channel_count, channelwise_operands};

/// Kernels work on this many channels at once, so a channel count that is a multiple of it is kept a multiple.
const CHANNEL_BLOCK: usize = 4;

/// A flag for each channel of some values.
pub(super) type Masks = HashMap<ValueId, Vec<bool>>;

/// The channels to keep, for the values that lose any. `read` has an entry for each value that is not read whole.
pub(super) fn kept_channels(graph: &Graph, region: &Region, read: &Masks) -> Masks {
    let mut ties: BTreeMap<ValueId, Vec<Tie>> = BTreeMap::new();
    // These are the values whose producer can leave channels out.
    let mut shrinkable = HashSet::new();
    for node in &region.nodes {
        let (tied, slots) = match node.op {
            _ if node.op.finish().is_some() && Filters::of(graph, node).is_none() => continue,
            Op::Conv(Conv { groups: 1, .. }) | Op::MatMul(_) => (Vec::new(), 0),
            Op::Conv(Conv { groups, .. }) => (vec![node.inputs[0]], groups),
            _ => match channelwise_operands(graph, node) {
                tied if tied.is_empty() => continue,
                tied => (tied, channel_count(graph, node.outputs[0])),
            },
        };
        let result = node.outputs[0];
        shrinkable.insert(result);
        ties.entry(result).or_default().extend(tied.iter().map(|&other| Tie { other, slots }));
        for operand in tied {
            ties.entry(operand).or_default().push(Tie { other: result, slots });
        }
    }

    let mut kept = Masks::new();
    while let Some(family) = Family::take(graph, &mut ties) {
        let can_shrink =
            |id: &ValueId| read.contains_key(id) && (shrinkable.contains(id) || graph[*id].constant.is_some());
        if family.members.iter().all(can_shrink) {
            kept.extend(family.kept_channels(read));
        }
    }
    kept
}

struct Tie {
    other: ValueId,
    /// The most slots that both values' channels can be divided into, such that each slot can be removed alone.
    slots: usize,
}

struct Family {
    members: Vec<ValueId>,
    slots: usize,
}

impl Family {
    /// Removes a value from `ties`, with all that are tied to it.
    fn take(graph: &Graph, ties: &mut BTreeMap<ValueId, Vec<Tie>>) -> Option<Self> {
        let (first, mut pending) = ties.pop_first()?;
        let mut family = Self { members: vec![first], slots: channel_count(graph, first) };
        while let Some(Tie { other, slots }) = pending.pop() {
            family.slots = gcd(family.slots, slots);
            if let Some(further) = ties.remove(&other) {
                family.members.push(other);
                pending.extend(further);
            }
        }
        Some(family)
    }

    fn kept_channels(&self, read: &Masks) -> Masks {
        let masks = || self.members.iter().map(|id| &read[id]);
        let width = |mask: &[bool]| mask.len() / self.slots;
        let is_read = |slot: usize| masks().any(|mask| mask[slot * width(mask)..][..width(mask)].contains(&true));
        let mut kept: Vec<bool> = (0..self.slots).map(is_read).collect();

        let needed = kept.iter().filter(|&&keep| keep).count();
        let fills_blocks = |slots: &usize| {
            masks().all(|mask| {
                (slots * width(mask)).is_multiple_of(CHANNEL_BLOCK) || !mask.len().is_multiple_of(CHANNEL_BLOCK)
            })
        };
        let Some(count) = (needed.max(1)..self.slots).find(fills_blocks) else { return Masks::new() };
        for spare in kept.iter_mut().filter(|keep| !**keep).take(count - needed) {
            *spare = true;
        }
        let channels = |mask: &[bool]| (0..mask.len()).map(|channel| kept[channel / width(mask)]).collect();
        self.members.iter().map(|&id| (id, channels(&read[&id]))).collect()
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
