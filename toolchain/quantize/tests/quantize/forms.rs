//! Each kind of layer takes its integer form, and stays close to the float one.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Aggregate, Axis, Cell, Composite, Element, Gate, Graph, Lstm};
use tinsmith_quantize::{Reason, Settings};

use crate::support::{Net, decibels, floats, forced, operators, quantize};

const IMAGE: &[usize] = &[1, 6, 6, 3];
const DEEP_IMAGE: &[usize] = &[1, 6, 6, 4];
const PADDED: Axis = Axis { size: 3, stride: 2, dilation: 1, pad_before: 1, pad_after: 1 };
const POOL: &[Axis] = &[Axis::POINT, PADDED, PADDED, Axis::POINT];

/// The graph in int8, with int8 ports.
fn in_int8(graph: &Graph) -> Graph {
    quantize(graph, &Settings { ports: Element::I8, ..forced(Element::I8) }).graph
}

/// In int8 the graph becomes these operators. Neither precision leaves a layer in float.
#[track_caller]
fn check(graph: &Graph, expected: &str) {
    assert_eq!(operators(&in_int8(graph)), expected);
    for (element, least) in [(Element::I8, 30.0), (Element::I16, if expected.contains("conv") { 44.0 } else { 70.0 })] {
        let quantized = quantize(graph, &forced(element));
        let found = decibels(graph, &quantized.graph);
        assert!(floats(&quantized).is_empty() && found > least, "{element}: {found} dB, {:?}", quantized.report);
    }
}

#[test]
fn a_residual_block_and_a_mean_take_the_tuned_kernels() {
    let graph = Net::of(IMAGE, |net, x| {
        let y = net.conv(x, 3);
        let y = net.layer("relu").map(&[y], |y| y[0].max(0));
        let y = net.layer("add").map(&[x, y], |x| &x[0] + &x[1]);
        let y = net.layer("relu6").map(&[y], |y| y[0].clamp(0, 6));
        let y = net.layer("mean").sum(y, &[1, 2]);
        net.map(&[y], |sum| &sum[0] / 36)
    });
    check(&graph, "conv add sum");
}

#[test]
fn pools_take_the_tuned_kernel_and_absorb_a_divisor_and_a_clamp() {
    let pooled = |window: &[Axis], aggregate| Net::of(DEEP_IMAGE, |net, x| net.pool(x, window, aggregate));
    check(&pooled(POOL, Aggregate::Max), "max_pool");
    check(&pooled(POOL, Aggregate::Mean), "average_pool");
    check(&pooled(POOL, Aggregate::Sum { divisor: 9.0 }), "sum_pool");
    check(&pooled(&[1, 5, 6, 1].map(|size| Axis { size, stride: size, ..Axis::POINT }), Aggregate::Mean), "sum_pool");

    let in_steps = Net::of(IMAGE, |net, x| {
        let sum = net.pool(x, &[1, 3, 3, 1].map(|size| Axis { size, ..Axis::POINT }), Aggregate::SUM);
        let mean = net.layer("div").map(&[sum], |sum| &sum[0] / 9.0);
        net.layer("relu").map(&[mean], |mean| mean[0].max(0.25))
    });
    check(&in_steps, "average_pool");
}

#[test]
fn a_function_that_is_spelled_out_becomes_one_table() {
    let graph = Net::of(IMAGE, |net, x| {
        let half = net.layer("mul").map(&[x], |x| &x[0] * 0.5);
        let erf = net.layer("erf").map(&[x], |x| (&x[0] * 0.707).erf());
        let gate = net.layer("add").map(&[erf], |x| &x[0] + 1.0);
        net.layer("mul").map(&[half, gate], |x| &x[0] * &x[1])
    });
    check(&graph, "lookup");
}

#[test]
fn products_selections_and_loops_go_to_fixed_point() {
    let gated = Net::of(IMAGE, |net, x| {
        let gate = net.layer("sum").sum(x, &[1, 2]);
        let gate = net.layer("tanh").map(&[gate], |x| (&x[0] * 0.05).tanh());
        let (y, slopes) = (net.layer("mul").map(&[x, gate], |x| &x[0] * &x[1]), net.constant(&[3]));
        net.layer("prelu").map(&[y, slopes], |x| x[0].less_than(0).select(&(&x[0] * &x[1]), &x[0]) - 0.25)
    });
    check(&gated, "sum lookup formula");

    let normalised = Net::of(IMAGE, |net, x| {
        let (means, deviations) = (net.constant(&[3]), net.constant(&[3]));
        net.map(&[x, means, deviations], |x| (&x[0] - &x[1]) / x[2].exp())
    });
    check(&normalised, "formula");

    let gram = Net::of(&[5, 40], |net, x| {
        let x = net.source(x);
        let factor = |row: &Scalar, k: &Scalar| x.read(&[row.clone(), k.clone()]);
        net.formula(&[5, 5], |at| Scalar::float(0.0).reduce(40, |k, sum| sum + factor(&at[0], k) * factor(&at[1], k)))
    });
    check(&gram, "transpose transpose matmul");

    let distances = Net::of(&[5, 40], |net, x| {
        let x = net.source(x);
        let element = |row: &Scalar, k: &Scalar| x.read(&[row.clone(), k.clone()]);
        let term = |at: &[Scalar], k: &Scalar| (element(&at[0], k) - element(&at[1], k)).abs();
        net.formula(&[5, 5], |at| Scalar::float(0.0).reduce(40, |k, sum| sum + term(at, k)))
    });
    check(&distances, "formula");
}

