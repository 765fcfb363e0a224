//! Passes that make a graph cheaper to run, without changing one bit of its outputs.
//!
//! It knows no file format, no target and no memory layout, but counts on a reshape costing nothing. Internal to
//! Tinsmith: its API may change in any release.

mod channels;
mod dead;
mod pads;
mod reshapes;
mod rewrite;
mod time;

use tinsmith_graph::{Graph, verify};
use tinsmith_reference::fold_constants;

type Pass = fn(&mut Graph);

const PIPELINE: &[(&str, Pass)] = &[
    ("fold constants", fold_constants),
    ("merge reshapes", reshapes::merge),
    ("fold pads", pads::fold),
    ("make time the row axis", time::make_row_axis),
    ("merge new reshapes", reshapes::merge),
    ("remove dead code", dead::remove),
    ("fold constant channels", channels::fold_constant),
    ("remove unread channels", channels::remove_unread),
    ("remove replaced constants", dead::remove),
];

/// Runs every pass on a verified graph. Its inputs and outputs keep their order, names and types.
pub fn optimize(mut graph: Graph) -> Graph {
    for (name, pass) in PIPELINE {
        pass(&mut graph);
        if let Err(error) = verify(&graph) {
            panic!("the pass \"{name}\" broke the graph: {error}");
        }
    }
    graph
}
