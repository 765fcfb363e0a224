//! Softmax in fixed point.

use tinsmith_graph::{Softmax, Tensor, TensorType};

use crate::fixed;

/// The integer bits of a row's sum of exponentials.
const SUM_BITS: u32 = 12;

/// The exponential, in Q0.31, of an element that is `distance_below_max >= 0` steps under its row's maximum.
pub fn softmax_exp(softmax: &Softmax, distance_below_max: i32) -> i32 {
    if distance_below_max > softmax.radius {
        return 0;
    }
    fixed::exp(fixed::multiply(-distance_below_max, softmax.multiplier), 26)
}

pub(crate) fn softmax(softmax: &Softmax, input: &Tensor, result: &TensorType) -> Tensor {
    let bits = 8 * result.element.bytes() as u32;
    let row_len = result.shape[result.shape.len() - 1];
    let elements = input.data.chunks(row_len).flat_map(|row| {
        let row = row.iter().map(|byte| i32::from(byte.cast_signed()));
        let max = row.clone().fold(i32::MIN, i32::max);
        let exps = row.map(move |element| softmax_exp(softmax, max - element));
        let sum = exps.clone().map(|exp| fixed::rounding_shift(exp, SUM_BITS)).fold(0, i32::saturating_add);

        // The sum is at least 1: it is (1 + fraction) * 2^(SUM_BITS - headroom).
        let headroom = sum.leading_zeros();
        let reciprocal = fixed::reciprocal_of_one_plus(sum << headroom & i32::MAX);
        let shift = SUM_BITS - headroom + 31 - bits;
        exps.map(move |exp| {
            // With a shift above 31, the result rounds to 0.
            let share =
                if shift <= 31 { fixed::rounding_shift(fixed::high_multiply(reciprocal, exp), shift) } else { 0 };
            share.min((1 << bits) - 1) + result.zero_point()
        })
    });
    Tensor::from_integers(result.clone(), elements)
}
