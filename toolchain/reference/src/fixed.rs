//! Fixed-point arithmetic on 32 bits. `Qm.n` has `m` integer bits and `n` fractional bits, besides the sign.

use tinsmith_graph::{Clamp, Multiplier, Rounding};

/// The nearest [`Multiplier`], which is 0 for a number below 2^-32. `None` unless `0 <= real < 2^30`.
pub fn multiplier(real: f64) -> Option<Multiplier> {
    const ZERO: Multiplier = Multiplier { mantissa: 0, exponent: 0 };
    if !real.is_finite() || real < 0.0 {
        return None;
    }
    if !real.is_normal() {
        return Some(ZERO);
    }
    // This rounds the 53-bit significand to 31 bits, which may carry into a 32nd.
    let bits = real.to_bits();
    let rounded = ((bits & ((1 << 52) - 1) | 1 << 52) + (1 << 21)) >> 22;
    let carry = (rounded >> 31) as i32;
    match (bits >> 52) as i32 - 1022 + carry {
        ..-31 => Some(ZERO),
        exponent @ -31..=30 => Some(Multiplier { mantissa: (rounded >> carry) as i32, exponent }),
        31.. => None,
    }
}

/// `x` times a multiplier: a left shift that wraps, then [`high_multiply`], then [`rounding_shift`].
pub fn multiply(x: i32, m: Multiplier) -> i32 {
    rounding_shift(high_multiply(x << m.exponent.max(0), m.mantissa), m.exponent.min(0).unsigned_abs())
}

/// Multiplies an accumulator. [`Rounding::Once`] saturates at 2^30, so that adding a zero point cannot wrap.
pub fn rescale(accumulator: i64, m: Multiplier, rounding: Rounding) -> i32 {
    match rounding {
        Rounding::Twice => multiply(accumulator as i32, m),
        Rounding::Wide => {
            let shift = 15 - m.exponent;
            (accumulator.wrapping_mul(short_mantissa(m).into()).wrapping_add(1 << (shift - 1)) >> shift) as i32
        }
        Rounding::Once => {
            let (product, shift) = (accumulator * i64::from(m.mantissa), 31 - m.exponent);
            ((product + (1 << (shift - 1)) - 1 + (product >> shift & 1)) >> shift).clamp(-1 << 30, 1 << 30) as i32
        }
    }
}

/// The mantissa that [`Rounding::Wide`] uses, with 15 fractional bits.
pub fn short_mantissa(m: Multiplier) -> i32 {
    (m.mantissa.saturating_add(1 << 15) >> 16).min(i16::MAX.into())
}

/// An accumulator as a stored result: multiplied, then [`store`]d.
pub fn requantize(accumulator: i32, m: Multiplier, zero_point: i32, clamp: Clamp) -> i32 {
    store(multiply(accumulator, m), zero_point, clamp)
}

/// Adds a zero point, wrapping, and clamps.
pub fn store(x: i32, zero_point: i32, clamp: Clamp) -> i32 {
    x.wrapping_add(zero_point).clamp(clamp.min, clamp.max)
}

/// `a * b / 2^31`, with halves rounded up. It saturates where both are `i32::MIN`.
pub fn high_multiply(a: i32, b: i32) -> i32 {
    saturate((i64::from(a) * i64::from(b) + (1 << 30)) >> 31)
}

/// `x / 2^shift`, with halves rounded away from zero. `shift` is at most 31.
pub fn rounding_shift(x: i32, shift: u32) -> i32 {
    let x = i64::from(x);
    (x.signum() * ((x.abs() + (1 << shift >> 1)) >> shift)) as i32
}

