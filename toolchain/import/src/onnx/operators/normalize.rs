//! Normalisations.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, ValueId};

use crate::compose::{Composer, Reducer};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

fn epsilon(node: &Node) -> f32 {
    node.float("epsilon", 1e-5)
}

/// The first operand's shape, which has a batch axis and a channel axis.
fn channelled(node: &Node) -> Result<Vec<usize>> {
    let shape = node.input_type(0)?.shape;
    node.axis(1, shape.len())?;
    Ok(shape)
}

/// An operand with an element for each channel, shaped to broadcast over a tensor of this shape.
fn per_channel(node: &mut Node, index: usize, shape: &[usize]) -> Result<ValueId> {
    let vector = node.shaped(index, &shape[1..2])?;
    node.reshape(vector, [vec![shape[1]], vec![1; shape.len() - 2]].concat())
}

/// Batch normalisation becomes a multiplication and an addition, which a preceding convolution can absorb.
pub(super) fn batch(node: &mut Node) -> Result<ValueId> {
    node.refuse_training(node.flag("training_mode", false))?;
    let (shape, epsilon, is_spatial) = (channelled(node)?, epsilon(node), node.flag("spatial", true));
    let [gain, bias, mean, variance] = [1, 2, 3, 4]
        .map(|index| if is_spatial { per_channel(node, index, &shape) } else { node.shaped(index, &shape[1..]) });
    let factor = node.map(&[gain?, variance?], |x| &x[0] / (&x[1] + epsilon).sqrt())?;
    let (offset, input) = (node.map(&[bias?, mean?, factor], |x| &x[0] - &x[1] * &x[2])?, node.input(0)?);
    node.map(&[input, factor, offset], |x| &x[0] * &x[1] + &x[2])
}

/// The reciprocal of the root mean square of a tensor's distance from `centre`, or from 0.
fn inverse_spread(
    composer: &mut Composer,
    input: ValueId,
    centre: Option<ValueId>,
    axes: &[usize],
    epsilon: f32,
) -> Result<ValueId> {
    let (source, shape) = (composer.source(input), composer.reduced_shape(input, axes)?);
    let count: usize = axes.iter().map(|&axis| source.ty.shape[axis]).product();
    let centre = centre.map(|id| composer.source(id));
    composer.tensor(&shape, |at| {
        let square = |x: Scalar| {
            let distance = centre.iter().fold(x, |x, centre| x - centre.read(at));
            &distance * &distance
        };
        Scalar::float(1.0) / (Reducer::Sum.along(&source, axes, at, square) / count + epsilon).sqrt()
    })
}

/// Normalises a tensor to mean 0 and variance 1 over some axes. Also returns the mean and the reciprocal of the
/// standard deviation.
fn standardize(node: &mut Node, input: ValueId, axes: &[usize]) -> Result<[ValueId; 3]> {
    let (mean, epsilon) = (node.mean(input, axes)?, epsilon(node));
    let inverse = inverse_spread(node, input, Some(mean), axes, epsilon)?;
    Ok([node.map(&[input, mean, inverse], |x| (&x[0] - &x[1]) * &x[2])?, mean, inverse])
}

fn affine(node: &mut Node, input: ValueId, gain: ValueId, bias: Option<ValueId>) -> Result<ValueId> {
    let operands = Vec::from_iter([input, gain].into_iter().chain(bias));
    node.map(&operands, |x| x[2..].iter().fold(&x[0] * &x[1], |scaled, bias| scaled + bias))
}

/// The axes from the attribute `axis` to the last.
fn trailing_axes(node: &Node) -> Result<Vec<usize>> {
    let rank = node.input_type(0)?.shape.len();
    Ok((node.own_axis(-1, rank)?..rank).collect())
}

pub(super) fn layer(node: &mut Node) -> Result<Vec<Value>> {
    node.refuse_other_stash_type()?;
    let (input, gain, bias, axes) = (node.input(0)?, node.input(1)?, node.optional(2)?, trailing_axes(node)?);
    let [standard, mean, inverse] = standardize(node, input, &axes)?;
    Ok([affine(node, standard, gain, bias)?, mean, inverse].map(Value::Tensor).into())
}

pub(super) fn root_mean_square(node: &mut Node) -> Result<ValueId> {
    node.refuse_other_stash_type()?;
    let (input, gain, axes, epsilon) = (node.input(0)?, node.input(1)?, trailing_axes(node)?, epsilon(node));
    let inverse = inverse_spread(node, input, None, &axes, epsilon)?;
    node.map(&[input, inverse, gain], |x| &x[0] * &x[1] * &x[2])
}

pub(super) fn instance(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let [standard, ..] = standardize(node, input, &Vec::from_iter(2..shape.len()))?;
    let (gain, bias) = (per_channel(node, 1, &shape)?, per_channel(node, 2, &shape)?);
    affine(node, standard, gain, Some(bias))
}

pub(super) fn group(node: &mut Node) -> Result<ValueId> {
    node.refuse_other_stash_type()?;
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let groups = node.at_least(1, "num_groups", node.required("num_groups")?.integer)?;
    if !shape[1].is_multiple_of(groups) {
        return Err(node.error(format!("{} channels do not divide into {groups} groups", shape[1])));
    }
    let grouped = node.reshape(input, vec![shape[0], groups, shape[1] / groups, shape[2..].iter().product()])?;
    let [standard, ..] = standardize(node, grouped, &[2, 3])?;
    // Before opset 21, a group's channels share their scale and bias.
    let own = if node.opset() < 21 { 1 } else { shape[1] / groups };
    let [gain, bias] =
        [1, 2].map(|index| node.shaped(index, &[groups * own]).and_then(|id| node.reshape(id, vec![groups, own, 1])));
    let result = affine(node, standard, gain?, Some(bias?))?;
    node.reshape(result, shape)
}

pub(super) fn lp(node: &mut Node) -> Result<ValueId> {
    let (input, order) = (node.input(0)?, node.int("p", 2));
    if !matches!(order, 1 | 2) {
        return Err(node.error(format!("`p` is {order}, but must be 1 or 2")));
    }
    let source = node.source(input);
    let axes = [node.own_axis(-1, source.ty.shape.len())?];
    let shape = node.reduced_shape(input, &axes)?;
    let norm = node.tensor(&shape, |at| match order {
        1 => Reducer::Sum.along(&source, &axes, at, |x| x.abs()),
        _ => Reducer::Sum.along(&source, &axes, at, |x| &x * &x).sqrt(),
    })?;
    node.map(&[input, norm], |x| x[1].equals(0).select(&x[1], &x[0] / &x[1]))
}

pub(super) fn local_response(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let size = node.at_least(1, "size", node.required("size")?.integer)?;
    let (alpha, beta, bias) = (node.float("alpha", 1e-4), node.float("beta", 0.75), node.float("bias", 1.0));
    let (source, mut window) = (node.source(input), vec![Axis::POINT; shape.len()]);
    window[1] = Axis { size, pad_before: (size - 1) / 2, pad_after: size / 2, ..Axis::POINT };
    node.tensor(&shape, |at| {
        let squares = Reducer::Sum.within(&source, &window, at, |x, inside| inside.select(&(&x * &x), 0));
        source.read(at) / (squares * (alpha / size as f32) + bias).pow(beta)
    })
}
