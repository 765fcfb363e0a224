//! Scales, fused activations, and TFLite's fixed-point functions as formulas. `Qm.n` has `n` fractional bits.

use tinsmith_graph::Element::{I32, I64, U16};
use tinsmith_graph::formula::{IntoScalar, Scalar, Source};
use tinsmith_graph::{Clamp, Element, Multiplier, TensorType};
use tinsmith_reference::fixed;

use super::node::Node;
use crate::error::{Error, Result};

impl Node<'_, '_> {
    pub fn scale(&self, ty: &TensorType) -> Result<f32> {
        let scale = ty.scale().ok_or_else(|| self.error("a tensor has no scale and zero point, but needs them"))?;
        if scale.is_finite() && scale > 0.0 {
            return Ok(scale);
        }
        Err(self.error(format!("a scale is {scale}, but must be finite and above 0")))
    }

    pub fn result_scale(&self) -> Result<f32> {
        self.scale(&self.result)
    }

    /// Whether the result's integers stand for real numbers.
    pub fn is_quantized(&self) -> bool {
        matches!(self.result.element, Element::I8 | Element::I16)
    }

    /// The error for scales that fixed-point arithmetic cannot bridge.
    pub fn scales_error(&self, inputs: &[f32]) -> Error {
        let output = self.result.scale().unwrap_or_default();
        self.error(format!("input scales {inputs:?} and output scale {output:?} are too far apart for fixed point"))
    }

    pub fn multiplier(&self, real: impl Into<f64>) -> Result<Multiplier> {
        let real = real.into();
        fixed::multiplier(real)
            .ok_or_else(|| self.error(format!("the scales give a factor of {real}, which fixed point cannot hold")))
    }

    /// As [`Self::multiplier`], where TFLite needs a factor below 1.
    pub fn fraction(&self, real: impl Into<f64>) -> Result<Multiplier> {
        let real = real.into();
        let multiplier = Some(self.multiplier(real)?).filter(|multiplier| multiplier.exponent <= 0);
        multiplier.ok_or_else(|| self.error(format!("the scales give a factor of {real}, but it must be below 1")))
    }

    /// The real bounds of a fused activation.
    pub fn bounds(&self, activation: i8) -> Result<[f32; 2]> {
        let name = match activation {
            0 => return Ok([f32::NEG_INFINITY, f32::INFINITY]),
            1 => return Ok([0.0, f32::INFINITY]),
            2 => return Ok([-1.0, 1.0]),
            3 => return Ok([0.0, 6.0]),
            4 => "TANH".to_owned(),
            5 => "SIGN_BIT".to_owned(),
            code => format!("number {code}"),
        };
        Err(self.error(format!("fused activation {name} is not supported; RELU, RELU6 and RELU_N1_TO_1 are")))
    }

    /// The stored range of the result that lies within real bounds.
    pub fn clamp_to(&self, bounds: [f32; 2]) -> Result<Clamp> {
        let all = Clamp::of(self.result.element);
        if bounds[0].is_infinite() {
            return Ok(all);
        }
        let scale = self.result_scale()?;
        let [min, max] = bounds.map(|real| ((real / scale).round() as i32).saturating_add(self.result.zero_point()));
        Ok(Clamp { min: min.max(all.min), max: max.min(all.max) })
    }

    /// The stored range that a fused activation leaves.
    pub fn clamp(&self, activation: i8) -> Result<Clamp> {
        self.clamp_to(self.bounds(activation)?)
    }
}

/// A quotient of products of scales. Both runtimes' packages work it out in double precision.
pub(super) fn quotient(over: &[f32], under: &[f32]) -> f64 {
    let product = |factors: &[f32]| factors.iter().copied().map(f64::from).product::<f64>();
    product(over) / product(under)
}

/// What TFLite Micro fills with where there is no data. It heeds only the zero point of int8.
pub(super) fn blank(ty: &TensorType) -> i32 {
    if ty.element == Element::I8 { ty.zero_point() } else { 0 }
}

/// A float or a plain integer, within the bounds of a fused activation.
pub(super) fn activated(x: Scalar, [low, high]: [f32; 2]) -> Scalar {
    let bound = |real: f32| Scalar::of(x.element(), real as i32);
    let raised = if low.is_finite() { x.max(bound(low)) } else { x.clone() };
    if high.is_finite() { raised.min(bound(high)) } else { raised }
}

