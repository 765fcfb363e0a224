//! The random graphs cover the tuned int8 layers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use tinsmith_graph::{Conv, Finish, Graph, Node, Op, Tensor};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{Activation, ConvSpec, Network, Style, Weights, random_inputs, random_int8_graph};

static GRAPHS: LazyLock<Vec<Graph>> = LazyLock::new(|| (0..300).map(random_int8_graph).collect());

fn run(graph: &Graph, seed: u64) -> Vec<Tensor> {
    Interpreter::new(graph).run(&random_inputs(graph, seed)).unwrap()
}

/// The share of elements that differ between two runs.
fn changed(a: &Tensor, b: &Tensor) -> f64 {
    let [a, b] = [a, b].map(|each| each.data.chunks(each.ty.element.bytes()));
    let count = a.len();
    a.zip(b).filter(|(a, b)| a != b).count() as f64 / count as f64
}

fn distinct_bytes(tensor: &Tensor) -> usize {
    tensor.data.iter().collect::<BTreeSet<_>>().len()
}

#[test]
fn a_seed_gives_one_small_graph() {
    assert_eq!(GRAPHS[5], random_int8_graph(5));
    assert!(GRAPHS.iter().all(|graph| graph.tuned_macs() <= 200_000));
}

fn features(graph: &Graph, node: &Node) -> Vec<(&'static str, bool)> {
    let shape = |operand: usize| &graph[node.inputs[operand]].ty.shape;
    let is_constant = |id| graph.constant(id).is_some();
    let mut features = vec![(node.op.name(), true), ("reads an output", graph.body.outputs.contains(&node.inputs[0]))];
    match &node.op {
        Op::Conv(Conv { window, groups, finish: Finish::Rescale(rescale) }) => features.extend([
            ("batch", shape(0)[0] > 1),
            ("one row", shape(0)[1] == 1 && shape(0)[2] > 1),
            ("few channels", shape(0)[3] <= 3),
            ("many channels", shape(1)[0] > 32),
            ("stride", window.rows.stride > 1),
            ("dilation", window.columns.dilation > 1),
            ("7 by 7", shape(1)[1..3] == [7, 7]),
            ("uneven padding", window.rows.pad_before > window.rows.pad_after),
            ("depthwise", *groups > 1 && shape(1)[3] == 1 && shape(1)[0] == *groups),
            ("depth multiplier", *groups > 1 && shape(1)[3] == 1 && shape(1)[0] > *groups),
            ("groups", *groups > 1 && shape(1)[3] > 1),
            ("weight -128", graph.constant(node.inputs[1]).unwrap().integers().any(|weight| weight == -128)),
            ("huge bias", graph.constant(node.inputs[2]).unwrap().integers().any(|bias| bias.abs() > 1 << 30)),
            ("multiplier above 1", rescale.multipliers.iter().any(|each| each.exponent > 0)),
            ("zero point 127", graph[node.inputs[0]].ty.zero_point() == 127),
        ]),
        Op::MatMul(_) if !is_constant(node.inputs[1]) => {
            let is_transposed = |each: &Node| matches!(each.op, Op::Transpose(_)) && each.outputs[0] == node.inputs[1];
            features.extend([
                ("computed weights", true),
                ("batch of weights", shape(1)[..shape(1).len() - 2].iter().any(|&len| len > 1)),
                ("transposed weights", graph.body.nodes.iter().any(is_transposed)),
                ("weights with a zero point", graph[node.inputs[1]].ty.zero_point() != 0),
            ]);
        }
        Op::Add(_) => features.extend([
            ("broadcast", shape(0) != shape(1)),
            ("constant addend", node.inputs.iter().any(|&id| is_constant(id))),
        ]),
        Op::Concat(axis) => {
            features.extend([("outer concat", *axis == 0), ("inner concat", *axis == shape(0).len() - 1)])
        }
        Op::Slice(slice) => features.push(("backward slice", slice.steps.iter().any(|&step| step < 0))),
        _ => {}
    }
    features
}

#[test]
fn each_feature_is_in_several_graphs_and_missing_from_many() {
    let mut seeds = BTreeMap::<_, BTreeSet<_>>::new();
    for (seed, graph) in GRAPHS.iter().enumerate() {
        let interface = [("inputs", graph.body.inputs.len() > 1), ("outputs", graph.body.outputs.len() > 1)];
        for (name, present) in graph.body.nodes.iter().flat_map(|node| features(graph, node)).chain(interface) {
            seeds.entry(name).or_default().extend(present.then_some(seed));
        }
    }
    let operators =
        "conv matmul average_pool max_pool sum add lookup quantize dequantize softmax reshape pad slice concat";
    assert!(seeds.contains_key("computed weights"));
    assert!(operators.split(' ').all(|name| seeds.contains_key(name)));
    for (name, seeds) in seeds {
        assert!((5..280).contains(&seeds.len()), "{name} is in {} graphs", seeds.len());
    }
}

#[test]
fn outputs_spread_and_follow_the_inputs() {
    let (mut outputs, mut lively, mut large, mut spread) = (0, 0, 0, 0);
    for graph in GRAPHS.iter() {
        for (a, b) in run(graph, 0).iter().zip(&run(graph, 4)) {
            outputs += 1;
            lively += usize::from(changed(a, b) > 0.3);
            if a.ty.element_count() >= 256 {
                large += 1;
                spread += usize::from(distinct_bytes(a) >= 64);
            }
        }
    }
    assert!(lively * 100 >= outputs * 85, "{lively} of {outputs} outputs follow the inputs");
    assert!(spread * 100 >= large * 85, "{spread} of {large} large outputs spread");
}

#[test]
fn a_deep_stack_stays_spread_in_every_style() {
    for activation in [Activation::Signed, Activation::Relu, Activation::Narrow] {
        for weights in [Weights::Ordinary, Weights::Extreme] {
            let style = Style { activation, weights, ..Style::default() };
            let mut network = Network::new(1);
            let input = network.input([1, 9, 9, 8]);
            let spec = ConvSpec { style, ..ConvSpec::square(8, 3, 1).padded_same(9, 9) };
            let output = (0..6).fold(input, |x, _| network.conv(x, spec));
            let graph = network.finish([output]);
            let (a, b) = (&run(&graph, 0)[0], &run(&graph, 4)[0]);
            assert!(distinct_bytes(a) >= 60 && changed(a, b) > 0.7, "{style:?}");
        }
    }
}

#[test]
fn some_input_seeds_saturate() {
    let mut network = Network::new(0);
    let input = network.input([64]);
    let graph = network.finish([input]);
    let levels = |seed| Vec::from_iter(random_inputs(&graph, seed)[0].integers().collect::<BTreeSet<_>>());
    assert_eq!([1, 2, 3].map(levels), [vec![-128], vec![127], vec![-128, 127]]);
    assert!(levels(0).len() > 32);
}
