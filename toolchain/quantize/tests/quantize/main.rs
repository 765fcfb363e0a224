//! The quantizer, against the float graphs that it is given.

mod forms;
mod fragile;
mod support;

use tinsmith_graph::{Composite, Element, Finish, Graph, Op, Resize, Tensor, ValueId};
use tinsmith_quantize::{Error, Network, Reason, Settings, Statistics};

use crate::support::{Net, Samples, decibels, float, operators, outputs, quantize, settings};

/// Its middle layer is steep near 0, though not so steep that it stays in float unasked.
fn sensitive() -> Graph {
    Net::of(&[1, 6, 6, 3], |net, x| {
        let y = net.conv(x, 4);
        let y = net.layer("reciprocal").map(&[y], |y| (y[0].abs() + 0.15).pow(-1.0));
        net.conv(y, 2)
    })
}

#[test]
fn the_noisiest_layer_comes_first_and_can_stay_in_float() {
    let graph = sensitive();
    let (quantized, noise) = quantize(&graph, &settings(Element::I8));
    assert_eq!((noise.layers.len(), noise.layers[0].0.as_str()), (3, "node 1 (reciprocal)"));
    assert!((noise.outputs[0].1 - decibels(&graph, &quantized.graph)).abs() < 0.01);

    for name in ["1", "node 1", "node 1 (reciprocal)", "/net/reciprocal"] {
        let (kept, noise) = quantize(&graph, &Settings { keep_float: vec![name.to_owned()], ..settings(Element::I8) });
        assert_eq!(operators(&kept.graph), "quantize conv dequantize formula quantize conv dequantize");
        assert_eq!((kept.floats, noise.layers.len()), (vec![("node 1 (reciprocal)".to_owned(), Reason::Asked)], 2));
    }
}

#[test]
fn integer_ports_keep_their_names() {
    for (activations, ports) in [(Element::I8, Element::I8), (Element::I16, Element::I8), (Element::I8, Element::I16)] {
        let graph = Net::of(&[1, 4, 4, 2], |net, x| net.conv(x, 2));
        let network = Network::new(graph.clone()).unwrap();
        let (statistics, settings) =
            (network.calibrate(&Samples::of(&graph)).unwrap(), Settings { ports, ..settings(activations) });
        let graph = network.plan(&statistics, &settings).unwrap().quantize().unwrap().graph;
        let found =
            [graph.body.inputs[0], graph.body.outputs[0]].map(|id| (graph[id].name.as_str(), graph[id].ty.element));
        assert_eq!(found, [("in", ports), ("out", ports)]);
        assert!(graph.values.iter().all(|value| value.ty.element != Element::F32));
    }
}

#[test]
fn the_bias_takes_back_what_rounding_the_weights_shifts() {
    // Beside the first weight, each of the others rounds to 0.
    let weights = Tensor::from_floats(float(&[1, 200]), (0..200).map(|at| if at == 0 { 1.0 } else { 0.003 }));
    let graph = Net::of(&[1, 200], |net, x| {
        let operands = [x, net.builder.constant(weights).unwrap(), net.constant(&[1])];
        net.builder.apply(Op::MatMul(Finish::FLOAT), &operands, &float(&[])).unwrap()
    });
    let mean = |graph: &Graph| outputs(graph, &Samples::of(graph)).iter().sum::<f32>() / 16.0;
    let shift = mean(&quantize(&graph, &settings(Element::I8)).0.graph) - mean(&graph);
    assert!(shift.abs() < 0.01, "{shift}, where no correction would give -0.3");
}

#[test]
fn a_channel_whose_weights_have_died_keeps_its_bias() {
    let tensors =
        [(&[2, 1][..], [1.0, 1e-30]), (&[2], [0.0, 0.25])].map(|(shape, all)| Tensor::from_floats(float(shape), all));
    let graph = Net::of(&[1, 1], |net, x| {
        let [weights, bias] = tensors.map(|tensor| net.builder.constant(tensor).unwrap());
        net.builder.apply(Op::MatMul(Finish::FLOAT), &[x, weights, bias], &float(&[])).unwrap()
    });
    for element in [Element::I8, Element::I16] {
        assert!(decibels(&graph, &quantize(&graph, &settings(element)).0.graph) > 40.0, "{element}");
    }
}

#[test]
fn what_is_not_finite_stays_in_float() {
    let graph = Net::of(&[8], |net, x| net.layer("log").map(&[x], |x| x[0].log()));
    assert_eq!(quantize(&graph, &settings(Element::I8)).0.floats, [("node 0 (log)".to_owned(), Reason::Range)]);
}

#[test]
fn what_cannot_be_done_is_named() {
    assert_eq!(Network::new(Net::of(&[4], |_, x| x)).err(), Some(Error::NoFloats));
    let (graph, all) = (sensitive(), settings(Element::I8));
    let network = Network::new(graph.clone()).unwrap();
    let statistics = network.calibrate(&Samples::of(&graph)).unwrap();
    assert_eq!(network.plan(&statistics[1..], &all).err(), Some(Error::NoStatistics("input 0".to_owned())));
    let unknown = network.plan(&statistics, &Settings { keep_float: vec!["7".to_owned()], ..all }).err().unwrap();
    assert_eq!(
        unknown.to_string(),
        "\"7\" is no float layer; they are: node 0 (conv), node 1 (reciprocal), node 2 (conv)"
    );
}

#[test]
fn format_1_never_gives_a_normalisation_the_range_of_its_inner_step() {
    check_format_1_without_the_result(|net, y| net.map(&[y], |y| y[0].max(0)));
    check_format_1_without_the_result(|net, y| {
        net.composite(Composite::Resize(Resize::Nearest(vec![(1, vec![0, 2])])), y)
    });
}

/// Format 1 listed the mean and the inverse deviation, and fused the last step into `reader`.
fn check_format_1_without_the_result(reader: fn(&mut Net, ValueId) -> ValueId) {
    let graph = Net::of(&[1, 4, 4, 2], |net, x| {
        let (epsilon, is_centred, has_gain, has_bias) = (1e-5, true, false, false);
        let norm =
            Composite::Normalize { axes: vec![1, 2], epsilon, is_centred, is_one_pass: false, has_gain, has_bias };
        let y = net.layer("norm").composite(norm, x);
        let y = reader(net.layer("reader"), y);
        net.conv(y, 2)
    });
    let (network, settings) = (Network::new(graph.clone()).unwrap(), settings(Element::I8));
    let mut statistics = network.calibrate(&Samples::of(&graph)).unwrap();
    let inner =
        |name: &str| Statistics { name: name.into(), extremes: [0.0, 0.1], range: [0.0, 0.1], input_means: vec![] };
    statistics.splice(1..2, [inner("node 0 (norm)"), inner("node 0 (norm), part 2")]);

    let quantized = network.plan_from_format_1(&statistics, &settings).unwrap().quantize().unwrap();
    let reasons = Vec::from_iter(quantized.floats.iter().map(|(_, reason)| *reason));
    assert_eq!(reasons, [Reason::NoIntegerForm, Reason::Unmeasured]);
    assert!(decibels(&graph, &quantized.graph) > 35.0);
    let without_input = network.plan_from_format_1(&statistics[1..], &settings);
    assert_eq!(without_input.err(), Some(Error::NoStatistics("input 0".to_owned())));
}
