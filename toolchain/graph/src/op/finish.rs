//! How a sum becomes a stored result: multipliers, their roundings, and clamps.

use std::ops::RangeInclusive;

use crate::Element;

/// The real number `mantissa * 2^(exponent - 31)`, with `mantissa >= 0` and `exponent` in `-31..=30`.
///
/// It applies with [`Rounding::Twice`], unless an operator says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiplier {
    pub mantissa: i32,
    pub exponent: i32,
}

/// Inclusive bounds on a stored result: its type's range, narrowed by a fused activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clamp {
    pub min: i32,
    pub max: i32,
}

impl Clamp {
    /// All of int8: no fused activation.
    pub const INT8: Self = Self { min: i8::MIN as i32, max: i8::MAX as i32 };

    /// All of an integer element, as far as an int32 reaches.
    pub fn of(element: Element) -> Self {
        let (min, max) = element.range().map_or((i64::MIN, i64::MAX), RangeInclusive::into_inner);
        Self { min: min.try_into().unwrap_or(i32::MIN), max: max.try_into().unwrap_or(i32::MAX) }
    }
}

/// What becomes of a sum of products and its bias, and so which elements take part.
///
/// Integer inputs and weights count less their zero points. The weights are int8, and the sum wraps as the bias's
/// element does: int32, or for int16 inputs int64 too.
#[derive(Clone, Debug, PartialEq)]
pub enum Finish {
    /// Gives the input's element, int8 or int16.
    Rescale(Rescale),
    /// Gives the sum itself.
    Accumulator,
    /// Clamps a float32. The weights are float32, or int8 with a scale for each output channel. The products are
    /// summed in any order. A `min` of +0 turns -0 into +0.
    Float { min: f32, max: f32 },
}

impl Finish {
    pub const FLOAT: Self = Self::Float { min: f32::NEG_INFINITY, max: f32::INFINITY };
}

/// How a [`Multiplier`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// As in TFLite: the product's high half with halves upwards, then the shift with halves away from zero.
    Twice,
    /// As in TFLite for a 64-bit sum: the mantissa is rounded to 16 bits, and the product with halves upwards.
    Wide,
    /// As in ONNX: the exact product, with halves to even.
    Once,
}

impl Rounding {
    pub const ALL: [Self; 3] = [Self::Twice, Self::Wide, Self::Once];

    pub fn name(self) -> &'static str {
        match self {
            Self::Twice => "twice",
            Self::Wide => "wide",
            Self::Once => "once",
        }
    }
}

/// Takes an accumulator to the result's type: multiply, add the zero point, clamp.
#[derive(Clone, Debug, PartialEq)]
pub struct Rescale {
    /// One for each output channel.
    pub multipliers: Vec<Multiplier>,
    pub rounding: Rounding,
    pub clamp: Clamp,
}
