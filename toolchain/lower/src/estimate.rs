//! The cost model's answer to a pass that must choose between two forms of a graph.

use tinsmith_graph::{Graph, Node, Op};
use tinsmith_target::Core;

use crate::filter::Filter;
use crate::isa::Machine;
use crate::kernels::{Geometry, Product};
use crate::select::POINT_WINDOW;

/// Roughly, the cycles of a matrix product with constant weights, if it had this many rows.
pub fn product_cycles(graph: &Graph, core: &Core, node: &Node, rows: usize) -> f64 {
    let Op::MatMul(finish) = &node.op else { panic!("{} is not a matrix product", node.op.name()) };
    let types = [node.inputs[0], node.outputs[0]].map(|id| &graph[id].ty);
    let constants = [1, 2].map(|index| graph.constant(node.inputs[index]).expect("the weights are constant"));
    let [channels, output_channels] = types.map(|ty| ty.shape[ty.shape.len() - 1]);
    let element_bytes = types.map(|ty| ty.element.bytes());
    let geometry = Geometry {
        images: 1,
        height: rows,
        width: 1,
        channels,
        window: POINT_WINDOW,
        output_channels,
        output_pitch: output_channels * element_bytes[1],
        element_bytes,
    };
    let machine = Machine::new(core, false);
    let product = Product { geometry, filter: Filter::new(&machine, types, constants, 1, finish) };
    product.kernel(&machine, false).variants(&machine, rows)[0].cycles
}
