//! Finds the values that can be written straight into a concatenation.

use std::collections::HashMap;

use tinsmith_graph::{Graph, Node, Op, Region, ValueId};

use super::kernels::is_global;
use super::only_changes_sign;
use crate::kernels::run_bytes;

/// The limit on the contiguous runs of bytes that a graph's concatenations interleave. The plan's checker tracks each
/// run that is written in place.
const MAX_INTERLEAVED_RUNS: usize = 1 << 22;

/// Writing the parts of a concatenation in place saves a copy, but the whole must then exist from the first part on.
/// Which needs less memory depends on the network, so the planner is given both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Concatenation {
    InPlace,
    Copied,
}

impl Concatenation {
    /// Whether a graph's concatenations are small enough to be tried in place.
    pub fn suits_in_place(graph: &Graph) -> bool {
        let runs = graph.body.all_nodes().into_iter().map(|node| match node.op {
            Op::Concat(axis) => node.inputs.len() * graph[node.outputs[0]].ty.shape[..axis].iter().product::<usize>(),
            _ => 0,
        });
        runs.sum::<usize>() <= MAX_INTERLEAVED_RUNS
    }

    pub fn choices(region: &Region) -> &'static [Self] {
        let any = region.nodes.iter().any(|node| matches!(node.op, Op::Concat(_)));
        // A region with nested regions gets one choice, because each choice would plan them again, at every depth.
        if any && region.nodes.iter().all(|node| node.op.regions().is_empty()) {
            &[Self::InPlace, Self::Copied]
        } else {
            &[Self::Copied]
        }
    }
}

/// A value's place within the concatenation that it is a part of.
#[derive(Clone, Copy)]
pub struct Part {
    pub whole: ValueId,
    pub index: usize,
    pub offset: usize,
    /// The distance between the part's pixels in bytes, if the other parts lie between them.
    pub pitch: Option<usize>,
}

/// The values that their kernels can write straight into a concatenation.
pub fn parts(graph: &Graph, region: &Region) -> HashMap<ValueId, Part> {
    let nodes = &region.nodes;
    let producers: HashMap<ValueId, &Node> =
        nodes.iter().flat_map(|node| node.outputs.iter().map(move |&id| (id, node))).collect();
    let mut reads: HashMap<ValueId, usize> = HashMap::new();
    nodes
        .iter()
        .flat_map(|node| &node.inputs)
        .chain(&region.outputs)
        .for_each(|&id| *reads.entry(id).or_default() += 1);

    let mut parts = HashMap::new();
    for node in nodes {
        let Op::Concat(axis) = node.op else { continue };
        let (whole, shape) = (node.outputs[0], &graph[node.outputs[0]].ty.shape);
        let mut offset = 0;
        for (index, &input) in node.inputs.iter().enumerate() {
            let part = Part { whole, index, offset, pitch: None };
            offset += run_bytes(&graph[input].ty, axis);
            let Some(producer) = producers.get(&input).filter(|_| !parts.contains_key(&input)) else { continue };
            let is_view = matches!(producer.op, Op::Reshape | Op::Slice(_))
                || !producer.op.is_pure()
                || only_changes_sign(graph, producer);
            let takes_pitch = match &producer.op {
                Op::Pool(pool) => !is_global(pool, &graph[producer.inputs[0]].ty),
                op => matches!(op, Op::Conv(_) | Op::MatMul(_)),
            };
            if shape[..axis].iter().all(|&size| size == 1) && part.offset.is_multiple_of(4) && !is_view {
                parts.insert(input, part);
            } else if axis + 1 == shape.len() && reads[&input] == 1 && takes_pitch {
                parts.insert(input, Part { pitch: Some(run_bytes(&graph[whole].ty, axis)), ..part });
            }
        }
    }
    parts
}
