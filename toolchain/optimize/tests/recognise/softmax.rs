use tinsmith_compose::functions;
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Aggregate, Composite};

use crate::support::{Value, becomes, graph, graph_with_outputs, stays};

const SHAPE: &[usize] = &[3, 3, 4];

fn shifted<'a>(x: Value<'a>, axes: &[usize]) -> Value<'a> {
    x - x.reduce(axes, Aggregate::Max)
}

fn shares<'a>(exps: Value<'a>, axes: &[usize]) -> Value<'a> {
    exps / exps.sum(axes)
}

#[test]
fn any_axes_match() {
    for axes in [&[2][..], &[0], &[0, 2], &[0, 1, 2]] {
        let softmax = graph(SHAPE, |x| shares(shifted(x, axes).exp(), axes));
        becomes(&softmax, Composite::Softmax { axes: axes.into(), beta: 1.0 });
        let log_softmax = graph(SHAPE, |x| {
            let shifted = shifted(x, axes);
            shifted - shifted.exp().sum(axes).map(Scalar::log)
        });
        becomes(&log_softmax, Composite::LogSoftmax { axes: axes.into() });
    }
}

#[test]
fn moves_and_guards_between_the_steps_do_not_hide_it() {
    let spelled = graph(SHAPE, |x| {
        let maximum = x.reshape(&[9, 4]).reduce(&[1], Aggregate::Maximum).reshape(&[3, 3]);
        let maximum = x.net.number(f32::NEG_INFINITY).zip(maximum, functions::maximum);
        let exps = (x - maximum.reshape(&[3, 3, 1]).broadcast(SHAPE)).exp();
        exps * (x.net.number(1.0) / exps.transpose(&[2, 0, 1]).sum(&[0]).reshape(&[3, 3, 1]))
    });
    becomes(&spelled, Composite::Softmax { axes: vec![2], beta: 1.0 });
}

#[test]
fn near_misses_stay() {
    let misses: [fn(Value) -> Value; 7] = [
        |x| shares(x.exp(), &[2]),
        |x| shares(shifted(x, &[1]).exp(), &[2]),
        |x| shares((x - x.mean(&[2])).exp(), &[2]),
        |x| shares((x - (x * 2.0).reduce(&[2], Aggregate::Max)).exp(), &[2]),
        |x| shares((x - x.reduce(&[2], Aggregate::Max).map(|x| x.max(-100))).exp(), &[2]),
        |x| {
            let exps = shifted(x, &[2]).exp();
            exps / exps.mean(&[2])
        },
        // Each row is divided by another row's sum.
        |x| {
            let exps = shifted(x, &[2]).exp();
            exps / exps.sum(&[2]).transpose(&[1, 0, 2])
        },
    ];
    misses.into_iter().for_each(|miss| stays(&graph(SHAPE, miss)));
}

#[test]
fn an_inner_value_with_another_reader_keeps_it_spelled_out() {
    stays(&graph_with_outputs(SHAPE, |x| {
        let exps = shifted(x, &[2]).exp();
        vec![shares(exps, &[2]), exps]
    }));
    stays(&graph(SHAPE, |x| {
        let maximum = x.reduce(&[2], Aggregate::Max).broadcast(SHAPE);
        shares((x - maximum).exp(), &[2]) + maximum
    }));
}
