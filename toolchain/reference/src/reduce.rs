//! Pools and reductions.

use tinsmith_graph::{Clamp, Pool, PoolKind, Reduce, ReduceKind, Tensor, TensorType};

use crate::fixed;
use crate::index::{indices, int8, offset, taps};

pub(crate) fn pool(pool: &Pool, input: &Tensor, result: &TensorType) -> Tensor {
    let zero_point = input.ty.zero_point();
    let elements = indices(&result.shape).map(|[batch, y, x, channel, ..]| {
        let window = taps(pool.window, &input.ty.shape, [batch, y, x]).map(|(_, pixel)| int8(input, pixel + channel));
        let pooled = match pool.kind {
            PoolKind::Max => window.fold(i32::MIN, i32::max),
            PoolKind::Average => {
                let (sum, count) = window.fold((0, 0), |(sum, count), element| (sum + element, count + 1));
                sum.signum() * ((sum.abs() + count / 2) / count)
            }
            PoolKind::EvenAverage => {
                let (sum, count) = window.fold((0, 0), |(sum, count), element| (sum + element - zero_point, count + 1));
                (f64::from(sum) / f64::from(count)).round_ties_even() as i32 + zero_point
            }
            PoolKind::Sum(multiplier, rounding) => {
                let sum: i32 = window.map(|element| element - zero_point).sum();
                fixed::rescale(sum.into(), multiplier, rounding).wrapping_add(result.zero_point())
            }
        };
        pooled.clamp(pool.clamp.min, pool.clamp.max)
    });
    Tensor::from_integers(result.clone(), elements)
}

pub(crate) fn reduce(reduce: &Reduce, input: &Tensor, result: &TensorType) -> Tensor {
    let ReduceKind::Sum(multiplier, rounding) = reduce.kind;
    let mut sums = vec![0; result.element_count()];
    for (at, index) in indices(&input.ty.shape).enumerate() {
        sums[offset(&result.shape, &index)] += int8(input, at) - input.ty.zero_point();
    }
    let rescaled = sums.into_iter().map(|sum: i32| fixed::rescale(sum.into(), multiplier, rounding));
    Tensor::from_integers(result.clone(), rescaled.map(|x| fixed::store(x, result.zero_point(), Clamp::INT8)))
}
