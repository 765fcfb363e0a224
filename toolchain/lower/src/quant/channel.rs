//! One output channel of an int8 product, with bounds on what it can accumulate.

use std::ops::RangeInclusive;

/// The products that a channel sums.
#[derive(Clone, Debug)]
pub enum Products {
    /// These weights times the stored inputs.
    Known(Vec<i8>),
    /// The weights are computed or have a zero point, so only the least and the greatest possible sum are known.
    Within([i64; 2]),
}

/// Its accumulator is `bias` plus the sum of `products`.
#[derive(Clone, Debug)]
pub struct Channel {
    pub products: Products,
    /// The model's bias, less the input's zero point times the sum of any known weights.
    pub bias: i32,
}

impl Channel {
    /// Bounds on the accumulator for any input, or `None` if it can wrap.
    pub fn range(&self) -> Option<RangeInclusive<i32>> {
        let sums = match &self.products {
            Products::Known(weights) => extreme_sums(weights, 0),
            Products::Within(sums) => *sums,
        };
        let [low, high] = sums.map(|sum| i32::try_from(sum + i64::from(self.bias)).ok());
        Some(low?..=high?)
    }
}

/// The least and the greatest sum of the stored inputs times these weights less their zero point.
fn extreme_sums(weights: &[i8], zero_point: i32) -> [i64; 2] {
    weights.iter().fold([0, 0], |[low, high], &weight| {
        let [a, b] = [-128, 127].map(|input| input * (i64::from(weight) - i64::from(zero_point)));
        [low + a.min(b), high + a.max(b)]
    })
}

impl Products {
    pub fn of(weights: &[i8], zero_point: i32) -> Self {
        Self::Within(extreme_sums(weights, zero_point))
    }

    /// The worst case for `depth` products of two int8 values, each less its zero point.
    pub fn of_any(depth: usize, zero_points: [i32; 2]) -> Self {
        let [inputs, weights] = zero_points.map(|zero_point| [-128, 127].map(|end| i64::from(end - zero_point)));
        let corners = inputs.into_iter().flat_map(|input| weights.map(|weight| input * weight * depth as i64));
        Self::Within(corners.fold([0, 0], |[low, high], sum| [low.min(sum), high.max(sum)]))
    }

    pub fn known(&self) -> Option<&[i8]> {
        if let Self::Known(weights) = self { Some(weights) } else { None }
    }
}
