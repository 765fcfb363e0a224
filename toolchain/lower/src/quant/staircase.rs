//! Requantization as a step function of the accumulator.
//!
//! The function is monotonic, and has at most 256 steps. Any other monotonic function that agrees with it at both ends
//! of every step therefore agrees everywhere. That is how each cheaper form is proved.

use std::ops::RangeInclusive;

use tinsmith_graph::{Clamp, Multiplier, Rounding};
use tinsmith_reference::fixed;

/// How a rescaled value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub zero_point: i32,
    pub clamp: Clamp,
}

impl Encoding {
    pub fn store(self, rescaled: i32) -> i32 {
        fixed::store(rescaled, self.zero_point, self.clamp)
    }
}

pub struct Staircase {
    pub multiplier: Multiplier,
    pub encoding: Encoding,
    /// The accumulator and the result at both ends of each step, in ascending order.
    pub corners: Vec<(i32, i32)>,
}

impl Staircase {
    /// Returns `None` if the reference arithmetic could overflow within the range, since it would then not be
    /// monotonic.
    pub fn new(
        multiplier: Multiplier,
        rounding: Rounding,
        encoding: Encoding,
        range: &RangeInclusive<i32>,
    ) -> Option<Self> {
        let (first, last) = (*range.start(), *range.end());
        let fits = |end: i32| (i64::from(end) << multiplier.exponent.max(0)).abs() < (1 << 31) - 256;
        if !(fits(first) && fits(last)) {
            return None;
        }
        let result = |accumulator: i32| encoding.store(fixed::rescale(accumulator.into(), multiplier, rounding));
        let mut corners = Vec::new();
        let mut start = first;
        loop {
            let level = result(start);
            let (mut end, mut beyond) = (start, last + 1);
            while end + 1 < beyond {
                let middle = end.midpoint(beyond);
                if result(middle) == level { end = middle } else { beyond = middle }
            }
            corners.extend([(start, level), (end, level)]);
            if end == last {
                return Some(Self { multiplier, encoding, corners });
            }
            start = beyond;
        }
    }

    /// The result, if it is the same over the whole range.
    pub fn constant(&self) -> Option<i32> {
        (self.corners.len() == 2).then(|| self.corners[0].1)
    }

    /// Whether a monotonic function equals this one after clamping. The function returns `None` where it would
    /// overflow.
    pub fn is_matched_by(&self, candidate: impl Fn(i32) -> Option<i32>) -> bool {
        let Clamp { min, max } = self.encoding.clamp;
        self.corners.iter().all(|&(at, level)| candidate(at).is_some_and(|value| value.clamp(min, max) == level))
    }
}
