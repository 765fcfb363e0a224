//! By default the outputs stay accurate, whatever would ruin them in int8, and what cannot is refused.

use tinsmith_graph::{Element, Graph, Op, ValueId};
use tinsmith_quantize::{Error, Precision, Quantized, Reason, Settings, Shortfall};

use crate::support::{Net, Samples, calibrate, floats, forced, quantize_on, samples, samples_with, snr};

const ROWS: &[usize] = &[1, 2, 24];

/// Int8 is far below the target, and the default reaches it on other samples. Returns what the default gives.
#[track_caller]
fn is_mended(graph: &Graph, element: impl Fn(usize, usize, f32) -> f32) -> Quantized {
    let [seen, fresh] = [1, 2].map(|seed| samples_with(graph, seed, &element));
    let [ruined, mended] =
        [forced(Element::I8), Settings::default()].map(|each| quantize_on(graph, &seen, &each).unwrap());
    let [before, after] = [&ruined, &mended].map(|quantized| snr(graph, &quantized.graph, &fresh, |_| true));
    assert!(before < 15.0 && after > 18.0, "{before} dB in int8, and {after} dB with {:?}", mended.report);
    mended
}

fn shortfall(graph: &Graph, samples: &Samples, settings: &Settings) -> Shortfall {
    match quantize_on(graph, samples, settings).err() {
        Some(Error::TooNoisy(shortfall)) => shortfall,
        other => panic!("it gave {other:?}"),
    }
}

fn magnitude(net: &mut Net, x: ValueId) -> ValueId {
    let halves = [0..12, 12..24].map(|half| net.layer("slice").composer.slice_axis(x, 2, half).unwrap());
    let squares = halves.map(|half| net.layer("square").map(&[half], |x| &x[0] * &x[0]));
    let power = net.layer("add").map(&squares, |x| &x[0] + &x[1]);
    let root = net.layer("root").map(&[power], |x| x[0].sqrt());
    let y = net.dense(root, 48);
    net.dense(y, 48)
}

/// A few elements are far larger than the rest, as in a spectrum.
fn peaky(_: usize, _: usize, x: f32) -> f32 {
    x / (1.005 - x.abs())
}

#[test]
fn squares_are_raised_with_their_neighbours_and_the_products_stay_in_int8() {
    let graph = Net::of(ROWS, magnitude);
    let mended = is_mended(&graph, peaky);
    let is_for_noise = |layer: &str| {
        mended
            .report
            .raised
            .iter()
            .any(|each| each.layer == layer && matches!(each.reason, Reason::Noise(Precision::Int8, ..20.0)))
    };
    assert!(is_for_noise("node 4 (add)") && is_for_noise("node 5 (root)"), "{:?}", mended.report);
    assert!(mended.report.raised.iter().all(|each| each.layer != "node 7 (dense)"), "{:?}", mended.report);
}

#[test]
fn a_large_mean_hides_no_noise() {
    let graph = Net::of(ROWS, |net, x| {
        let y = net.dense(x, 24);
        let y = net.layer("offset").map(&[y], |y| &y[0] + 1000.0);
        let y = net.layer("sum").sum(y, &[1]);
        net.layer("half").map(&[y], |y| y[0].abs())
    });
    is_mended(&graph, |_, _, x| x);
}

#[test]
fn features_of_unlike_scale_keep_their_small_ones() {
    let graph = Net::of(&[1, 3], |net, x| {
        let weights = net.numbers(&[1e-3, 0.1, 10.0, -1e-3, 0.2, -7.0]);
        let weights = net.composer.reshape(weights, vec![2, 3]).unwrap();
        let layer = net.layer("scaler").composer.plain_layer(weights).unwrap();
        let y = net.composer.dense(x, layer).unwrap();
        net.dense(y, 8)
    });
    is_mended(&graph, |_, at, x| [1e5 + 1e3 * x, 20.0 + 10.0 * x, 0.1 * x][at]);
}

