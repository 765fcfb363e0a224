//! Products whose weights are packed at run time, under each option that changes how a layer is run.

use tinsmith::{Optimize, Options, Weights, internal};
use tinsmith_graph::{Element, Graph, Rounding};
use tinsmith_testkit::{Multipliers, Network, Style};

use crate::support::{Checked, GOALS, check, options};

/// Three heads, spelled as Keras does: the scores are computed keys first, and then transposed.
fn attention() -> Graph {
    let (mut network, style) = (Network::new(3), Style { multipliers: Multipliers::Shared, ..Style::default() });
    let tokens = network.input([45, 10]);
    let [keys, queries, values] = [[0, 2, 1, 3], [0, 2, 1, 3], [0, 2, 3, 1]].map(|order| {
        let projected = network.matmul(tokens, 3 * 6, style);
        let heads = network.reshape(projected, [1, 45, 3, 6]);
        network.transposed(heads, order)
    });
    let scores = network.product([keys, queries], Some(Rounding::Twice), style);
    let scores = network.transposed(scores, [0, 1, 3, 2]);
    let shares = network.softmax(scores, Element::I8);
    let mixed = network.product([shares, values], Some(Rounding::Twice), style);
    network.finish([mixed])
}

fn arena_size(checked: &Checked) -> usize {
    internal::contents(&checked.bundle).memory.arena_size
}

#[test]
fn attention_keeps_its_bytes_under_every_option() {
    let graph = attention();
    for (index, board) in ["microbit-large", "mps2-an386", "mps3-an547", "host"].into_iter().enumerate() {
        for (goal, &optimize) in GOALS.iter().enumerate() {
            let mut options = options(optimize);
            match (index + goal) % 3 {
                0 => options.cores = Some(3),
                1 => options.weights = Weights::External,
                _ => {}
            }
            check(&graph, board, &options);
        }
    }
}

#[test]
fn attention_stores_only_one_transpose_and_streams_its_scores() {
    let graph = attention();
    let [fast, small] = [Optimize::Speed, Optimize::Ram].map(|goal| check(&graph, "mps2-an386", &options(goal)));
    let count = |kernel| internal::layers(&fast.bundle).iter().filter(|layer| layer.kernel == kernel).count();
    assert_eq!(["pack", "transpose", "formula"].map(count), [2, 1, 0]);
    let macs: u64 = internal::layers(&fast.bundle).iter().map(|layer| layer.macs).sum();
    assert_eq!(macs, 3 * 45 * 18 * 10 + 2 * 3 * 45 * 45 * 6);
    assert!(arena_size(&small) < arena_size(&fast), "{} and {}", arena_size(&small), arena_size(&fast));
}

#[test]
fn packed_weights_take_the_place_of_the_stored_ones() {
    let mut network = Network::new(4);
    let factors = [[4, 256], [64, 256]].map(|shape| network.input(shape));
    let product = network.product(factors, Some(Rounding::Once), Style::default());
    let arena = arena_size(&check(&network.finish([product]), "mps2-an386", &Options::default()));
    assert!(arena < 64 * 256 * 5 / 4, "{arena}");
}
