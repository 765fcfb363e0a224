//! Operators that take integers, with their scales and zero points as operands.

use std::mem;

use tinsmith_graph::{Element, ValueId};

use super::quantize::{Granularity, dequantized, dynamic_operand, integer_operand, quantized};
use super::{convolution, elementwise, linear, movement, reduce};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

pub(super) fn conv_integer(node: &mut Node) -> Result<ValueId> {
    let weights = integer_operand(node, 1, 0)?;
    let (ty, groups) = (node.ty(weights).clone(), node.int("group", 1));
    // A depthwise layer would leave most of an int8 tile idle.
    let suits_groups = groups == 1 || (ty.element == Element::I8 && ty.shape.get(1) != Some(&1));
    if suits_groups
        && suits_tiles(node, weights)?
        && let Some([input, zero_point]) = dynamic_operand(node)?
    {
        return convolution::with_zero_point(node, Some(zero_point))?.sums(node, input, weights, None);
    }
    let input = integer_operand(node, 0, 1)?;
    convolution::forward(node)?.sums(node, input, weights, None)
}

pub(super) fn matmul_integer(node: &mut Node) -> Result<ValueId> {
    let right = integer_operand(node, 1, -1)?;
    if let [depth, _] = node.ty(right).shape[..]
        && node.input_type(0)?.shape.last() == Some(&depth)
        && suits_tiles(node, right)?
        && let Some([left, zero_point]) = dynamic_operand(node)?
    {
        let weights = node.transpose(right, &[1, 0])?;
        return node.dynamic_dense(left, zero_point, weights);
    }
    let left = integer_operand(node, 0, -2)?;
    linear::multiply(node, left, right, Element::I32)
}

/// Whether the weights are a constant of bytes, which `weights` holds with at most a zero point for each channel taken
/// away.
fn suits_tiles(node: &mut Node, weights: ValueId) -> Result<bool> {
    Ok(node.graph()[weights].constant.is_some() && node.input_type(1)?.element.bytes() == 1)
}

/// Runs a float operator on dequantized `operands`, and quantizes its result with the scale and zero point at operand
/// `result`, if there are any. `first` is the index of the first integer operand.
fn between<R: Into<Value>>(
    node: &mut Node,
    operands: Vec<Value>,
    [first, result]: [usize; 2],
    operator: impl FnOnce(&mut Node) -> Result<R>,
) -> Result<Value> {
    let own = mem::replace(&mut node.operands, operands.into_iter().map(Some).collect());
    let real = operator(node)?.into();
    node.operands = own;
    if !node.has(result) {
        return Ok(real);
    }
    let element = node.input_type(first)?.element;
    quantized(node, &real, result, element, Granularity::along(1), Element::F32)
}

/// Imports an operator that has this many inputs, each followed by its scale and zero point, and then those of the
/// result.
pub(super) fn of<R: Into<Value>>(
    node: &mut Node,
    inputs: usize,
    operator: impl FnOnce(&mut Node) -> Result<R>,
) -> Result<Value> {
    let operands =
        (0..inputs).map(|index| dequantized(node, 3 * index, Granularity::along(1))).collect::<Result<_>>()?;
    between(node, operands, [0, 3 * inputs], operator)
}

/// Dequantizes the input, the weights, and the int32 bias at index `bias`, whose scale is the product of theirs.
fn layer_operands(node: &mut Node, [input_axis, weights_axis]: [i64; 2], bias: usize) -> Result<Vec<Value>> {
    let input = dequantized(node, 0, Granularity::along(input_axis))?;
    let mut operands = vec![input, dequantized(node, 3, Granularity::along(weights_axis))?];
    if node.has(bias) {
        let scales = [node.input(1)?, node.input(4)?];
        let (stored, scale) = (node.value(bias)?, node.map(&scales, |x| &x[0] * &x[1])?);
        let own = mem::replace(&mut node.operands, vec![Some(stored), Some(scale.into())]);
        operands.push(dequantized(node, 0, Granularity::along(-1))?);
        node.operands = own;
    }
    Ok(operands)
}

pub(super) fn conv(node: &mut Node) -> Result<Value> {
    let operands = layer_operands(node, [1, 0], 8)?;
    between(node, operands, [0, 6], convolution::conv)
}

pub(super) fn matmul(node: &mut Node) -> Result<Value> {
    let operands = layer_operands(node, [-2, -1], 8)?;
    between(node, operands, [0, 6], linear::matmul)
}

pub(super) fn gemm(node: &mut Node) -> Result<Value> {
    let weights_axis = (!node.flag("transB", false)).into();
    let operands = layer_operands(node, [0, weights_axis], 6)?;
    // The bias is in the units of the sums, so `alpha` scales it too.
    let alpha = node.float("alpha", 1.0);
    between(node, operands, [0, 7], |node| linear::scaled_gemm(node, alpha, alpha))
}

pub(super) fn concat(node: &mut Node) -> Result<Value> {
    let starts = (2..node.operands.len()).step_by(3);
    let parts = starts.map(|start| dequantized(node, start, Granularity::along(1))).collect::<Result<_>>()?;
    between(node, parts, [2, 0], movement::concat)
}

pub(super) fn select(node: &mut Node) -> Result<Value> {
    let [then, otherwise] = [1, 4].map(|start| dequantized(node, start, Granularity::along(1)));
    let operands = vec![node.value(0)?, then?, otherwise?];
    between(node, operands, [1, 7], elementwise::select)
}

pub(super) fn softmax(node: &mut Node) -> Result<Value> {
    let opset = node.required("opset")?.integer;
    of(node, 1, |node| reduce::softmax_as_of(node, opset, -1))
}

/// A pool that may have its channels last.
pub(super) fn pool(node: &mut Node, pool: fn(&mut Node) -> Result<ValueId>) -> Result<Value> {
    if !node.flag("channels_last", false) {
        return of(node, 1, pool);
    }
    let last = node.input_type(0)?.shape.len().saturating_sub(1);
    let transposed = |node: &mut Node, value: Value, from: usize, to: usize| {
        let held = value.held().ok_or_else(|| node.error("the input has no elements"))?;
        let moved = node.move_axis(held, from, to)?;
        Ok(value.moved_to(node, moved.into()))
    };
    let input = node.value(0)?;
    node.operands[0] = Some(transposed(node, input, last, 1)?);
    let pooled = of(node, 1, pool)?;
    transposed(node, pooled, 1, last)
}