#[test]
fn tokens_of_unlike_loudness_get_a_scale_each() {
    let graph = Net::of(&[1, 4, 64], |net, x| {
        let y = net.dense(x, 64);
        net.normalize(y, &[1.0; 64])
    });
    let mended = is_mended(&graph, |_, at, x| if at < 64 { 400.0 * x } else { x });
    assert_eq!(Vec::from_iter(mended.report.precisions), [Precision::PerToken]);
}

#[test]
fn a_higher_target_is_met_too() {
    let graph = Net::of(ROWS, |net, x| {
        let y = net.dense(x, 32);
        let y = net.layer("tanh").map(&[y], |y| y[0].tanh());
        net.dense(y, 32)
    });
    for target in [30.0, 42.0, 90.0] {
        let settings = Settings { min_snr: Some(target), ..Settings::default() };
        let quantized = quantize_on(&graph, &samples(&graph), &settings).unwrap();
        let found = snr(&graph, &quantized.graph, &samples_with(&graph, 9, |_, _, x| 0.5 + 1.5 * x), |_| true);
        assert!(
            found > target - 2.0 && (floats(&quantized).len() == 3) == (target == 90.0),
            "{found} dB: {:?}",
            quantized.report
        );
    }
}

fn boxes_and_scores() -> Graph {
    Net::of(ROWS, |net, x| {
        let parts = [640.0, 1.0].map(|factor| {
            let y = net.dense(x, 24);
            net.layer("tanh").map(&[y], |y| y[0].tanh() * factor)
        });
        let whole = net.concat(&parts);
        net.composer.reshape(whole, vec![96]).unwrap()
    })
}

#[test]
fn the_parts_of_an_output_are_measured_apart() {
    let graph = boxes_and_scores();
    let (samples, settings) =
        (samples(&graph), Settings { named_ports: vec![("out".into(), Element::I8)], ..Settings::default() });
    let quantized = quantize_on(&graph, &samples, &Settings::default()).unwrap();
    assert!(snr(&graph, &quantized.graph, &samples, |at| at % 48 >= 24) > 25.0);

    let Shortfall { output, limit, culprits } = shortfall(&graph, &samples, &settings);
    assert!(matches!(output, Some((0, ..3.0))) && limit == 10.0, "{output:?}");
    assert!(culprits[0].name == "output 0" && culprits[0].in_int16 > Some(25.0), "{culprits:?}");
}

#[test]
fn a_forced_precision_is_refused_with_the_layers_at_fault_even_from_saved_choices() {
    let graph = Net::of(ROWS, magnitude);
    let (samples, int8) = (samples_with(&graph, 1, peaky), Settings { min_snr: Some(18.0), ..forced(Element::I8) });
    let Shortfall { output, culprits, .. } = shortfall(&graph, &samples, &int8);
    assert!(output.is_some() && culprits.iter().any(|culprit| culprit.name == "node 5 (root)"), "{culprits:?}");

    let (network, calibration) = calibrate(&graph, &samples, &Settings::default()).unwrap();
    assert!(matches!(network.quantize(&calibration, &int8), Err(Error::TooNoisy(Shortfall { output: None, .. }))));
}

#[test]
fn a_class_is_judged_by_the_scores_behind_it() {
    let graph = Net::of(ROWS, |net, x| {
        let scores = magnitude(net, x);
        let source = net.source(scores);
        net.layer("sign").formula(&source.ty.shape, |at| source.read(at).less_than(0))
    });
    let [seen, fresh] = [1, 2].map(|seed| samples_with(&graph, seed, peaky));
    let [ruined, mended] =
        [forced(Element::I8), Settings::default()].map(|each| quantize_on(&graph, &seen, &each).unwrap());
    assert!(ruined.report.noise.outputs[0].1 < 15.0 && mended.report.noise.outputs[0].1 >= 20.0);
    assert!(snr(&graph, &mended.graph, &fresh, |_| true) > snr(&graph, &ruined.graph, &fresh, |_| true) + 3.0);
}

