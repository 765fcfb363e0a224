//! The cost model's answers: to a pass that must choose between two forms of a graph, and to its own tests.

use std::cell::Cell;

use tinsmith_graph::{Graph, Node, Op};
use tinsmith_target::Core;

use crate::Work;
use crate::filter::Filter;
use crate::isa::Machine;
use crate::kernels::{Geometry, Product};
use crate::select::POINT_WINDOW;

/// A tile with a way to gather its inputs. A layer takes the one with the least price.
pub struct Candidate {
    pub work: Work,
    pub price: f64,
}

/// Roughly, the cycles of a matrix product with constant weights, if it had this many rows.
pub fn product_cycles(graph: &Graph, core: &Core, node: &Node, rows: usize) -> f64 {
    let machine = Machine::new(core, false);
    let mut product = product(graph, &machine, node);
    (product.geometry.images, product.geometry.height) = (1, rows);
    product.kernel(&machine, false, &Cell::new(0)).variants(&machine, rows)[0].cycles
}

/// The candidates for a dense int8 layer with constant weights.
pub fn candidates(graph: &Graph, core: &Core, node: &Node) -> Vec<Candidate> {
    let machine = Machine::new(core, false);
    product(graph, &machine, node).candidates(&machine)
}

fn product(graph: &Graph, machine: &Machine, node: &Node) -> Product {
    let (window, groups, finish) = match &node.op {
        Op::Conv(conv) => (conv.window, conv.groups, &conv.finish),
        Op::MatMul(finish) => (POINT_WINDOW, 1, finish),
        op => panic!("{} is not a product", op.name()),
    };
    let types = [node.inputs[0], node.outputs[0]].map(|id| &graph[id].ty);
    let constants = [1, 2].map(|index| graph.constant(node.inputs[index]).expect("the weights are constant"));
    Product {
        geometry: Geometry::of(&node.op, types, window),
        filter: Filter::new(machine, types, constants, groups, finish),
    }
}
