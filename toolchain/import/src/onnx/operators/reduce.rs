//! Reductions, running sums and softmax.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Element, ValueId};

use crate::compose::{Composer, Reducer};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::shortcuts;
use crate::onnx::value::Value;

/// The axes to reduce, ascending, and whether they stay.
fn axes(node: &mut Node) -> Result<(Vec<usize>, bool)> {
    let (given, rank) = (node.list("axes", 1)?.unwrap_or_default(), node.input_type(0)?.shape.len());
    let takes_all = given.is_empty() && !node.flag("noop_with_empty_axes", false);
    let mut axes = if takes_all { (0..rank).collect() } else { node.distinct_axes(&given, rank)? };
    axes.sort_unstable();
    Ok((axes, node.flag("keepdims", true)))
}

fn dropped(composer: &mut Composer, reduced: ValueId, axes: &[usize], keeps_axes: bool) -> Result<ValueId> {
    if keeps_axes { Ok(reduced) } else { composer.remove_axes(reduced, axes) }
}

/// Combines `term` of each element, and gives `finish` of that.
pub(super) fn reduce(
    node: &mut Node,
    term: fn(&Scalar) -> Scalar,
    reducer: Reducer,
    finish: fn(&Scalar) -> Scalar,
) -> Result<Value> {
    let ((axes, keeps_axes), ty) = (axes(node)?, node.input_type(0)?);
    let kept = |(axis, &len): (usize, &usize)| if axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(len) };
    let result = ty.with_shape(Vec::from_iter(ty.shape.iter().enumerate().filter_map(kept)));
    Value::unless_empty(&result, || {
        let Some(input) = node.optional(0)? else {
            return node.formula(&result, |_| finish(&reducer.identity(ty.element)).to(ty.element));
        };
        let (source, shape) = (node.source(input), node.reduced_shape(input, &axes)?);
        let reduced =
            node.tensor(&shape, |at| finish(&reducer.along(&source, &axes, at, |x| term(&x))).to(ty.element))?;
        node.reshape(reduced, result.shape.clone())
    })
}

pub(super) fn plain(node: &mut Node, reducer: Reducer) -> Result<Value> {
    reduce(node, Scalar::clone, reducer, Scalar::clone)
}

pub(super) fn mean(node: &mut Node) -> Result<ValueId> {
    let (axes, keeps_axes) = axes(node)?;
    mean_over(node, &axes, keeps_axes)
}

pub(super) fn mean_over(node: &mut Node, axes: &[usize], keeps_axes: bool) -> Result<ValueId> {
    let input = node.input(0)?;
    let mean = node.mean(input, axes)?;
    let real = dropped(node, mean, axes, keeps_axes)?;
    let count = node.ty(input).element_count() / node.ty(mean).element_count();
    shortcuts::average(node, real, count, |composer, terms| {
        let sums = composer.reduce(terms, axes, Reducer::Sum)?;
        dropped(composer, sums, axes, keeps_axes)
    })?;
    Ok(real)
}

pub(super) fn log_sum_exp(node: &mut Node) -> Result<ValueId> {
    let ((axes, keeps_axes), input) = (axes(node)?, node.input(0)?);
    let (element, input) = (node.ty(input).element, node.cast(input, Element::F32)?);
    let max = node.reduce(input, &axes, Reducer::Max)?;
    let [input, max] = [input, max].map(|id| node.source(id));
    let reduced = node.tensor(&max.ty.shape, |at| {
        // An infinite maximum must not be taken from itself.
        let shift = max.read(at).clamp(f32::MIN, f32::MAX);
        (Reducer::Sum.along(&input, &axes, at, |x| (x - &shift).exp()).log() + shift).to(element)
    })?;
    dropped(node, reduced, &axes, keeps_axes)
}

/// `precedes` says whether its first argument is strictly the better.
pub(super) fn position(node: &mut Node, precedes: fn(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    let input = node.input(0)?;
    let (axis, takes_last) = (node.own_axis(0, node.ty(input).shape.len())?, node.flag("select_last_index", false));
    let beats = |next: &Scalar, best: &Scalar| if takes_last { !precedes(best, next) } else { precedes(next, best) };
    let (position, keeps_axes) =
        (node.position_of_best(input, axis, Element::I64, beats)?, node.flag("keepdims", true));
    dropped(node, position, &[axis], keeps_axes)
}

pub(super) fn cumulative_sum(node: &mut Node) -> Result<ValueId> {
    let (input, axis) = (node.input(0)?, node.known_integer(1)?);
    let axis = node.axis(axis, node.ty(input).shape.len())?;
    let (exclusive, reverse) = (node.flag("exclusive", false), node.flag("reverse", false));
    node.cumulative(input, axis, Reducer::Sum, exclusive, reverse)
}

/// Before opset 13, all axes from `axis` on count together.
fn softmax_axes(node: &Node, opset: i64, default: i64) -> Result<Vec<usize>> {
    let shape = node.input_type(0)?.shape;
    let axis = node.own_axis(default, shape.len())?;
    Ok([axis].into_iter().chain((axis + 1..shape.len()).filter(|&later| opset < 13 && shape[later] > 1)).collect())
}

fn default_axis(node: &Node) -> i64 {
    if node.opset() < 13 { 1 } else { -1 }
}

pub(super) fn softmax(node: &mut Node) -> Result<ValueId> {
    let (opset, default) = (node.opset(), default_axis(node));
    softmax_as_of(node, opset, default)
}

pub(super) fn softmax_as_of(node: &mut Node, opset: i64, default_axis: i64) -> Result<ValueId> {
    let (axes, input) = (softmax_axes(node, opset, default_axis)?, node.input(0)?);
    let real = node.softmax(input, &axes, 1.0)?;
    if let [axis] = axes[..] {
        shortcuts::softmax(node, real, axis);
    }
    Ok(real)
}

pub(super) fn log_softmax(node: &mut Node) -> Result<ValueId> {
    let (axes, input) = (softmax_axes(node, node.opset(), default_axis(node))?, node.input(0)?);
    node.log_softmax(input, &axes)
}
