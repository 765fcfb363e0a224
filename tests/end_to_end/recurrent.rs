//! Recurrent networks: unrolled steps share their weights and their code, and a loop's flash does not grow with its
//! length.

use tinsmith::{Bundle, Optimize, Options, Target, Weights, internal};
use tinsmith_graph::{Element, Graph};
use tinsmith_testkit::{Activation, ConvSpec, Multipliers, Network, ScanOrder, Style};

use crate::support::{GOALS, check, options};

/// Boards with scalar and vector instruction sets. The soak covers the others.
const BOARDS: [&str; 9] = [
    "microbit-large",
    "mps2-an385",
    "mps2-an386",
    "mps3-an547",
    "virt-rv32imc",
    "virt-rv32gcv",
    "virt-cortex-a53",
    "virt-cortex-a76",
    "host",
];

/// An odd number of units leaves the last tile and the last vector part full.
const UNITS: usize = 43;

fn unrolled(steps: usize) -> Graph {
    let mut network = Network::new(1);
    let (mut state, mut first) = (network.input([1, UNITS]), None);
    for _ in 0..steps {
        let sums = match first {
            Some(first) => network.product_like(first, state),
            None => *first.insert(network.matmul(state, UNITS, Style::default())),
        };
        let sum = network.add(sums, state, Activation::Signed);
        let gate = network.lookup(sum, Element::I8);
        state = network.multiply(gate, sums);
    }
    network.finish([state])
}

fn compile(graph: Graph, target: &str, options: &Options) -> Bundle {
    tinsmith::compile(&internal::model_from_graph(graph), &Target::find(target).unwrap(), options).unwrap()
}

#[test]
fn an_unrolled_step_costs_only_its_own_constants() {
    for (target, cores) in [("cortex-m4f", None), ("cortex-m55", None), ("cortex-m4f", Some(2))] {
        let mut options = Options::default();
        options.cores = cores;
        let [short, long] = [12, 20].map(|steps| compile(unrolled(steps), target, &options).flash_size());
        // A step has nine bytes for each channel, a table, a few literals, and four calls.
        assert!((long - short) / 8 < 9 * UNITS + 256 + 300, "{target}: {short} and {long}");
    }
}

#[test]
fn unrolled_steps_keep_their_bytes() {
    let graph = unrolled(12);
    for (index, board) in BOARDS.into_iter().enumerate() {
        let mut options = options(if index % 4 == 1 { Optimize::Flash } else { Optimize::Speed });
        options.weights = if index % 3 == 1 { Weights::External } else { options.weights };
        check(&graph, board, &options);
    }
}

/// Each way to rescale has other columns, and a deep layer runs in passes.
#[test]
fn shared_weights_suit_every_kind_of_rescaling() {
    let mut network = Network::new(2);
    let (images, rows) = ([(); 2].map(|()| network.input([1, 3, 3, 5])), [(); 2].map(|()| network.input([1, 1100])));
    let styles = [
        Style { activation: Activation::Relu, ..Style::default() },
        Style { multipliers: Multipliers::Shared, ..Style::default() },
        Style { multipliers: Multipliers::Extreme, dead_channels: true, ..Style::default() },
    ];
    let mut outputs = Vec::new();
    for (style, channels) in styles.into_iter().zip([3, 8, 13]) {
        let first = network.conv(images[0], ConvSpec { style, ..ConvSpec::square(channels, 3, 1).padded_same(3, 3) });
        outputs.extend([first, network.product_like(first, images[1])]);
    }
    let first = network.matmul(rows[0], 6, Style { weights: tinsmith_testkit::Weights::Extreme, ..Style::default() });
    outputs.extend([first, network.product_like(first, rows[1])]);
    let graph = network.finish(outputs);
    for board in BOARDS {
        check(&graph, board, &Options::default());
    }
}

/// The two directions of a bidirectional layer.
fn both_ways(shape: [usize; 3], time_axis: usize, iterations: usize) -> Graph {
    let mut network = Network::new(3);
    let sequence = network.input(shape);
    let ways =
        [false, true].map(|is_reversed| network.scan(sequence, 10, ScanOrder { time_axis, is_reversed }, iterations));
    network.finish(ways)
}

#[test]
fn loops_keep_their_bytes() {
    // The second stops early, and the third runs past the end, where its reads and writes are clamped.
    let graphs = [both_ways([7, 1, 5], 0, 7), both_ways([2, 6, 4], 1, 4), both_ways([5, 2, 3], 0, 7)];
    for (index, board) in ["microbit-large", "mps2-an386", "mps3-an547", "host"].into_iter().enumerate() {
        for (kind, graph) in graphs.iter().enumerate() {
            check(graph, board, &options(GOALS[index * kind % GOALS.len()]));
        }
    }
}

#[test]
fn a_loops_flash_does_not_grow_with_its_length() {
    for goal in GOALS {
        let flash = |steps| compile(both_ways([steps, 1, 8], 0, steps), "cortex-m4f", &options(goal)).flash_size();
        let [short, long] = [100, 1000].map(flash);
        assert!(long < short + 200, "{goal:?}: {short} and {long}");
    }
}

#[test]
fn the_inputs_product_leaves_the_loop_only_where_ram_allows() {
    let build = |options: &Options| compile(both_ways([200, 1, 8], 0, 200), "cortex-m4f", options);
    let outside = |bundle: &Bundle| internal::layers(bundle).iter().filter(|layer| layer.kernel == "matmul").count();
    let (fast, small) = (build(&Options::default()), build(&options(Optimize::Ram)));
    let mut limited = Options::default();
    limited.ram_limit = Some(fast.ram_size() - 1);
    assert_eq!([&fast, &small, &build(&limited)].map(outside), [2, 0, 0]);
}