#[test]
fn state_that_keeps_growing_stays_in_float() {
    let graph = Net::of(ROWS, |net, x| {
        let y = net.dense(x, 64);
        let total = net.with_state(&[1, 2, 64], |net, old| net.layer("total").map(&[old, y], |x| &x[0] + &x[1]));
        net.dense(total, 4)
    });
    let samples = samples(&graph);
    let quantized = quantize_on(&graph, &samples, &Settings::default()).unwrap();
    assert_eq!(floats(&quantized), [("node 2 (total)", Reason::Range), ("node 3 (dense)", Reason::Range)]);
    assert!(snr(&graph, &quantized.graph, &[&samples[..]; 6].concat(), |_| true) > 25.0);
}

#[test]
fn a_branch_that_no_sample_takes_stays_in_float() {
    let graph = Net::of(&[1, 64], |net, x| net.branch(x, 5.0));
    let quantized = quantize_on(&graph, &samples(&graph), &forced(Element::I8)).unwrap();
    assert_eq!(floats(&quantized), [("node 0 (if)", Reason::NoIntegerForm), ("node 1 (dense)", Reason::Unmeasured)]);
    let taken = samples_with(&graph, 3, |_, at, x| if at == 0 { 6.0 } else { x });
    assert!(snr(&graph, &quantized.graph, &taken, |_| true) > 60.0);
}

#[test]
fn what_decides_a_branch_is_kept_finer_than_the_outputs() {
    let graph = |decides: bool| {
        Net::of(&[1, 64], |net, x| {
            let y = net.dense(x, 64);
            if decides { net.branch(y, 0.0) } else { net.dense(y, 64) }
        })
    };
    let settings = Settings { min_snr: Some(25.0), ..Settings::default() };
    let is_raised = |graph: Graph| {
        let quantized = quantize_on(&graph, &samples_with(&graph, 1, |_, _, x| x), &settings).unwrap();
        quantized.report.raised.iter().any(|raised| raised.layer == "node 0 (dense)")
    };
    assert_eq!([false, true].map(graph).map(is_raised), [false, true]);
}

#[test]
fn a_mask_leaves_the_products_and_the_softmax_in_int8() {
    for mask in [-1e4, f32::NEG_INFINITY] {
        let graph = Net::of(&[1, 16, 16], |net, x| net.attention(x, Some(mask)));
        let samples = samples_with(&graph, 1, |_, _, x| x);
        let quantized = quantize_on(&graph, &samples, &Settings::default()).unwrap().graph;
        let count = |name: &str| quantized.body.nodes.iter().filter(|node| node.op.name() == name).count();
        assert_eq!([count("matmul"), count("softmax")], [5, 1], "{quantized}");
        assert!(snr(&graph, &quantized, &samples_with(&graph, 2, |_, _, x| x), |_| true) > 25.0);
    }
}

#[test]
fn a_model_that_would_be_slower_is_left_as_it_is() {
    let graph = Net::of(&[8], |net, x| net.layer("tanh").map(&[x], |x| x[0].tanh()));
    let quantized = quantize_on(&graph, &samples(&graph), &Settings::default()).unwrap();
    assert_eq!((floats(&quantized), &quantized.graph), (vec![("node 0 (tanh)", Reason::Faster)], &graph));
}

#[test]
fn samples_that_never_vary_are_refused() {
    let graph = Net::of(ROWS, |net, x| net.dense(x, 4));
    let same = samples_with(&graph, 0, |_, at, _| at as f32);
    for samples in [same[..1].to_vec(), same] {
        assert_eq!(quantize_on(&graph, &samples, &Settings::default()).err(), Some(Error::ConstantSamples));
    }
}

