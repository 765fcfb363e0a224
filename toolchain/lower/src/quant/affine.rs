//! Requantization as one multiply, one add and one shift, where that can be proved to give the same bits.

use tinsmith_graph::Multiplier;
use tinsmith_reference::fixed::short_mantissa;

use super::staircase::Staircase;

/// How far the bias may be moved. It leaves room for tiles that keep an accumulator in 24 bits.
const MAX_NUDGE: i128 = 1 << 22;
/// With a larger shift, the zero point no longer fits in the offset.
const MAX_SHIFT: i32 = 23;

/// `(high_half(x * multiplier) + offset) >> shift`, where `x` is the accumulator plus `nudge`.
///
/// TFLite rounds negative halves downwards. Where that affects a result, the form is `signed`: `x` is four times the
/// accumulator, and 2 is subtracted from the offset if it is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    pub signed: bool,
    pub nudge: i32,
    pub multiplier: i32,
    pub offset: i32,
    pub shift: i32,
}

impl Affine {
    /// What the emitted code computes before the clamp, or `None` if it would overflow.
    pub fn evaluate(self, accumulator: i32) -> Option<i32> {
        let nudged = accumulator.checked_add(self.nudge)?;
        let (x, correction) = if self.signed { (nudged.checked_mul(4)?, (nudged >> 31) * 2) } else { (nudged, 0) };
        let high = ((i64::from(x) * i64::from(self.multiplier)) >> 32) as i32;
        Some(high.checked_add(self.offset)?.checked_add(correction)? >> self.shift)
    }

    fn proved(self, staircase: &Staircase) -> Option<Self> {
        staircase.is_matched_by(|accumulator| self.evaluate(accumulator)).then_some(self)
    }

    /// The shift that leaves the unsigned form's multiplier the most bits.
    pub fn widest_shift(staircase: &Staircase) -> i32 {
        if staircase.constant().is_some() { MAX_SHIFT } else { (-staircase.multiplier.exponent - 1).min(MAX_SHIFT) }
    }

    /// The unsigned form with this shift, which is at most the widest.
    pub fn unsigned(staircase: &Staircase, shift: i32) -> Option<Self> {
        if shift < 0 {
            return None;
        }
        if let Some(level) = staircase.constant() {
            return Some(Self { signed: false, nudge: 0, multiplier: 0, offset: level << shift, shift });
        }
        let dropped_bits = -staircase.multiplier.exponent - 1 - shift;
        let truncated = staircase.multiplier.mantissa >> dropped_bits;
        [0, 1, -1, 2].into_iter().find_map(|change| {
            let multiplier = truncated.checked_add(change).filter(|&multiplier| multiplier > 0)?;
            Self::through(staircase, multiplier, shift)?.proved(staircase)
        })
    }

    /// Finds a line with slope `multiplier` that passes through every step of the staircase.
    ///
    /// The offset sets the line's height only in multiples of 2^32, which is too coarse. A nudge to the bias moves the
    /// line by a multiple of the slope at no cost, so this searches for an offset and a nudge that together fit. The nudge
    /// is never negative, so a nudged accumulator that is negative gives no result above the zero point.
    fn through(staircase: &Staircase, multiplier: i32, shift: i32) -> Option<Self> {
        let (slope, clamp) = (i128::from(multiplier), staircase.encoding.clamp);
        let height = |at: i32, level: i32| (i128::from(level) << (32 + shift)) - i128::from(at) * slope;
        let corners = staircase.corners.iter();
        let lowest =
            corners.clone().filter(|corner| corner.1 > clamp.min).map(|&(at, level)| height(at, level)).max()?;
        let too_high = corners.filter(|corner| corner.1 < clamp.max).map(|&(at, level)| height(at, level + 1)).min()?;
        if lowest >= too_high {
            return None;
        }
        (0..1 << 16)
            .map(|attempt: i128| (lowest >> 32) - attempt)
            .map(|offset| (offset, (lowest - (offset << 32) + slope - 1).div_euclid(slope)))
            .take_while(|(_, nudge)| *nudge <= MAX_NUDGE)
            .find(|(offset, nudge)| (offset << 32) + nudge * slope < too_high)
            .and_then(|(offset, nudge)| {
                Some(Self { signed: false, nudge: nudge as i32, multiplier, offset: offset.try_into().ok()?, shift })
            })
    }

    /// The forms that equal `Rounding::Wide` for every int32. There are none if a multiplier is a quarter or more.
    ///
    /// That rounding shifts the product by a 16-bit mantissa. The high half takes up to 32 bits of the shift, so most
    /// layers can share what is left.
    pub fn wide(multipliers: &[Multiplier], zero_point: i32) -> Option<Vec<Self>> {
        let own_shift = |multiplier: &Multiplier| (multiplier.mantissa != 0).then_some(-1 - multiplier.exponent);
        let shared = multipliers.iter().filter_map(own_shift).min().unwrap_or(1);
        let form = |multiplier: &Multiplier| {
            let own = own_shift(multiplier).unwrap_or(shared);
            let shift = Some(shared.max(own - 16)).filter(|shift| (1..31).contains(shift))?;
            let offset = (i64::from(zero_point) << shift) + (1 << (shift - 1));
            let multiplier = short_mantissa(*multiplier) << (16 - (own - shift));
            (offset.abs() < 1 << 30).then_some(Self {
                signed: false,
                nudge: 0,
                multiplier,
                offset: offset as i32,
                shift,
            })
        };
        multipliers.iter().map(form).collect()
    }

    /// The signed form: both of TFLite's roundings, merged into one offset.
    pub fn signed(staircase: &Staircase) -> Option<Self> {
        let shift = 1 - staircase.multiplier.exponent;
        if !(1..31).contains(&shift) {
            return None;
        }
        let offset = (i64::from(staircase.encoding.zero_point) << shift) + (1 << (shift - 1)) + 1;
        let multiplier = staircase.multiplier.mantissa;
        Self { signed: true, nudge: 0, multiplier, offset: offset.try_into().ok()?, shift }.proved(staircase)
    }
}
