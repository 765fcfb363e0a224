//! Products whose weights are packed at run time, under each option that changes how a layer is run.

use tinsmith::{Optimize, Options, Weights, internal};
use tinsmith_graph::{Element, Graph, Op, Rounding};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{Multipliers, Network, Style, random_inputs};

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

fn packs(checked: &Checked) -> bool {
    internal::layers(&checked.bundle).iter().any(|layer| layer.kernel == "pack")
}

#[test]
fn a_product_with_no_room_for_its_packed_copy_is_a_formula() {
    let mut network = Network::new(5);
    let [input, stored] = [[4, 256], [256, 128]].map(|shape| network.input(shape));
    let weights = network.transposed(stored, [1, 0]);
    let product = network.product([input, weights], Some(Rounding::Once), Style::default());
    let graph = network.finish([product]);
    assert!(packs(&check(&graph, "mps2-an386", &Options::default())));
    let mut limited = Options::default();
    limited.ram_limit = Some(48 << 10);
    for options in [limited, options(Optimize::Ram)] {
        let arena = arena_size(&check(&graph, "mps2-an386", &options));
        assert!(arena <= 256 * 128 + 4 * 256 + 4 * 128 + 16, "{arena}");
    }
}

#[test]
fn a_batch_with_no_room_for_its_call_records_is_a_formula() {
    let mut network = Network::new(6);
    let factors = [[1024, 8, 8]; 2].map(|shape| network.input(shape));
    let product = network.product(factors, Some(Rounding::Twice), Style::default());
    let graph = network.finish([product]);
    let mut limited = Options::default();
    limited.flash_limit = Some(16 << 10);
    for options in [limited, options(Optimize::Flash)] {
        assert!(check(&graph, "mps2-an386", &options).bundle.flash_size() < 2 << 10);
    }
}

#[test]
fn formulas_give_the_same_bytes_and_store_no_broadcast_batch() {
    let all = [Multipliers::Shared, Multipliers::Extreme, Style::default().multipliers];
    for (seed, multipliers) in (0..12).zip(all.into_iter().cycle()) {
        let mut network = Network::new(seed);
        let [input, stored] = [[2, 1, 5, 9], [3, 2, 9, 4]].map(|shape| network.input(shape));
        let moved = network.transposed(stored, [1, 0, 3, 2]);
        let weights = network.reshape(moved, [2, 1, 3 * 4, 9]);
        let products = [None, Some(Rounding::Once), Some(Rounding::Twice)]
            .map(|rounding| network.product([input, weights], rounding, Style { multipliers, ..Style::default() }));
        let before = network.finish(products);
        let after = tinsmith_optimize::optimize_unpacked(before.clone());
        assert!(after.body.nodes.iter().all(|node| matches!(node.op, Op::Formula(_))), "{after}");
        for inputs in (0..4).map(|seed| random_inputs(&before, seed)) {
            let [expected, found] = [&before, &after].map(|graph| Interpreter::new(graph).run(&inputs).unwrap());
            assert!(expected == found, "{before}\nbecame\n{after}");
        }
    }
}
