//! Multiplies integers by a real factor, with TFLite's rounding and without its overflow.
//!
//! The runtimes work in 32 bits and wrap. Each function here is given a *bound* on its operand's magnitude, and uses 64
//! bits only if that bound requires it. So it matches the runtimes bit for bit wherever they do not wrap.

use tinsmith_graph::Element::{I32, I64};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Element, Multiplier, Rounding, TensorType};
use tinsmith_reference::fixed;

/// An int32 of up to this magnitude has room for any zero point.
const LARGEST: i64 = (1 << 31) - (1 << 17);
/// A sum of up to this magnitude has room for the 16-bit mantissa of [`Rounding::Wide`].
const LARGEST_WIDE_SUM: i64 = 1 << 47;
/// With a larger exponent, [`Rounding::Wide`] has no bits left to round.
const LARGEST_WIDE_EXPONENT: i32 = 14;

/// The largest magnitude of a stored number minus its zero point.
pub(super) fn bound(ty: &TensorType) -> i64 {
    let (Clamp { min, max }, zero_point) = (Clamp::of(ty.element), i64::from(ty.zero_point()));
    (i64::from(max) - zero_point).max(zero_point - i64::from(min))
}

/// The narrower of int32 and int64 that holds numbers of this magnitude.
pub(super) fn holding(bound: i64) -> Element {
    if bound <= i32::MAX.into() { I32 } else { I64 }
}

/// Whether the runtimes' own arithmetic is right for every sum within the bound.
pub(super) fn is_safe(bound: i64, multiplier: Multiplier, rounding: Rounding) -> bool {
    let shifted = |bits: i32| if bits < 0 { i128::from(bound) >> -bits } else { i128::from(bound) << bits };
    let has_room = shifted(multiplier.exponent) <= LARGEST.into();
    match rounding {
        Rounding::Twice => holding(bound) == I32 && has_room,
        Rounding::Once => holding(bound) == I32,
        Rounding::Wide => bound <= LARGEST_WIDE_SUM && multiplier.exponent <= LARGEST_WIDE_EXPONENT && has_room,
    }
}

/// `x` times a multiplier, rounded twice. It is an int32 if that is safe, and otherwise an int64.
pub(super) fn multiplied(x: &Scalar, bound: i64, multiplier: Multiplier) -> Scalar {
    rescaled(x, bound, multiplier, Rounding::Twice)
}

/// As [`multiplied`], with any of TFLite's roundings.
pub(super) fn rescaled(sum: &Scalar, bound: i64, multiplier: Multiplier, rounding: Rounding) -> Scalar {
    let Multiplier { mantissa, exponent } = multiplier;
    let rounding = effective(rounding, [multiplier]);
    match rounding {
        Rounding::Wide if is_safe(bound, multiplier, rounding) => {
            let shift = 15 - exponent;
            ((sum.to(I64) * fixed::short_mantissa(multiplier) + (1_i64 << (shift - 1))) >> shift).to(I32)
        }
        Rounding::Twice if sum.element() == I32 && is_safe(bound.min(i32::MAX.into()), multiplier, rounding) => {
            sum.multiplied(multiplier)
        }
        _ => in_64_bits(sum, &Scalar::int(mantissa), &Scalar::int(exponent), rounding),
    }
}

/// The rounding that formulas use for these multipliers. It is [`Rounding::Twice`] where [`Rounding::Wide`] is undefined.
pub(super) fn effective(rounding: Rounding, multipliers: impl IntoIterator<Item = Multiplier>) -> Rounding {
    let is_defined = multipliers.into_iter().all(|multiplier| multiplier.exponent <= LARGEST_WIDE_EXPONENT);
    if rounding == Rounding::Wide && !is_defined { Rounding::Twice } else { rounding }
}

