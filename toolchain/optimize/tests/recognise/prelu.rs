use tinsmith_compose::functions::{self, leaky_relu};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, Graph, Tensor, TensorType};

use crate::support::{Value, graph, graph_with_outputs, operators, recognised, recognised_on, stays};

const SHAPE: &[usize] = &[5, 3];
const SLOPES: [f32; 3] = [0.2, -0.5, 1.0];

type Spelling = for<'a> fn(Value<'a>, Value<'a>) -> Value<'a>;

fn with_slopes(slopes: [f32; 3], spelling: Spelling) -> Graph {
    graph(SHAPE, |x| spelling(x, x.net.constant(&[1, 3], slopes)))
}

#[test]
fn each_spelling_becomes_the_formula_of_the_operator() {
    let spellings: [Spelling; 6] = [
        |x, a| x.zip(a * x, |a, b| a.max(b)),
        |x, a| (x * a).zip(x, |a, b| a.max(b)),
        |x, a| x.zip(x * a, functions::maximum),
        |x, a| x.relu() - a * (-x).relu(),
        |x, a| (-x).relu() * -a + x.relu(),
        |x, a| x.map(|x| x.at_least(0)).select(x, a * x),
    ];
    let operator = with_slopes(SLOPES, |x, a| x.zip(a, leaky_relu));
    for spelling in spellings {
        assert_eq!(operators(&recognised(&with_slopes(SLOPES, spelling))), operators(&operator));
    }
}

#[test]
fn a_maximum_needs_slopes_that_it_applies_only_below_zero() {
    for slope in [1.5, 0.0, f32::NAN, f32::NEG_INFINITY] {
        stays(&with_slopes([0.2, slope, 0.3], |x, a| x.zip(a * x, |a, b| b.max(a))));
    }
    assert_eq!(operators(&recognised(&with_slopes([1.5, 0.0, -2.0], |x, a| x.relu() - a * (-x).relu()))).len(), 1);
}

#[test]
fn near_misses_stay() {
    let misses: [Spelling; 6] = [
        |x, a| x.zip(a * x, |a, b| a.min(b)),
        |x, _| x.zip(x.net.input(&[3]) * x, |a, b| a.max(b)),
        |x, a| x.relu() - a * x.relu(),
        |x, a| x.map(|x| x.max(1)) - a * (-x).relu(),
        |x, a| x.map(|x| x.at_least(1)).select(x, a * x),
        // These maximums turn a NaN into 0.
        |x, a| x.map(|x| Scalar::float(0.0).max(x)) - a * (-x).map(|x| Scalar::float(0.0).max(x)),
    ];
    misses.into_iter().for_each(|miss| stays(&with_slopes(SLOPES, miss)));
    stays(&graph_with_outputs(SHAPE, |x| {
        let product = x * 0.1;
        vec![x.zip(product, |a, b| a.max(b)), product]
    }));
}

/// `max(x, x * slope)` on int8, as TFLite's MUL and MAXIMUM compute it. A slope counts 64ths.
fn quantized(slopes: [i8; 3]) -> Graph {
    const ZERO_POINT: i32 = -20;
    graph(&[1], |unused| {
        let (net, ty) = (unused.net, TensorType::quantized(Element::I8, [256, 3], 0.1, ZERO_POINT));
        let x = net.step(|composer| composer.input(ty.clone()));
        let slopes = net.step(|composer| composer.integers(Element::I8, slopes));
        let product = x.zip(slopes, |x, slope| {
            let product = (x.to(Element::I32) - ZERO_POINT) * slope.to(Element::I32);
            (product.rounding_shift(6) + ZERO_POINT).clamp(-128, 127).to(Element::I8)
        });
        net.step(|composer| composer.map_to(&ty, &[product.id, x.id], |x| x[0].max(&x[1])))
    })
}

#[test]
fn an_int8_one_matches_only_if_every_bit_stays() {
    let every_input = Tensor::from_integers(TensorType::plain(Element::I8, [256, 3]), (0..768).map(|at| at / 3));
    // A slope above 1 applies to the wrong side, and a steep negative one needs the clamp.
    for (slopes, nodes) in [([13, 0, 64], 1), ([13, -30, 1], 1), ([13, 0, 66], 2), ([13, -100, 1], 2)] {
        let before = quantized(slopes);
        let ty = |at: usize| before[before.body.inputs[at]].ty.clone();
        let sample = vec![Tensor::from_floats(ty(0), [0.0]), Tensor { ty: ty(1), ..every_input.clone() }];
        assert_eq!(operators(&recognised_on(&before, &[sample])).len(), nodes, "{slopes:?}");
    }
}
