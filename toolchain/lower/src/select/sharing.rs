//! Selects the products that have the same weights but rescale differently, as the steps of an unrolled network do.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tinsmith_graph::{Graph, Node, Op, ValueId};

use super::Selector;
use super::kernels::POINT_WINDOW;
use super::tables::Chain;
use crate::filter::Filter;
use crate::kernels::{Product, WithSideConstants};
use crate::network::Home;

/// A product that shares its weights adds its biases late. That costs about this many cycles for each result, and is
/// worth a cycle for each byte of flash saved.
const LATE_BIAS_CYCLES: usize = 2;

/// The results of the products whose weights another product has too, with other biases or multipliers.
pub fn weight_sharers(graph: &Graph) -> HashSet<ValueId> {
    let mut groups: HashMap<(&[usize], &[u8]), Vec<&Node>> = HashMap::new();
    for node in graph.body.all_nodes() {
        let is_dense = matches!(&node.op, Op::Conv(conv) if conv.groups == 1) || matches!(node.op, Op::MatMul(_));
        // Float layers have no rescaling, so their packed blocks are equal already.
        if is_dense
            && !graph[node.outputs[0]].ty.element.is_float()
            && let Some(weights) = &graph[node.inputs[1]].constant
        {
            groups.entry((&graph[node.inputs[1]].ty.shape, weights)).or_default().push(node);
        }
    }
    let differs = |[a, b]: &[&Node; 2]| {
        let zero_points = |node: &Node| [node.inputs[0], node.outputs[0]].map(|id| graph[id].ty.zero_point());
        a.op != b.op || zero_points(a) != zero_points(b) || graph[a.inputs[2]].constant != graph[b.inputs[2]].constant
    };
    groups
        .into_values()
        .filter(|group| group.array_windows().any(differs))
        .flatten()
        .map(|node| node.outputs[0])
        .collect()
}

impl<'a> Selector<'a> {
    pub(super) fn shares_weights(&self, node: &Node) -> bool {
        let Some(result) = node.outputs.first().filter(|id| self.lowering.weight_sharers.contains(id)) else {
            return false;
        };
        let cycles = LATE_BIAS_CYCLES * self.graph[*result].ty.element_count();
        self.machine.saves_flash() || cycles <= self.graph[node.inputs[1]].ty.bytes()
    }

    /// Adds a product with side constants. If it shares its weights, its packed blocks hold nothing else, and so equal
    /// those of the other sharers. If a chain follows it, it looks its results up in the chain's table.
    pub(super) fn product_with_side(&mut self, node: &Node, chain: Option<Chain<'a>>) {
        let (window, groups, finish) = match &node.op {
            Op::Conv(conv) => (conv.window, conv.groups, &conv.finish),
            Op::MatMul(finish) => (POINT_WINDOW, 1, finish),
            op => unreachable!("{} has no weights", op.name()),
        };
        let (graph, [input, mut output]) = (self.graph, [node.inputs[0], node.outputs[0]]);
        let types = [input, output].map(|id| &graph[id].ty);
        let mut filter = Filter::new(self.machine, types, self.weights_and_bias(node), groups, finish);
        if self.shares_weights(node) {
            filter.set_rescaling_apart(self.machine);
        }
        if let Some(chain) = chain {
            self.join(&chain);
            output = chain.result();
            filter.epilogue.look_up_in(chain.table);
        }
        let constants = filter.epilogue.side_constants();
        let kernel = Product { geometry: self.geometry(node, window), filter }.kernel(
            self.machine,
            self.lowering.saves_ram,
            &self.spare_flash,
        );
        let kernel = self.spread(node, Rc::new(WithSideConstants(kernel, constants.len())));

        let name = format!("side constants of {}", self.name(output));
        let inputs = vec![self.operand(input), self.storage(name, constants.len(), Home::Constant(constants.into()))];
        let (views, target) = (self.views(&[input], &[output]), self.operand(output));
        self.push(&node.origin, kernel, &types[1].shape, inputs, target).views = views;
    }
}
