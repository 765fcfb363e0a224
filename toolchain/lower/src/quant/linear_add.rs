//! A quantized addition as two multiplies and a shift, where trying all 65,536 pairs of inputs shows it equal.

use tinsmith_graph::{Add, Multiplier};
use tinsmith_reference::add_element;

use super::staircase::Encoding;

/// How far from the nearest integers to look for factors.
const SEARCH_RADIUS: i32 = 6;

/// `(a * factors[0] + b * factors[1] + offset) >> shift`, on the stored inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinearAdd {
    pub factors: [i32; 2],
    pub offset: i32,
    pub shift: i32,
}

impl LinearAdd {
    pub fn fit(add: &Add, zero_points: [i32; 2], encoding: Encoding) -> Option<Self> {
        let results: Vec<([i32; 2], i32)> = (-128..128)
            .flat_map(|a| (-128..128).map(move |b| [a, b]))
            .map(|[a, b]| ([a, b], encoding.store(add_element(add, a - zero_points[0], b - zero_points[1]))))
            .collect();
        // The linear form is monotonic, so if it matches both ends of a run of equal results, it matches the whole run.
        let corners: Vec<_> = results
            .chunk_by(|left, right| left.0[0] == right.0[0] && left.1 == right.1)
            .flat_map(|run| [run[0], run[run.len() - 1]])
            .collect();

        let real = |m: Multiplier| f64::from(m.mantissa) * 2f64.powi(m.exponent - 31);
        let scales = add.inputs.map(|input| real(input) * real(add.output) * 2f64.powi(add.left_shift as i32));
        let reach = |side: usize| scales[side] * f64::from(128 + zero_points[side].abs());
        let largest = reach(0) + reach(1) + f64::from(encoding.zero_point.abs() + 2);
        let shift = 30 - largest.log2().floor() as i32;
        if shift < 0 {
            return None;
        }
        let nearest = scales.map(|scale| (scale * 2f64.powi(shift)).round() as i32);
        let around = -SEARCH_RADIUS..=SEARCH_RADIUS;
        let mut changes: Vec<_> = around.clone().flat_map(|a| around.clone().map(move |b| [a, b])).collect();
        changes.sort_by_key(|[a, b]| a.abs() + b.abs());
        changes
            .into_iter()
            .filter_map(|[a, b]| Self::through(&corners, [nearest[0] + a, nearest[1] + b], shift, encoding))
            .find(|form| {
                let clamp = |value: i32| value.clamp(encoding.clamp.min, encoding.clamp.max);
                results.iter().all(|&(inputs, result)| clamp(form.evaluate(inputs)) == result)
            })
    }

    /// Finds an offset with which these factors give every corner its result.
    fn through(corners: &[([i32; 2], i32)], factors: [i32; 2], shift: i32, encoding: Encoding) -> Option<Self> {
        let (mut lowest, mut too_high) = (i64::from(i32::MIN), i64::from(i32::MAX));
        for &([a, b], result) in corners {
            let sum = i64::from(a) * i64::from(factors[0]) + i64::from(b) * i64::from(factors[1]);
            if result > encoding.clamp.min {
                lowest = lowest.max((i64::from(result) << shift) - sum);
            }
            if result < encoding.clamp.max {
                too_high = too_high.min((i64::from(result + 1) << shift) - sum);
            }
            if lowest >= too_high {
                return None;
            }
        }
        Some(Self { factors, offset: lowest.midpoint(too_high - 1) as i32, shift })
    }

    /// What the emitted code computes before the clamp.
    pub fn evaluate(self, [a, b]: [i32; 2]) -> i32 {
        let products = a.wrapping_mul(self.factors[0]).wrapping_add(b.wrapping_mul(self.factors[1]));
        products.wrapping_add(self.offset) >> self.shift
    }
}
