//! Convolution and matrix product.

use tinsmith_graph::{Conv, Rescale, Tensor, TensorType};

use crate::fixed;
use crate::index::{indices, int8, taps};

pub(crate) fn conv(conv: &Conv, [input, weights, bias]: [&Tensor; 3], result: &TensorType) -> Tensor {
    let depth = weights.ty.shape[3];
    let filter_len = weights.ty.element_count() / weights.ty.shape[0];
    let filters_per_group = weights.ty.shape[0] / conv.groups;
    let sums = indices(&result.shape).map(|[batch, y, x, channel, ..]| {
        let group_start = channel / filters_per_group * depth;
        taps(conv.window, &input.ty.shape, [batch, y, x])
            .map(|(tap, pixel)| dot(input, pixel + group_start, weights, channel * filter_len + tap * depth, depth))
            .fold(0, i32::wrapping_add)
    });
    finish(sums, bias, &conv.rescale, result)
}

pub(crate) fn matmul(rescale: &Rescale, [input, weights, bias]: [&Tensor; 3], result: &TensorType) -> Tensor {
    let depth = weights.ty.shape[1];
    let sums =
        indices(&result.shape).map(|[row, channel, ..]| dot(input, row * depth, weights, channel * depth, depth));
    finish(sums, bias, rescale, result)
}

fn dot(input: &Tensor, input_start: usize, weights: &Tensor, weights_start: usize, len: usize) -> i32 {
    let zero_point = input.ty.zero_point();
    (0..len)
        .map(|at| (int8(input, input_start + at) - zero_point) * int8(weights, weights_start + at))
        .fold(0, i32::wrapping_add)
}

/// Adds each channel's bias to its sums, and rescales them.
fn finish(sums: impl Iterator<Item = i32>, bias: &Tensor, rescale: &Rescale, result: &TensorType) -> Tensor {
    let biases: Vec<i32> = bias.integers().map(|bias| bias as i32).collect();
    let elements = sums.zip(biases.iter().zip(&rescale.multipliers).cycle()).map(|(sum, (&bias, &multiplier))| {
        fixed::requantize(sum.wrapping_add(bias), multiplier, result.zero_point(), rescale.clamp)
    });
    Tensor::from_integers(result.clone(), elements)
}