/// A stored number less its zero point, as an int32.
pub(super) fn centred(x: &Scalar, ty: &TensorType) -> Scalar {
    x.to(I32) - ty.zero_point()
}

/// Adds a type's zero point to an int32, clamps it and stores it.
pub(super) fn stored_within(x: Scalar, ty: &TensorType, Clamp { min, max }: Clamp) -> Scalar {
    (x + ty.zero_point()).clamp(min, max).to(ty.element)
}

pub(super) fn stored(x: Scalar, ty: &TensorType) -> Scalar {
    stored_within(x, ty, Clamp::of(ty.element))
}

pub(super) fn saturated_to_16_bits(x: Scalar) -> Scalar {
    x.clamp(-0x8000, 0x7fff)
}

/// An int32 or int64 sum times a multiplier, rounded as TFLite rounds a sum of that width.
pub(super) fn rescaled(sum: &Scalar, multiplier: Multiplier) -> Scalar {
    if sum.element() != I64 {
        return sum.multiplied(multiplier);
    }
    let shift = (15 - multiplier.exponent).max(1);
    ((sum * fixed::short_mantissa(multiplier) + (1_i64 << (shift - 1))) >> shift).to(I32)
}

/// As [`Scalar::multiplied`], with a multiplier that is worked out at run time.
pub(super) fn times(x: &Scalar, mantissa: impl IntoScalar, exponent: &Scalar) -> Scalar {
    let shifted = (x << exponent.max(0)).high_multiply(mantissa).rounding_shift((-exponent).max(0));
    exponent.less_than(-31).select(&Scalar::int(0), shifted)
}

fn saturating_shift(x: &Scalar, bits: impl IntoScalar) -> Scalar {
    (x.to(I64) << Scalar::int(bits).to(I64)).clamp(i32::MIN, i32::MAX).to(I32)
}

/// As [`fixed::reciprocal_of_one_plus`].
pub(super) fn reciprocal_of_one_plus(x: &Scalar) -> Scalar {
    let half_divisor = x / 2 + (1 << 30);
    let [intercept, slope] = fixed::RECIPROCAL_GUESS;
    let estimate = (half_divisor.high_multiply(slope) + intercept).fold(3, |_, estimate| {
        let error = Scalar::int(1 << 29) - half_divisor.high_multiply(estimate);
        estimate + saturating_shift(&estimate.high_multiply(error), 2)
    });
    saturating_shift(&estimate, 1)
}

/// The mantissa and the exponent of `1 / sqrt(x)`, for an int32: five of Newton's steps in Q3.28.
pub(super) fn inverse_root(x: &Scalar) -> [Scalar; 2] {
    const HALF_ROOT_TWO: i32 = 1_518_500_250;
    // An even shift brings the number between 2^27 and 2^29.
    let pairs = ((x.max(1).leading_zeros() - 1) >> 1) - 1;
    let normalised = pairs.less_than(0).select(&(x >> 2), x << (&pairs * 2));
    let half = (normalised >> 1).rounding_shift(1);
    let root = Scalar::int(1 << 28).fold(5, |_, guess| {
        let cube = saturating_shift(&guess.high_multiply(guess).high_multiply(guess), 6);
        saturating_shift(&(guess.high_multiply(3 << 27) - half.high_multiply(cube)), 3)
    });
    let (exponent, is_tiny) = (pairs - 11, x.at_most(1));
    let mantissa = root.high_multiply(HALF_ROOT_TWO) << exponent.max(0);
    [is_tiny.select(&Scalar::int(i32::MAX), mantissa), is_tiny.select(&Scalar::int(0), exponent.min(0))]
}

