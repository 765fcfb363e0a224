//! Fixed-point operations as loop IR. Each has a name, a stated rounding and a portable expansion.
//!
//! [`FixedPoint`] has the steps that an instruction set may replace, and the functions here are built from those.
//! `tinsmith_reference::fixed` defines the results.

use std::ops::RangeInclusive;

use tinsmith_graph::{Clamp, Multiplier};
use tinsmith_loops::{Builder, Expr, Type};

use crate::isa::Machine;
use crate::quant::Forms;

/// The steps that some cores have an instruction for. An override must give the same bits.
pub trait FixedPoint {
    /// The high 32 bits of each signed product, rounded down. The multiplier is not negative.
    fn multiply_high(&self, _b: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        (long_product(value, multiplier) >> 32).to(Type::I32)
    }

    /// The high 32 bits of twice each product, with halves rounded up. The multiplier is not negative.
    fn doubling_multiply_high(&self, value: &Expr, multiplier: &Expr) -> Expr {
        long_doubling_multiply_high(value, multiplier).to(Type::I32)
    }

    /// As [`Self::doubling_multiply_high`], for a value whose fourfold fits in 32 bits.
    fn small_doubling_multiply_high(&self, b: &mut Builder, value: &Expr, multiplier: &Expr) -> Expr {
        (self.multiply_high(b, &(value << 2), multiplier) + 1) >> 1
    }

    /// The product of a uint32 and a uint16, in 64 bits.
    fn multiply_wide(&self, word: &Expr, halfword: &Expr) -> Expr {
        word.unsigned_to(Type::I64) * halfword.unsigned_to(Type::I64)
    }

    /// Shifts right by `-exponent` bits, with halves rounded up and no overflow.
    fn shift_halves_up(&self, value: &Expr, exponent: &Expr) -> Expr {
        let bits = Expr::int(exponent.ty(), 0) - exponent;
        (value >> &bits) + (((value << 1) >> &bits) & 1)
    }

    /// [`clamp_to`], for a result that is not int8.
    fn clamp(&self, _b: &mut Builder, value: &Expr, clamp: Clamp, lane: Type) -> Expr {
        clamp_to(value, clamp, lane)
    }

    /// Clamps int32 lanes and narrows them to int8.
    fn narrow(&self, _b: &mut Builder, value: &Expr, clamp: Clamp) -> Expr {
        clamp_to(value, clamp, Type::I8)
    }

    /// Does an unsigned [`rescale_affine`] and narrows to int8, if the core gains from knowing that every negative value
    /// gives -128.
    fn rectify(&self, _b: &mut Builder, _value: &Expr, _parameters: [&Expr; 3]) -> Option<Expr> {
        None
    }

    /// Narrows several vectors. An instruction set overrides this if it is faster to apply each step to all of them in
    /// a row.
    fn narrow_all(&self, b: &mut Builder, values: &[Expr], clamp: Clamp) -> Vec<Expr> {
        values.iter().map(|value| self.narrow(b, value, clamp)).collect()
    }
}

/// The portable expansions, with no override.
pub struct Portable;

impl FixedPoint for Portable {}

/// The channels for which [`rescale_stepwise`] must round a negative half away from zero, as TFLite does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NegativeHalves {
    /// No result depends on how negative halves round, as after a ReLU.
    None,
    All,
    /// Some channels have no right shift, and must not be corrected.
    ThoseThatShift,
}

impl NegativeHalves {
    /// Returns the correction that is exact for every value, with these multipliers.
    pub fn of(multipliers: &[Multiplier]) -> Self {
        if multipliers.iter().all(|multiplier| multiplier.exponent < 0) { Self::All } else { Self::ThoseThatShift }
    }
}

fn long_product(a: &Expr, b: &Expr) -> Expr {
    a.to(Type::I64) * b.to(Type::I64)
}

fn long_doubling_multiply_high(a: &Expr, b: &Expr) -> Expr {
    (long_product(a, b) + (1 << 30)) >> 31
}

