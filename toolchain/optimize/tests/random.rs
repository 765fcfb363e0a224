//! Seeded graphs give the same bytes before and after.

use tinsmith_graph::{Axis, Graph, PoolKind, Window};
use tinsmith_optimize::optimize;
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{Activation, ConvSpec, Multipliers, Network, Style, Weights, random_inputs, random_int8_graph};

/// Checks the optimized graph against the original, and tells whether it has fewer multiplications.
fn check(seed: u64, before: &Graph) -> bool {
    let after = optimize(before.clone());
    let interface = |graph: &Graph| {
        let ids = graph.body.inputs.iter().chain(&graph.body.outputs);
        ids.map(|&id| (graph[id].name.clone(), graph[id].ty.clone())).collect::<Vec<_>>()
    };
    assert_eq!(interface(before), interface(&after), "seed {seed}");
    for input_seed in 0..4 {
        let inputs = random_inputs(before, input_seed);
        let [expected, found] = [before, &after].map(|graph| Interpreter::new(graph).run(&inputs).unwrap());
        assert!(expected == found, "seed {seed}, input {input_seed}:\n{before}\nbecame\n{after}");
    }
    assert!(after.tuned_macs() <= before.tuned_macs(), "seed {seed}");
    assert_eq!(optimize(after.clone()).tuned_macs(), after.tuned_macs(), "seed {seed}: a second round found more");
    after.tuned_macs() < before.tuned_macs()
}

#[test]
fn random_graphs_keep_their_outputs() {
    let shrunk = (0..400).filter(|&seed| check(seed, &random_int8_graph(seed))).count();
    assert!(shrunk >= 10, "only {shrunk} graphs lost channels");
}

/// Dead channels in every layer of an inverted residual block and a classifier. The seed's digits choose the rest.
fn sparse_network(seed: u64) -> Graph {
    let mut digits = seed as usize;
    let mut digit = |base: usize| {
        let digit = digits % base;
        digits /= base;
        digit
    };
    let style = Style {
        activation: [Activation::Relu, Activation::Signed, Activation::Narrow][digit(3)],
        weights: [Weights::Ordinary, Weights::Extreme][digit(2)],
        multipliers: [Multipliers::Ordinary, Multipliers::Extreme][digit(2)],
        dead_channels: true,
    };
    let channels = [12, 7, 16][digit(3)];
    let (groups, widened) = [(channels, channels), (channels, 2 * channels), (channels / 4, channels)][digit(3)];
    let pointwise = |channels| ConvSpec { style, ..ConvSpec::square(channels, 1, 1) };
    let halving = Axis { size: 2, stride: 2, ..Axis::POINT }.padded_same(5);

    let mut network = Network::new(seed);
    let input = network.input([1, 5, 5, 3]);
    let stem = network.conv(input, pointwise(channels));
    let x = network.conv(stem, ConvSpec { groups, style, ..ConvSpec::square(widened, 3, 1).padded_same(5, 5) });
    let x = network.conv(x, pointwise(channels));
    let x = network.add(stem, x, style.activation);
    let offsets = network.constant([1, 1, 1, channels]);
    let x = network.add(offsets, x, Activation::Signed);
    let x = network.pool(x, PoolKind::Average, Window { rows: halving, columns: halving }, style.activation);
    let x = network.conv(x, pointwise(20));
    let x = network.mean(x, &[1, 2]);
    let x = network.reshape(x, [1, 20]);
    let output = network.matmul(x, 12, Style { dead_channels: false, ..style });
    network.finish([output])
}

#[test]
fn sparse_networks_shrink_by_whole_blocks_and_keep_their_outputs() {
    for seed in 0..216 {
        let before = sparse_network(seed);
        assert!(check(seed, &before), "seed {seed} lost no channels");
        let after = optimize(before.clone());
        for (old, new) in before.body.nodes.iter().zip(&after.body.nodes) {
            let [old, new] =
                [&before[old.outputs[0]], &after[new.outputs[0]]].map(|value| value.ty.shape.last().unwrap());
            assert!(!old.is_multiple_of(4) || new.is_multiple_of(4), "seed {seed}: {old} channels became {new}");
        }
    }
}
