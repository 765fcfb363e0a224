//! A model in its file's own terms, for people to read.

use std::collections::HashMap;

use tinsmith_graph::{Graph, Origin};
use tinsmith_reference::{Macs, expanded};

use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub inputs: Vec<OutlineTensor>,
    pub outputs: Vec<OutlineTensor>,
    /// The nodes of the main graph, in the file's order.
    pub nodes: Vec<OutlineNode>,
    /// For each output, the node that writes it, if one does.
    pub output_nodes: Vec<Option<usize>>,
    /// The size of the constants that the nodes read, each counted once.
    pub weight_bytes: u64,
    /// Why the model cannot be imported.
    pub refusal: Option<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutlineTensor {
    pub name: String,
    /// The element type's name, which is NumPy's where it has one.
    pub element: String,
    pub shape: Vec<i64>,
    /// The scale and the zero point, if one pair holds for the whole tensor.
    pub quantization: Option<(f32, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutlineNode {
    /// The origin that the imported graph's nodes have for it.
    pub origin: Origin,
    pub operator: String,
    /// The earlier nodes, and the model's inputs, whose tensors it reads.
    pub source_nodes: Vec<usize>,
    pub source_inputs: Vec<usize>,
    pub outputs: Vec<OutlineTensor>,
    /// The MACs. They are unknown for an unsupported operator, unless it is a convolution or a matrix product.
    pub macs: Option<u64>,
    /// False if the MACs depend on the data. A loop then counts as one iteration, and a branch as its costlier side.
    pub macs_are_exact: bool,
    /// The total size of its constant operands.
    pub weight_bytes: u64,
    /// False for the nodes that the refusal names.
    pub supported: bool,
}

impl Outline {
    /// The position of each node, by its origin.
    pub fn positions(&self) -> HashMap<&Origin, usize> {
        self.nodes.iter().map(|node| &node.origin).zip(0..).collect()
    }

    /// Gives each node the MACs of all that it became in the graph.
    pub(crate) fn count_macs(&mut self, graph: &Graph) {
        let (positions, mut counts) = (self.positions(), vec![(0_u64, true); self.nodes.len()]);
        for each in Macs::of(&expanded(graph)).nodes {
            let mut origins =
                each.path.iter().rev().flat_map(|node| [Some(&node.origin), node.provenance.caller.as_ref()]);
            if let Some(&position) = origins.find_map(|origin| positions.get(origin?)) {
                let (macs, are_exact) = &mut counts[position];
                (*macs, *are_exact) = (macs.saturating_add(each.macs), *are_exact && each.is_exact);
            }
        }
        for (node, (macs, are_exact)) in self.nodes.iter_mut().zip(counts) {
            (node.macs, node.macs_are_exact) = (Some(macs), are_exact);
        }
    }
}
