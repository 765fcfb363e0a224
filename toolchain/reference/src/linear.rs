//! Convolution and matrix product.

use std::iter::Sum;
use std::ops::Mul;

use tinsmith_graph::{Axis, Conv, Finish, Quantization, Tensor, TensorType, Window};

use crate::fixed;
use crate::index::{Index, indices, taps};

pub(crate) fn conv(conv: &Conv, [input, weights, bias]: [&Tensor; 3], result: &TensorType) -> Tensor {
    let shapes = [&input.ty, &weights.ty, result].map(|ty| &ty.shape[..]);
    let centred = |tensor: &Tensor| Vec::from_iter(tensor.integers().map(|x| x - i64::from(tensor.ty.zero_point())));
    // The accumulator wraps to the bias's element type.
    let accumulators = || {
        let sums = sums(conv, shapes, &centred(input), &centred(weights)).into_iter();
        let biases = Vec::from_iter(bias.integers()).into_iter().cycle();
        sums.zip(biases).map(|(sum, addend)| bias.ty.element.word(sum.wrapping_add(addend)))
    };
    match &conv.finish {
        Finish::Accumulator => Tensor::from_integers(result.clone(), accumulators()),
        Finish::Rescale(rescale) => {
            let elements = accumulators().zip(rescale.multipliers.iter().cycle()).map(|(sum, &multiplier)| {
                fixed::store(fixed::rescale(sum, multiplier, rescale.rounding), result.zero_point(), rescale.clamp)
            });
            Tensor::from_integers(result.clone(), elements)
        }
        Finish::Float { min, max } => {
            let (factors, scales): (Vec<f32>, _) = match &weights.ty.quantization {
                Some(Quantization::PerAxis { scales, .. }) => {
                    (weights.integers().map(|weight| weight as f32).collect(), &scales[..])
                }
                _ => (weights.floats().collect(), &[1.0][..]),
            };
            let sums = sums(conv, shapes, &Vec::from_iter(input.floats()), &factors).into_iter();
            let channels = scales.iter().cycle().zip(Vec::from_iter(bias.floats()).into_iter().cycle());
            let clamp = |x: f32| if min.to_bits() == 0 && x == 0.0 { 0.0 } else { x.clamp(*min, *max) };
            let elements = sums.zip(channels).map(|(sum, (scale, bias))| clamp(sum * scale + bias));
            Tensor::from_floats(result.clone(), elements)
        }
    }
}

/// Computes each matrix product as a 1x1 convolution over a batch of single pixels.
pub(crate) fn matmul(finish: &Finish, [input, weights, bias]: [&Tensor; 3], result: &TensorType) -> Tensor {
    let point = Conv { window: Window { rows: Axis::POINT, columns: Axis::POINT }, groups: 1, finish: finish.clone() };
    let column = |ty: &TensorType| {
        let &[rows, columns] = ty.shape.last_chunk().expect("verified");
        ty.with_shape([rows, 1, 1, columns])
    };
    let [inputs, weights] = [input, weights].map(|tensor| {
        let ty = column(&tensor.ty);
        tensor.data.chunks(ty.bytes()).map(move |data| Tensor { ty: ty.clone(), data: data.into() })
    });
    let products =
        inputs.zip(weights).map(|(input, weights)| conv(&point, [&input, &weights, bias], &column(result)).data);
    Tensor { ty: result.clone(), data: Vec::from_iter(products).concat().into() }
}

/// For each element of the result, the sum of its products.
fn sums<T: Copy + Mul<Output = T> + Sum>(conv: &Conv, shapes: [&[usize]; 3], input: &[T], weights: &[T]) -> Vec<T> {
    let [input_shape, weights_shape, result_shape] = shapes;
    let (depth, filter_len) = (weights_shape[3], weights.len() / weights_shape[0]);
    let filters_per_group = weights_shape[0] / conv.groups;
    let sum = |[batch, y, x, channel, ..]: Index| {
        let dot = |(tap, pixel): (usize, usize)| {
            let inputs = &input[pixel + channel / filters_per_group * depth..][..depth];
            inputs.iter().zip(&weights[channel * filter_len + tap * depth..]).map(|(&a, &b)| a * b).sum::<T>()
        };
        taps(conv.window, input_shape, [batch, y, x]).map(dot).sum()
    };
    indices(result_shape).map(sum).collect()
}
