//! The integer sums of a layer: the scale of their bias, and how large they can grow.

use tinsmith_graph::Element::{I8, I16, I64};
use tinsmith_graph::{Element, TensorType, ValueId};

use crate::compose::Composer;
use crate::error::Result;
use crate::tflite::node::Node;

/// Biases are clamped to this magnitude, which still saturates any result, but leaves room in an int64 for the
/// products.
const LARGEST_BIAS: i64 = 1 << 61;

/// Converts a bias to the scales of the products that it is added to: one scale, or one for each channel.
///
/// The runtimes assume that it already has them. A bias with another scale is converted to an int64, unless the
/// difference is within `step`, the scale of the result.
pub(super) fn in_scale(node: &mut Node, position: usize, bias: ValueId, scales: &[f64], step: f32) -> Result<ValueId> {
    /// A converter rounds the product of two scales to a float32, or to six digits.
    const TOLERANCE: f64 = 1e-5;
    let Some(described) = node.has_operand(position).then(|| node.described(position)).transpose()? else {
        return Ok(bias);
    };
    if described.zero_points.iter().any(|&zero_point| zero_point != 0) {
        return Err(node.error(format!("the bias, {}, must have a zero point of 0", described.label())));
    }
    // The scales are implied, so a writer may omit them, or give a single placeholder or a 0.
    let own = Vec::from_iter(described.scales.iter().copied().map(f64::from));
    let differs = |(&own, &scale): (&f64, &f64)| own > 0.0 && (own - scale).abs() > TOLERANCE * scale;
    if own.len() < scales.len() || !own.iter().zip(scales.iter().cycle()).any(differs) {
        return Ok(bias);
    }
    let refusal = || node.error(format!("the bias, {}, must have the scale of the products", described.label()));
    let numbers = Vec::from_iter(node.graph().constant(bias).ok_or_else(refusal)?.integers());
    let channels = || numbers.iter().zip(own.iter().cycle().zip(scales.iter().cycle()));
    let matters = |&(&number, pair): &(&i64, (&f64, &f64))| {
        differs(pair) && (number as f64 * (pair.0 - pair.1)).abs() > step.into()
    };
    if !channels().any(|channel| matters(&channel)) {
        return Ok(bias);
    }
    if channels().filter(matters).any(|(_, (_, &scale))| scale == 0.0) {
        return Err(refusal());
    }
    let converted = channels().map(|(&number, pair @ (own, scale))| match differs(pair) {
        true => ((number as f64 * own / scale).round() as i64).clamp(-LARGEST_BIAS, LARGEST_BIAS),
        false => number,
    });
    let converted = Vec::from_iter(converted);
    node.composer.integers(I64, converted)
}

/// For each output channel, the largest magnitude of its bias plus its products with any input of this type.
pub(super) fn sum_bounds(node: &Node, input: &TensorType, weights: ValueId, bias: ValueId) -> Vec<i64> {
    let products = node.product_ranges(input, weights, 0);
    let largest = |[low, high]: [i64; 2], bias: i64| {
        let bias = bias.clamp(-LARGEST_BIAS, LARGEST_BIAS);
        (bias + high).max(-(bias + low))
    };
    match node.graph().constant(bias) {
        Some(bias) => products.into_iter().zip(bias.integers()).map(|(ends, bias)| largest(ends, bias)).collect(),
        None => vec![LARGEST_BIAS; products.len()],
    }
}

/// Widens an int8 input to int16 if its sums need 64 bits, since only int16 layers have such sums.
pub(super) fn widened(composer: &mut Composer, input: ValueId, sum: Element) -> Result<ValueId> {
    let ty = composer.ty(input).clone();
    if (ty.element, sum) != (I8, I64) {
        return Ok(input);
    }
    composer.map_to(&TensorType { element: I16, ..ty }, &[input], |x| x[0].to(I16))
}
