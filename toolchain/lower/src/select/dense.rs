//! Lets a dense layer take a flattened image row by row, so that the image need never exist whole.

use std::collections::HashSet;
use std::rc::Rc;

use tinsmith_graph::{Graph, Node, Op, Region};

use super::Selector;
use super::kernels::POINT_WINDOW;
use crate::filter::Filter;
use crate::kernels::{Accumulating, Product};

/// A smaller input saves too little to be worth a slower kernel.
const MIN_INPUT_BYTES: usize = 256;

/// Going by rows saves RAM only if the layers before are streamed, and is slower, so the planner is given both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DenseInput {
    Whole,
    ByRows,
}

impl DenseInput {
    pub fn choices(graph: &Graph, region: &Region) -> &'static [Self] {
        let reshapes = region.nodes.iter().filter(|node| node.op == Op::Reshape);
        let flattened: HashSet<_> = reshapes.map(|node| node.outputs[0]).collect();
        let any = region.nodes.iter().any(|node| is_large_dense(graph, node) && flattened.contains(&node.inputs[0]));
        // A region with nested regions gets one choice, because each choice would plan them again.
        if any && region.nodes.iter().all(|node| node.op.regions().is_empty()) {
            &[Self::Whole, Self::ByRows]
        } else {
            &[Self::Whole]
        }
    }
}

fn is_large_dense(graph: &Graph, node: &Node) -> bool {
    let (Op::MatMul(_), [input, weights, ..]) = (&node.op, &node.inputs[..]) else { return false };
    let (input, weights) = (&graph[*input].ty, &graph[*weights]);
    weights.constant.is_some()
        && weights.ty.shape.len() == 2
        && input.element_count() == weights.ty.shape[1]
        && input.bytes() >= MIN_INPUT_BYTES
}

impl Selector<'_> {
    /// The rows in which a dense layer can take its input, which are those that the layer before it writes.
    pub(super) fn rows_of_dense_input(&self, node: &Node) -> Option<usize> {
        (self.dense_input == DenseInput::ByRows && is_large_dense(self.graph, node)).then_some(())?;
        let (input, writer) = (self.operands.get(&node.inputs[0])?, self.network.layers.last()?);
        let (ty, rows) = (&self.graph[node.inputs[0]].ty, writer.footprint.rows);
        let is_all = writer.output.tensor == input.tensor && self.network.tensors[input.tensor.0].bytes == ty.bytes();
        (is_all && rows > 1 && !writer.footprint.output.at_end && ty.element_count().is_multiple_of(rows))
            .then_some(rows)
    }

    pub(super) fn dense_by_rows(&mut self, node: &Node, rows: usize) {
        let (finish, [input, output]) = (node.op.finish().expect("it is a product"), [node.inputs[0], node.outputs[0]]);
        let types = [input, output].map(|id| &self.graph[id].ty);
        let filter = Filter::new(self.machine, types, self.weights_and_bias(node), 1, finish);
        let kernel =
            Accumulating::new(self.machine, Product { geometry: self.geometry(node, POINT_WINDOW), filter }, rows);
        let row_pixels = self.network.layers.last().map_or(1, |writer| writer.row_pixels);
        let (source, target, views) = (self.operand(input), self.operand(output), self.views(&[input], &[output]));
        let layer = self.push(&node.origin, Rc::new(kernel), &[], vec![source], target);
        (layer.views, layer.row_pixels) = (views, row_pixels);
    }
}