/// The logarithm in Q5.26 of a Q12.19 number of at least 1: a quarter's multiple of ln(2), and a rational function.
pub(super) fn logarithm(x: &Scalar) -> Scalar {
    let q31 = |real: f64| (real * 2_f64.powi(31)).round() as i32;
    let (root, root_half) = (2_f64.sqrt().sqrt(), q31(0.5_f64.sqrt()));
    // The number is normalised in two ways that are half a power of 2 apart, and the smaller serves.
    let (zeros, other_zeros) = (x.leading_zeros(), x.high_multiply(root_half).leading_zeros() - 1);
    let r = saturating_shift(&(x << (&zeros - 1)).high_multiply(root_half), 1).min(saturating_shift(x, &other_zeros));
    let power = |zeros: &Scalar, quarters: i32| ((Scalar::int(12) - zeros) << 25) + (quarters << 23);
    let doublings = power(&zeros, 1).max(power(&other_zeros, -1));

    let centre = q31(1.0 / root);
    let (mean, q) = (((r.to(I64) + centre + 1) >> 1).to(I32), (&r - centre) * 2);
    let square = q.high_multiply(&q);
    let numerator = q.high_multiply(&r) + q.high_multiply(&square).high_multiply(q31(11.0 / 240.0 * root));
    let factor = &q + q31(2.0 / root - root) + square.high_multiply(q31(root / 20.0));
    let reciprocal = reciprocal_of_one_plus(&(mean.high_multiply(factor) + q.high_multiply(q31(root / 4.0))));
    let whole = doublings.high_multiply(q31(std::f64::consts::LN_2));
    saturating_shift(&(whole + numerator.rounding_shift(6).high_multiply(reciprocal)), 1)
}

/// The logistic function and tanh on int16, which interpolate in one table of the logistic function of `i / 24`.
pub(super) struct Sigmoid(Source);

impl Sigmoid {
    /// The entries that TFLite has one above the nearest.
    const RAISED: [u8; 44] = [
        4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41, 43, 44, 45, 46,
        49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255,
    ];

    pub fn new(node: &mut Node) -> Result<Self> {
        let entry = |at: u8| {
            (65536.0 / (1.0 + libm::exp(-f64::from(at) / 24.0))).round() as i64 + i64::from(Self::RAISED.contains(&at))
        };
        let table = node.composer.integers(U16, (0..=u8::MAX).map(entry))?;
        Ok(Self(node.source(table)))
    }

    /// At a magnitude with this many bits between two entries, and with as many more bits itself.
    fn interpolate(&self, x: &Scalar, bits: i32, limit: i32) -> Scalar {
        let (at, fraction) = (x.abs() >> bits, x.abs() & ((1 << bits) - 1));
        let [low, high] = [0, 1].map(|next| self.0.read(&[at.clamp(0, 254) + next]).to(I32));
        at.less_than(255).select(&((&low << bits) + fraction * (high - &low)), limit)
    }

    /// In Q0.15, for an int32 that has 3 * 4096 for 1.
    pub fn logistic(&self, x: &Scalar) -> Scalar {
        let level = self.interpolate(x, 9, 0x7fff << 10);
        (x.less_than(0).select(&(Scalar::int((1 << 25) - 1) - &level), &level) + (1 << 9)) >> 10
    }

    /// Likewise.
    pub fn tanh(&self, x: &Scalar) -> Scalar {
        let level = self.interpolate(x, 8, 0xffff << 8) - (1 << 23);
        ((&level ^ (x >> 31)) + (1 << 7)) >> 8
    }
}

/// A function of int16 as 513 samples, between which a lookup interpolates.
pub(super) struct Interpolated(Source);

impl Interpolated {
    /// `from` and `to` are the scale and the zero point of the argument, and the scale of the result.
    pub fn new(node: &mut Node, from: (f32, i32), to: f32, function: impl Fn(f32) -> f32) -> Result<Self> {
        let [first, last] = [-0x8000, 0x7fff].map(|stored| from.0 * (stored - from.1) as f32);
        let (step, steps_per_unit) = ((last - first) / 512.0, 65536.0 / (to * 32767.0 - to * -32768.0));
        let level = |x: f32| function(x) * steps_per_unit;
        // Each sample takes half of the error that interpolation would have in the middle of its stretch.
        let sample = |at: u16| {
            let (x, next) = (first + f32::from(at) * step, first + f32::from(at + 1) * step);
            let error = ((level(next) + level(x).round()) / 2.0).round() - level(x + step / 2.0).round();
            level(x).round() - (error / 2.0).round()
        };
        let samples = (0..512).map(sample).chain([level(last).round()]).map(|sample| sample as i16);
        let table = node.composer.integers(Element::I16, samples)?;
        Ok(Self(node.source(table)))
    }

    /// For an int32 within int16.
    pub fn at(&self, x: &Scalar) -> Scalar {
        let [low, high] = [256, 257].map(|first| self.0.read(&[(x >> 7) + first]).to(I32));
        let slope = (high - &low).to(Element::I16).to(I32);
        (low + ((slope * (x & 0x7f) + 64) >> 7)).to(Element::I16).to(I32)
    }
}
