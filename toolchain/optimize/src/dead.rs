//! Removes the nodes and values that no output, state or fault depends on.

use std::collections::HashMap;
use std::mem;

use tinsmith_graph::{Graph, Region, ValueId};

use crate::rewrite::each_region;

pub fn remove(graph: &mut Graph) {
    each_region(graph, |_, region| remove_nodes(region));
    remove_values(graph);
}

pub(crate) fn remove_nodes(region: &mut Region) {
    let mut is_live = region.liveness().into_iter();
    region.nodes.retain(|_| is_live.next() == Some(true));
}

/// Drops the values that nothing refers to, and renumbers the rest in the order of their first reference.
fn remove_values(graph: &mut Graph) {
    let Graph { values, body, .. } = graph;
    let old_values = mem::take(values);
    let mut new_ids = HashMap::new();
    each_mention(body, &mut |id| {
        *id = *new_ids.entry(*id).or_insert_with(|| {
            values.push(old_values[id.0].clone());
            ValueId(values.len() - 1)
        });
    });
}

fn each_mention(region: &mut Region, visit: &mut impl FnMut(&mut ValueId)) {
    region.inputs.iter_mut().for_each(&mut *visit);
    for node in &mut region.nodes {
        node.inputs.iter_mut().chain(&mut node.outputs).for_each(&mut *visit);
        for inner in node.op.regions_mut() {
            each_mention(inner, visit);
        }
    }
    region.outputs.iter_mut().for_each(visit);
}
