//! Normalisations.

use tinsmith_graph::{Axis, Composite, ValueId};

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

/// Normalises over some axes. `parameters` are the gain, and perhaps the bias.
fn normalize(
    node: &mut Node,
    input: ValueId,
    parameters: &[ValueId],
    axes: Vec<usize>,
    is_centred: bool,
) -> Result<ValueId> {
    let (epsilon, has_bias) = (epsilon(node), parameters.len() > 1);
    let composite = Composite::Normalize { axes, epsilon, is_centred, is_one_pass: false, has_gain: true, has_bias };
    node.composite(composite, &[&[input], parameters].concat())
}

/// The axes from the attribute `axis` to the last.
fn trailing_axes(node: &Node) -> Result<Vec<usize>> {
    let rank = node.input_type(0)?.shape.len();
    Ok((node.own_axis(-1, rank)?..rank).collect())
}

pub(super) fn layer(node: &mut Node) -> Result<Vec<Value>> {
    node.refuse_other_stash_type()?;
    let (input, gain, bias, axes) = (node.input(0)?, node.input(1)?, node.optional(2)?, trailing_axes(node)?);
    let mut results =
        vec![normalize(node, input, &Vec::from_iter([gain].into_iter().chain(bias)), axes.clone(), true)?];
    if node.wants_output(1) || node.wants_output(2) {
        let (mean, epsilon) = (node.mean(input, &axes)?, epsilon(node));
        results.extend([mean, node.inverse_spread(input, Some(mean), &axes, epsilon)?]);
    }
    Ok(results.into_iter().map(Value::Tensor).collect())
}

pub(super) fn root_mean_square(node: &mut Node) -> Result<ValueId> {
    node.refuse_other_stash_type()?;
    let (input, gain, axes) = (node.input(0)?, node.input(1)?, trailing_axes(node)?);
    normalize(node, input, &[gain], axes, false)
}

pub(super) fn instance(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let (gain, bias) = (per_channel(node, 1, &shape)?, per_channel(node, 2, &shape)?);
    normalize(node, input, &[gain, bias], (2..shape.len()).collect(), true)
}

pub(super) fn group(node: &mut Node) -> Result<ValueId> {
    node.refuse_other_stash_type()?;
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let groups = node.at_least(1, "num_groups", node.required("num_groups")?.integer)?;
    if !shape[1].is_multiple_of(groups) {
        return Err(node.error(format!("{} channels do not divide into {groups} groups", shape[1])));
    }
    let grouped = node.reshape(input, vec![shape[0], groups, shape[1] / groups, shape[2..].iter().product()])?;
    // Before opset 21, a group's channels share their scale and bias.
    let own = if node.opset() < 21 { 1 } else { shape[1] / groups };
    let [gain, bias] =
        [1, 2].map(|index| node.shaped(index, &[groups * own]).and_then(|id| node.reshape(id, vec![groups, own, 1])));
    let result = normalize(node, grouped, &[gain?, bias?], vec![2, 3], true)?;
    node.reshape(result, shape)
}

pub(super) fn lp(node: &mut Node) -> Result<ValueId> {
    let (input, order) = (node.input(0)?, node.int("p", 2));
    if !matches!(order, 1 | 2) {
        return Err(node.error(format!("`p` is {order}, but must be 1 or 2")));
    }
    let axis = node.own_axis(-1, node.ty(input).shape.len())?;
    node.composite(Composite::LpNormalize { axis, order: order as u8, least_norm: 0.0 }, &[input])
}

pub(super) fn local_response(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = (node.input(0)?, channelled(node)?);
    let size = node.at_least(1, "size", node.required("size")?.integer)?;
    let (alpha, beta, bias) = (node.float("alpha", 1e-4), node.float("beta", 0.75), node.float("bias", 1.0));
    let mut window = vec![Axis::POINT; shape.len()];
    window[1] = Axis { size, pad_before: (size - 1) / 2, pad_after: size / 2, ..Axis::POINT };
    node.composite(Composite::LocalResponse { window, alpha: alpha / size as f32, beta, bias }, &[input])
}
