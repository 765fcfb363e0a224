//! A histogram of a tensor's values, and the 8-bit range that quantizes them with the least error.

use tinsmith_graph::Tensor;

use super::encoding::extremes;

/// A bin holds the floats that differ only in these low bits. So bins are under 1% wide at every magnitude, and can be
/// filled before the extremes are known.
const IGNORED_BITS: u32 = 16;

/// Each end of a range is tried at this many evenly spaced fractions of its extreme value.
const CANDIDATES: u32 = 200;

pub(super) struct Histogram {
    counts: Vec<u64>,
    pub extremes: [f32; 2],
}

impl Histogram {
    pub fn new() -> Self {
        Self { counts: vec![0; 1 << (u32::BITS - IGNORED_BITS)], extremes: [0.0; 2] }
    }

    pub fn add(&mut self, tensor: &Tensor) {
        // Every encoding represents 0 exactly, so zeros add no error.
        let values = tensor.floats().filter(|&x| x != 0.0);
        let counted = values.inspect(|x| self.counts[(x.to_bits() >> IGNORED_BITS) as usize] += 1);
        self.extremes = extremes(self.extremes, counted);
    }

    /// The range with the least squared error. A narrower range has finer steps, but clips more.
    pub fn best_range(&self) -> [f32; 2] {
        let [low, high] = self.extremes;
        if !(high - low).is_finite() {
            return self.extremes;
        }
        let middle = |bin: u32| f32::from_bits(bin << IGNORED_BITS | 1 << (IGNORED_BITS - 1)).clamp(low, high);
        let filled = (0..).zip(&self.counts).filter(|&(_, &count)| count > 0);
        let bins: Vec<(f32, f64)> = filled.map(|(bin, &count)| (middle(bin), count as f64)).collect();
        let error = |[low, high]: [f32; 2]| -> f64 {
            let rounding = (f64::from(high - low) / 255.0).powi(2) / 12.0;
            bins.iter().map(|&(x, count)| count * (f64::from(x - x.clamp(low, high)).powi(2) + rounding)).sum()
        };

        let mut best = (error(self.extremes), self.extremes);
        for end in [1, 0, 1, 0].into_iter().filter(|&end| self.extremes[end] != 0.0) {
            for share in 1..=CANDIDATES {
                let mut range = best.1;
                range[end] = self.extremes[end] * (share as f32 / CANDIDATES as f32);
                best = std::cmp::min_by(best, (error(range), range), |a, b| a.0.total_cmp(&b.0));
            }
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use tinsmith_graph::{Element, TensorType};

    use super::*;

    fn best_range(values: Vec<f32>) -> [f32; 2] {
        let mut histogram = Histogram::new();
        histogram.add(&Tensor::from_floats(TensorType::plain(Element::F32, [values.len()]), values));
        histogram.best_range()
    }

    #[test]
    fn an_even_spread_is_kept_whole_and_an_outlier_is_clipped() {
        assert_eq!(best_range((0..=255).map(|x| x as f32).collect()), [0.0, 255.0]);
        let many = (0..780_000).map(|x| (x % 1000) as f32 / 1000.0);
        // One clipping error of (8 - high)^2 and 780,000 rounding errors of (high / 255)^2 / 12 have their least sum at
        // high = 4.
        let [low, high] = best_range(many.chain([8.0]).collect());
        assert!(low == 0.0 && (high - 4.0).abs() < 0.1, "{low} to {high}");
    }
}
