//! Functions of one or two elements that several operators or formats have.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tinsmith_graph::Activation;
use tinsmith_graph::Element::{F32, I32};
use tinsmith_graph::formula::Scalar;

pub fn logistic(x: &Scalar) -> Scalar {
    Scalar::float(1.0) / ((-x).exp() + 1.0)
}

pub fn leaky_relu(x: &Scalar, slope: &Scalar) -> Scalar {
    x.less_than(0).select(&(x * slope), x)
}

pub fn elu(x: &Scalar, alpha: f32) -> Scalar {
    x.less_than(0).select(&(x.expm1() * alpha), x)
}

pub fn thresholded_relu(x: &Scalar, threshold: f32) -> Scalar {
    x.greater_than(threshold).select(x, 0)
}

/// `log(1 + e^x)`, in a form that cannot overflow.
pub fn softplus(x: &Scalar) -> Scalar {
    x.max(0) + (-x.abs()).exp().log1p()
}

pub fn softsign(x: &Scalar) -> Scalar {
    x / (x.abs() + 1)
}

pub fn hard_sigmoid(x: &Scalar, slope: f32, offset: f32) -> Scalar {
    (x * slope + offset).clamp(0, 1)
}

pub fn hard_swish(x: &Scalar) -> Scalar {
    x * (x + 3.0).clamp(0.0, 6.0) / 6.0
}

pub fn gelu(x: &Scalar) -> Scalar {
    x * 0.5 * ((x * FRAC_1_SQRT_2).erf() + 1.0)
}

/// The `tanh` approximation of GELU.
pub fn approximate_gelu(x: &Scalar) -> Scalar {
    x * 0.5 * (((x + x * x * x * 0.044_715) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2)).tanh() + 1.0)
}

pub fn activate(activation: Activation, x: &Scalar) -> Scalar {
    match activation {
        Activation::Sigmoid => logistic(x),
        Activation::Tanh => x.tanh(),
        Activation::Relu => x.max(0),
        Activation::Softplus => softplus(x),
        Activation::Softsign => softsign(x),
        Activation::Elu { alpha } => elu(x, alpha),
        Activation::LeakyRelu { slope } => leaky_relu(x, &Scalar::float(slope)),
        Activation::ThresholdedRelu { threshold } => thresholded_relu(x, threshold),
        Activation::Affine { slope, offset } => x * slope + offset,
        Activation::ScaledTanh { gain, slope } => (x * slope).tanh() * gain,
        Activation::HardSigmoid { slope, offset } => hard_sigmoid(x, slope, offset),
    }
}

/// Clamps to whichever of these bounds are finite. On an integer, they must be whole.
pub fn bounded(x: Scalar, [low, high]: [f32; 2]) -> Scalar {
    let element = x.element();
    let bound =
        |real: f32| if element.is_float() { Scalar::of(element, real) } else { Scalar::of(element, real as i32) };
    let raised = if low.is_finite() { x.max(bound(low)) } else { x };
    if high.is_finite() { raised.min(bound(high)) } else { raised }
}

/// IEEE 754's maximum: a NaN on either side propagates, and +0 is above -0.
///
/// The graph's `Max` keeps its first argument unless the second is greater. The extra steps here make up the
/// difference, and the quantizer and the pass that absorbs epilogues recognise them.
pub fn maximum(a: &Scalar, b: &Scalar) -> Scalar {
    match with_number(a, b) {
        _ if !a.element().is_float() => a.max(b),
        Some((x, bound)) if bound == 0.0 && bound.is_sign_positive() => x.max(bound).abs(),
        Some((x, bound)) => x.max(bound),
        // The result is negative only if `b` is.
        None => (b.equals(b).select(&a.max(b), b).bits_as(I32) & (b.bits_as(I32) | i32::MAX)).bits_as(F32),
    }
}

/// The counterpart of [`maximum`].
pub fn minimum(a: &Scalar, b: &Scalar) -> Scalar {
    match with_number(a, b) {
        _ if !a.element().is_float() => a.min(b),
        Some((x, bound)) if bound == 0.0 && bound.is_sign_negative() => -x.min(bound).abs(),
        Some((x, bound)) => x.min(bound),
        // The result is negative if `b` is.
        None => (b.equals(b).select(&a.min(b), b).bits_as(I32) | (b.bits_as(I32) & i32::MIN)).bits_as(F32),
    }
}

/// If one of two floats is a literal other than NaN, returns the other float and that literal.
fn with_number<'a>(a: &'a Scalar, b: &'a Scalar) -> Option<(&'a Scalar, f32)> {
    let number = |x: &Scalar| x.as_literal().map(|bits| f32::from_bits(bits as u32)).filter(|number| !number.is_nan());
    number(b).map(|number| (a, number)).or_else(|| Some((b, number(a)?)))
}

/// -1, 0 or 1. A zero or a NaN gives itself.
pub fn sign(x: &Scalar) -> Scalar {
    let of = |number: i32| Scalar::of(x.element(), number);
    x.greater_than(0).select(&of(1), x.less_than(0).select(&of(-1), x))
}

/// The remainder with the divisor's sign.
pub fn floor_mod(a: &Scalar, b: &Scalar) -> Scalar {
    let remainder = a % b;
    rounds_up(&remainder, b).select(&(&remainder + b), &remainder)
}

/// The quotient, rounded down.
pub fn floor_div(a: &Scalar, b: &Scalar) -> Scalar {
    if a.element().is_float() { (a / b).floor() } else { a / b - rounds_up(&(a % b), b).to(a.element()) }
}

/// Whether the division that left this remainder rounded its quotient up.
fn rounds_up(remainder: &Scalar, divisor: &Scalar) -> Scalar {
    remainder.differs_from(0) & (remainder.less_than(0) ^ divisor.less_than(0))
}

/// Raises `base` to a power. An integer power wraps, and is computed by repeated squaring.
pub fn power(base: &Scalar, exponent: &Scalar) -> Scalar {
    if base.element().is_float() {
        return base.pow(exponent);
    }
    let start = [Scalar::of(base.element(), 1), base.clone(), exponent.clone()];
    let step = |_: &Scalar, so_far: &[Scalar]| {
        let [power, square, bits] = so_far else { unreachable!("there are three") };
        vec![(bits & 1).equals(0).select(power, power * square), square * square, bits >> 1]
    };
    Scalar::reduce_all(8 * exponent.element().bytes(), &start, step).remove(0)
}

/// Corrects an integer [`power`] for a negative exponent. The result then truncates to 0, unless the base is 1 or -1.
pub fn truncated_power(power: &Scalar, base: &Scalar, exponent: &Scalar) -> Scalar {
    (exponent.at_least(0) | base.abs().equals(1)).select(power, 0)
}