/// [`FixedPoint::doubling_multiply_high`], in the cheapest way that the value's bounds allow on this core.
pub fn doubling_multiply_high_within(
    machine: &Machine,
    b: &mut Builder,
    value: &Expr,
    bounds: &RangeInclusive<i64>,
    multiplier: &Expr,
) -> Expr {
    let (lanes, size) = (value.ty().lanes, bounds.end().max(&-bounds.start()).unsigned_abs());
    let steps = machine.fixed_point(lanes);
    match multiplier.as_int() {
        Some(power) if power.count_ones() == 1 && size <= 1 << 30 && power > 1 => {
            let bits = 31 - power.ilog2() as i32;
            (value + (1 << (bits - 1))) >> bits
        }
        _ if lanes > 1 && machine.profile.requantizers != Forms::Any => steps.doubling_multiply_high(value, multiplier),
        // Twice the multiplier may not fit in an int32. It then wraps by 2^32, and adding the value makes up for that.
        _ if lanes == 1 && machine.arithmetic.rounds_high_products => {
            let doubled = multiplier.as_int().map_or_else(|| multiplier << 1, |known| Expr::int(Type::I32, 2 * known));
            let has_wrapped =
                doubled.as_int().map_or_else(|| &doubled >> 31, |known| Expr::int(Type::I32, known >> 31));
            ((long_product(value, &doubled) + Expr::int(Type::I64, 1 << 31)) >> 32).to(Type::I32)
                + (value & has_wrapped)
        }
        Some(known) if size < 1 << 16 => {
            let low = known as i16 as i32;
            let high = ((known - i64::from(low)) >> 16) as i32;
            (value * high + ((value * low) >> 16) + (1 << 14)) >> 15
        }
        _ if size < 1 << 29 => (steps.multiply_high(b, &(value << 2), multiplier) + 1) >> 1,
        _ => (steps.multiply_high(b, value, multiplier) << 1) + (((value * multiplier).unsigned_shr(30) + 1) >> 1),
    }
}

/// [`FixedPoint::doubling_multiply_high`] for operands of any sign. It saturates when both are the least int32.
pub fn saturating_doubling_multiply_high(a: &Expr, b: &Expr) -> Expr {
    long_doubling_multiply_high(a, b).min(i32::MAX).to(Type::I32)
}

/// Shifts an int32 right by 0 to 31 bits, with halves rounded away from zero.
pub fn shift_halves_away(value: &Expr, bits: &Expr) -> Expr {
    let mask = (Expr::int(value.ty(), 1) << bits) - 1;
    let threshold = mask.unsigned_shr(1) - (value >> 31);
    (value >> bits) + threshold.less_than(value & mask).unsigned_to(Type::I32)
}

/// Divides an int32 by a positive scalar, with halves rounded away from zero.
pub fn divide_halves_away(value: &Expr, divisor: &Expr) -> Expr {
    divide_after_adding(value, divisor / 2, divisor)
}

/// Divides an int32 by a positive scalar, with halves rounded to even.
pub fn divide_halves_even(value: &Expr, divisor: &Expr) -> Expr {
    match divisor.as_int() {
        Some(known) if known % 2 == 1 => divide_halves_away(value, divisor),
        Some(known) if known.count_ones() == 1 => {
            let bits = known.ilog2() as i32;
            (value + (known as i32 / 2 - 1) + ((value >> bits) & 1)) >> bits
        }
        _ => {
            let (away, towards) =
                (divide_halves_away(value, divisor), divide_after_adding(value, (divisor - 1) / 2, divisor));
            &away + (towards - &away) * (&away & 1)
        }
    }
}

/// Adds a scalar to an int32's magnitude, and divides towards zero.
fn divide_after_adding(value: &Expr, addend: Expr, divisor: &Expr) -> Expr {
    let (sign, addend) = (value >> 31, addend.splat(value.ty().lanes));
    (value + &addend - ((addend & sign) << 1)) / divisor
}

/// Clamps each lane, and truncates it to a type that holds the clamp's range.
pub fn clamp_to(value: &Expr, clamp: Clamp, lane: Type) -> Expr {
    value.max(clamp.min).min(clamp.max).to(lane)
}

/// Applies whichever of a clamp's bounds are tighter than int8's, to a value that has been saturated to int8.
pub fn tighten(saturated: Expr, clamp: Clamp) -> Expr {
    let raised = if clamp.min > -128 { saturated.max(clamp.min) } else { saturated };
    if clamp.max < 127 { raised.min(clamp.max) } else { raised }
}