#[test]
fn the_parts_of_a_concatenation_are_made_in_its_encoding() {
    let graph = Net::of(IMAGE, |net, x| {
        let parts = [net.conv(x, 2), net.conv(x, 4)];
        net.concat(&parts)
    });
    check(&graph, "conv conv concat");
}

#[test]
fn a_softmax_is_tuned_along_any_axis() {
    for (axis, expected) in [(1, "softmax"), (0, "transpose softmax transpose")] {
        let graph = Net::of(&[4, 5], |net, x| net.softmax(x, axis));
        let quantized = quantize(&graph, &forced(Element::I8));
        assert_eq!((operators(&in_int8(&graph)).as_str(), floats(&quantized).len()), (expected, 0));
        assert!(decibels(&graph, &quantized.graph) > 40.0);
    }
}

#[test]
fn a_softmax_of_small_shares_gets_a_scale_of_its_own() {
    let graph = Net::of(&[2, 120], |net, x| net.softmax(x, 1));
    let settings = Settings { named_ports: vec![("output0".into(), Element::I8)], ..forced(Element::I8) };
    assert!(decibels(&graph, &quantize(&graph, &settings).graph) > 40.0);
}

#[test]
fn a_normalisation_stays_whole_and_in_float() {
    let graph = Net::of(IMAGE, |net, x| {
        let (epsilon, is_centred, is_one_pass, has_gain, has_bias) = (1e-5, true, false, false, false);
        let x = net.conv(x, 8);
        let y = net
            .layer("norm")
            .composite(Composite::Normalize { axes: vec![3], epsilon, is_centred, is_one_pass, has_gain, has_bias }, x);
        net.conv(y, 2)
    });
    let quantized = quantize(&graph, &forced(Element::I8));
    assert_eq!(operators(&quantized.graph), "quantize conv dequantize composite.normalize quantize conv dequantize");
    assert_eq!(floats(&quantized), [("node 1 (norm)", Reason::NoIntegerForm)]);
}

/// With int8 ports no float is left, and with float ports each precision is accurate.
#[track_caller]
fn check_all_in_integers(graph: &Graph) -> Graph {
    for (element, least) in [(Element::I8, 27.0), (Element::I16, 40.0)] {
        let found = decibels(graph, &quantize(graph, &forced(element)).graph);
        assert!(found > least, "{element}: {found} dB");
    }
    let integers = in_int8(graph);
    assert!(integers.values.iter().all(|value| value.ty.element != Element::F32), "{integers}");
    integers
}

#[test]
fn each_recurrent_cell_runs_in_integers() {
    let lstm = Lstm { gates: Gate::ONNX_ORDER, couples_gates: false, has_peepholes: false, cell_clip: Some(2.0) };
    for cell in [Cell::Rnn, Cell::Gru { resets_last: true }, Cell::Gru { resets_last: false }, Cell::Lstm(lstm)] {
        check_all_in_integers(&Net::of(&[1, 5, 4], |net, x| net.recurrent(x, cell, 6)));
    }
}

#[test]
fn attention_takes_the_tiles_and_its_scale_costs_nothing() {
    let integers = check_all_in_integers(&Net::of(&[1, 8, 8], |net, x| net.attention(x, None)));
    assert_eq!(operators(&integers).replace(" transpose", ""), "matmul matmul matmul matmul softmax matmul");
}

#[test]
fn a_cache_stays_in_integers_and_is_updated_without_transposes() {
    let graph = Net::of(&[1, 2, 4], |net, x| {
        let row = net.dense(x, 4);
        let cache = net.with_state(&[2, 6, 4], |net, old| {
            let by_time = net.layer("transpose").composer.transpose(old, &[1, 0, 2]).unwrap();
            let new = net.layer("update").composer.update_slice(by_time, row, &[3, 0, 0].map(Scalar::int)).unwrap();
            net.layer("transpose").composer.transpose(new, &[1, 0, 2]).unwrap()
        });
        net.dense(cache, 3)
    });
    let integers = check_all_in_integers(&graph);
    assert_eq!(operators(&integers), "matmul read_state update write_state matmul");
    assert_eq!(integers.states[0].initial.ty.element, Element::I8);
}
