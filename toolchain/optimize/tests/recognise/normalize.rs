use tinsmith_graph::{Composite, Element, Op, Tensor, TensorType};

use crate::support::{Value, becomes, graph, graph_with_outputs, operators, recognised, recognised_on, stays};

const SHAPE: &[usize] = &[2, 4, 4];
const LAST: &[usize] = &[2];
const EPSILON: f32 = 0.25;

/// A normalisation along the last axis. `flags` holds any of "centred", "one_pass", "gain" and "bias".
fn norm(flags: &str) -> Composite {
    let [is_centred, is_one_pass, has_gain, has_bias] =
        ["centred", "one_pass", "gain", "bias"].map(|flag| flags.contains(flag));
    Composite::Normalize { axes: LAST.into(), epsilon: EPSILON, is_centred, is_one_pass, has_gain, has_bias }
}

fn centred(x: Value) -> Value {
    x - x.mean(LAST)
}

fn mean_square(x: Value) -> Value {
    (x * x).mean(LAST)
}

fn inverse(x: Value) -> Value {
    (mean_square(x) + EPSILON).rsqrt()
}

fn weights(x: Value) -> Value {
    x.net.weights(&[4])
}

/// The variance as Flax computes it.
fn one_pass(x: Value) -> Value {
    let mean = x.mean(LAST);
    (mean_square(x) - mean * mean).relu()
}

#[test]
fn each_association_matches() {
    type Spelling = fn(Value) -> Value;
    let spellings: [(Spelling, &str); 11] = [
        (|x| x * inverse(x), ""),
        (|x| x * (x.map(|x| x.pow(2)).sum(LAST) * 0.25 + EPSILON).map(|x| x.pow(-0.5)), ""),
        (|x| weights(x) * (inverse(x) * x), "gain"),
        (|x| x * weights(x) / (mean_square(x) + EPSILON).sqrt(), "gain"),
        (|x| x * (weights(x) / (mean_square(x) + EPSILON).sqrt()) + 1.0, "gain bias"),
        (|x| x * inverse(x) * x.net.input(&[4]), "gain"),
        (|x| centred(x) / (mean_square(centred(x)) + EPSILON).sqrt() * weights(x) + weights(x), "centred gain bias"),
        (|x| weights(x) + centred(x) * inverse(x - x.sum(LAST) / 4.0), "centred bias"),
        (|x| centred(x) * (inverse(centred(x)) * weights(x)), "centred gain"),
        (|x| centred(x) * (one_pass(centred(x)) + EPSILON).rsqrt(), "centred"),
        (|x| centred(x) * (one_pass(x) + EPSILON).rsqrt(), "centred one_pass"),
    ];
    spellings.into_iter().for_each(|(spelling, flags)| becomes(&graph(SHAPE, spelling), norm(flags)));
}

#[test]
fn the_factor_may_be_distributed_over_the_mean() {
    type Rest = for<'a> fn(Value<'a>, Value<'a>) -> Value<'a>;
    let rests: [(Rest, &str); 3] = [
        (|mean, factor| weights(mean) - mean * factor, "centred gain bias"),
        (|mean, factor| -mean * factor + weights(mean), "centred gain bias"),
        (|mean, factor| -mean * factor, "centred gain"),
    ];
    for (rest, flags) in rests {
        let spelled = graph(SHAPE, |x| {
            let mean = x.mean(LAST);
            let factor = (x.zip(mean, |x, mean| (x - mean) * (x - mean)).mean(LAST) + EPSILON).rsqrt() * weights(x);
            x * factor + rest(mean, factor)
        });
        let samples =
            [vec![Tensor::from_floats(TensorType::plain(Element::F32, SHAPE), (0..32).map(|x| (x * x % 7) as f32))]];
        assert_eq!(operators(&recognised_on(&spelled, &samples)), [Op::Composite(norm(flags))]);
    }
}

#[test]
fn a_variance_from_squares_still_loses_the_digits_that_it_did() {
    let spelled = graph(SHAPE, |x| centred(x) * (one_pass(x) + EPSILON).rsqrt());
    let far_from_zero = (0..32).map(|x| 3000.0 + (x * x % 7) as f32 / 3.0);
    let samples = [vec![Tensor::from_floats(TensorType::plain(Element::F32, SHAPE), far_from_zero)]];
    assert_eq!(operators(&recognised_on(&spelled, &samples)), [Op::Composite(norm("centred one_pass"))]);
}

#[test]
fn a_residual_and_a_gate_stay_outside() {
    let tails: [fn(Value) -> Value; 2] = [|x| x * inverse(x) + x, |x| x * inverse(x) * x.exp()];
    for tail in tails {
        let after = operators(&recognised(&graph(SHAPE, tail)));
        assert!(after[0] == Op::Composite(norm("")) && matches!(after.last(), Some(Op::Formula(_))), "{after:?}");
    }
}

#[test]
fn near_misses_stay() {
    let misses: [fn(Value) -> Value; 10] = [
        |x| x / (mean_square(x).sqrt() + EPSILON),
        |x| x * (mean_square(x) + -EPSILON).rsqrt(),
        |x| x * (mean_square(x) + weights(x).relu()).rsqrt(),
        |x| x * ((x * x).sum(LAST) / 3.0 + EPSILON).rsqrt(),
        |x| x * ((x * x * x).mean(LAST) + EPSILON).rsqrt(),
        |x| x * inverse(x).transpose(&[0, 2, 1]),
        |x| centred(x) * inverse(x),
        |x| (x - 1.0) * inverse(x),
        |x| (x - x.mean(&[1])) * inverse(centred(x)),
        // Without its clamp, this variance may be negative.
        |x| centred(x) * (mean_square(x) - x.mean(LAST).map(|mean| mean * mean) + EPSILON).rsqrt(),
    ];
    misses.into_iter().for_each(|miss| stays(&graph(SHAPE, miss)));
    stays(&graph_with_outputs(SHAPE, |x| {
        let inverse = inverse(x);
        vec![x * inverse, inverse]
    }));
}

#[test]
fn the_operator_has_the_last_origin_and_records_the_others() {
    let after = recognised(&graph(SHAPE, |x| x * inverse(x)));
    let [node] = &after.body.nodes[..] else { panic!("{after}") };
    assert_eq!(node.origin.to_string(), "step 4");
    let fused = Vec::from_iter(node.provenance.fused.iter().map(ToString::to_string));
    assert_eq!(fused, ["step 0", "step 1", "step 2", "step 3"]);
}
