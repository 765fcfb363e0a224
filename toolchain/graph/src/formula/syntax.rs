//! Lets a formula be written as ordinary Rust: a method or an operator for each operation, and numbers as operands.

use std::ops;

use super::{BinaryOp, Scalar, UnaryOp};
use crate::Element;

/// A scalar, or a Rust number that takes the element type of the other operand.
pub trait IntoScalar {
    fn beside(self, element: Element) -> Scalar;
}

macro_rules! methods {
    (unary { $($unary:ident $unary_op:ident),* } binary { $($binary:ident $binary_op:ident),* }) => {
        impl Scalar {
            $(pub fn $unary(&self) -> Self { self.unary(UnaryOp::$unary_op) })*
            $(pub fn $binary(&self, other: impl IntoScalar) -> Self { self.binary(BinaryOp::$binary_op, other) })*
        }
    };
}

methods! {
    unary {
        abs Abs, leading_zeros LeadingZeros, count_ones CountOnes, floor Floor, ceil Ceil, round_even RoundEven,
        round_away RoundAway, sqrt Sqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, sin Sin, cos Cos, tanh Tanh,
        erf Erf, atan Atan
    }
    binary {
        min Min, max Max, pow Pow, equals Equal, less_than Less, at_most AtMost, high_multiply HighMultiply,
        rounding_shift RoundingShift
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {
        operators!(@for Scalar: $($name $method),*);
        operators!(@for &Scalar: $($name $method),*);
    };
    (@for $left:ty: $($name:ident $method:ident),*) => {
        $(impl<T: IntoScalar> ops::$name<T> for $left {
            type Output = Scalar;

            fn $method(self, other: T) -> Scalar {
                self.binary(operators!(@op $name), other)
            }
        })*

        impl ops::Neg for $left {
            type Output = Scalar;

            fn neg(self) -> Scalar {
                self.unary(UnaryOp::Negate)
            }
        }

        impl ops::Not for $left {
            type Output = Scalar;

            fn not(self) -> Scalar {
                self.unary(UnaryOp::Not)
            }
        }
    };
    (@op BitAnd) => { BinaryOp::And };
    (@op BitOr) => { BinaryOp::Or };
    (@op BitXor) => { BinaryOp::Xor };
    (@op $name:ident) => { BinaryOp::$name };
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr);

impl IntoScalar for Scalar {
    fn beside(self, _: Element) -> Scalar {
        self
    }
}

impl IntoScalar for &Scalar {
    fn beside(self, _: Element) -> Scalar {
        self.clone()
    }
}

impl IntoScalar for f32 {
    fn beside(self, element: Element) -> Scalar {
        Scalar::float(self).to(element)
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl IntoScalar for $integer {
            fn beside(self, element: Element) -> Scalar {
                let word = self as i64;
                if element.is_float() { (word as f32).beside(element) } else { Scalar::literal(element, word) }
            }
        }
    )*};
}

integers!(bool, i32, i64, isize, u32, usize);