/// Rescales with `Rounding::Twice`, in 32 bits. `right` is the right shift, negated.
pub fn rescale_stepwise(
    steps: &dyn FixedPoint,
    b: &mut Builder,
    value: &Expr,
    [mantissa, left, right]: [&Expr; 3],
    halves: NegativeHalves,
) -> Expr {
    let shifted = b.bind("shifted", value << left);
    let high = b.bind("high", steps.doubling_multiply_high(&shifted, mantissa));
    let corrected = match halves {
        NegativeHalves::None => high,
        NegativeHalves::All => b.bind("corrected", &high + (&high >> 31)),
        NegativeHalves::ThoseThatShift => b.bind("corrected", &high + ((&high & right) >> 31)),
    };
    steps.shift_halves_up(&corrected, right)
}

/// [`rescale_stepwise`] by one constant multiplier.
pub fn rescale_by(steps: &dyn FixedPoint, b: &mut Builder, value: &Expr, multiplier: Multiplier) -> Expr {
    let Multiplier { mantissa, exponent } = multiplier;
    let parameters = [mantissa, exponent.max(0), exponent.min(0)].map(|each| Expr::from(each).splat(value.ty().lanes));
    let halves = if exponent < 0 { NegativeHalves::All } else { NegativeHalves::None };
    rescale_stepwise(steps, b, value, parameters.each_ref(), halves)
}

/// Rescales an int32 with `Rounding::Once`, where halves go to even. The result saturates at 2^30.
pub fn rescale_once(value: &Expr, mantissa: &Expr, exponent: &Expr) -> Expr {
    let (product, shift) = (long_product(value, mantissa), long_shift(31, exponent));
    let rounded = (&product + half(&shift) - 1 + ((&product >> &shift) & 1)) >> shift;
    clamp_to(&rounded, Clamp { min: -1 << 30, max: 1 << 30 }, Type::I32)
}

/// Rescales an int64 with `Rounding::Wide`, where halves go up. The mantissa has 16 bits.
pub fn rescale_wide(value: &Expr, short_mantissa: &Expr, exponent: &Expr) -> Expr {
    ((long_product(value, short_mantissa) + half(&long_shift(15, exponent))) >> long_shift(15, exponent)).to(Type::I32)
}

/// The right shift, as an int64, to apply after multiplying by a mantissa with `fraction_bits` fraction bits.
fn long_shift(fraction_bits: i64, exponent: &Expr) -> Expr {
    (Expr::int(exponent.ty(), fraction_bits) - exponent).to(Type::I64)
}

/// The rounding constant for a right shift, `1 << (shift - 1)`.
fn half(shift: &Expr) -> Expr {
    Expr::int(shift.ty(), 1) << (shift - 1)
}

/// Rescales several values by one multiply, one add and one shift, as [`crate::quant::Affine`] describes.
///
/// Each step is taken for all the values before the next, so only one parameter is in a register at a time.
pub fn rescale_affine(
    steps: &dyn FixedPoint,
    b: &mut Builder,
    values: &[Expr],
    [multiplier, offset, shift]: [&Expr; 3],
    signed: bool,
) -> Vec<Expr> {
    let highs = for_each_value(b, values, multiplier, |b, value, multiplier| match signed {
        false => steps.multiply_high(b, value, multiplier),
        true => steps.multiply_high(b, &(value << 2), multiplier) + ((value >> 31) << 1),
    });
    let raised = for_each_value(b, &highs, offset, |_, high, offset| high + offset);
    // A literal shift is left for the narrowing step, which may do it for free.
    if shift.as_int().is_some() {
        return raised.iter().map(|raised| raised >> shift).collect();
    }
    for_each_value(b, &raised, shift, |_, raised, shift| raised >> shift)
}

fn for_each_value(
    b: &mut Builder,
    values: &[Expr],
    parameter: &Expr,
    operation: impl Fn(&mut Builder, &Expr, &Expr) -> Expr,
) -> Vec<Expr> {
    let parameter = b.bind("parameter", parameter);
    let apply = |value| {
        let result = operation(b, value, &parameter);
        b.bind("rescaled", result)
    };
    values.iter().map(apply).collect()
}
