//! Each kind of layer takes its integer form, and stays close to the float one.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Element, Graph, Op};

use crate::support::{Net, decibels, float, operators, quantize, settings};

const IMAGE: &[usize] = &[1, 6, 6, 3];
const PADDED: Axis = Axis { size: 3, stride: 2, dilation: 1, pad_before: 1, pad_after: 1 };
const POOL: &[Axis] = &[Axis::POINT, PADDED, PADDED, Axis::POINT];

/// In int8 the graph becomes these operators. Neither precision leaves a layer in float.
#[track_caller]
fn check(graph: &Graph, expected: &str) {
    for (element, least) in [(Element::I8, 30.0), (Element::I16, if expected.contains("conv") { 44.0 } else { 70.0 })] {
        let (quantized, _) = quantize(graph, &settings(element));
        if element == Element::I8 {
            assert_eq!(operators(&quantized.graph), format!("quantize {expected} dequantize"));
        }
        let found = decibels(graph, &quantized.graph);
        assert!(quantized.floats.is_empty() && found > least, "{element}: {found} dB, {:?}", quantized.floats);
    }
}

#[test]
fn a_residual_block_and_a_mean_take_the_tuned_kernels() {
    let graph = Net::of(IMAGE, |net, x| {
        let y = net.conv(x, 3);
        let y = net.layer("relu").map(&[y], |y| y[0].max(0));
        let y = net.layer("add").map(&[x, y], |x| &x[0] + &x[1]);
        let y = net.layer("relu6").map(&[y], |y| y[0].clamp(0, 6));
        let y = net.layer("mean").sum(y, &[1, 6, 6, 1]);
        net.map(&[y], |sum| &sum[0] / 36)
    });
    check(&graph, "conv add sum");
}

#[test]
fn pools_are_told_by_what_their_padding_means() {
    let max = |padding: Option<f32>| {
        Net::of(IMAGE, |net, x| {
            net.reduce(x, POOL, f32::NEG_INFINITY, |max, x, inside| {
                max.max(padding.map_or(x.clone(), |own| inside.select(&x, own)))
            })
        })
    };
    check(&max(None), "max_pool");
    check(&max(Some(0.0)), "formula");

    let average = |counts_padding: bool| {
        Net::of(IMAGE, |net, x| {
            let sum = net.reduce(x, POOL, 0.0, |sum, x, inside| sum + inside.select(&x, 0));
            let (sum, taps) = (net.source(sum), |at: &Scalar| at.min(1) + 2);
            let count = |at: &[Scalar]| if counts_padding { Scalar::int(9) } else { taps(&at[1]) * taps(&at[2]) };
            net.formula(&sum.ty.shape, |at| sum.read(at) / count(at).to(Element::F32))
        })
    };
    check(&average(false), "average_pool");
    check(&average(true), "formula");
}

#[test]
fn one_window_may_leave_rows_out() {
    let window = [1, 5, 6, 1].map(|size| Axis { size, stride: size, ..Axis::POINT });
    check(&Net::of(IMAGE, |net, x| net.reduce(x, &window, 0.0, |sum, x, _| sum + x)), "slice sum");
    check(&Net::of(IMAGE, |net, x| net.reduce(x, &window, f32::NEG_INFINITY, |max, x, _| max.max(x))), "max_pool");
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
        let gate = net.layer("sum").sum(x, &[1, 6, 6, 1]);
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
    check(&gram, "formula");
}

#[test]
fn the_parts_of_a_concatenation_are_made_in_its_encoding() {
    let graph = Net::of(IMAGE, |net, x| {
        let parts = [net.conv(x, 2), net.conv(x, 4)];
        net.layer("concat").builder.apply(Op::Concat(3), &parts, &float(&[])).unwrap()
    });
    check(&graph, "conv conv concat");
}

#[test]
fn a_softmax_is_tuned_along_rows_and_float_otherwise() {
    let along = |sizes: &[usize]| Net::of(&[4, 5], |net, x| net.softmax(x, sizes));
    let (rows, _) = quantize(&along(&[1, 5]), &settings(Element::I8));
    assert_eq!((operators(&rows.graph).as_str(), rows.floats.len()), ("quantize softmax dequantize", 0));
    assert!(decibels(&along(&[1, 5]), &rows.graph) > 40.0);

    let (columns, _) = quantize(&along(&[4, 1]), &settings(Element::I8));
    assert_eq!((operators(&columns.graph).as_str(), columns.floats.len()), ("formula formula formula formula", 1));
}

#[test]
fn a_softmax_as_jax_spells_it_is_tuned_too() {
    let max = |a: &Scalar, b: &Scalar| b.equals(b).select(&a.max(b), b);
    let graph = Net::of(&[4, 5], |net, x| {
        let along_rows = |net: &mut Net, id, first: f32, step: &dyn Fn(&Scalar, &Scalar) -> Scalar| {
            let rows = net.layer("reduce").source(id);
            let element = |row: &Scalar, k: &Scalar| rows.read(&[row.clone(), k.clone()]);
            net.formula(&[4], |at| Scalar::float(first).reduce(5, |k, so_far| step(so_far, &element(&at[0], k))))
        };
        let spread = |net: &mut Net, id| {
            let column = net.layer("broadcast").builder.apply(Op::Reshape, &[id], &float(&[4, 1])).unwrap();
            let column = net.source(column);
            net.formula(&[4, 5], |at| column.read(at))
        };
        let greatest = along_rows(net, x, f32::NEG_INFINITY, &max);
        let greatest = net.layer("max").map(&[greatest], |x| max(&Scalar::float(f32::NEG_INFINITY), &x[0]));
        let greatest = spread(net, greatest);
        let below = net.layer("subtract").map(&[x, greatest], |x| &x[0] - &x[1]);
        let exps = net.layer("exp").map(&[below], |x| x[0].exp());
        let sum = along_rows(net, exps, 0.0, &|sum, x| sum + x);
        let sum = spread(net, sum);
        net.layer("divide").map(&[exps, sum], |x| &x[0] / &x[1])
    });
    let (quantized, noise) = quantize(&graph, &settings(Element::I8));
    assert_eq!((operators(&quantized.graph).as_str(), noise.layers.len()), ("quantize softmax dequantize", 1));
    assert!(decibels(&graph, &quantized.graph) > 40.0);
}
