//! Passes that make a graph cheaper to run, without changing one bit of an integer result. A float convolution may take
//! over the arithmetic that follows it, which moves the last bits. What is public beside [`optimize`] is for the
//! quantizer, which runs some of the passes and has some of its own.
//!
//! It knows no file format, no target and no memory layout, but counts on a reshape costing nothing. Internal to
//! Tinsmith: its API may change in any release.

pub mod channels;
mod concats;
pub mod dead;
pub mod formulas;
pub mod pads;
pub mod reshapes;
pub mod rewrite;
mod time;
mod transposes;

use tinsmith_graph::{Graph, verify};
use tinsmith_reference::{MAX_FOLDING_COST, fold_constants};

pub type Pass = fn(&mut Graph);

/// These leave each formula as its importer wrote it, for the quantizer to recognise.
pub const SIMPLIFY: &[(&str, Pass)] = &[
    // An importer has folded its own within a limit, so these are what a Rust program asked for.
    ("fold constants", |graph| fold_constants(graph, usize::MAX)),
    ("merge reshapes", reshapes::merge),
    ("shrink constants", formulas::shrink_constants),
    ("sink transposes", transposes::sink),
    ("remove idle transposes", transposes::remove_idle),
    ("remove bypassed nodes", dead::remove),
    ("absorb epilogues", formulas::absorb_epilogues),
    ("remove absorbed nodes", dead::remove),
];

const SPECIALISE: &[(&str, Pass)] = &[
    ("fuse formulas", formulas::fuse),
    ("tabulate", formulas::tabulate),
    ("fold new constants", |graph| fold_constants(graph, MAX_FOLDING_COST)),
    ("fold pads", pads::fold),
    ("make time the row axis", time::make_row_axis),
    ("merge new reshapes", reshapes::merge),
    ("remove dead code", dead::remove),
    ("fold constant channels", channels::fold_constant),
    ("remove unread channels", channels::remove_unread),
    ("remove replaced constants", dead::remove),
    ("split wide concatenations", concats::split),
];

/// Runs every pass on a verified graph. Its inputs and outputs keep their order, names and types.
pub fn optimize(mut graph: Graph) -> Graph {
    run(&mut graph, SIMPLIFY);
    run(&mut graph, SPECIALISE);
    graph
}

pub fn run(graph: &mut Graph, passes: &[(&str, Pass)]) {
    for (name, pass) in passes {
        pass(graph);
        if let Err(error) = verify(graph) {
            panic!("the pass \"{name}\" broke the graph: {error}");
        }
    }
}
