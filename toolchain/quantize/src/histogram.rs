//! A histogram of a tensor's values, and the 8-bit range that quantizes them with the least error.

use super::encoding::extremes;

/// A bin holds the floats that differ only in these low bits. So bins are under 1% wide at every magnitude, and can be
/// filled before the extremes are known.
const IGNORED_BITS: u32 = 16;
const BINS: usize = 1 << (u32::BITS - IGNORED_BITS);

/// Each end of a range is tried at this many evenly spaced fractions of its extreme value.
const CANDIDATES: u32 = 200;

/// The length of a tail is judged from this many of the most extreme values.
const TAIL_VALUES: usize = 8;

pub(super) struct Histogram {
    counts: Vec<u64>,
    extremes: [f32; 2],
}

impl Histogram {
    pub fn new() -> Self {
        Self { counts: vec![0; BINS], extremes: [0.0; 2] }
    }

    pub fn add(&mut self, values: impl Iterator<Item = f32>) {
        // Every encoding represents 0 exactly, so zeros add no error.
        let values = values.filter(|&x| x != 0.0);
        let counted = values.inspect(|x| self.counts[(x.to_bits() >> IGNORED_BITS) as usize] += 1);
        self.extremes = extremes(self.extremes, counted);
    }
}

/// The range of all the values of these histograms.
pub(super) fn whole_range(histograms: &[Histogram]) -> [f32; 2] {
    extremes([0.0; 2], histograms.iter().flat_map(|histogram| histogram.extremes))
}

/// The range with the least squared error for the values of all these histograms. A narrower range has finer steps, but
/// clips more.
pub(super) fn best_range(histograms: &[Histogram]) -> [f32; 2] {
    let ends @ [low, high] = whole_range(histograms);
    if !(high - low).is_finite() {
        return ends;
    }
    let bins = filled_bins(histograms);
    let total: f64 = bins.iter().map(|&(_, count)| count).sum();
    // Each end's clipping error is its own, so it is found once for each candidate.
    let candidates = ends.map(|extreme| {
        let clipping = |end: f32| -> f64 {
            let beyond = bins.iter().filter(|&&(x, _)| if extreme < 0.0 { x < end } else { x > end });
            beyond.map(|&(x, count)| count * f64::from(x - end).powi(2)).sum()
        };
        let tried = (1..=CANDIDATES).rev().map(|share| extreme * (share as f32 / CANDIDATES as f32));
        Vec::from_iter(tried.map(|end| (end, if extreme == 0.0 { 0.0 } else { clipping(end) })))
    });
    let error = |[(low, below), (high, above)]: [(f32, f64); 2]| {
        below + above + total * (f64::from(high - low) / 255.0).powi(2) / 12.0
    };
    let pairs = candidates[0].iter().flat_map(|&low| candidates[1].iter().map(move |&high| [low, high]));
    pairs.min_by(|&a, &b| error(a).total_cmp(&error(b))).map_or(ends, |pair| pair.map(|(end, _)| end))
}

/// Widens a range where fresh samples would lose more by clipping than the coarser steps cost. That is so if the values
/// are few and thin out slowly.
///
/// Each tail is taken to be exponential. As many values again then have one beyond the extreme, and an end that is `room`
/// further out clips it with a squared error of `2 * length^2 * exp(-room / length)`.
pub(super) fn with_headroom(histograms: &[Histogram], range: [f32; 2]) -> [f32; 2] {
    let (bins, ends @ [low, high]) = (filled_bins(histograms), whole_range(histograms));
    // How fast the rounding error grows with the width.
    let slope = bins.iter().map(|&(_, count)| count).sum::<f64>() * f64::from(high - low) / (6.0 * 255.0 * 255.0);
    [0, 1].map(|side| {
        let mut outermost = Vec::from_iter(bins.iter().filter(|(x, _)| x * ends[side] > 0.0));
        outermost.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        let values = outermost.iter().flat_map(|&&(x, count)| std::iter::repeat_n(f64::from(x.abs()), count as usize));
        let values = Vec::from_iter(values.chain(std::iter::repeat(0.0)).take(TAIL_VALUES + 1));
        let length = values.iter().map(|x| x - values[TAIL_VALUES]).sum::<f64>() / TAIL_VALUES as f64;
        let room = (length * (2.0 * length / slope).ln()) as f32;
        if room > 0.0 && room.is_finite() { ends[side] + room.copysign(ends[side]) } else { range[side] }
    })
}

/// The middle and the count of each bin that has values.
fn filled_bins(histograms: &[Histogram]) -> Vec<(f32, f64)> {
    let [low, high] = whole_range(histograms);
    let middle = |bin: u32| f32::from_bits(bin << IGNORED_BITS | 1 << (IGNORED_BITS - 1)).clamp(low, high);
    let counts = (0..BINS).map(|bin| histograms.iter().map(|histogram| histogram.counts[bin]).sum::<u64>());
    (0..).zip(counts).filter(|&(_, count)| count > 0).map(|(bin, count)| (middle(bin), count as f64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_range(values: Vec<f32>) -> [f32; 2] {
        let mut histogram = Histogram::new();
        histogram.add(values.into_iter());
        super::best_range(&[histogram])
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

    #[test]
    fn only_a_long_tail_of_few_values_gets_headroom() {
        let high = |count: u32, quantile: fn(f32) -> f32| {
            let mut histograms = [Histogram::new()];
            histograms[0].add((1..=count).map(|rank| quantile(rank as f32 / count as f32)));
            let whole = whole_range(&histograms);
            let [low, high] = with_headroom(&histograms, whole);
            assert_eq!(low, 0.0);
            high / whole[1]
        };
        assert!((1.3..2.0).contains(&high(1000, |share| -share.ln())));
        assert_eq!(high(1_000_000, |share| -share.ln()), 1.0);
        assert!(high(1000, |share| share) < 1.01);
    }
}
