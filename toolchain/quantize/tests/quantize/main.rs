//! The quantizer, against the float graphs that it is given.

mod forms;
mod fragile;
mod search;
mod support;

use tinsmith_graph::{Composite, Element, Finish, Graph, Op, Resize, Tensor, ValueId};
use tinsmith_quantize::{Calibration, Error, Network, Reason, Settings, Statistics};

use crate::support::{
    Net, Toy, calibrate, decibels, float, floats, forced, operators, outputs, quantize, samples, snr,
};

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
    let (samples, settings) = (samples(&graph), forced(Element::I8));
    let (network, calibration) = calibrate(&graph, &samples, &settings).unwrap();
    let quantized = network.quantize(&calibration, &settings).unwrap();
    let noise = network.measure(&calibration, &settings, &samples, &Toy).unwrap();
    assert_eq!((noise.layers.len(), noise.layers[0].0.as_str()), (3, "node 1 (reciprocal)"));
    assert_eq!(quantized.report.noise.layers[0].0, noise.layers[0].0);
    assert!((noise.outputs[0].1 - snr(&graph, &quantized.graph, &samples, |_| true)).abs() < 0.02);

    for name in ["1", "node 1", "node 1 (reciprocal)", "/net/reciprocal", "/net/r*", "*(recipro?al)"] {
        let kept = network
            .quantize(&calibration, &Settings { keep_float: vec![name.to_owned()], ..settings.clone() })
            .unwrap();
        assert_eq!(operators(&kept.graph), "quantize conv dequantize formula quantize conv dequantize");
        assert_eq!((floats(&kept), kept.report.noise.layers.len()), (vec![("node 1 (reciprocal)", Reason::Asked)], 2));
    }
}

#[test]
fn integer_ports_keep_their_names() {
    use Element::{I8, I16, U8};
    for (activations, input, output) in [(I8, I8, I8), (I16, I8, I8), (I8, I16, I16), (I8, U8, I16), (I16, I16, U8)] {
        let graph = Net::of(&[1, 4, 4, 2], |net, x| net.conv(x, 2));
        let settings = Settings { ports: input, named_ports: vec![("out".into(), output)], ..forced(activations) };
        let quantized = quantize(&graph, &settings);
        let graph = &quantized.graph;
        let found =
            [graph.body.inputs[0], graph.body.outputs[0]].map(|id| (graph[id].name.as_str(), graph[id].ty.element));
        assert_eq!(found, [("in", input), ("out", output)]);
        assert!(graph.values.iter().all(|value| value.ty.element != Element::F32));
        assert!(quantized.report.noise.outputs[0].1 > 30.0, "{:?}", quantized.report);
    }
}

#[test]
fn the_bias_takes_back_what_rounding_the_weights_shifts() {
    // Beside the first weight, each of the others rounds to 0.
    let weights = Tensor::from_floats(float(&[1, 200]), (0..200).map(|at| if at == 0 { 1.0 } else { 0.003 }));
    let graph = Net::of(&[1, 200], |net, x| {
        let operands = [x, net.composer.constant(weights).unwrap(), net.constant(&[1])];
        net.composer.apply(Op::MatMul(Finish::FLOAT), &operands, &float(&[])).unwrap()
    });
    let mean = |graph: &Graph| outputs(graph, &samples(graph)).concat().iter().sum::<f32>() / 48.0;
    let shift = mean(&quantize(&graph, &forced(Element::I8)).graph) - mean(&graph);
    assert!(shift.abs() < 0.01, "{shift}, where no correction would give -0.3");
}

#[test]
fn a_channel_whose_weights_have_died_keeps_its_bias() {
    let tensors =
        [(&[2, 1][..], [1.0, 1e-30]), (&[2], [0.0, 0.25])].map(|(shape, all)| Tensor::from_floats(float(shape), all));
    let graph = Net::of(&[1, 1], |net, x| {
        let [weights, bias] = tensors.map(|tensor| net.composer.constant(tensor).unwrap());
        net.composer.apply(Op::MatMul(Finish::FLOAT), &[x, weights, bias], &float(&[])).unwrap()
    });
    for element in [Element::I8, Element::I16] {
        assert!(decibels(&graph, &quantize(&graph, &forced(element)).graph) > 40.0, "{element}");
    }
}

