//! Functions of a float32 that the graph lacks, built from those that it has.

use std::f32::consts::{FRAC_2_SQRT_PI, FRAC_PI_4, LN_2, PI, TAU};

use tinsmith_graph::Element::{Bf16, F16, F32, I32};
use tinsmith_graph::formula::Scalar;

use super::real::integers;
use super::widen;

/// Above this, the 1 in `x² ± 1` is within the rounding error of a float32.
const LARGE: f32 = 4096.0;

/// How far the gamma functions shift their argument up, to where their asymptotic series are accurate.
const GAMMA_STEPS: usize = 4;

fn float(number: f32) -> Scalar {
    Scalar::float(number)
}

/// Evaluates a polynomial by Horner's rule. The coefficients start with that of the highest power.
fn polynomial(x: &Scalar, coefficients: &[f32]) -> Scalar {
    coefficients[1..].iter().fold(float(coefficients[0]), |sum, &coefficient| sum * x + coefficient)
}

pub(super) fn with_sign_of(x: &Scalar, sign: &Scalar) -> Scalar {
    ((x.bits_as(I32) & i32::MAX) | (sign.bits_as(I32) & i32::MIN)).bits_as(F32)
}

/// `sqrt(1 - x²)`, without the cancellation near 1.
pub(super) fn other_leg(x: &Scalar) -> Scalar {
    ((float(1.0) - x) * (x + 1.0)).sqrt()
}

pub(super) fn atan2(y: &Scalar, x: &Scalar) -> Scalar {
    let (rise, run) = (y.abs(), x.abs());
    // Two zeros or two infinities have no quotient.
    let angle = rise.equals(&run).select(&rise.equals(0).select(&rise, FRAC_PI_4), (&rise / &run).atan());
    with_sign_of(&x.bits_as(I32).less_than(0).select(&(float(PI) - &angle), &angle), y)
}

pub(super) fn cbrt(x: &Scalar) -> Scalar {
    let size = x.abs();
    let root = size.pow(1.0 / 3.0);
    // 1/3 is not exact in float32, and one Newton step corrects the error.
    let better = &root + (&size / (&root * &root) - &root) / 3.0;
    with_sign_of(&better.equals(&better).select(&better, &root), x)
}

pub(super) fn sinh(x: &Scalar) -> Scalar {
    let grown = x.abs().expm1();
    with_sign_of(&grown.less_than(LARGE).select(&((&grown + &grown / (&grown + 1.0)) * 0.5), cosh(x)), x)
}

pub(super) fn cosh(x: &Scalar) -> Scalar {
    let root = (x.abs() * 0.5).exp();
    let half = &root * 0.5 * &root;
    &half + float(0.25) / &half
}

pub(super) fn asinh(x: &Scalar) -> Scalar {
    let (size, square) = (x.abs(), x * x);
    let near = (&size + &square / ((&square + 1.0).sqrt() + 1.0)).log1p();
    with_sign_of(&size.less_than(LARGE).select(&near, size.log() + LN_2), x)
}

pub(super) fn acosh(x: &Scalar) -> Scalar {
    let above = x - 1.0;
    x.less_than(LARGE).select(&(&above + above.sqrt() * (x + 1.0).sqrt()).log1p(), x.log() + LN_2)
}

pub(super) fn erfc(x: &Scalar) -> Scalar {
    // Where `1 - erf` would cancel, Laplace's continued fraction has converged.
    const TERMS: usize = 32;
    let fraction = x.reduce(TERMS, |iteration, rest| x + (Scalar::int(TERMS) - iteration).to(F32) * 0.5 / rest);
    x.less_than(1.25).select(&(float(1.0) - x.erf()), (-(x * x)).exp() * (FRAC_2_SQRT_PI / 2.0) / fraction)
}

/// The inverse error function, by the two polynomials of Giles's approximation.
pub(super) fn erf_inv(x: &Scalar) -> Scalar {
    const CENTRE: [f32; 9] = [
        2.810_226_4e-8,
        3.432_739_4e-7,
        -3.523_387_7e-6,
        -4.391_506_5e-6,
        2.185_808_7e-4,
        -1.253_725e-3,
        -4.177_681_6e-3,
        0.246_640_73,
        1.501_409_4,
    ];
    const TAIL: [f32; 9] = [
        -2.002_142_6e-4,
        1.009_505_6e-4,
        1.349_343_2e-3,
        -3.673_428_4e-3,
        5.739_507_7e-3,
        -7.622_461e-3,
        9.438_870_5e-3,
        1.001_674,
        2.832_976_8,
    ];
    let w = -(-(x * x)).log1p();
    let factor = w.less_than(5).select(&polynomial(&(&w - 2.5), &CENTRE), polynomial(&(w.sqrt() - 3.0), &TAIL));
    x * x.abs().equals(1).select(&float(f32::INFINITY), factor)
}

