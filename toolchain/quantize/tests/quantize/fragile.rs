//! Under a forced precision, what an integer form would ruin stays in float, and one tensor's range does not spoil
//! another's.

use tinsmith_graph::{Element, Graph, Op, Tensor, TensorType};
use tinsmith_quantize::Reason;

use crate::support::{Net, decibels, float, floats, forced, operators, quantize};

const IMAGE: &[usize] = &[1, 6, 6, 3];

/// Both precisions are accurate, and in int8 these layers stay in float for their values.
#[track_caller]
fn check(graph: &Graph, expected: &[&str]) {
    for element in [Element::I8, Element::I16] {
        let quantized = quantize(graph, &forced(element));
        let found = decibels(graph, &quantized.graph);
        assert!(found > 28.0, "{element}: {found} dB, {:?}", quantized.report);
        if element == Element::I8 {
            let is_kept = |&origin: &&str| floats(&quantized).contains(&(origin, Reason::Range));
            assert!(expected.iter().all(is_kept), "{:?}", quantized.report);
        }
    }
}

#[test]
fn a_part_of_a_concatenation_keeps_its_range_for_other_readers() {
    for is_input in [false, true] {
        let graph = Net::of(IMAGE, |net, x| {
            let wide = net.layer("mul").map(&[x], |x| &x[0] * 300.0);
            let narrow = if is_input { x } else { net.conv(x, 3) };
            let whole = net.concat(&[wide, narrow]);
            let (first, second) = (net.conv(whole, 2), net.conv(narrow, 2));
            net.layer("add").map(&[first, second], |x| &x[0] * 0.001 + &x[1])
        });
        check(&graph, &[]);
    }
}

#[test]
fn an_output_that_joins_unlike_parts_joins_them_in_float() {
    let graph = Net::of(IMAGE, |net, x| {
        let parts = [640.0, 1.0].map(|factor| net.layer("tanh").map(&[x], |x| x[0].tanh() * factor));
        net.concat(&parts)
    });
    let quantized = quantize(&graph, &forced(Element::I8));
    assert_eq!(operators(&quantized.graph), "quantize formula formula dequantize dequantize concat");
}

#[test]
fn a_mask_before_a_softmax_is_applied_in_float() {
    for mask in [-1e4, -1e9, f32::MIN] {
        let graph = Net::of(&[4, 3], |net, x| {
            let mask = net.numbers(&[0.0, 0.0, mask]);
            let masked = net.layer("mask").map(&[x, mask], |x| &x[0] + &x[1]);
            net.softmax(masked, 1)
        });
        check(&graph, &["node 0 (mask)"]);
    }

    let filled = Net::of(&[4, 3], |net, x| {
        let keeps = Tensor::from_integers(TensorType::plain(Element::Bool, [3]), [1, 1, 0]);
        let keeps = net.composer.constant(keeps).unwrap();
        let masked = net.layer("mask").map(&[x, keeps], |x| x[1].select(&x[0], -1e9));
        net.softmax(masked, 1)
    });
    check(&filled, &["node 0 (mask)"]);
}

#[test]
fn features_of_unlike_scale_are_normalised_in_float() {
    let graph = Net::of(IMAGE, |net, x| {
        let factors = net.numbers(&[1e-4, 1.0, 100.0]);
        let y = net.layer("normalise").map(&[x, factors], |x| (&x[0] * &x[1]).clamp(-1.0, 4.0));
        net.conv(y, 2)
    });
    check(&graph, &["node 0 (normalise)"]);
}

#[test]
fn a_steep_function_and_the_layer_before_it_stay_in_float() {
    let graph = Net::of(&[4, 10], |net, x| {
        let y = net.layer("mul").map(&[x], |x| &x[0] * 6.0);
        let y = net.softmax(y, 1);
        let y = net.layer("reshape").composer.apply(Op::Reshape, &[y], &float(&[40])).unwrap();
        net.layer("log").map(&[y], |y| y[0].log())
    });
    check(&graph, &["node 1 (softmax)", "node 3 (log)"]);
}

#[test]
fn a_function_that_bends_between_the_entries_of_an_int16_table_stays_in_float() {
    let graph = Net::of(&[64], |net, x| net.layer("erf").map(&[x], |x| (&x[0] * 40.0).erf()));
    assert_eq!(floats(&quantize(&graph, &forced(Element::I16))), [("node 0 (erf)", Reason::Range)]);
}

#[test]
fn a_wide_and_flat_softmax_stays_in_float() {
    check(&Net::of(&[1, 500], |net, x| net.softmax(x, 1)), &["node 0 (softmax)"]);
}