/// Any sum times a multiplier whose parts may be read at run time, as an int64. The rounding is [`effective`].
/// [`Rounding::Once`] is defined only for an int32, so an int64 is rounded twice.
pub(super) fn in_64_bits(sum: &Scalar, mantissa: &Scalar, exponent: &Scalar, rounding: Rounding) -> Scalar {
    let rounds_once = rounding == Rounding::Once && sum.element() == I32;
    let ([sum, mantissa, exponent], of) = ([sum, mantissa, exponent].map(|x| x.to(I64)), |n: i64| Scalar::of(I64, n));
    let half = |shift: &Scalar| (of(1) << shift) >> 1;
    if rounds_once {
        let (product, shift) = (sum * mantissa, of(31) - exponent);
        return (&product + half(&shift) - 1 + ((&product >> &shift) & 1)) >> shift;
    }
    if rounding == Rounding::Wide {
        let (short_mantissa, shift) = (((mantissa + (1 << 15)) >> 16).min(i32::from(i16::MAX)), of(15) - exponent);
        return (sum.clamp(-LARGEST_WIDE_SUM, LARGEST_WIDE_SUM) * short_mantissa + half(&shift)) >> shift;
    }
    let (left, right) = (exponent.max(0), (-&exponent).max(0));
    // A sum beyond this bound would saturate any result, so clamping it changes nothing.
    let largest = of(1 << 61) >> &left;
    let shifted = sum.clamp(-&largest, &largest) << left;
    // The product has up to 92 bits, so it is taken in two parts.
    let high = (&shifted >> 31) * &mantissa + (((&shifted & i32::MAX) * &mantissa + (1 << 30)) >> 31);
    (&high + half(&right) - (high.less_than(0) & right.greater_than(0)).to(I64)) >> right
}

/// A result of [`multiplied`] as an int32, which saturates far outside any stored range.
pub(super) fn narrowed(x: Scalar) -> Scalar {
    if x.element() == I32 { x } else { x.clamp(-LARGEST, LARGEST).to(I32) }
}

#[cfg(test)]
mod tests {
    use tinsmith_graph::Tensor;

    use super::*;
    use crate::compose;

    /// Evaluates a formula on these sums, by letting the composer fold it as a constant.
    fn evaluate(sums: &[i64], formula: impl FnOnce(&Scalar) -> Scalar) -> Vec<i64> {
        let mut composer = compose::composer();
        let sums = composer.integers(I64, sums.iter().copied()).unwrap();
        let results = composer.map(&[sums], |sum| formula(&sum[0])).unwrap();
        composer.graph().constant(results).as_ref().map(Tensor::integers).unwrap().collect()
    }

    #[test]
    fn in_64_bits_the_rounding_is_the_runtimes_own() {
        let sums = Vec::from_iter((-40..40).chain([-65_537, -4096, 12_345, 98_304]));
        for (mantissa, rounding) in [1 << 30, 3 << 29, 1_234_567_891, i32::MAX]
            .into_iter()
            .flat_map(|mantissa| [(mantissa, Rounding::Twice), (mantissa, Rounding::Wide)])
        {
            for exponent in -17..=14 {
                let multiplier = Multiplier { mantissa, exponent };
                let expected = sums.iter().map(|&sum| i64::from(fixed::rescale(sum, multiplier, rounding)));
                let found = evaluate(&sums, |sum| rescaled(sum, i64::MAX, multiplier, rounding));
                assert_eq!(found, Vec::from_iter(expected), "{multiplier:?} {rounding:?}");
            }
        }
    }

    #[test]
    fn an_int32_is_rounded_once_if_that_is_asked_for() {
        // Rounding 22,336 twice gives 51, though the product is 50.498.
        let (sums, multiplier) = ([22_336, -22_336, 0, 1 << 30], Multiplier { mantissa: 1_242_913_862, exponent: -8 });
        let found = evaluate(&sums, |sum| rescaled(&sum.to(I32), 1 << 30, multiplier, Rounding::Once));
        assert_eq!(found, [50, -50, 0, 2_427_566]);
    }

    #[test]
    fn a_large_product_does_not_wrap() {
        let by = |real: f64| move |sum: &Scalar| multiplied(sum, i64::MAX, fixed::multiplier(real).unwrap());
        assert_eq!(evaluate(&[3 << 40, -5 << 30], by(2_f64.powi(-30))), [3 << 10, -5]);
        assert_eq!(evaluate(&[1 << 20, -1 << 20], by(6144.0)), [6144 << 20, -6144 << 20]);
        assert_eq!(evaluate(&[i64::MAX, i64::MIN], |sum| narrowed(by(5e8)(sum))), [LARGEST, -LARGEST]);
    }
}
