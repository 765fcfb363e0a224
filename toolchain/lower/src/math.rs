//! Functions of float32 as straight-line code, which runs on vectors and needs no call.
//!
//! They are for cores with an FPU. Other cores, and small code, call libjit's instead, which branch to skip work.
//! `docs/arithmetic.md` has the error bounds of both. Each polynomial is a minimax fit, with the constant term first.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use tinsmith_graph::formula::UnaryOp;
use tinsmith_loops::{Builder, Expr, Type};

use crate::isa::Machine;

/// A sum with this has no bits left for a fraction, so adding it rounds anything below 2^22 to the nearest integer.
const ROUNDER: f32 = 12_582_912.0;
/// From here on, every float is whole.
const WHOLE: f32 = 8_388_608.0;
const EXPONENT_BIAS: f32 = 127.0;
/// ln(2) in two parts. The first has 15 bits, so its product with any exponent is exact.
const LN_2_PARTS: [f32; 2] = [0.693_145_75, 1.428_606_8e-6];

/// `(e^r - 1 - r) / r^2`, for `|r| <= ln(2) / 2`.
const EXP_TAIL: [f32; 5] = [0.5, 0.166_665_45, 0.041_666_403, 0.008_366_397, 0.001_394_065];
/// `(ln(1 + f) - f) / f^2`, for `1 + f` within a factor of sqrt(2) of 1.
const LOG_TAIL: [f32; 9] = [
    -0.5,
    0.333_333_16,
    -0.250_008_1,
    0.200_022_98,
    -0.166_245_48,
    0.141_810_37,
    -0.131_287_71,
    0.128_823_16,
    -0.078_599_334,
];
/// `erf(x) / x - 1` in terms of `x^2`, for `|x| < 1`.
const ERF_TAIL: [f32; 7] =
    [0.128_379_17, -0.376_126_3, 0.112_836_18, -0.026_855_126, 0.005_190_734, -8.030_761_4e-4, 7.920_368e-5];
/// `ln(erfc(x))` in terms of `x - 1`, for `x` from 1 to 4.
const LOG_ERFC: [f32; 7] =
    [-1.849_605_6, -2.638_963, -0.843_168_7, -0.041_279_297, 0.009_484_545, -0.001_506_147_2, 9.697_717e-5];
/// `1 / d` to within 1%, for `d` from 1 to 2.
const RECIPROCAL: [f32; 3] = [2.121_186_3, -1.454_510_2, 0.323_220_9];

/// Whether [`Math::function`] is the way to compute this operation on values of this many lanes.
pub fn is_inline(machine: &Machine, op: UnaryOp, lanes: usize) -> bool {
    use UnaryOp::{Ceil, Erf, Exp, Floor, Log, RoundAway, RoundEven, Tanh};
    let pays = match op {
        Floor | Ceil | RoundEven | RoundAway | Exp | Tanh | Log => true,
        // It computes both of its forms, where libjit's takes one.
        Erf => lanes > 1,
        _ => false,
    };
    pays && machine.arithmetic.has_fpu && !machine.saves_flash()
}

pub struct Math<'a> {
    pub machine: &'a Machine,
    pub b: &'a mut Builder,
    pub lanes: usize,
}