#[test]
fn what_is_not_finite_stays_in_float() {
    let graph = Net::of(&[8], |net, x| net.layer("log").map(&[x], |x| x[0].log()));
    assert_eq!(floats(&quantize(&graph, &forced(Element::I8))), [("node 0 (log)", Reason::Range)]);
}

#[test]
fn what_cannot_be_done_is_named() {
    assert_eq!(Network::new(Net::of(&[4], |_, x| x)).err(), Some(Error::NoFloats));
    let (graph, all) = (sensitive(), forced(Element::I8));
    let (network, calibration) = calibrate(&graph, &samples(&graph), &all).unwrap();
    let refusal =
        |calibration: &Calibration, settings: &Settings| network.quantize(calibration, settings).err().unwrap();
    let without_input = Calibration { tensors: calibration.tensors[1..].to_vec(), ..calibration.clone() };
    assert_eq!(refusal(&without_input, &all), Error::NoStatistics("input 0".to_owned()));
    assert_eq!(refusal(&calibration, &Settings { weight_bits: Some(4), ..all.clone() }), Error::NoFourBits);
    let port = refusal(&calibration, &Settings { named_ports: vec![("x".into(), Element::I8)], ..all.clone() });
    assert_eq!(port.to_string(), "\"x\" is no float32 input or output; they are: input0 \"in\", output0 \"out\"");
    let unknown = refusal(&calibration, &Settings { keep_float: vec!["7".to_owned()], ..all });
    assert_eq!(
        unknown.to_string(),
        "\"7\" is no float layer; they are: node 0 (conv), node 1 (reciprocal), node 2 (conv)"
    );
}

#[test]
fn ranges_without_choices_leave_state_and_cells_in_float() {
    let graph = Net::of(&[1, 8], |net, x| {
        let y = net.dense(x, 8);
        let y = net.with_state(&[1, 8], |net, old| net.layer("cell").map(&[old, y], |x| (&x[0] * 0.9 + &x[1]).tanh()));
        net.dense(y, 2)
    });
    let (network, calibration) = calibrate(&graph, &samples(&graph), &forced(Element::I8)).unwrap();
    let [measured, unmeasured] = [calibration.clone(), Calibration { choices: None, ..calibration }]
        .map(|each| network.quantize(&each, &Settings::default()).unwrap());
    assert_eq!(
        [&measured, &unmeasured].map(|each| each.graph.states[0].initial.ty.element),
        [Element::I8, Element::F32]
    );
    assert_eq!(floats(&unmeasured), [("node 2 (cell)", Reason::Unmeasured)]);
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
    let (network, Calibration { mut tensors, .. }) = calibrate(&graph, &samples(&graph), &forced(Element::I8)).unwrap();
    let inner =
        |name: &str| Statistics { name: name.into(), extremes: [0.0, 0.1], range: [0.0, 0.1], input_means: vec![] };
    tensors.splice(1..2, [inner("node 0 (norm)"), inner("node 0 (norm), part 2")]);
    let from_file = |tensors: &[Statistics]| {
        let calibration = Calibration { has_format_1: true, tensors: tensors.to_vec(), ..Calibration::default() };
        network.quantize(&calibration, &Settings::default())
    };

    let quantized = from_file(&tensors).unwrap();
    let reasons = Vec::from_iter(floats(&quantized).into_iter().map(|(_, reason)| reason));
    assert_eq!(reasons, [Reason::NoIntegerForm, Reason::Unmeasured]);
    assert!(decibels(&graph, &quantized.graph) > 35.0);
    assert_eq!(from_file(&tensors[1..]).err(), Some(Error::NoStatistics("input 0".to_owned())));
}
