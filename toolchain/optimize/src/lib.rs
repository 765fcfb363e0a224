//! Passes that make a graph cheaper to run, without changing one bit of an integer result. A float convolution may
//! absorb the arithmetic that follows it, which changes the last bits. Every public item besides [`optimize`],
//! [`optimize_unpacked`], [`projected_ahead`] and [`hop`] is for the quantizer, which runs some of these passes and has some of its
//! own.
//!
//! It knows no file format, no target and no memory layout, but counts on a reshape costing nothing. Internal to
//! Tinsmith: its API may change in any release.

mod ahead;
mod carries;
mod channels;
mod concats;
mod crops;
pub mod dead;
mod dilations;
mod flattening;
mod float_products;
pub mod formulas;
pub mod hop;
mod hybrid;
pub mod pads;
mod products;
mod recognise;
pub mod reshapes;
pub mod rewrite;
mod time;
mod transposes;
mod unpacked;

use tinsmith_compose::has_kernel;
use tinsmith_graph::{Graph, verify};
use tinsmith_reference::{FOLDER, MAX_FOLDING_COST, fold_constants};

pub use crate::ahead::ProductCycles;
pub use crate::channels::channel_count;

pub type Pass = fn(&mut Graph);

/// The first passes, which see the graph as it was imported.
pub const RECOGNISE: &[(&str, Pass)] = &[("recognise operators", recognise::all)];

const EXPAND: &[(&str, Pass)] = &[
    ("expand composites", |graph| tinsmith_compose::expand(graph, FOLDER, |graph, node| !has_kernel(graph, node))),
    ("restore dilations", dilations::restore),
    ("compute hybrid layers in integers", hybrid::in_integers),
];

const PACK: &[(&str, Pass)] = &[("give float products to the tiles", float_products::to_tiles)];

const UNPACK: &[(&str, Pass)] = &[
    ("fold constant weights", |graph| fold_constants(graph, usize::MAX)),
    ("turn packed products into formulas", unpacked::as_formulas),
    ("remove bypassed transposes", dead::remove),
];

/// These passes do not fuse formulas with each other, which the quantizer does by its own rules.
pub const SIMPLIFY: &[(&str, Pass)] = &[
    // Importers fold their own constants, within a limit. Any that remain come from a Rust program, and have none.
    ("fold constants", |graph| fold_constants(graph, usize::MAX)),
    ("merge reshapes", reshapes::merge),
    ("shrink constants", formulas::shrink_constants),
    ("swap the factors of transposed products", products::swap_transposed),
    ("cancel transposes around updates", transposes::cancel_around_updates),
    ("sink transposes", transposes::sink),
    ("remove idle transposes", transposes::remove_idle),
    ("remove bypassed nodes", dead::remove),
    ("absorb epilogues", formulas::absorb_epilogues),
    ("remove absorbed nodes", dead::remove),
];

const SPECIALISE: &[(&str, Pass)] = &[
    ("remove unread carried values", carries::remove_unread),
    ("absorb transposes into dense layers", flattening::absorb_transposes),
    ("absorb crops", crops::absorb),
    ("fuse formulas", formulas::fuse),
    ("tabulate", formulas::tabulate),
    ("fold new constants", |graph| fold_constants(graph, MAX_FOLDING_COST)),
    ("absorb pads", pads::absorb),
    ("make time the row axis", time::make_row_axis),
    ("merge new reshapes", reshapes::merge),
    ("remove dead code", dead::remove),
    ("fold constant channels", channels::fold_constant),
    ("remove unread channels", channels::remove_unread),
    ("remove replaced constants", dead::remove),
    ("split wide concatenations", concats::split),
];

const AFTER_PROJECTING: &[(&str, Pass)] = &[
    ("remove unread steps", dead::remove),
    ("remove unread sequences", carries::remove_unread),
    ("merge their reshapes", reshapes::merge),
    ("remove their dead code", dead::remove),
];

/// Runs every pass on a verified graph. Its inputs and outputs keep their order, names and types.
pub fn optimize(mut graph: Graph) -> Graph {
    [RECOGNISE, EXPAND, PACK, SIMPLIFY, SPECIALISE].into_iter().for_each(|passes| run(&mut graph, passes));
    graph
}

/// As [`optimize`], but leaves no product that [packs its weights](Graph::packs_weights) at run time.
pub fn optimize_unpacked(mut graph: Graph) -> Graph {
    [RECOGNISE, EXPAND, UNPACK, SIMPLIFY, SPECIALISE].into_iter().for_each(|passes| run(&mut graph, passes));
    graph
}

/// Returns a faster form of an optimised graph, if it has one, in which the product of a loop's input is done for all
/// steps at once. That takes more RAM.
pub fn projected_ahead(graph: &Graph, cycles: ProductCycles) -> Option<Graph> {
    let mut graph = ahead::has_projection(graph, cycles).then(|| graph.clone())?;
    ahead::project(&mut graph, cycles);
    run(&mut graph, AFTER_PROJECTING);
    Some(graph)
}

pub fn run(graph: &mut Graph, passes: &[(&str, Pass)]) {
    for (name, pass) in passes {
        pass(graph);
        if let Err(error) = verify(graph) {
            panic!("the pass \"{name}\" broke the graph: {error}");
        }
    }
}
