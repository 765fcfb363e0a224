//! The operations on scalars, and the element types that each accepts.
//!
//! Integer arithmetic wraps, and is signed or unsigned as its element is. Float arithmetic is IEEE 754's, on float32
//! alone: the 16-bit floats are only stored, selected and converted.

use crate::Element;

/// Declares an enum whose variants have a name in the text form.
macro_rules! named {
    ($name:ident { $($(#[$doc:meta])* $variant:ident $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

named!(UnaryOp {
    /// Converts to the step's element type. Integer to integer wraps. Conversion to a float rounds to nearest. Float to
    /// integer truncates and saturates, and NaN gives 0. Conversion to a boolean tests for nonzero.
    Convert "convert",
    /// Reinterprets the bits as another element type of the same size.
    Bits "bits",
    Negate "negate",
    Abs "abs",
    /// Inverts every bit.
    Not "not",
    LeadingZeros "leading_zeros",
    CountOnes "count_ones",
    Floor "floor",
    Ceil "ceil",
    RoundEven "round_even",
    /// Halves go away from zero.
    RoundAway "round_away",
    Sqrt "sqrt",
    Exp "exp",
    Expm1 "expm1",
    Log "log",
    Log1p "log1p",
    Sin "sin",
    Cos "cos",
    Tanh "tanh",
    Erf "erf",
    Atan "atan",
});

named!(BinaryOp {
    Add "add",
    Sub "sub",
    Mul "mul",
    /// Integer division rounds towards zero. Integer division by 0 gives all ones.
    Div "div",
    /// The result has the dividend's sign. For integers, `a % 0` is `a`.
    Rem "rem",
    /// `b < a ? b : a`, so a NaN propagates from `a` but not from `b`.
    Min "min",
    /// `a < b ? b : a`.
    Max "max",
    And "and",
    Or "or",
    Xor "xor",
    /// A negative count, or one of the width or more, shifts every bit out.
    Shl "shl",
    Shr "shr",
    Pow "pow",
    Equal "equal",
    Less "less",
    AtMost "at_most",
    /// On int32: `a * b / 2^31` with halves rounded up, saturating.
    HighMultiply "high_multiply",
    /// On int32: `a / 2^b` with halves away from zero, and `b` clamped to `0..=31`.
    RoundingShift "rounding_shift",
});

impl UnaryOp {
    /// Whether the operation can take an argument of type `from` and give a result of type `to`.
    pub fn accepts(self, from: Element, to: Element) -> bool {
        let is_half = |element: Element| element.is_float() && element != Element::F32;
        match self {
            Self::Convert => !(is_half(from) || is_half(to)) || [from, to].contains(&Element::F32),
            Self::Bits => from.bytes() == to.bytes() && ![from, to].contains(&Element::Bool),
            _ if from != to => false,
            Self::Negate | Self::Abs => from.is_integer() || from == Element::F32,
            Self::Not => !from.is_float(),
            Self::LeadingZeros | Self::CountOnes => from.is_integer(),
            _ => from == Element::F32,
        }
    }

    /// Whether it takes tens of instructions, and compiled code may differ from the interpreter in the last bits.
    pub fn is_transcendental(self) -> bool {
        use UnaryOp::{Atan, Cos, Erf, Exp, Expm1, Log, Log1p, Sin, Tanh};
        matches!(self, Exp | Expm1 | Log | Log1p | Sin | Cos | Tanh | Erf | Atan)
    }
}

impl BinaryOp {
    /// Whether the operation accepts two arguments of this element type.
    pub fn accepts(self, element: Element) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Rem => {
                element.is_integer() || element == Element::F32
            }
            Self::Min | Self::Max | Self::Equal | Self::Less | Self::AtMost => {
                !element.is_float() || element == Element::F32
            }
            Self::And | Self::Or | Self::Xor => !element.is_float(),
            Self::Shl | Self::Shr => element.is_integer(),
            Self::Pow => element == Element::F32,
            Self::HighMultiply | Self::RoundingShift => element == Element::I32,
        }
    }

    /// The result's element type, given that of the arguments.
    pub fn result(self, element: Element) -> Element {
        if matches!(self, Self::Equal | Self::Less | Self::AtMost) { Element::Bool } else { element }
    }
}
