//! Scales, fused activations, and TFLite's fixed-point functions as formulas. `Qm.n` has `n` fractional bits.

use tinsmith_graph::Element::{I8, I32, I64};
use tinsmith_graph::formula::{IntoScalar, Scalar};
use tinsmith_graph::{Clamp, Element, Multiplier, Op, TensorType, ValueId};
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

    /// The error for scales whose ratio fixed-point arithmetic cannot express.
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

    /// Quantizes a float32 value to the result's type.
    pub fn quantize(&mut self, real: ValueId) -> Result<ValueId> {
        let (scale, result) = (self.result_scale()?, self.result.clone());
        if result.element == I8 {
            return self.give(Op::Quantize, &[real]);
        }
        self.each(&[real], |x| stored((&x[0] / scale).round_away().clamp(-1e9, 1e9).to(I32), &result))
    }

    /// The real bounds of the fused activation.
    pub fn bounds(&self) -> Result<[f32; 2]> {
        let name = match self.int_attribute("fused_activation_function")? {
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

    /// The stored range that the fused activation leaves.
    pub fn clamp(&self) -> Result<Clamp> {
        self.clamp_to(self.bounds()?)
    }
}

/// A quotient of products of scales. The packaged builds of both runtimes compute it in double precision.
pub(super) fn quotient(over: &[f32], under: &[f32]) -> f64 {
    let product = |factors: &[f32]| factors.iter().copied().map(f64::from).product::<f64>();
    product(over) / product(under)
}

/// A stored number minus its zero point. It is an int32, or an int64 if that could overflow.
pub(super) fn centred(x: &Scalar, ty: &TensorType) -> Scalar {
    x.to(if ty.element == I32 && ty.zero_point() != 0 { I64 } else { I32 }) - ty.zero_point()
}

/// Adds a type's zero point to an int32 or an int64, clamps it and stores it.
pub(super) fn stored_within(x: Scalar, ty: &TensorType, Clamp { min, max }: Clamp) -> Scalar {
    (x + ty.zero_point()).clamp(min, max).to(ty.element)
}

pub(super) fn stored(x: Scalar, ty: &TensorType) -> Scalar {
    stored_within(x, ty, Clamp::of(ty.element))
}

pub(super) fn saturated_to_16_bits(x: Scalar) -> Scalar {
    x.clamp(-0x8000, 0x7fff)
}

/// As [`Scalar::multiplied`], with a multiplier that is worked out at run time.
pub(super) fn times(x: &Scalar, mantissa: impl IntoScalar, exponent: &Scalar) -> Scalar {
    let shifted = (x << exponent.max(0)).high_multiply(mantissa).rounding_shift((-exponent).max(0));
    exponent.less_than(-31).select(&Scalar::int(0), shifted)
}

fn saturating_shift(x: &Scalar, bits: impl IntoScalar) -> Scalar {
    (x.to(I64) << Scalar::int(bits).to(I64)).clamp(i32::MIN, i32::MAX).to(I32)
}

/// The formula for [`fixed::reciprocal_of_one_plus`].
pub(super) fn reciprocal_of_one_plus(x: &Scalar) -> Scalar {
    let half_divisor = x / 2 + (1 << 30);
    let [intercept, slope] = fixed::RECIPROCAL_GUESS;
    let estimate = (half_divisor.high_multiply(slope) + intercept).reduce(3, |_, estimate| {
        let error = Scalar::int(1 << 29) - half_divisor.high_multiply(estimate);
        estimate + saturating_shift(&estimate.high_multiply(error), 2)
    });
    saturating_shift(&estimate, 1)
}

/// The mantissa and the exponent of `1 / sqrt(x)` for an int32, by five Newton steps in Q3.28.
pub(super) fn inverse_root(x: &Scalar) -> [Scalar; 2] {
    const HALF_ROOT_TWO: i32 = 1_518_500_250;
    // An even shift brings the number between 2^27 and 2^29.
    let pairs = ((x.max(1).leading_zeros() - 1) >> 1) - 1;
    let normalised = pairs.less_than(0).select(&(x >> 2), x << (&pairs * 2));
    let half = (normalised >> 1).rounding_shift(1);
    let root = Scalar::int(1 << 28).reduce(5, |_, guess| {
        let cube = saturating_shift(&guess.high_multiply(guess).high_multiply(guess), 6);
        saturating_shift(&(guess.high_multiply(3 << 27) - half.high_multiply(cube)), 3)
    });
    let (exponent, is_tiny) = (pairs - 11, x.at_most(1));
    let mantissa = root.high_multiply(HALF_ROOT_TWO) << exponent.max(0);
    [is_tiny.select(&Scalar::int(i32::MAX), mantissa), is_tiny.select(&Scalar::int(0), exponent.min(0))]
}

/// The natural logarithm, in Q5.26, of a Q12.19 number of at least 1. It is a multiple of ln(2) / 4 plus a rational
/// function.
pub(super) fn logarithm(x: &Scalar) -> Scalar {
    let q31 = |real: f64| (real * 2_f64.powi(31)).round() as i32;
    let (root, root_half) = (2_f64.sqrt().sqrt(), q31(0.5_f64.sqrt()));
    // The number is normalised in two ways that are a factor of sqrt(2) apart, and the smaller result is used.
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
