//! The cost model's answers: to a pass that must choose between two forms of a graph, and to its own tests.

use std::cell::Cell;

use tinsmith_graph::formula::{Step, Term};
use tinsmith_graph::{Element, Graph, Node, Op, Region};
use tinsmith_reference::likely_runs;
use tinsmith_target::Core;

use crate::Work;
use crate::filter::Filter;
use crate::isa::Machine;
use crate::kernels::{Geometry, Product};
use crate::select::{self, Concatenation, DenseInput, POINT_WINDOW, Ports};
use crate::{Lowering, Options};

/// Roughly, the cycles to enter and leave a kernel that `run` calls directly.
const ENTRY_CYCLES: f64 = 25.0;
/// Roughly, what libgcc's routine for an operation on floats takes beyond the kernels' own estimates.
const SOFT_FLOAT_CYCLES: f64 = 90.0;
/// Roughly, the operations in a transcendental function.
const FUNCTION_OPERATIONS: usize = 12;

/// Roughly, the cycles of one run of an optimised graph. They are infinite if it cannot be lowered.
pub fn cycles(graph: &Graph, core: &Core) -> f64 {
    region_cycles(&Lowering::new(graph, core, &Options::default(), f64::INFINITY), &graph.body, Ports::Arena)
}

fn region_cycles(lowering: &Lowering, region: &Region, ports: Ports) -> f64 {
    let Ok(network) = select::network(lowering, region, ports, Concatenation::Copied, DenseInput::Whole) else {
        return f64::INFINITY;
    };
    let plain = network.layers.iter().filter(|layer| !layer.kernel.has_regions());
    let own = plain.map(|layer| layer.kernel.cycles(&layer.machine) + ENTRY_CYCLES * layer.footprint.images as f64);
    let inner = region.nodes.iter().flat_map(|node| {
        node.op.regions().into_iter().map(move |inner| {
            // Only a loop's body writes its results over its inputs.
            let is_body = matches!(&node.op, Op::While { body, .. } if std::ptr::eq(body, inner));
            let cells = Vec::from_iter((if is_body { 0 } else { inner.inputs.len() }..).take(inner.outputs.len()));
            likely_runs(lowering.graph, node) * region_cycles(lowering, inner, Ports::Cells(&cells))
        })
    });
    let soft = region.nodes.iter().filter(|_| !lowering.machines.overall().arithmetic.has_fpu);
    own.chain(inner).chain(soft.map(|node| SOFT_FLOAT_CYCLES * float_operations(lowering.graph, node))).sum()
}

fn float_operations(graph: &Graph, node: &Node) -> f64 {
    let results = || graph[node.outputs[0]].ty.element_count() as f64;
    match &node.op {
        Op::Conv(_) | Op::MatMul(_) if graph[node.inputs[0]].ty.element == Element::F32 => {
            2.0 * graph.node_tuned_macs(node) as f64
        }
        Op::Formula(formula) => {
            let is_float = |step: &Step| step.element() == Element::F32;
            let operations = |step: &Step| match *step {
                Step::Compute(_, Term::Unary(op, _)) if op.is_transcendental() => FUNCTION_OPERATIONS,
                Step::Compute(_, Term::Unary(_, a) | Term::Binary(_, [a, _])) => {
                    (is_float(step) || is_float(&formula.steps[a.0])).into()
                }
                _ => 0,
            };
            let steps = formula.steps.iter().zip(formula.repeats());
            results() * steps.map(|(step, repeats)| operations(step) as f64 * repeats as f64).sum::<f64>()
        }
        _ => 0.0,
    }
}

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
