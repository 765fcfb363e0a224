//! Finds the channels that no output depends on, and cuts them out.

use std::collections::HashSet;

use tinsmith_graph::{Conv, Finish, Graph, Node, Op, Quantization, Region, Tensor, ValueId};

use super::filters::Filters;
use super::layout::{Masks, kept_channels};
use super::{channel_count, channelwise_operands};
use crate::rewrite::each_region;

pub(super) fn remove(graph: &mut Graph) {
    // A convolution that is left with one group no longer ties its input to its result, so another round may remove
    // more.
    each_region(graph, |graph, region| while shrink(graph, region) {});
}

/// Tells whether any value lost a channel.
fn shrink(graph: &mut Graph, region: &mut Region) -> bool {
    let read = read_channels(graph, region);
    let kept = kept_channels(graph, region, &read);
    for node in &mut region.nodes {
        clear_unread_filters(graph, node, &read);
        cut_constants(graph, node, &kept);
    }
    for id in region.nodes.iter().flat_map(|node| &node.outputs) {
        if let Some((count, keep)) = graph[*id].ty.shape.last_mut().zip(kept.get(id)) {
            *count = retained(keep).count();
        }
    }
    !kept.is_empty()
}

/// Marks the channels that are read. A value has no entry if some reader needs all of it, in its present shape.
fn read_channels(graph: &Graph, region: &Region) -> Masks {
    let mut read = Masks::new();
    let mut whole: HashSet<ValueId> = region.outputs.iter().copied().collect();
    for node in region.nodes.iter().rev() {
        let results = node.outputs.first().filter(|id| !whole.contains(id)).and_then(|id| read.get(id)).cloned();
        let is_read = |channel: &usize| results.as_ref().is_none_or(|results| results[*channel]);
        let mut mark = |id: ValueId, channels: &mut dyn Iterator<Item = usize>| {
            let mask = read.entry(id).or_insert_with(|| vec![false; channel_count(graph, id)]);
            channels.for_each(|channel| mask[channel] = true);
        };
        if let Some(filters) = Filters::of(graph, node) {
            let terms = (0..filters.count()).filter(is_read).flat_map(|filter| filters.terms(filter));
            mark(
                node.inputs[0],
                &mut terms.filter(|term| filters.weights[term.index] != 0).map(|term| term.input_channel),
            );
            whole.extend(&node.inputs[1..]);
        } else {
            let channelwise = channelwise_operands(graph, node);
            for &id in &channelwise {
                mark(id, &mut (0..channel_count(graph, id)).filter(is_read));
            }
            whole.extend(node.inputs.iter().filter(|id| !channelwise.contains(id)));
        }
    }
    read.retain(|id, _| !whole.contains(id));
    read
}

/// Zeroes the filters of unread channels. Some of those are kept, to fill a block or because a tied value needs the
/// slot.
fn clear_unread_filters(graph: &mut Graph, node: &mut Node, read: &Masks) {
    if let Some(mut filters) = Filters::of(graph, node)
        && let Some(read) = read.get(&node.outputs[0])
    {
        (0..filters.count()).filter(|&filter| !read[filter]).for_each(|filter| filters.clear(filter, 0));
        filters.store(graph, node);
    }
}

/// Fits a node's constants and attributes to the channels that are kept.
fn cut_constants(graph: &mut Graph, node: &mut Node, kept: &Masks) {
    let [inputs, results] = [&node.inputs, &node.outputs].map(|ids| ids.first().and_then(|id| kept.get(id)));
    for operand in &mut node.inputs {
        if let Some(keep) = kept.get(operand) {
            cut_last_axis(graph, operand, keep);
        }
    }
    let (groups, rescale) = match &mut node.op {
        Op::Conv(Conv { groups, finish: Finish::Rescale(rescale), .. }) => {
            (Some(groups).filter(|groups| **groups > 1), rescale)
        }
        Op::MatMul(Finish::Rescale(rescale)) => (None, rescale),
        _ => return,
    };
    match (inputs, groups) {
        (Some(keep), Some(groups)) => *groups = *groups * retained(keep).count() / keep.len(),
        (Some(keep), None) => cut_last_axis(graph, &mut node.inputs[1], keep),
        (None, _) => {}
    }
    if let Some(keep) = results {
        rescale.multipliers = retained(keep).map(|filter| rescale.multipliers[filter]).collect();
        node.inputs[1..].iter_mut().for_each(|constant| cut(graph, constant, 0, keep));
    }
}

fn cut_last_axis(graph: &mut Graph, id: &mut ValueId, keep: &[bool]) {
    cut(graph, id, graph[*id].ty.shape.len() - 1, keep);
}

/// If an operand is a constant, replaces it by a copy with only some indices of one axis.
fn cut(graph: &mut Graph, id: &mut ValueId, axis: usize, keep: &[bool]) {
    let Some(Tensor { mut ty, data }) = graph.constant(*id) else { return };
    let run_len = ty.shape[axis + 1..].iter().product::<usize>() * ty.element.bytes();
    let runs = data.chunks(run_len).zip(keep.iter().cycle()).filter(|&(_, &keep)| keep);
    let data = runs.flat_map(|(run, _)| run).copied().collect();
    ty.shape[axis] = retained(keep).count();
    if let Some(Quantization::PerAxis { axis: scaled, scales }) = &mut ty.quantization
        && *scaled == axis
    {
        *scales = retained(keep).map(|index| scales[index]).collect();
    }
    *id = graph.add_constant(Tensor { ty, data });
}

fn retained(keep: &[bool]) -> impl Iterator<Item = usize> {
    (0..keep.len()).filter(|&index| keep[index])
}