#[test]
fn unlike_channels_between_two_layers_are_equalised() {
    let gains = Vec::from_iter((0..8).map(|channel| 3_f32.powi(-channel)));
    let graph = Net::of(&[1, 4, 4, 3], |net, x| {
        let (y, gains) = (net.conv(x, 8), net.numbers(&gains));
        let y = net.layer("scale").map(&[y, gains], |x| (&x[0] * &x[1]).max(0));
        let weights = net.constant(&[6, 8]);
        let weights = net.layer("dense").map(&[weights, gains], |x| &x[0] / &x[1]);
        let layer = net.composer.plain_layer(weights).unwrap();
        net.composer.dense(y, layer).unwrap()
    });
    let (samples, settings) = (samples(&graph), Settings { min_snr: Some(20.0), ..forced(Element::I8) });
    let (network, calibration) = calibrate(&graph, &samples, &settings).unwrap();
    assert!(
        calibration.shifts.len() == 1 && calibration.shifts[0].exponents[0] - calibration.shifts[0].exponents[7] > 8,
        "{:?}",
        calibration.shifts
    );
    assert!(snr(&graph, &network.quantize(&calibration, &settings).unwrap().graph, &samples, |_| true) > 20.0);
}

#[test]
fn four_bit_weights_make_up_for_their_errors_and_yield_to_the_target() {
    // The inputs lie in a few directions, as real features do.
    let graph = Net::of(&[1, 4, 6], |net, x| {
        let y = net.dense(x, 64);
        net.dense(y, 32)
    });
    let with_target = |min_snr| {
        let settings = Settings { weight_bits: Some(4), min_snr, ..Settings::default() };
        let quantized = quantize_on(&graph, &samples(&graph), &settings).unwrap().graph;
        let products = quantized.body.nodes.iter().filter(|node| matches!(node.op, Op::MatMul(_)));
        let fits = |id| quantized.constant(id).unwrap().integers().all(|weight| (-8..8).contains(&weight));
        (Vec::from_iter(products.map(|node| fits(node.inputs[1]))), snr(&graph, &quantized, &samples(&graph), |_| true))
    };
    // Rounding to the nearest of 16 steps gives about 23 dB.
    let (packed, found) = with_target(None);
    assert!(packed == [false, true] && found > 29.0, "{packed:?} at {found} dB");
    assert_eq!(with_target(Some(found + 2.0)).0, [false, false]);
}

fn two_layers(net: &mut Net, x: ValueId) -> ValueId {
    let y = net.dense(x, 48);
    net.dense(y, 24)
}

#[test]
fn a_loud_sample_hides_no_noise_of_the_others() {
    let graph = Net::of(ROWS, two_layers);
    let seen = samples_with(&graph, 1, |index, _, x| if index == 0 { 100.0 * x } else { x });
    let quantized = quantize_on(&graph, &seen, &Settings::default()).unwrap();
    let found = snr(&graph, &quantized.graph, &samples_with(&graph, 2, |_, _, x| x), |_| true);
    assert!(found > 18.0, "{found} dB with {:?}", quantized.report);
}

#[test]
fn silent_samples_raise_nothing() {
    let graph = Net::of(ROWS, two_layers);
    let seen = samples_with(&graph, 1, |index, _, x| if index % 3 == 0 { x } else { 0.0 });
    assert_eq!(quantize_on(&graph, &seen, &Settings::default()).unwrap().report.raised, []);
}

#[test]
fn quiet_positions_on_any_axis_are_measured_apart() {
    let graph = Net::of(ROWS, two_layers);
    let [seen, fresh] = [1, 2].map(|seed| samples_with(&graph, seed, |_, at, x| if at < 24 { 300.0 * x } else { x }));
    let quantized = quantize_on(&graph, &seen, &Settings::default()).unwrap();
    assert!(snr(&graph, &quantized.graph, &fresh, |at| at >= 24) > 18.0, "{:?}", quantized.report);

    let graph = Net::of(ROWS, |net, x| {
        let gains = Vec::from_iter((0..24).map(|column| if column < 4 { 300.0 } else { 1.0 }));
        let (y, gains) = (two_layers(net, x), net.numbers(&gains));
        net.layer("scale").map(&[y, gains], |x| &x[0] * &x[1])
    });
    let settings = Settings { named_ports: vec![("out".into(), Element::I8)], ..Settings::default() };
    assert_eq!(shortfall(&graph, &samples(&graph), &settings).culprits[0].name, "output 0");
}

