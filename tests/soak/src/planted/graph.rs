//! Faults in a graph. Each leaves every tensor's type as it was, and leaves branches and loops alone.

use std::collections::HashMap;
use std::mem;

use tinsmith_graph::formula::{BinaryOp, Step, Term, UnaryOp};
use tinsmith_graph::{Conv, Finish, Graph, Op, Pool, Rounding};

fn operators(graph: &mut Graph) -> impl Iterator<Item = &mut Op> {
    graph.body.nodes.iter_mut().map(|node| &mut node.op)
}

fn formula_steps(graph: &mut Graph) -> impl Iterator<Item = &mut Step> {
    operators(graph)
        .filter_map(|op| if let Op::Formula(formula) = op { Some(&mut formula.steps) } else { None })
        .flatten()
}

pub fn round_layers_once(graph: &mut Graph) {
    for finish in operators(graph).filter_map(Op::finish_mut) {
        if let Finish::Rescale(rescale) = finish
            && rescale.rounding == Rounding::Twice
        {
            rescale.rounding = Rounding::Once;
        }
    }
}

pub fn truncate_shifts(graph: &mut Graph) {
    for step in formula_steps(graph) {
        if let Step::Compute(_, Term::Binary(op @ BinaryOp::RoundingShift, _)) = step {
            *op = BinaryOp::Shr;
        }
    }
}

pub fn round_halves_to_even(graph: &mut Graph) {
    for step in formula_steps(graph) {
        if let Step::Compute(_, Term::Unary(op @ UnaryOp::RoundAway, _)) = step {
            *op = UnaryOp::RoundEven;
        }
    }
}

pub fn move_padding(graph: &mut Graph) {
    for op in operators(graph) {
        if let Op::Conv(Conv { window, .. }) = op
            && window.columns.pad_before > 0
        {
            window.columns.pad_before -= 1;
            window.columns.pad_after += 1;
        }
    }
}

pub fn widen_pools(graph: &mut Graph) {
    for op in operators(graph) {
        if let Op::Pool(Pool { window, .. }) = op {
            window.columns.size += 1;
            window.columns.pad_after += 1;
        }
    }
}

pub fn mirror_pads(graph: &mut Graph) {
    for op in operators(graph) {
        if let Op::Pad(amounts) = op {
            amounts.iter_mut().for_each(|(before, after)| mem::swap(before, after));
        }
    }
}

pub fn pad_before_first(graph: &mut Graph) {
    for op in operators(graph) {
        if let Op::Conv(Conv { window, .. }) | Op::Pool(Pool { window, .. }) = op {
            for axis in [&mut window.rows, &mut window.columns] {
                if axis.pad_after == axis.pad_before + 1 {
                    mem::swap(&mut axis.pad_before, &mut axis.pad_after);
                }
            }
        }
    }
}

/// After a state is written, the nodes that use what was read from it earlier get its new value.
pub fn read_state_late(graph: &mut Graph) {
    let (mut reads, mut overwritten) = (Vec::new(), HashMap::new());
    for node in &mut graph.body.nodes {
        node.inputs.iter_mut().for_each(|input| *input = overwritten.get(input).copied().unwrap_or(*input));
        match node.op {
            Op::ReadState(state) => reads.push((state, node.outputs[0])),
            Op::WriteState(state) => {
                overwritten.extend(reads.iter().filter(|read| read.0 == state).map(|read| (read.1, node.inputs[0])));
            }
            _ => {}
        }
    }
}
