//! `--hop`: each run's outputs are the whole model's on the latest window.

use tinsmith::{Bundle, Optimize, Options, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::{Axis, Graph, PoolKind, Slice, ValueId, Window};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::Recording;
use tinsmith_testkit::windows::slid;
use tinsmith_testkit::{Activation, ConvSpec, FloatNetwork, Network, Style, random_inputs};

use super::{BOARDS, compile, options_with};
use crate::support::{Workspace, compare, fails, fixture, json, succeeds};

const CHANNELS: usize = 16;

fn along_time(size: usize, stride: usize, dilation: usize) -> Window {
    Window { rows: Axis { size, stride, dilation, ..Axis::POINT }, columns: Axis::POINT }
}

fn conv(network: &mut Network, x: ValueId, window: Window) -> ValueId {
    network.conv(x, ConvSpec { channels: CHANNELS, window, groups: 1, style: Style::default() })
}

fn dense_head(mut network: Network, x: ValueId) -> Graph {
    let len = network.ty(x).element_count();
    let x = network.reshape(x, [1, len]);
    let x = network.matmul(x, 3, Style::default());
    network.finish([x])
}

/// Dilated residual blocks, a pool and a strided layer, with no padding.
fn temporal() -> Graph {
    let mut network = Network::new(1);
    let x = network.input([1, 44, 1, 5]);
    let mut x = conv(&mut network, x, along_time(3, 1, 1));
    for dilation in [1, 2] {
        let y = conv(&mut network, x, along_time(3, 1, dilation));
        let latest = Slice { starts: vec![0, 2 * dilation, 0, 0], steps: vec![1; 4] };
        let skipped = network.slice(x, latest, network.ty(y).shape.clone());
        x = network.add(skipped, y, Activation::Relu);
    }
    let x = network.pool(x, PoolKind::Max, along_time(2, 2, 1), Activation::Signed);
    let x = conv(&mut network, x, along_time(3, 2, 1));
    dense_head(network, x)
}

/// Padded layers over time and frequency.
fn padded() -> Graph {
    let mut network = Network::new(2);
    let x = network.input([1, 30, 6, 1]);
    let x = network.conv(x, ConvSpec::square(8, 3, 1).padded_same(30, 6));
    let x = network.conv(x, ConvSpec::square(8, 1, 1));
    let x = network.pool(x, PoolKind::Average, ConvSpec::square(8, 3, 2).padded_same(30, 6).window, Activation::Signed);
    let x = network.conv(x, ConvSpec { groups: 8, ..ConvSpec::square(8, 3, 1).padded_same(15, 3) });
    let x = network.mean(x, &[1, 2]);
    network.finish([x])
}

#[track_caller]
fn check_hop(graph: &Graph, board: &str, options: &Options) -> Bundle {
    let samples = [0, 8].map(|seed| random_inputs(graph, seed));
    let (inputs, windows) = slid(graph, &samples, options.hop.unwrap());
    let mut whole = Interpreter::new(graph);
    let expected = windows.iter().map(|window| whole.run(window).unwrap()).collect();
    let (model, stream) = (internal::model_from_graph(graph.clone()), Recording { inputs, expected, tolerance: 0.0 });
    compare(&model, board, options, &RunOptions::default(), &stream)
        .unwrap_or_else(|problem| panic!("{options:?}: {problem}"))
        .bundle
}

fn hop(rows: usize) -> Options {
    options_with(|options| options.hop = Some(rows))
}

/// The share of the model's multiplies that each run does.
fn share_of_work(bundle: &Bundle) -> f64 {
    internal::contents(bundle).hop.as_ref().unwrap().macs as f64 / bundle.macs() as f64
}

#[test]
fn rows_are_reused_whether_or_not_the_strides_divide_the_hop() {
    for (rows, board) in (1..=4).zip(BOARDS) {
        let share = share_of_work(&check_hop(&temporal(), board, &hop(rows)));
        assert!(share < 0.05 * rows as f64, "a hop of {rows} does {share} of the work");
    }
}

#[test]
fn rows_that_padding_reaches_are_computed_again() {
    for (rows, board) in (1..=4).zip(BOARDS) {
        let bundle = check_hop(&padded(), board, &hop(rows));
        assert!(share_of_work(&bundle) < 0.4);
        let first = &internal::contents(&bundle).hop.as_ref().unwrap().reusing[0];
        assert_eq!([first.computed_rows, first.rows], [2 + rows, 30]);
    }
}

/// A dilated convolution as TensorFlow writes it, with the images in the batch.
fn through_the_batch(network: &mut Network, x: ValueId, [tall, wide]: [usize; 2], spec: ConvSpec) -> ValueId {
    let [_, height, width, channels] = network.ty(x).shape[..] else { unreachable!() };
    let (height, width) = (height / tall, width / wide);
    let apart = network.reshape(
        x,
        if wide == 1 { vec![1, height, tall, channels] } else { vec![1, height, tall, width, wide, channels] },
    );
    let x = network.transposed(apart, if wide == 1 { vec![2, 0, 1, 3] } else { vec![2, 4, 0, 1, 3, 5] });
    let x = network.reshape(x, [tall * wide, height, width, channels]);
    let x = network.conv(x, spec);
    let [_, rows, columns, outputs] = network.ty(x).shape[..] else { unreachable!() };
    let apart = network
        .reshape(x, if wide == 1 { vec![tall, 1, rows, outputs] } else { vec![tall, wide, 1, rows, columns, outputs] });
    let x = network.transposed(apart, if wide == 1 { vec![1, 2, 0, 3] } else { vec![2, 3, 0, 4, 1, 5] });
    network.reshape(x, [1, rows * tall, columns * wide, outputs])
}

#[test]
fn a_dilation_that_goes_through_the_batch_computes_one_row() {
    let along_rows = ConvSpec { channels: 8, window: along_time(3, 1, 1), groups: 1, style: Style::default() };
    let cases = [(1, [4, 1], along_rows, 1), (6, [2, 3], ConvSpec::square(8, 3, 1).padded_same(12, 2), 5)];
    for (width, blocks, spec, rows) in cases {
        let mut network = Network::new(11);
        let x = network.input([1, 24, width, 4]);
        let x = through_the_batch(&mut network, x, blocks, spec);
        let bundle = check_hop(&dense_head(network, x), "host", &hop(1));
        assert_eq!(internal::contents(&bundle).hop.as_ref().unwrap().reusing[0].computed_rows, rows);
        assert!(internal::layers(&bundle).iter().all(|layer| layer.kernel != "transpose"));
    }
}

#[test]
fn a_causal_network_that_gives_its_last_step_computes_one_row_of_each_layer() {
    let mut network = Network::new(13);
    let x = network.input([1, 80, 1, 4]);
    let mut x = network.slice(x, Slice { starts: vec![0, 1, 0, 0], steps: vec![1, 2, 1, 1] }, [1, 40, 1, 4]);
    for dilation in [1, 2, 4] {
        let causal = Axis { pad_before: 2 * dilation, ..along_time(3, 1, dilation).rows };
        x = conv(&mut network, x, Window { rows: causal, columns: Axis::POINT });
    }
    let x = network.slice(x, Slice { starts: vec![0, 39, 0, 0], steps: vec![1; 4] }, [1, 1, 1, CHANNELS]);
    let graph = dense_head(network, x);
    for rows in [1, 2] {
        let bundle = check_hop(&graph, "host", &hop(rows));
        let hop = internal::contents(&bundle).hop.as_ref().unwrap();
        assert!(hop.reusing.len() >= 3 && hop.reusing.iter().all(|layer| layer.computed_rows == 1), "{hop:?}");
        assert!(hop.stops.is_empty(), "{hop:?}");
    }
}

#[test]
fn a_hop_of_the_whole_window_keeps_no_state() {
    assert_eq!(internal::contents(&check_hop(&temporal(), "host", &hop(44))).memory.state_size, 0);
}

#[test]
fn samples_are_framed_and_floats_slide_too() {
    let mut network = Network::new(3);
    let x = network.input([1, 96]);
    let x = network.reshape(x, [1, 24, 1, 4]);
    let x = conv(&mut network, x, along_time(3, 1, 1));
    let framed = dense_head(network, x);
    for rows in [4, 6] {
        assert!(share_of_work(&check_hop(&framed, "host", &hop(rows))) < 0.5);
    }
    let floats = FloatNetwork::of(&[20, 6], |network, x| {
        let x = network.dense(x, 32);
        let x = network.softmax(x, 1);
        let x = network.dense(x, 8);
        network.sum(x, &[0])
    });
    assert!(share_of_work(&check_hop(&floats, "mps2-an386", &hop(2))) < 0.2);
}

#[test]
fn an_input_with_other_rows_is_given_whole_each_time() {
    let mut network = Network::new(4);
    let (x, gains) = (network.input([1, 20, 1, 4]), network.input([1, 1, 1, CHANNELS]));
    let x = conv(&mut network, x, along_time(5, 1, 1));
    let x = network.add(x, gains, Activation::Signed);
    let bundle = check_hop(&network.finish([x]), "host", &hop(1));
    let hop = internal::contents(&bundle).hop.as_ref().unwrap();
    assert!(hop.inputs == [0] && hop.stops[0].reason.contains("another of its operands"), "{hop:?}");
}

#[test]
fn less_is_reused_to_meet_a_limit() {
    let mut network = Network::new(5);
    let mut x = network.input([1, 40, 1, 2]);
    for _ in 0..6 {
        let window = Window { rows: along_time(3, 1, 1).rows.padded_same(40), columns: Axis::POINT };
        x = network.conv(x, ConvSpec { channels: 48, window, groups: 1, style: Style::default() });
    }
    let graph = dense_head(network, x);
    let fastest = check_hop(&graph, "mps2-an386", &hop(1));
    let limit = fastest.ram_size() / 2;
    let limited = check_hop(
        &graph,
        "mps2-an386",
        &options_with(|options| (options.hop, options.ram_limit) = (Some(1), Some(limit))),
    );
    assert!(limited.ram_size() <= limit && share_of_work(&limited) > share_of_work(&fastest));
}

#[test]
fn all_the_flags_combine() {
    let options = options_with(|options| {
        (options.hop, options.feed, options.fast_ram) = (Some(2), vec!["0".into()], Some(1024));
        (options.max_step, options.weights, options.optimize) =
            (Some(6000), tinsmith::Weights::External, Optimize::Ram);
    });
    for board in BOARDS {
        check_hop(&padded(), board, &options);
    }
}

#[test]
fn a_hop_that_is_not_within_the_window_is_refused() {
    for rows in [0, 45] {
        let error = compile(&temporal(), "host", &hop(rows)).unwrap_err().to_string();
        assert!(error.contains("must be from 1 to 44"), "{error}");
    }
}

#[test]
fn the_commands_take_new_rows_and_say_what_is_reused() {
    let workspace = Workspace::new();
    std::fs::copy(fixture("network_residual"), workspace.path("net.tflite")).unwrap();
    let summary = succeeds(&mut workspace.tinsmith("build digits.tflite --target cortex-m4f --hop 1 -o out"));
    assert!(summary.contains("each run takes 1 of the") && summary.contains("is computed whole"), "{summary}");
    let verdict = json(&mut workspace.tinsmith("verify net.tflite --board mps2-an386 --hop 2"));
    assert!(verdict["samples"].as_u64().unwrap() > 8);
    assert_eq!((&verdict["passed"], &verdict["sequence"]), (&true.into(), &true.into()));

    workspace.write("tinsmith.toml", "targets = ['rv32imc']\n[models.d]\npath = 'digits.tflite'\nhop = 2\nfeed = ['0']\nfast-ram = '1K'\nmax-step = 9000");
    let built = &json(&mut workspace.tinsmith("build"))["bundles"][0];
    assert_eq!(
        (&built["hop"]["rows"], &built["max_step"], &built["inputs"][0]["shape"][1]),
        (&2.into(), &9000.into(), &2.into())
    );
    assert!(built["inputs"][0]["offset"].is_null() && built["ram"]["fast"].as_u64().unwrap() > 0);
    fails(&mut workspace.tinsmith("build digits.tflite --target host --hop 0"), 2, &["from 1"]);
}
