//! The operations of a formula, on [words](Element::word).
//!
//! Float functions are worked out in double precision by a portable library, so every host gives the same bits.

use half::{bf16, f16};
use tinsmith_graph::Element::{self, Bf16, Bool, F16, F32, U64};
use tinsmith_graph::formula::{BinaryOp, UnaryOp};

use crate::fixed;

fn float(word: i64) -> f32 {
    f32::from_bits(word as u32)
}

fn word(float: f32) -> i64 {
    float.to_bits().into()
}

/// The number that an integer's word stands for.
fn integer(element: Element, word: i64) -> i128 {
    if element == U64 { word.cast_unsigned().into() } else { word.into() }
}

pub(crate) fn unary(op: UnaryOp, from: Element, to: Element, a: i64) -> i64 {
    let function = |function: fn(f64) -> f64| word(function(float(a).into()) as f32);
    let (bits, unsigned) = (8 * from.bytes() as u32, a.cast_unsigned() & u64::MAX >> (64 - 8 * from.bytes()));
    to.word(match op {
        UnaryOp::Convert => convert(from, to, a),
        UnaryOp::Bits => a,
        UnaryOp::Negate if from == F32 => word(-float(a)),
        UnaryOp::Negate => a.wrapping_neg(),
        UnaryOp::Abs if from == F32 => word(float(a).abs()),
        UnaryOp::Abs => integer(from, a).abs() as i64,
        UnaryOp::Not => !a,
        UnaryOp::LeadingZeros => (unsigned.leading_zeros() + bits - 64).into(),
        UnaryOp::CountOnes => unsigned.count_ones().into(),
        UnaryOp::Floor => function(f64::floor),
        UnaryOp::Ceil => function(f64::ceil),
        UnaryOp::RoundEven => function(f64::round_ties_even),
        UnaryOp::RoundAway => function(f64::round),
        UnaryOp::Sqrt => function(f64::sqrt),
        UnaryOp::Exp => function(libm::exp),
        UnaryOp::Expm1 => function(libm::expm1),
        UnaryOp::Log => function(libm::log),
        UnaryOp::Log1p => function(libm::log1p),
        UnaryOp::Sin => function(libm::sin),
        UnaryOp::Cos => function(libm::cos),
        UnaryOp::Tanh => function(libm::tanh),
        UnaryOp::Erf => function(libm::erf),
        UnaryOp::Atan => function(libm::atan),
    })
}

fn convert(from: Element, to: Element, a: i64) -> i64 {
    match (from, to) {
        _ if from == to => a,
        (F16, _) => word(f16::from_bits(a as u16).to_f32()),
        (Bf16, _) => word(bf16::from_bits(a as u16).to_f32()),
        (_, F16) => f16::from_f32(float(a)).to_bits().into(),
        (_, Bf16) => bf16::from_f32(float(a)).to_bits().into(),
        (F32, Bool) => (float(a) != 0.0).into(),
        (F32, U64) => (float(a) as u64).cast_signed(),
        (F32, _) => to.range().map_or(0, |range| (float(a) as i64).clamp(*range.start(), *range.end())),
        (_, F32) => word(integer(from, a) as f32),
        (_, Bool) => (a != 0).into(),
        _ => a,
    }
}

/// `element` is the type of the arguments.
pub(crate) fn binary(op: BinaryOp, element: Element, a: i64, b: i64) -> i64 {
    if element == F32 {
        return float_binary(op, float(a), float(b));
    }
    let (x, y) = (integer(element, a), integer(element, b));
    let shift = u32::try_from(b).unwrap_or(64).min(64);
    let result = match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div => x.checked_div(y).unwrap_or(-1),
        BinaryOp::Rem => x.checked_rem(y).unwrap_or(x),
        BinaryOp::Min => x.min(y),
        BinaryOp::Max => x.max(y),
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << shift,
        BinaryOp::Shr => x >> shift,
        BinaryOp::Equal => (x == y).into(),
        BinaryOp::Less => (x < y).into(),
        BinaryOp::AtMost => (x <= y).into(),
        BinaryOp::HighMultiply => fixed::high_multiply(a as i32, b as i32).into(),
        BinaryOp::RoundingShift => fixed::rounding_shift(a as i32, b.clamp(0, 31) as u32).into(),
        BinaryOp::Pow => unreachable!("the verifier keeps powers to floats"),
    };
    element.word(result as i64)
}

fn float_binary(op: BinaryOp, a: f32, b: f32) -> i64 {
    match op {
        BinaryOp::Add => word(a + b),
        BinaryOp::Sub => word(a - b),
        BinaryOp::Mul => word(a * b),
        BinaryOp::Div => word(a / b),
        BinaryOp::Rem => word(a % b),
        BinaryOp::Min => word(if b < a { b } else { a }),
        BinaryOp::Max => word(if a < b { b } else { a }),
        BinaryOp::Pow => word(libm::pow(a.into(), b.into()) as f32),
        BinaryOp::Equal => (a == b).into(),
        BinaryOp::Less => (a < b).into(),
        BinaryOp::AtMost => (a <= b).into(),
        _ => unreachable!("the verifier keeps {} to integers", op.name()),
    }
}
