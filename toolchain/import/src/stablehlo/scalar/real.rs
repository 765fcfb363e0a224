//! Functions of booleans, integers and float32.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

use super::special;
use crate::compose::functions;

pub(super) fn unary(name: &str) -> Option<fn(&Scalar) -> Scalar> {
    Some(match name {
        "abs" => Scalar::abs,
        "negate" => |x| -x,
        "not" => |x| !x,
        "sign" => functions::sign,
        "square" => |x| x * x,
        "popcnt" => Scalar::count_ones,
        "count_leading_zeros" => Scalar::leading_zeros,
        "floor" => Scalar::floor,
        "ceil" => Scalar::ceil,
        "round_nearest_afz" => Scalar::round_away,
        "round_nearest_even" => Scalar::round_even,
        "is_finite" => |x| x.abs().less_than(f32::INFINITY),
        "is_inf" => |x| x.abs().equals(f32::INFINITY),
        "is_pos_inf" => |x| x.equals(f32::INFINITY),
        "is_neg_inf" => |x| x.equals(f32::NEG_INFINITY),
        "real" | "conj" => Scalar::clone,
        "imag" => |x| Scalar::literal(x.element(), 0),
        "sqrt" => Scalar::sqrt,
        "rsqrt" => |x| Scalar::float(1.0) / x.sqrt(),
        "cbrt" => special::cbrt,
        "exponential" => Scalar::exp,
        "exponential_minus_one" => Scalar::expm1,
        "log" => Scalar::log,
        "log_plus_one" => Scalar::log1p,
        "logistic" => functions::logistic,
        "sine" => Scalar::sin,
        "cosine" => Scalar::cos,
        "tan" => |x| x.sin() / x.cos(),
        "asin" => |x| (x / special::other_leg(x)).atan(),
        "acos" => |x| special::atan2(&special::other_leg(x), x),
        "atan" => Scalar::atan,
        "sinh" => special::sinh,
        "cosh" => special::cosh,
        "tanh" => Scalar::tanh,
        "asinh" => special::asinh,
        "acosh" => special::acosh,
        "atanh" => |x| (x.log1p() - (-x).log1p()) * 0.5,
        "erf" => Scalar::erf,
        "erfc" => special::erfc,
        "erf_inv" => special::erf_inv,
        "lgamma" => special::lgamma,
        "digamma" => special::digamma,
        _ => return None,
    })
}

pub(super) fn binary(name: &str) -> Option<fn(&Scalar, &Scalar) -> Scalar> {
    Some(match name {
        "add" => add,
        "subtract" => |a, b| a - b,
        "multiply" => multiply,
        "divide" => |a, b| a / b,
        "remainder" => |a, b| a % b,
        "maximum" => functions::maximum,
        "minimum" => functions::minimum,
        "power" => power,
        "atan2" => special::atan2,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "shift_left" => |a, b| a << b,
        "shift_right_arithmetic" => |a, b| shift_right(a, b, integers(a.element())[0]),
        "shift_right_logical" => |a, b| shift_right(a, b, integers(a.element())[1]),
        _ => return None,
    })
}

/// The signed and the unsigned integer of an element's size.
pub(in crate::stablehlo) fn integers(element: Element) -> [Element; 2] {
    match element.bytes() {
        1 => [Element::I8, Element::U8],
        2 => [Element::I16, Element::U16],
        4 => [Element::I32, Element::U32],
        _ => [Element::I64, Element::U64],
    }
}

fn shift_right(a: &Scalar, b: &Scalar, kind: Element) -> Scalar {
    (a.to(kind) >> b.to(kind)).to(a.element())
}

pub(super) fn add(a: &Scalar, b: &Scalar) -> Scalar {
    if a.element() == Element::Bool { a | b } else { a + b }
}

pub(super) fn multiply(a: &Scalar, b: &Scalar) -> Scalar {
    if a.element() == Element::Bool { a & b } else { a * b }
}

fn power(base: &Scalar, exponent: &Scalar) -> Scalar {
    let power = functions::power(base, exponent);
    if base.element().is_float() { power } else { functions::truncated_power(&power, base, exponent) }
}