#[test]
fn a_term_common_to_all_scores_hides_no_noise_from_an_argmax() {
    let graph = Net::of(&[1, 4], |net, x| {
        let weights = Vec::from_iter((0..12).map(|at| if at % 4 == 3 { 300.0 } else { f32::from(at % 5 == 0) }));
        let weights = net.numbers(&weights);
        let weights = net.composer.reshape(weights, vec![3, 4]).unwrap();
        let layer = net.layer("scores").composer.plain_layer(weights).unwrap();
        let scores = net.composer.dense(x, layer).unwrap();
        net.layer("argmax").composer.position_of_best(scores, 1, Element::I32, |new, best| best.less_than(new)).unwrap()
    });
    let settings = Settings { activations: Some(Element::I8), ..Settings::default() };
    assert!(matches!(shortfall(&graph, &samples(&graph), &settings).output, Some((0, ..3.0))));
}

#[test]
fn a_float_input_that_never_varies_is_refused() {
    let mut graph = Net::of(ROWS, |net, x| net.layer("square").map(&[x], |x| &x[0] * &x[0]));
    let second = graph.add_value(graph[graph.body.inputs[0]].ty.clone());
    let mut copy = graph.body.nodes[0].clone();
    copy.inputs.fill(second);
    copy.outputs = vec![graph.add_value(graph[second].ty.clone())];
    graph.body.inputs.push(second);
    graph.body.outputs.push(copy.outputs[0]);
    graph.body.nodes.push(copy);
    let zeros_of_either_sign = samples_with(&graph, 1, |_, _, x| 0.0 * x);
    let pairs = Vec::from_iter(samples(&graph).into_iter().zip(zeros_of_either_sign).map(|(a, b)| [a, b].concat()));
    assert!(quantize_on(&graph, &pairs, &Settings { min_snr: Some(0.0), ..Settings::default() }).is_ok());
    assert!(matches!(quantize_on(&graph, &pairs, &Settings::default()), Err(Error::ConstantInput { position: 1, .. })));
}

#[test]
fn copies_of_a_sample_count_once_and_are_held_out_together() {
    let graph = Net::of(ROWS, two_layers);
    let repeated = |distinct: &[_]| Samples::from_iter(distinct.iter().cycle().take(48).cloned());
    let few = quantize_on(&graph, &repeated(&samples(&graph)[..3]), &Settings::default());
    assert_eq!(few.err(), Some(Error::FewSamples { distinct: 3, least: 8 }));

    // The second sample is held out, so ranges that have not seen a copy of it clip it.
    let distinct = samples_with(&graph, 1, |index, _, x| if index == 1 { 3.0 * x } else { x });
    let quantized = quantize_on(&graph, &repeated(&distinct[..8]), &forced(Element::I8)).unwrap();
    assert!(quantized.report.noise.outputs[0].1 < 10.0, "{:?}", quantized.report);
}

#[test]
fn ranges_saved_with_int8_ruled_out_still_refuse_it() {
    let graph = Net::of(ROWS, magnitude);
    let (samples, int8) = (samples_with(&graph, 1, peaky), Settings { min_snr: Some(18.0), ..forced(Element::I8) });
    for settings in [forced(Element::I16), Settings { keep_float: vec!["*".to_owned()], ..Settings::default() }] {
        let (network, calibration) = calibrate(&graph, &samples, &settings).unwrap();
        assert!(matches!(network.quantize(&calibration, &int8), Err(Error::TooNoisy(_))), "{settings:?}");
    }
}

#[test]
fn a_sum_of_samples_whose_mean_is_zero_stays_in_float() {
    let graph = Net::of(ROWS, |net, x| {
        let total = net.with_state(ROWS, |net, old| net.layer("total").map(&[old, x], |x| &x[0] + &x[1]));
        net.dense(total, 64)
    });
    let half = |sign: f32| samples_with(&graph, 1, |_, _, x| sign * x);
    let quantized = quantize_on(&graph, &[half(1.0), half(-1.0)].concat(), &Settings::default()).unwrap();
    assert!(floats(&quantized).iter().any(|&(layer, why)| layer.contains("total") && why == Reason::Range));
}