fn saturate(x: i64) -> i32 {
    x.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn saturating_shift_left(x: i32, shift: u32) -> i32 {
    saturate(i64::from(x) << shift)
}

/// `e^x` in Q0.31, for `x <= 0` with 26 to 29 fractional bits.
pub fn exp(x: i32, fractional_bits: u32) -> i32 {
    /// e^(-1/4), e^(-1/2), e^-1 and so on to e^-16.
    const POWERS: [i32; 7] = [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    if x == 0 {
        return i32::MAX;
    }
    // x = rest - quarters / 4, with rest in [-1/4, 0). Each bit of `quarters` is then one factor.
    let quarter = 1 << (fractional_bits - 2);
    let rest = x.rem_euclid(quarter) - quarter;
    let quarters = (rest - x) / quarter;
    let factors = POWERS.into_iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
    factors
        .fold(exp_of_last_quarter(rest << (31 - fractional_bits)), |product, (_, power)| high_multiply(product, power))
}

/// `e^x` for `x` in [-1/4, 0), both in Q0.31: the Taylor polynomial of degree 4 about -1/8.
fn exp_of_last_quarter(x: i32) -> i32 {
    const EXP_OF_CENTRE: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    let t = x + (1 << 28);
    let square = high_multiply(t, t);
    let (cube, fourth) = (high_multiply(square, t), high_multiply(square, square));
    let higher_terms = rounding_shift(high_multiply(rounding_shift(fourth, 2) + cube, THIRD) + square, 1);
    EXP_OF_CENTRE.wrapping_add(high_multiply(EXP_OF_CENTRE, t + higher_terms))
}

/// The intercept and the slope, in Q2.29, of 48/17 - 32/17 d: the best linear guess of 1/d on [1/2, 1].
pub const RECIPROCAL_GUESS: [i32; 2] = [1_515_870_810, -1_010_580_540];

/// `1 / (1 + x)` for `x` in [0, 1), both in Q0.31.
pub fn reciprocal_of_one_plus(x: i32) -> i32 {
    saturating_shift_left(two_over_one_plus(x), 1)
}

/// `2 / (1 + x)` in Q2.29, by three steps of Newton's method on half the divisor.
fn two_over_one_plus(x: i32) -> i32 {
    const ONE: i32 = 1 << 29;
    let half_divisor = x / 2 + (1 << 30);
    let mut estimate = RECIPROCAL_GUESS[0] + high_multiply(half_divisor, RECIPROCAL_GUESS[1]);
    for _ in 0..3 {
        let error = ONE - high_multiply(half_divisor, estimate);
        estimate += saturating_shift_left(high_multiply(estimate, error), 2);
    }
    estimate
}

/// `tanh(x)` in Q0.31, for `x` in Q4.27 and above `i32::MIN`. It is computed as `2 / (1 + e^-2x) - 1`.
pub fn tanh(x: i32) -> i32 {
    x.signum() * saturating_shift_left(two_over_one_plus(exp(-x.abs(), 26)) - (1 << 29), 2)
}

/// `1 / (1 + e^-x)` in Q0.31, for `x` in Q4.27 and above `i32::MIN`.
pub fn logistic(x: i32) -> i32 {
    let of_magnitude = || reciprocal_of_one_plus(exp(-x.abs(), 27));
    match x {
        ..0 => i32::MAX - of_magnitude(),
        0 => 1 << 30,
        1.. => of_magnitude(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const Q31: f64 = 2_147_483_648.0;

    #[test]
    fn multipliers_round_carry_and_flush() {
        let parts = |real| multiplier(real).map(|m| (m.mantissa, m.exponent));
        assert_eq!(parts(1.0), Some((1 << 30, 1)));
        assert_eq!(parts(1.0 / 3.0), Some((1_431_655_765, -1)));
        assert_eq!(parts(0.5 + 0.5 / Q31), Some(((1 << 30) + 1, 0)));
        assert_eq!(parts(1.0 - 0.25 / Q31), Some((1 << 30, 1)));
        assert_eq!(parts(0.5 / Q31), Some((1 << 30, -31)));
        assert_eq!(parts(0.49 / Q31), Some((0, 0)));
        assert_eq!(parts(0.0), Some((0, 0)));
        assert_eq!([Q31 / 2.0, -1.0, f64::NAN, f64::INFINITY].map(parts), [None; 4]);
    }

    #[test]
    fn the_two_roundings_treat_negative_halves_differently() {
        assert_eq!([-3, -1, 1, 3].map(|x| high_multiply(x, 1 << 30)), [-1, 0, 1, 2]);
        assert_eq!([-3, -1, 1, 3].map(|x| rounding_shift(x, 1)), [-2, -1, 1, 2]);
        // 1/4 would round to 0, but it rounds to 1/2 first.
        assert_eq!(multiply(1, Multiplier { mantissa: 1 << 30, exponent: -1 }), 1);
    }

    #[test]
    fn extremes_wrap_or_saturate() {
        assert_eq!(high_multiply(i32::MIN, i32::MIN), i32::MAX);
        assert_eq!([0, 31].map(|shift| rounding_shift(i32::MIN, shift)), [i32::MIN, -1]);
        assert_eq!(multiply(1 << 30, Multiplier { mantissa: 1 << 30, exponent: 1 }), -(1 << 30));
    }

    #[test]
    fn functions_follow_the_real_ones() {
        for x in (0..i32::MAX).step_by(1_000_003) {
            let real = f64::from(x) / Q31;
            let near = |found: i32, expected: f64| assert!((f64::from(found) / Q31 - expected).abs() < 3e-7, "at {x}");
            near(exp(-x, 26), (-32.0 * real).exp());
            near(reciprocal_of_one_plus(x), 1.0 / (1.0 + real));
            near(logistic(x), 1.0 / (1.0 + (-16.0 * real).exp()));
            near(logistic(-x), 1.0 / (1.0 + (16.0 * real).exp()));
        }
    }
}
