//! Selects a matrix product whose weights are packed at run time. It becomes two layers, with the packed weights in a
//! tensor between them.

use std::collections::HashMap;
use std::rc::Rc;

use tinsmith_graph::{Element, Finish, Graph, Node, Op, Provenance, Region, TensorType, ValueId};

use super::Selector;
use super::kernels::POINT_WINDOW;
use crate::filter::Filter;
use crate::kernels::{Evaluation, Kernel, Product, WeightSource};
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

/// The kernel that lays out float weights as `[batch.., depth, channels]`, unless they already lie so. They are a tensor
/// of this type, transposed by `order`.
fn depth_first(source: &TensorType, mut order: Vec<usize>) -> Option<Rc<dyn Kernel>> {
    let last = order.len() - 1;
    order.swap(last - 1, last);
    let result = source.with_shape(Vec::from_iter(order.iter().map(|&axis| source.shape[axis])));
    let moves = !order.iter().filter(|&&axis| source.shape[axis] > 1).is_sorted();
    moves.then(|| Rc::new(Evaluation::transpose(&order, source, &result)) as _)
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
        let (geometry, source) = (self.geometry(node, POINT_WINDOW), &graph[stored].ty);
        let (packing, kernel) = if ty.element == Element::F32 {
            let filter = Filter::computed_floats(self.machine, matrix, &biases, finish);
            (depth_first(source, order), Product { geometry, filter }.kernel_for_matrices(self.machine))
        } else {
            let types = [input, output].map(|id| &graph[id].ty);
            let product = Product { geometry, filter: Filter::computed(self.machine, types, matrix, &biases, finish) };
            let [packing, kernel] = product.packing_and_kernel(self.machine, WeightSource::new(&source.shape, &order));
            (Some(packing), kernel)
        };

        let mut packed = self.operand(stored);
        if let Some(packing) = packing {
            let footprint = packing.footprint();
            let bytes = footprint.images * footprint.rows * footprint.output.row_pitch();
            let (source, views) = (packed, self.views(&[stored], &[]));
            packed = self.storage(format!("packed {}", self.name(weights)), bytes, Home::Arena);
            self.push(&node.origin, packing, &ty.shape, vec![source], packed).views = views;
        }

        let (kernel, views) = (self.spread(node, kernel), self.views(&[input], &[output]));
        let (inputs, target) = (vec![self.operand(input), packed], self.operand(output));
        self.push(&node.origin, kernel, &graph[output].ty.shape, inputs, target).views = views;
    }

    /// The provenance of a node's layers, which includes a transpose that they do and the nodes that joined them.
    pub(super) fn provenance(&mut self, node: &Node) -> Provenance {
        let transpose = node.inputs.get(1).and_then(|weights| self.fused_transposes.get(weights)).copied();
        let mut all = node.part(Op::Reshape, Vec::new(), Vec::new());
        for other in self.newly_joined.drain(..).chain(transpose) {
            all.absorb(other, other.provenance.fused.clone());
        }
        all.provenance
    }
}
