//! The epilogue that turns an accumulator into a stored result: multipliers, rounding modes and clamps.

use std::ops::RangeInclusive;

use crate::Element;

/// The real number `mantissa * 2^(exponent - 31)`, with `mantissa >= 0` and `exponent` in `-31..=30`.
///
/// It is applied with [`Rounding::Twice`], unless an operator says otherwise.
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
    /// The whole range of int8, which means no fused activation.
    pub const INT8: Self = Self { min: i8::MIN as i32, max: i8::MAX as i32 };

    /// The whole range of an integer element type, limited to that of int32.
    pub fn of(element: Element) -> Self {
        let (min, max) = element.range().map_or((i64::MIN, i64::MAX), RangeInclusive::into_inner);
        Self { min: min.try_into().unwrap_or(i32::MIN), max: max.try_into().unwrap_or(i32::MAX) }
    }
}

/// The epilogue of a convolution or a matrix product. It also decides which element types the operands may have.
///
/// Integer inputs and weights have their zero points subtracted. The accumulator wraps, and has
/// the bias's element type: int32, or optionally int64 for int16 inputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Finish {
    /// With int8 weights, requantizes to the input's element type, int8 or int16. For SVDF's state, a matrix product
    /// may also take int8 to int16, and int16 weights take int16 to int8.
    Rescale(Rescale),
    /// Gives the raw accumulator. The weights are int8.
    Accumulator,
    /// Clamps a float32. The weights are float32, or int8 with a scale for each output channel. The products are
    /// summed in any order. A `min` of +0 turns -0 into +0.
    Float { min: f32, max: f32 },
}

impl Finish {
    pub const FLOAT: Self = Self::Float { min: f32::NEG_INFINITY, max: f32::INFINITY };
}

/// How the product with a [`Multiplier`] is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// TFLite's double rounding: the product's high half rounds ties up, then the shift rounds ties away from zero.
    Twice,
    /// TFLite's rounding for a 64-bit accumulator: the mantissa is rounded to 16 bits, and the product rounds ties up.
    Wide,
    /// ONNX's single rounding: the exact product is rounded with ties to even.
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

/// Requantizes an accumulator to the result's type: it multiplies, adds the zero point and clamps.
#[derive(Clone, Debug, PartialEq)]
pub struct Rescale {
    /// There is one for each output channel.
    pub multipliers: Vec<Multiplier>,
    pub rounding: Rounding,
    pub clamp: Clamp,
}
