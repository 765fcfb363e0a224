//! Operators that pick the best elements.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, TensorType, ValueId};

use crate::compose::{Direction, Suppression};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

pub(super) fn top_k(node: &mut Node) -> Result<Vec<Value>> {
    let count = if node.opset() < 10 { node.required("k")?.integer } else { node.known_integer(1)? };
    let (input, count) = (node.input(0)?, node.at_least(1, "k", count)?);
    let axis = node.own_axis(-1, node.ty(input).shape.len())?;
    let direction = if node.flag("largest", true) { Direction::Descending } else { Direction::Ascending };
    let [values, positions] = node.top_k(input, axis, count, direction)?;
    Ok(vec![values.into(), node.cast(positions, Element::I64)?.into()])
}

/// One batch's boxes, each as its lower corner and then its upper.
fn corners(node: &mut Node, boxes: ValueId, batch: usize, has_centres: bool) -> Result<ValueId> {
    let boxes = node.source(boxes);
    node.tensor(&boxes.ty.shape[1..], |at| {
        let [a, b] = [0, 2].map(|first| boxes.read(&[Scalar::int(batch), at[0].clone(), (&at[1] & 1) + first]));
        let (lower, upper) = if has_centres { (&a - &b * 0.5, &a + &b * 0.5) } else { (a.min(&b), a.max(&b)) };
        at[1].less_than(2).select(&lower, upper)
    })
}

/// The result has a row for as many boxes as could be selected. Those that are not needed come last, and hold -1.
pub(super) fn non_max_suppression(node: &mut Node) -> Result<Value> {
    let (scores, [batches, classes, count]) = (node.input(1)?, node.sizes(1)?);
    let (boxes, scores) = (node.shaped(0, &[batches, count, 4])?, node.source(scores));
    let most_per_class = if node.has(2) { node.known_integer(2)?.clamp(0, count as i64) as usize } else { 0 };
    let (most, overlap, threshold) = (classes * most_per_class, node.scalar(3)?, node.scalar(4)?);
    let most_overlap = node.tensor(&[], |_| overlap.unwrap_or(Scalar::float(0.0)))?;
    let (ty, has_centres) =
        (TensorType::plain(Element::I64, [batches * most, 3]), node.flag("center_point_box", false));

    Value::unless_empty(&ty, || {
        let mut kept = Vec::new();
        for batch in 0..batches {
            let score = |at: &[Scalar]| scores.read(&[Scalar::int(batch), at[1].clone(), at[0].clone()]);
            let passes = |at: &[Scalar]| {
                threshold.as_ref().map_or(Scalar::of(Element::Bool, true), |least| score(at).greater_than(least))
            };
            let (scores, candidates) =
                (node.tensor(&[count, classes], score)?, node.tensor(&[count, classes], passes)?);
            let boxes = corners(node, boxes, batch, has_centres)?;
            kept.push(
                node.suppress(&Suppression { boxes, scores, candidates, most_overlap, most_per_class, most })?[0],
            );
        }
        // Each batch's boxes are in order of score, but ONNX orders them by batch and class first.
        let kept = node.concat(&kept, 0)?;
        let kept = node.source(kept);
        let keys = node.tensor(&kept.ty.shape, |at| {
            kept.read(at).at_least(0).select(&(&at[0] / most * classes + kept.read(at) / count), i32::MAX)
        })?;
        let keys = node.source(keys);
        let order = node.sort_order(&kept.ty.shape, 0, |a, b| keys.read(a).less_than(keys.read(b)))?;
        let order = node.source(order);
        node.formula(&ty, |at| {
            let place = [order.read(&at[..1])];
            let number = kept.read(&place);
            let field = at[1]
                .equals(0)
                .select(&(&place[0] / most), at[1].equals(1).select(&(&number / count), &number % count));
            number.at_least(0).select(&field, -1).to(Element::I64)
        })
    })
}