impl Math<'_> {
    pub fn function(&mut self, op: UnaryOp, x: &Expr) -> Expr {
        match op {
            UnaryOp::Floor => self.floor(x),
            UnaryOp::Ceil => self.floor(&x.negated()).negated(),
            UnaryOp::RoundEven => self.round_even(x),
            UnaryOp::RoundAway => self.round_away(x),
            UnaryOp::Exp => self.exp(x),
            UnaryOp::Tanh => self.tanh(x),
            UnaryOp::Erf => self.erf(x),
            UnaryOp::Log => self.log(x),
            _ => unreachable!("{} is not inline", op.name()),
        }
    }

    /// `1 / (1 + e^-x)`. Only a negative power is taken, so nothing overflows.
    pub fn logistic(&mut self, x: &Expr) -> Expr {
        let size = self.at_most(&magnitude(x), 88.0);
        let power = self.small_exp(&size, -1.0);
        let numerator = x.less_than(self.of(0.0)).select(&power, self.of(1.0));
        self.divide_by_one_to_two(&numerator, &(&power + self.of(1.0)))
    }

    /// Rounds to the nearest integer, with ties to even. From 2^22 on, the result is only of the right sign and size.
    pub fn round_small(&self, x: &Expr) -> Expr {
        x + self.of(ROUNDER) - self.of(ROUNDER)
    }

    /// The correctly rounded quotient, without a division: Markstein's correction of a product with the reciprocal.
    /// The core must fuse multiply-adds, and the divisor must be positive and far from the ends of the range.
    pub fn divide_by_constant(&mut self, x: &Expr, divisor: f32) -> Expr {
        let reciprocal = self.of(1.0 / divisor);
        let estimate = self.b.bind("estimate", x * &reciprocal);
        // With the signs this way round, a zero keeps its own.
        let excess = estimate.fused_mul_add(&self.of(divisor), &x.negated());
        let corrected = self.b.bind("quotient", excess.negated().fused_mul_add(&reciprocal, &estimate));
        // An infinite estimate leaves NaN.
        corrected.equals(&corrected).select(&corrected, estimate)
    }

    fn round_even(&mut self, x: &Expr) -> Expr {
        let size = self.b.bind("size", magnitude(x));
        let rounded = with_sign_of(&(&size + self.of(WHOLE) - self.of(WHOLE)), x);
        self.b.bind("nearest", size.less_than(self.of(WHOLE)).select(rounded, x))
    }

    fn floor(&mut self, x: &Expr) -> Expr {
        let nearest = self.round_even(x);
        // The two have one sign. They are compared by their bits, since Helium takes a subnormal number for 0.
        let sign = bits(x) >> 31;
        let is_above = (bits(x) ^ &sign).less_than(bits(&nearest) ^ &sign);
        self.b.bind("floor", is_above.select(&nearest - self.of(1.0), &nearest))
    }

    fn round_away(&mut self, x: &Expr) -> Expr {
        let size = self.b.bind("size", magnitude(x));
        let whole = self.floor(&size);
        with_sign_of(&self.of(0.5).at_most(size - &whole).select(&whole + self.of(1.0), &whole), x)
    }

    fn exp(&mut self, x: &Expr) -> Expr {
        let lowered = self.at_most(x, 89.0);
        let clamped = self.b.bind("clamped", lowered.less_than(self.of(-104.0)).select(self.of(-104.0), &lowered));
        let (rest, exponents) = self.reduce(&clamped, 1.0, 2.0 * EXPONENT_BIAS);
        // The power of two may be out of range where the result is not, so it is applied in two halves.
        let first = self.b.bind("half", exponents.unsigned_shr(1) << 23);
        let second = (exponents << 23) - &first;
        self.exp_of_rest(&rest) * floats(&first) * floats(&second)
    }

    /// `e^(factor * x)`, for an exponent from -88 to 0. The factor is a power of two or its negative.
    fn small_exp(&mut self, x: &Expr, factor: f32) -> Expr {
        let (rest, exponent) = self.reduce(x, factor, EXPONENT_BIAS);
        let power = self.exp_of_rest(&rest) * floats(&(exponent << 23));
        self.b.bind("power", power)
    }

    /// Splits `factor * x` into `n * ln(2)` and a rest. Gives the rest, and an integer with `n + bias` in its low bits.
    fn reduce(&mut self, x: &Expr, factor: f32, bias: f32) -> (Expr, Expr) {
        let x = if factor == 1.0 { x.clone() } else { self.b.bind("scaled", x * self.of(factor)) };
        let raised = self.b.bind("raised", self.mul_add(&x, &self.of(LOG2_E), &self.of(ROUNDER + bias)));
        let doublings = self.b.bind("doublings", &raised - self.of(ROUNDER + bias));
        let rest = LN_2_PARTS.iter().fold(x, |rest, part| self.mul_add(&doublings, &self.of(-part), &rest));
        (self.b.bind("rest", rest), bits(&raised))
    }

    fn exp_of_rest(&self, rest: &Expr) -> Expr {
        self.polynomial(rest, &[&[1.0, 1.0][..], &EXP_TAIL].concat())
    }

    /// With `t = e^(-2|x|) - 1`, the result's magnitude is `-t / (t + 2)`.
    fn tanh(&mut self, x: &Expr) -> Expr {
        let size = self.at_most(&magnitude(x), 10.0);
        let (rest, exponent) = self.reduce(&size, -2.0, EXPONENT_BIAS);
        let fraction = self.mul_add(&(&rest * &rest), &self.polynomial(&rest, &EXP_TAIL), &rest);
        let power = self.b.bind("power", floats(&(exponent << 23)));
        let less_one = self.b.bind("less_one", self.mul_add(&fraction, &power, &(&power - self.of(1.0))));
        let ratio = self.divide_by_one_to_two(&less_one, &(&less_one + self.of(2.0)));
        with_sign_of(&magnitude(&ratio), x)
    }

    fn erf(&mut self, x: &Expr) -> Expr {
        let size = self.at_most(&magnitude(x), 4.0);
        let past_one = self.b.bind("past_one", &size - self.of(1.0));
        let log_complement = self.b.bind("log_complement", self.polynomial(&past_one, &LOG_ERFC));
        let large = self.of(1.0) - self.small_exp(&log_complement, 1.0);
        let square = self.b.bind("square", &size * &size);
        let small = self.mul_add(&size, &self.polynomial(&square, &ERF_TAIL), &size);
        with_sign_of(&size.less_than(self.of(1.0)).select(small, large), x)
    }

    fn log(&mut self, x: &Expr) -> Expr {
        // A subnormal number is its bits times 2^-149. It takes no part in float arithmetic, which may flush it.
        let is_subnormal = self.b.bind("is_subnormal", bits(x).less_than(f32::MIN_POSITIVE.to_bits().cast_signed()));
        let counted = self.b.bind("counted", (bits(x) & i32::MAX).to_float(true));
        let normal = bits(&is_subnormal.select(&counted, x));
        // Counting from sqrt(1/2) puts the exponent in the high bits, and leaves a significand near 1.
        let origin = FRAC_1_SQRT_2.to_bits().cast_signed();
        let distance = self.b.bind("distance", normal - origin);
        let exponent = (&distance >> 23) - is_subnormal.select(Expr::from(149).splat(self.lanes), 0);
        let doublings = self.b.bind("doublings", exponent.to_float(true));
        let fraction = self.b.bind("fraction", floats(&((distance & 0x7f_ffff) + origin)) - self.of(1.0));
        let [high, low] = LN_2_PARTS.map(|part| self.of(part));
        let tail = self.mul_add(&(&fraction * &fraction), &self.polynomial(&fraction, &LOG_TAIL), &(&doublings * low));
        let finite = self.mul_add(&doublings, &high, &(fraction + tail));
        let not_positive = counted.equals(self.of(0.0)).select(self.of(f32::NEG_INFINITY), self.of(f32::NAN));
        let positive = x.less_than(self.of(f32::INFINITY)).select(finite, x);
        bits(x).less_than(1).select(not_positive, positive)
    }

    /// Where vectors cannot be divided, this refines a reciprocal once, and then the quotient.
    fn divide_by_one_to_two(&mut self, numerator: &Expr, divisor: &Expr) -> Expr {
        if self.lanes == 1 || self.machine.profile.divides {
            return self.b.bind("quotient", numerator / divisor);
        }
        let divisor = self.b.bind("divisor", divisor);
        let guess = self.b.bind("guess", self.polynomial(&divisor, &RECIPROCAL));
        let reciprocal = &guess * self.mul_add(&divisor.negated(), &guess, &self.of(2.0));
        let reciprocal = self.b.bind("reciprocal", reciprocal);
        let estimate = self.b.bind("estimate", numerator * &reciprocal);
        // The error is taken as a ratio, since a tiny numerator's remainder would be flushed to 0.
        let error = self.mul_add(&divisor.negated(), &reciprocal, &self.of(1.0));
        self.b.bind("quotient", self.mul_add(&estimate, &error, &estimate))
    }

    /// Horner's rule.
    fn polynomial(&self, x: &Expr, coefficients: &[f32]) -> Expr {
        let terms = coefficients.iter().rev().map(|&coefficient| self.of(coefficient));
        terms.reduce(|sum, coefficient| self.mul_add(&sum, x, &coefficient)).expect("it has a term")
    }

    fn mul_add(&self, x: &Expr, factor: &Expr, addend: &Expr) -> Expr {
        if self.machine.arithmetic.fuses_floats { x.fused_mul_add(factor, addend) } else { x * factor + addend }
    }

    /// A NaN stays.
    fn at_most(&mut self, x: &Expr, limit: f32) -> Expr {
        self.b.bind("limited", self.of(limit).less_than(x).select(self.of(limit), x))
    }

    fn of(&self, number: f32) -> Expr {
        Expr::float(number).splat(self.lanes)
    }
}

fn magnitude(x: &Expr) -> Expr {
    Expr::overloaded("fabs", &[x])
}

fn with_sign_of(positive: &Expr, sign: &Expr) -> Expr {
    floats(&(bits(positive) | (bits(sign) & i32::MIN)))
}

fn bits(x: &Expr) -> Expr {
    x.bits_as(Type::I32.with_lanes(x.ty().lanes))
}

fn floats(bits: &Expr) -> Expr {
    bits.bits_as(Type::F32.with_lanes(bits.ty().lanes))
}
