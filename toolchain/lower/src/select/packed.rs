//! Selects a matrix product whose weights are packed at run time. It becomes two layers, with the packed weights in a
//! tensor between them.

use std::collections::HashMap;

use tinsmith_graph::{Finish, Graph, Node, Op, Provenance, Region, TensorType, ValueId};

use super::Selector;
use super::kernels::POINT_WINDOW;
use crate::filter::Filter;
use crate::kernels::{Product, WeightSource};
use crate::network::Home;

/// The transposes whose results are read only once, as weights to be packed. Packing reads in any order at no cost.
pub fn fused_transposes<'a>(graph: &Graph, region: &'a Region) -> HashMap<ValueId, &'a Node> {
    let products = region.nodes.iter().filter(|node| graph.packs_weights(node));
    let mut reads: HashMap<ValueId, usize> = products.map(|node| (node.inputs[1], 0)).collect();
    for &id in region.nodes.iter().flat_map(|node| &node.inputs).chain(&region.outputs) {
        reads.entry(id).and_modify(|count| *count += 1);
    }
    let is_fused = |node: &&Node| matches!(node.op, Op::Transpose(_)) && reads.get(&node.outputs[0]) == Some(&1);
    region.nodes.iter().filter(is_fused).map(|node| (node.outputs[0], node)).collect()
}

impl Selector<'_> {
    pub(super) fn packed_product(&mut self, node: &Node, finish: &Finish) {
        let (graph, [input, weights, output]) = (self.graph, [node.inputs[0], node.inputs[1], node.outputs[0]]);
        let ty = &graph[weights].ty;
        let (stored, order) = match self.fused_transposes.get(&weights) {
            Some(Node { op: Op::Transpose(order), inputs, .. }) => (inputs[0], order.clone()),
            _ => (weights, Vec::from_iter(0..ty.shape.len())),
        };
        let matrix = TensorType { shape: ty.shape[ty.shape.len() - 2..].to_vec(), ..ty.clone() };
        let biases = graph.constant(node.inputs[2]).expect("verified");
        let filter = Filter::computed(self.machine, [input, output].map(|id| &graph[id].ty), matrix, &biases, finish);
        let product = Product { geometry: self.geometry(node, POINT_WINDOW), filter };
        let [packing, kernel] =
            product.packing_and_kernel(self.machine, WeightSource::new(&graph[stored].ty.shape, &order));

        let footprint = packing.footprint();
        let bytes = footprint.images * footprint.rows * footprint.output.row_pitch();
        let packed = self.storage(format!("packed {}", self.name(weights)), bytes, Home::Arena);
        let (source, views) = (self.operand(stored), self.views(&[stored], &[]));
        self.push(&node.origin, packing, &ty.shape, vec![source], packed).views = views;

        let (kernel, views) = (self.spread(node, kernel), self.views(&[input], &[output]));
        let (inputs, target) = (vec![self.operand(input), packed], self.operand(output));
        self.push(&node.origin, kernel, &graph[output].ty.shape, inputs, target).views = views;
    }

    /// The provenance of a node's layers, which includes a transpose that they do.
    pub(super) fn provenance(&self, node: &Node) -> Provenance {
        let Some(transpose) = node.inputs.get(1).and_then(|weights| self.fused_transposes.get(weights)) else {
            return node.provenance.clone();
        };
        let mut both = node.clone();
        both.absorb(transpose, transpose.provenance.fused.clone());
        both.provenance
    }
}
