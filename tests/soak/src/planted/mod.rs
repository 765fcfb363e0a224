//! Faults that the soak plants, to show that it can fail.
//!
//! Each changes data that passes between the compiler's stages, so the compiler itself needs no second build.

mod graph;
mod loops;
mod memory;

use tinsmith_graph::Graph;
use tinsmith_lower::Lowered;

use crate::way::HOST;

pub struct Fault {
    /// The kind of fault, a colon, and what goes wrong.
    pub name: &'static str,
    pub change: Change,
    /// The board on which to look for it.
    pub board: &'static str,
    /// Whether the fault can show in a graph. The others are skipped, to save time.
    pub suits: fn(&Graph) -> bool,
}

#[derive(Clone, Copy)]
pub enum Change {
    /// Changes the graph that is compiled, but not the one that is interpreted.
    Graph(fn(&mut Graph)),
    /// Changes the loop IR or the memory plan on its way to LLVM. It is given the graph as it came.
    Lowered(fn(&mut Lowered, &Graph)),
    /// Changes an imported graph for the compiler and the interpreter alike, so only a recording can disagree.
    Meaning(fn(&mut Graph)),
}

const fn on_host(name: &'static str, change: Change) -> Fault {
    Fault { name, change, board: HOST, suits: |_| true }
}

pub const FAULTS: &[Fault] = &[
    on_host("rounding: a layer rounds once instead of twice", Change::Graph(graph::round_layers_once)),
    on_host("rounding: a formula's rounding shift truncates", Change::Graph(graph::truncate_shifts)),
    on_host("rounding: a formula rounds halves to even", Change::Graph(graph::round_halves_to_even)),
    on_host("rounding: the constant before a shift is dropped", Change::Lowered(loops::drop_rounding_constants)),
    on_host("border: a convolution's padding moves by a column", Change::Graph(graph::move_padding)),
    on_host("border: a pool takes a tap too many", Change::Graph(graph::widen_pools)),
    on_host("border: a pad goes on the wrong side", Change::Graph(graph::mirror_pads)),
    on_host("border: an index is clamped one too far", Change::Lowered(loops::loosen_clamps)),
    on_host("tail: a store writes one lane too many", Change::Lowered(loops::widen_last_stores)),
    Fault {
        board: "mps3-an547",
        ..on_host("tail: Helium's mask has one lane too many", Change::Lowered(loops::widen_masks))
    },
    on_host("tail: a loop skips an odd last iteration", Change::Lowered(loops::skip_odd_iterations)),
    on_host("plan: the last buffer overlaps the one before", Change::Lowered(memory::overlap_buffers)),
    on_host("plan: scratch runs past its room", Change::Lowered(memory::move_scratch)),
    on_host("plan: state is overwritten while it is still read", Change::Graph(graph::read_state_late)),
    on_host("guard: the arena has no room for a read past its end", Change::Lowered(memory::trim_arena)),
    Fault {
        suits: |graph| !graph.states.is_empty(),
        ..on_host("guard: the state has no room for a read past its end", Change::Lowered(memory::trim_state))
    },
    on_host("guard: a layer's weights end before their last zeros", Change::Lowered(memory::trim_weights)),
    on_host("recording: odd padding goes first", Change::Meaning(graph::pad_before_first)),
];

/// A copy of the graph with the change, unless the change finds no place in it or makes it invalid.
pub fn changed(graph: &Graph, change: fn(&mut Graph)) -> Option<Graph> {
    let mut copy = graph.clone();
    change(&mut copy);
    // A graph that holds a NaN does not equal itself, so the texts are compared.
    (tinsmith_graph::verify(&copy).is_ok() && copy.to_string() != graph.to_string()).then_some(copy)
}
