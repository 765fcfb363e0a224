//! Stops a loop from carrying values that nothing needs, such as every step's state when only the last is read.

use std::collections::{HashMap, HashSet};

use tinsmith_graph::{Graph, Node, Op, Region, ValueId};

use crate::dead::remove_nodes;
use crate::rewrite::each_region;

pub(crate) fn remove_unread(graph: &mut Graph) {
    each_region(graph, |_, region| {
        remove_nodes(region);
        let read = read_values(region);
        region.nodes.iter_mut().for_each(|node| narrow(node, &read));
    });
}

fn read_values(region: &Region) -> HashSet<ValueId> {
    region.nodes.iter().flat_map(|node| &node.inputs).chain(&region.outputs).copied().collect()
}

/// `read` holds those of the node's results that are read.
fn narrow(node: &mut Node, read: &HashSet<ValueId>) {
    let Op::While { condition, body } = &mut node.op else { return };
    let tested = read_values(condition);
    let is_wanted = |at: &usize| read.contains(&node.outputs[*at]) || tested.contains(&condition.inputs[*at]);
    let needed = needed_values(body, (0..body.inputs.len()).filter(is_wanted));
    let is_kept = Vec::from_iter(body.inputs.iter().map(|id| needed.contains(id)));
    for list in [&mut node.inputs, &mut node.outputs, &mut condition.inputs, &mut body.inputs, &mut body.outputs] {
        let mut is_kept = is_kept.iter();
        list.retain(|_| is_kept.next() == Some(&true));
    }
    remove_nodes(body);
}

/// The values of a loop's body that its effects and the `wanted` carried values depend on, in any later iteration.
fn needed_values(body: &Region, wanted: impl Iterator<Item = usize>) -> HashSet<ValueId> {
    // Each step gives some values from some others. It is a node, or the carry from one iteration to the next.
    let carries = body.inputs.chunks(1).zip(body.outputs.chunks(1));
    let steps = Vec::from_iter(carries.chain(body.nodes.iter().map(|node| (&node.outputs[..], &node.inputs[..]))));
    let givers: HashMap<ValueId, usize> =
        steps.iter().enumerate().flat_map(|(at, (given, _))| given.iter().map(move |&id| (id, at))).collect();
    let effects = body.nodes.iter().filter(|node| node.has_effect()).flat_map(|node| &node.inputs);
    let mut pending = Vec::from_iter(effects.copied().chain(wanted.map(|at| body.inputs[at])));
    let (mut needed, mut visited) = (HashSet::new(), HashSet::new());
    while let Some(id) = pending.pop() {
        needed.insert(id);
        if let Some(&at) = givers.get(&id).filter(|&&at| visited.insert(at)) {
            pending.extend(steps[at].1);
        }
    }
    needed
}
