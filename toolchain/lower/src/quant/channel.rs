//! One output channel of an int8 product, with bounds on what it can accumulate.

use std::ops::RangeInclusive;

/// Its accumulator is `bias` plus the products of `weights` and the stored inputs.
#[derive(Clone, Debug)]
pub struct Channel {
    pub weights: Vec<i8>,
    /// The model's bias, less the input's zero point times the sum of the weights.
    pub bias: i32,
}

impl Channel {
    /// Bounds on the accumulator for any input, or `None` if it can wrap.
    pub fn range(&self) -> Option<RangeInclusive<i32>> {
        let (mut low, mut high) = (i64::from(self.bias), i64::from(self.bias));
        for &weight in &self.weights {
            let (a, b) = (i64::from(weight) * -128, i64::from(weight) * 127);
            low += a.min(b);
            high += a.max(b);
        }
        Some(low.try_into().ok()?..=high.try_into().ok()?)
    }
}
