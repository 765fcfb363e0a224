//! Operations on single elements, which serve both for whole tensors and for the bodies of reductions and sorts.

mod body;
mod complex;
mod number;
mod real;
mod special;

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

pub(super) use self::body::Body;
pub(super) use self::number::Number;
pub(super) use self::real::integers;
pub(super) use self::special::reduce_precision;
use super::node::Node;
use super::precision;
use crate::attributes::Refusal;
use crate::compose::functions;
use crate::error::Result;

/// Maps one element of each operand to one element of the result.
pub(super) type Function = Box<dyn Fn(&[Number]) -> Number>;

/// The elementwise operators that are not plain functions of one or two real numbers.
const IRREGULAR: [&str; 8] =
    ["compare", "select", "convert", "bitcast_convert", "reduce_precision", "clamp", "complex", "next_after"];

/// The operators that may have a `result_accuracy`.
const APPROXIMATE: [&str; 12] = [
    "cbrt",
    "cosine",
    "exponential",
    "exponential_minus_one",
    "log",
    "log_plus_one",
    "logistic",
    "rsqrt",
    "sine",
    "sqrt",
    "tan",
    "tanh",
];

/// An operator's name without its dialect. The dialects agree on the elementwise operators.
fn short_name(operator: &str) -> &str {
    ["stablehlo.", "chlo.", "mhlo."].into_iter().find_map(|dialect| operator.strip_prefix(dialect)).unwrap_or_default()
}

pub(super) fn is_elementwise(operator: &str) -> bool {
    let name = short_name(operator);
    IRREGULAR.contains(&name) || real::unary(name).is_some() || real::binary(name).is_some()
}

pub(super) fn function(node: &Node) -> Result<Function> {
    let (name, result) = (short_name(node.operator()), node.result()?);
    let (element, is_complex) = (result.element().unwrap_or(Element::Bool), result.is_complex());
    let has_complex = node.operation.operands.iter().any(|&operand| node.ty(operand).is_complex());
    if APPROXIMATE.contains(&name) {
        precision::check_accuracy(node, name)?;
    }
    let (arity, function): (usize, Function) = match name {
        "select" => (3, Box::new(|x| Number::select(&x[0].real, &x[1], &x[2]))),
        "convert" => (1, Box::new(move |x| x[0].to(element, is_complex))),
        "compare" => (2, comparison(node, has_complex)?),
        _ if has_complex => {
            let refusal = || node.error("it is not supported on complex numbers");
            complex::function(name).ok_or_else(refusal)?
        }
        "complex" => (2, Box::new(|x| Number::complex(x[0].real.clone(), x[1].real.clone()))),
        "bitcast_convert" => (1, Box::new(move |x| x[0].real.bits_as(element).into())),
        "next_after" => (2, Box::new(|x| special::next_after(&x[0].real, &x[1].real).into())),
        "clamp" => (3, widened(element, |x| functions::minimum(&functions::maximum(&x[1], &x[0]), &x[2]))),
        "reduce_precision" => {
            let (exponent, mantissa) = (node.size("exponent_bits")?, node.size("mantissa_bits")?);
            node.ensure(exponent > 0 && element.is_float(), "its exponent bits")?;
            (1, Box::new(move |x| reduce_precision(&x[0].real, exponent, mantissa).into()))
        }
        _ => match (real::unary(name), real::binary(name)) {
            (Some(unary), _) => (1, widened(element, move |x| unary(&x[0]))),
            (_, Some(binary)) => (2, widened(element, move |x| binary(&x[0], &x[1]))),
            _ => return Err(node.error("only elementwise operations on scalars are supported in this region")),
        },
    };
    node.ensure(node.operation.operands.len() == arity && node.operation.results.len() == 1, "its operands")?;
    Ok(function)
}

/// A 16-bit float as the float32 that it is computed in.
fn widen(x: &Scalar) -> Scalar {
    if x.element().is_float() { x.to(Element::F32) } else { x.clone() }
}

fn widened(result: Element, function: impl Fn(&[Scalar]) -> Scalar + 'static) -> Function {
    Box::new(move |operands| {
        let value = function(&Vec::from_iter(operands.iter().map(|operand| widen(&operand.real))));
        if result.is_float() { value.to(result) } else { value }.into()
    })
}

fn comparison(node: &Node, is_complex: bool) -> Result<Function> {
    let direction = node.choice("comparison_direction", &["EQ", "NE", "LT", "LE", "GT", "GE"])?;
    let is_total = is_total_order(node)?;
    let compare: fn(&Scalar, &Scalar) -> Scalar = match direction {
        "EQ" if is_complex => return Ok(Box::new(|x| x[0].equals(&x[1]).into())),
        "NE" if is_complex => return Ok(Box::new(|x| (!x[0].equals(&x[1])).into())),
        _ if is_complex => return Err(node.error("complex numbers have no order")),
        "EQ" => |a, b| a.equals(b),
        "NE" => |a, b| a.differs_from(b),
        "LT" => |a, b| a.less_than(b),
        "LE" => |a, b| a.at_most(b),
        "GT" => |a, b| a.greater_than(b),
        _ => |a, b| a.at_least(b),
    };
    let key = if is_total { total_order } else { widen };
    Ok(Box::new(move |x| compare(&key(&x[0].real), &key(&x[1].real)).into()))
}

/// Whether `compare_type` is `TOTALORDER`. Any other value only repeats what the operands' type says.
fn is_total_order(node: &Node) -> Result<bool> {
    if !node.has("compare_type") {
        return Ok(false);
    }
    let given = node.choice("compare_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])?;
    let ty = node.ty(node.operands::<2>()?[0]);
    let element = ty.element().unwrap_or(Element::Bool);
    let fits = match given {
        "FLOAT" => element.is_float(),
        "TOTALORDER" => element.is_float() && !ty.is_complex(),
        "SIGNED" => element.is_integer() && element.is_signed(),
        "UNSIGNED" => !element.is_float() && !element.is_signed(),
        _ => true,
    };
    if fits { Ok(given == "TOTALORDER") } else { Err(node.error(Refusal::contradiction("compare_type", given, ty))) }
}

/// An integer key that sorts as IEEE 754's total order does: -NaN first, -0 before 0, and NaN last.
pub(super) fn total_order(x: &Scalar) -> Scalar {
    let (bits, last) = (x.bits_as(integers(x.element())[0]), 8 * x.element().bytes() - 1);
    &bits ^ ((&bits >> last) & ((1_i64 << last) - 1))
}
