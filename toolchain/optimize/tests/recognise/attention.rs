use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Composite, Element, Op};

use crate::support::{Value, becomes, graph, graph_with_outputs, operators, recognised, stays};

/// Two heads of three queries. There are as many keys, so that a wrong axis still fits.
const SHAPE: &[usize] = &[2, 3, 4];

fn attention(scale: f32, fill: Option<f32>) -> Composite {
    Composite::Attention { scale, fill }
}

fn softmax<'a>(x: Value<'a>, axes: &[usize]) -> Value<'a> {
    x.composite(Composite::Softmax { axes: axes.into(), beta: 1.0 })
}

fn scores(queries: Value) -> Value {
    queries.matmul(queries.net.input(SHAPE).transpose(&[0, 2, 1]))
}

fn attend(logits: Value) -> Value {
    softmax(logits, &[2]).matmul(logits.net.input(&[2, 3, 5]))
}

#[test]
fn scales_and_added_masks_match() {
    becomes(&graph(SHAPE, |q| attend(scores(q))), attention(1.0, None));
    becomes(&graph(SHAPE, |q| attend(scores(q) / 2.0)), attention(0.5, None));
    becomes(&graph(SHAPE, |q| attend(q.net.input(&[2, 1, 3]) + scores(q) * 0.25)), attention(0.25, None));
    let hides_a_row = [0.0, f32::NEG_INFINITY, 0.0, f32::NEG_INFINITY, f32::NEG_INFINITY, f32::NEG_INFINITY];
    let masked = graph(SHAPE, |q| attend(scores(q) + q.net.constant(&[3, 3], hides_a_row.into_iter().cycle())));
    becomes(&masked, attention(1.0, None));
}

/// Adding minus infinity in its place would let a hidden key's NaN through.
#[test]
fn a_boolean_mask_still_selects() {
    for fill in [f32::NEG_INFINITY, f32::MIN, -3.0] {
        let visible = graph(SHAPE, |q| {
            attend(q.net.typed_input(Element::Bool, &[3, 3]).select(scores(q) * 0.5, q.net.number(fill)))
        });
        becomes(&visible, attention(0.5, Some(fill)));
        let hidden =
            graph(SHAPE, |q| attend(q.net.typed_input(Element::Bool, &[3]).select(q.net.number(fill), scores(q))));
        assert_eq!(operators(&recognised(&hidden))[1..], [Op::Composite(attention(1.0, Some(fill)))]);
    }
}

#[test]
fn any_order_of_axes_matches() {
    let transposed = graph(SHAPE, |q| {
        let scores = q.net.input(SHAPE).matmul(q.transpose(&[0, 2, 1]));
        q.net.input(&[2, 5, 3]).matmul(softmax(scores, &[1]))
    });
    becomes(&transposed, attention(1.0, None));
    let shared_keys = graph(SHAPE, |q| softmax(q.matmul(q.net.input(&[4, 6])), &[2]).matmul(q.net.input(&[6, 5])));
    becomes(&shared_keys, attention(1.0, None));
    let one_query = graph(&[2, 1, 4], |q| attend(scores(q)));
    becomes(&one_query, attention(1.0, None));
    let flat_softmax = graph(SHAPE, |q| softmax(scores(q).reshape(&[6, 3]), &[1]).reshape(&[2, 3, 3]).matmul(q));
    becomes(&flat_softmax, attention(1.0, None));
}

#[test]
fn near_misses_stay() {
    let misses: [fn(Value) -> Value; 6] = [
        |q| softmax(scores(q), &[1]).matmul(q),
        |q| softmax(scores(q), &[1, 2]).matmul(q),
        |q| softmax(scores(q), &[2]).transpose(&[0, 2, 1]).matmul(q),
        |q| attend(scores(q).map(Scalar::tanh)),
        |q| attend(scores(q) * q.net.weights(&[3])),
        |q| attend((scores(q) + q.net.weights(&[3])) * 0.5),
    ];
    misses.into_iter().for_each(|miss| stays(&graph(SHAPE, miss)));
    stays(&graph_with_outputs(SHAPE, |q| {
        let shares = softmax(scores(q), &[2]);
        vec![shares.matmul(q), shares]
    }));
}

#[test]
fn its_stages_keep_the_origins_of_the_scores_the_mask_and_the_softmax() {
    let after = recognised(&graph(SHAPE, |q| attend(scores(q) * 0.5 + q.net.weights(&[3]))));
    let node = after.body.nodes.last().unwrap();
    let origins = Vec::from_iter(node.provenance.stages.iter().chain([&node.origin]).map(ToString::to_string));
    assert_eq!(origins, ["step 2", "step 3", "step 4", "step 5"]);
}