/// The terms of the reflection formula: `x` reflected to 0.5 or more, whether it was reflected, and
/// `π * (x - round(x))`.
fn reflected(x: &Scalar) -> [Scalar; 3] {
    let is_low = x.less_than(0.5);
    [is_low.select(&(float(1.0) - x), x), is_low, (x - x.round_even()) * PI]
}

pub(super) fn lgamma(x: &Scalar) -> Scalar {
    let [y, is_low, angle] = reflected(x);
    let z = &y + GAMMA_STEPS;
    let inverse = float(1.0) / &z;
    let series = polynomial(&(&inverse * &inverse), &[1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0]) * &inverse;
    // Each factor is divided by z, so that their product cannot overflow.
    let steps = (0..GAMMA_STEPS).fold(float(1.0), |product, step| product * ((&y + step) * &inverse));
    let high = (&y - 0.5) * z.log() - &z + TAU.ln() / 2.0 + series - steps.log();
    let value = is_low.select(&(float(PI.ln()) - angle.sin().abs().log() - &high), &high);
    x.abs().equals(f32::INFINITY).select(&x.abs(), value)
}

pub(super) fn digamma(x: &Scalar) -> Scalar {
    let [y, is_low, angle] = reflected(x);
    let z = &y + GAMMA_STEPS;
    let series = polynomial(&(float(1.0) / (&z * &z)), &[1.0 / 240.0, -1.0 / 252.0, 1.0 / 120.0, -1.0 / 12.0, 0.0]);
    let high = (0..GAMMA_STEPS).fold(z.log() - float(0.5) / &z + series, |sum, step| sum - float(1.0) / (&y + step));
    let low = angle.equals(0).select(&float(f32::NAN), &high - angle.cos() / angle.sin() * PI);
    is_low.select(&low, &high)
}

/// C's `nextafter`, for floats of any width.
pub(super) fn next_after(x: &Scalar, toward: &Scalar) -> Scalar {
    let (integer, from, to) = (integers(x.element())[0], widen(x), widen(toward));
    let (bits, one) = (x.bits_as(integer), Scalar::of(integer, 1));
    let stepped = &bits + (from.less_than(&to) ^ from.less_than(0)).select(&one, -1);
    let least = (toward.bits_as(integer) & (&one << (8 * integer.bytes() - 1))) | &one;
    let next = from.equals(0).select(&least, stepped).bits_as(x.element());
    (from.less_than(&to) | to.less_than(&from)).select(&next, from.equals(&from).select(toward, x))
}

/// Rounds a float of any width to a narrower one, with halves to even. One with fewer exponent bits has no subnormals.
pub(in crate::stablehlo) fn reduce_precision(x: &Scalar, exponent_bits: usize, mantissa_bits: usize) -> Scalar {
    let (own_exponent, own_mantissa): (usize, usize) = match x.element() {
        F16 => (5, 10),
        Bf16 => (8, 7),
        _ => (8, 23),
    };
    let unsigned = integers(x.element())[1];
    let (bits, sign) = (x.bits_as(unsigned), 1_i64 << (own_exponent + own_mantissa));
    let (magnitude, infinity) = (&bits & (sign - 1), sign - (1 << own_mantissa));
    let mut size = magnitude.clone();
    if let dropped @ 1.. = own_mantissa.saturating_sub(mantissa_bits) {
        size = (&size + ((&size >> dropped) & 1) + ((1_i64 << (dropped - 1)) - 1)) & (sign - (1 << dropped));
    }
    if exponent_bits < own_exponent {
        let [own_bias, bias] = [own_exponent, exponent_bits].map(|width| (1_i64 << (width - 1)) - 1);
        let exponent = &size >> own_mantissa;
        let finite = exponent.greater_than(own_bias - bias).select(&size, 0);
        size = exponent.at_most(own_bias + bias).select(&finite, infinity);
    }
    magnitude.greater_than(infinity).select(&bits, size | (&bits & sign)).bits_as(x.element())
}
