//! Removes channels that training left useless. A value's channels are the indices of its last axis.
//!
//! A forward sweep bounds each channel, and [`fold_constant`] folds the constant ones into their readers' biases, which
//! leaves them unread. A backward sweep then finds every unread channel, and [`remove_unread`] removes it. Neither
//! changes a channel that is still read, so the bounds need no second sweep.

mod constant;
mod filters;
mod intervals;
mod layout;
mod unread;

use tinsmith_graph::{Graph, Node, Op, ValueId};

/// These passes skip a graph whose values have more channels than this in all. Each channel needs a bound and a flag,
/// and a flat tensor has as many channels as elements.
const MAX_CHANNELS: usize = 1 << 24;

pub(crate) fn fold_constant(graph: &mut Graph) {
    if is_small_enough(graph) {
        constant::fold(graph);
    }
}

pub(crate) fn remove_unread(graph: &mut Graph) {
    if is_small_enough(graph) {
        unread::remove(graph);
    }
}

fn is_small_enough(graph: &Graph) -> bool {
    let computed = (0..graph.values.len()).map(ValueId).filter(|&id| graph[id].constant.is_none());
    computed.map(|id| channel_count(graph, id)).sum::<usize>() <= MAX_CHANNELS
}

pub fn channel_count(graph: &Graph, id: ValueId) -> usize {
    graph[id].ty.shape.last().copied().unwrap_or(1)
}

/// The operands whose channel `c` affects only the result's channel `c`.
fn channelwise_operands(graph: &Graph, node: &Node) -> Vec<ValueId> {
    let is_channel_axis = |axis: usize| axis + 1 == graph[node.outputs[0]].ty.shape.len();
    let operands = match &node.op {
        _ if node.outputs.iter().any(|&id| graph[id].ty.element.bytes() > 1) => &[],
        Op::Add(_) | Op::Concat(_) | Op::Pad(_) | Op::Pool(_) | Op::Reshape => &node.inputs[..],
        Op::Lookup => &node.inputs[..1],
        Op::Reduce(reduce) if !reduce.axes.iter().any(|&axis| is_channel_axis(axis)) => &node.inputs[..],
        Op::Slice(slice) if slice.steps.last() == Some(&1) => &node.inputs[..],
        Op::Reduce(_) | Op::Slice(_) | Op::Conv(_) | Op::MatMul(_) | Op::Softmax(_) => &[],
        Op::Quantize | Op::Dequantize | Op::Formula(_) | Op::Scheduled(_) | Op::Update(_) | Op::Transpose(_) => &[],
        Op::Composite(_) => &[],
        Op::ReadState(_) | Op::WriteState(_) | Op::Require(_) | Op::External(_) | Op::If { .. } | Op::While { .. } => {
            &[]
        }
    };
    // Where the count differs, channels are broadcast, joined, padded, regrouped or cut.
    operands.iter().copied().filter(|&id| channel_count(graph, id) == channel_count(graph, node.outputs[0])).collect()
}
