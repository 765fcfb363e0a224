//! Functions of one or two elements that several operators or formats have.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tinsmith_graph::formula::Scalar;

pub(crate) fn logistic(x: &Scalar) -> Scalar {
    Scalar::float(1.0) / ((-x).exp() + 1.0)
}

pub(crate) fn leaky_relu(x: &Scalar, slope: &Scalar) -> Scalar {
    x.less_than(0).select(&(x * slope), x)
}

pub(crate) fn elu(x: &Scalar, alpha: f32) -> Scalar {
    x.less_than(0).select(&(x.expm1() * alpha), x)
}

pub(crate) fn thresholded_relu(x: &Scalar, threshold: f32) -> Scalar {
    x.greater_than(threshold).select(x, 0)
}

/// `log(1 + e^x)`, in a form that cannot overflow.
pub(crate) fn softplus(x: &Scalar) -> Scalar {
    x.max(0) + (-x.abs()).exp().log1p()
}

pub(crate) fn softsign(x: &Scalar) -> Scalar {
    x / (x.abs() + 1)
}

pub(crate) fn hard_sigmoid(x: &Scalar, slope: f32, offset: f32) -> Scalar {
    (x * slope + offset).clamp(0, 1)
}

pub(crate) fn hard_swish(x: &Scalar) -> Scalar {
    x * (x + 3.0).clamp(0.0, 6.0) / 6.0
}

pub(crate) fn gelu(x: &Scalar) -> Scalar {
    x * 0.5 * ((x * FRAC_1_SQRT_2).erf() + 1.0)
}

/// The `tanh` approximation of GELU.
pub(crate) fn approximate_gelu(x: &Scalar) -> Scalar {
    x * 0.5 * (((x + x * x * x * 0.044_715) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2)).tanh() + 1.0)
}

/// -1, 0 or 1. A zero or a NaN gives itself.
pub(crate) fn sign(x: &Scalar) -> Scalar {
    let of = |number: i32| Scalar::of(x.element(), number);
    x.greater_than(0).select(&of(1), x.less_than(0).select(&of(-1), x))
}

/// The remainder with the divisor's sign.
pub(crate) fn floor_mod(a: &Scalar, b: &Scalar) -> Scalar {
    let remainder = a % b;
    rounds_up(&remainder, b).select(&(&remainder + b), &remainder)
}

/// The quotient, rounded down.
pub(crate) fn floor_div(a: &Scalar, b: &Scalar) -> Scalar {
    if a.element().is_float() { (a / b).floor() } else { a / b - rounds_up(&(a % b), b).to(a.element()) }
}

/// Whether the division that left this remainder rounded its quotient up.
fn rounds_up(remainder: &Scalar, divisor: &Scalar) -> Scalar {
    remainder.differs_from(0) & (remainder.less_than(0) ^ divisor.less_than(0))
}

/// Raises `base` to a power. An integer power wraps, and is computed by repeated squaring.
pub(crate) fn power(base: &Scalar, exponent: &Scalar) -> Scalar {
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
pub(crate) fn truncated_power(power: &Scalar, base: &Scalar, exponent: &Scalar) -> Scalar {
    (exponent.at_least(0) | base.abs().equals(1)).select(power, 0)
}
