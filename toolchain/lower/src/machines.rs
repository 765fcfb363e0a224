//! Which nodes get fast code, and which small code.

use std::rc::Rc;

use tinsmith_graph::{Graph, Node, Op};
use tinsmith_target::Core;

use crate::Options;
use crate::filter::depth_multiplier;
use crate::isa::Machine;

pub struct Machines {
    fast: Rc<Machine>,
    compact: Rc<Machine>,
    /// Nodes whose [`loss`] is below this get small code. A threshold treats equal nodes alike, so they can share their
    /// code.
    threshold: u64,
}

impl Machines {
    pub fn new(graph: &Graph, core: &Core, options: &Options, longest_tile: f64) -> Self {
        let mut losses: Vec<u64> = graph.body.all_nodes().into_iter().map(|node| loss(graph, node)).collect();
        losses.sort_unstable();
        let threshold = losses.get((options.compact_share * losses.len() as f64) as usize).copied().unwrap_or(u64::MAX);
        let [fast, compact] = [false, true].map(|compact| {
            Rc::new(Machine::new(core, compact).forcing(options.forced).with_longest_tile(longest_tile))
        });
        Self { fast, compact, threshold }
    }

    pub fn for_node(&self, graph: &Graph, node: &Node) -> &Rc<Machine> {
        if loss(graph, node) < self.threshold { &self.compact } else { &self.fast }
    }

    /// The machine for the code outside the kernels.
    pub fn overall(&self) -> &Rc<Machine> {
        if self.threshold == u64::MAX { &self.compact } else { &self.fast }
    }
}

/// Roughly, the cycles that small code adds to a node. A depthwise layer loses its strips, and others only unrolling.
fn loss(graph: &Graph, node: &Node) -> u64 {
    let is_depthwise =
        matches!(&node.op, Op::Conv(conv) if depth_multiplier(conv.groups, &graph[node.inputs[1]].ty).is_some());
    let results: usize = node.outputs.iter().map(|&output| graph[output].ty.element_count()).sum();
    let macs = graph.node_tuned_macs(node);
    12 * results as u64 + if is_depthwise { 6 * macs } else { macs / 2 }
}
