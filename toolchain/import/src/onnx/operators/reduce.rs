//! Reductions, running sums and softmax.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Aggregate, Composite, Element, ValueId};
use tinsmith_integer as integer;

use crate::compose::{Composer, Reducer, wide};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::shortcuts;
use crate::onnx::value::Value;

/// The axes to reduce, in ascending order, and whether the result keeps them.
pub(super) fn axes(node: &mut Node) -> Result<(Vec<usize>, bool)> {
    let (given, rank) = (node.list("axes", 1)?.unwrap_or_default(), node.input_type(0)?.shape.len());
    let takes_all = !node.flag("noop_with_empty_axes", false) && given.is_empty();
    let mut axes = if takes_all { (0..rank).collect() } else { node.distinct_axes(&given, rank)? };
    axes.sort_unstable();
    Ok((axes, node.flag("keepdims", true)))
}

fn dropped(composer: &mut Composer, reduced: ValueId, axes: &[usize], keeps_axes: bool) -> Result<ValueId> {
    if keeps_axes { Ok(reduced) } else { composer.remove_axes(reduced, axes) }
}

pub(super) fn result_shape(shape: &[usize], axes: &[usize], keeps_axes: bool) -> Vec<usize> {
    let kept = |(axis, &len): (usize, &usize)| if axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(len) };
    shape.iter().enumerate().filter_map(kept).collect()
}

/// Imports a reduction. `along` reduces the axes at one position of the others. `of_nothing` gives the result if the
/// axes are empty.
fn reduce_by(
    node: &mut Node,
    of_nothing: impl FnOnce(Element) -> Scalar,
    along: impl FnOnce(&Source, &[usize], &[Scalar]) -> Scalar,
) -> Result<Value> {
    let ((axes, keeps_axes), ty) = (axes(node)?, node.input_type(0)?);
    let result = ty.with_shape(result_shape(&ty.shape, &axes, keeps_axes));
    Value::unless_empty(&result, || {
        let Some(input) = node.optional(0)? else {
            return node.formula(&result, |_| of_nothing(ty.element).to(ty.element));
        };
        let (source, shape) = (node.source(input), node.reduced_shape(input, &axes)?);
        let reduced = node.tensor(&shape, |at| along(&source, &axes, at).to(ty.element))?;
        node.reshape(reduced, result.shape.clone())
    })
}

/// Combines `term` of each element.
pub(super) fn reduce(node: &mut Node, term: fn(&Scalar) -> Scalar, reducer: Reducer) -> Result<Value> {
    reduce_by(
        node,
        |element| reducer.identity(element),
        |source, axes, at| reducer.along(source, axes, at, |x| term(&x)),
    )
}

pub(super) fn euclidean_norm(node: &mut Node) -> Result<Value> {
    let along = |source: &Source, axes: &[usize], at: &[Scalar]| match source.ty.element.is_integer() {
        true => wide::euclidean_norm(source, axes, at),
        false => Reducer::Sum.along(source, axes, at, |x| &x * &x).sqrt(),
    };
    reduce_by(node, |_| Scalar::float(0.0), along)
}

pub(super) fn log_sum(node: &mut Node) -> Result<Value> {
    let along = |source: &Source, axes: &[usize], at: &[Scalar]| match source.ty.element.is_integer() {
        true => wide::real_sum(source, axes, at).log(),
        false => Reducer::Sum.along(source, axes, at, |x| x).log(),
    };
    reduce_by(node, |_| Scalar::float(f32::NEG_INFINITY), along)
}

pub(super) fn plain(node: &mut Node, reducer: Reducer) -> Result<Value> {
    let Some(aggregate) = reducer.aggregate().filter(|_| node.has(0)) else {
        return reduce(node, Scalar::clone, reducer);
    };
    let (axes, keeps_axes) = axes(node)?;
    aggregate_over(node, &axes, keeps_axes, aggregate).map(Value::Tensor)
}

pub(super) fn mean(node: &mut Node) -> Result<ValueId> {
    let (axes, keeps_axes) = axes(node)?;
    aggregate_over(node, &axes, keeps_axes, Aggregate::Mean)
}

pub(super) fn aggregate_over(
    node: &mut Node,
    axes: &[usize],
    keeps_axes: bool,
    aggregate: Aggregate,
) -> Result<ValueId> {
    let (input, reduce) = (node.input(0)?, Composite::Reduce { axes: axes.to_vec(), aggregate });
    let reduced =
        if aggregate == Aggregate::Mean { node.mean(input, axes)? } else { node.composite(reduce.clone(), &[input])? };
    let real = dropped(node, reduced, axes, keeps_axes)?;
    let shape = node.shape(real);
    shortcuts::unary(node, real, move |composer, stored, to| {
        let reduced = integer::composite(composer, &reduce, stored, to)?;
        reduced.map(|reduced| composer.reshape(reduced, shape.clone())).transpose()
    });
    Ok(real)
}

pub(super) fn log_sum_exp(node: &mut Node) -> Result<ValueId> {
    let ((axes, keeps_axes), input) = (axes(node)?, node.input(0)?);
    let (element, max) = (node.ty(input).element, node.reduce(input, &axes, Reducer::Max)?);
    let [input, max] = [input, max].map(|id| node.source(id));
    let reduced = node.tensor(&max.ty.shape, |at| {
        if element.is_integer() {
            return integer_log_sum_exp(&input, &axes, at, &max.read(at));
        }
        // The shift is kept finite, since subtracting an infinite maximum from itself would give NaN.
        let shift = max.read(at).clamp(f32::MIN, f32::MAX);
        Reducer::Sum.along(&input, &axes, at, |x| (x - &shift).exp()).log() + shift
    })?;
    dropped(node, reduced, &axes, keeps_axes)
}

/// Rounds towards zero. Only the distances from the maximum go through float32, so a large maximum keeps its bits.
fn integer_log_sum_exp(input: &Source, axes: &[usize], at: &[Scalar], max: &Scalar) -> Scalar {
    let distance = |x: Scalar| (max.to(Element::U64) - x.to(Element::U64)).to(Element::F32);
    let excess = Reducer::Sum.along(input, axes, at, |x| (-distance(x)).exp()).log();
    let [down, up] = [excess.floor(), excess.ceil()].map(|whole| max + whole.to(max.element()));
    (max.less_than(0) & down.less_than(0)).select(&up, down)
}

/// Imports `ArgMax` or `ArgMin`. `precedes` says whether its first argument is strictly better than its second.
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

/// The axes that a softmax normalises over. Before opset 13, those are all the axes from `axis` on.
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
    let softmax = Composite::Softmax { axes, beta: 1.0 };
    let real = node.composite(softmax.clone(), &[input])?;
    shortcuts::unary(node, real, move |composer, stored, to| integer::composite(composer, &softmax, stored, to));
    Ok(real)
}

pub(super) fn log_softmax(node: &mut Node) -> Result<ValueId> {
    let (axes, input) = (softmax_axes(node, node.opset(), default_axis(node))?, node.input(0)?);
    node.composite(Composite::LogSoftmax { axes }, &[input])
}
