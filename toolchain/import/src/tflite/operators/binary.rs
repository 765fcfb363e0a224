//! Elementwise operators with several operands, which broadcast.

use tinsmith_graph::Element::{F32, I8, I16};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Clamp, Fault, Multiplier, Op, TensorType, ValueId};
use tinsmith_reference::scales;

use super::{ANY, NUMBERS};
use crate::compose::functions;
use crate::error::Result;
use crate::tflite::importer::{can_copy, real_scale};
use crate::tflite::node::Node;
use crate::tflite::quantized::{centred, quotient, reciprocal_of_one_plus, stored, stored_within, times};
use crate::tflite::rescale::{bound, holding, multiplied, narrowed};
use crate::tflite::rule::{MANY, Rule, rule};

const ORDERED: &str = "f32>bool i8>bool u8>bool i16>bool i32>bool i64>bool";
const EQUATABLE: &str = "f32>bool i8>bool u8>bool i16>bool i32>bool i64>bool bool";
const BY_ZERO: &str = "An integer divisor of 0 is a division by zero.";

const fn pair(name: &'static str, types: &'static str, import: fn(&mut Node) -> Result<ValueId>) -> Rule {
    rule(name, 2..=2, types, import).data(&[])
}

pub(super) const RULES: &[Rule] = &[
    pair("ADD", NUMBERS, |node| add(node, 1)),
    rule("ADD_N", 2..=MANY, "f32 i8", add_n).data(&[]),
    pair("DIV", "f32 i8 i32", div).note(BY_ZERO),
    pair("EQUAL", EQUATABLE, |node| compare(node, |a, b| a.equals(b))),
    pair("FLOOR_DIV", "f32 i32", |node| divide(node, functions::floor_div)).note(BY_ZERO),
    pair("FLOOR_MOD", "f32 i32 i64", |node| divide(node, functions::floor_mod)).note(BY_ZERO),
    pair("GREATER", ORDERED, |node| compare(node, |a, b| a.greater_than(b))),
    pair("GREATER_EQUAL", ORDERED, |node| compare(node, |a, b| a.at_least(b))),
    pair("LESS", ORDERED, |node| compare(node, |a, b| a.less_than(b))),
    pair("LESS_EQUAL", ORDERED, |node| compare(node, |a, b| a.at_most(b))),
    pair("LOGICAL_AND", "bool", |node| plain(node, |a, b| a & b)),
    pair("LOGICAL_OR", "bool", |node| plain(node, |a, b| a | b)),
    pair("MAXIMUM", NUMBERS, |node| choose(node, |a, b| b.max(a))),
    pair("MINIMUM", NUMBERS, |node| choose(node, |a, b| b.min(a))),
    pair("MUL", NUMBERS, mul),
    pair("NOT_EQUAL", EQUATABLE, |node| compare(node, |a, b| a.differs_from(b))),
    pair("POW", "f32 i32", pow).beyond_micro().note("A negative integer exponent is an invalid value."),
    pair("PRELU", "f32 i8 u8 i16*i8", prelu),
    rule("SELECT", 3..=3, ANY, select).beyond_micro().data(&[1, 2]),
    rule("SELECT_V2", 3..=3, ANY, select).data(&[1, 2]),
    pair("SQUARED_DIFFERENCE", "f32 i8 i16 i32", squared_difference),
    pair("SUB", NUMBERS, |node| add(node, -1)),
];

fn plain(node: &mut Node, function: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    let operands = node.operands::<2>()?;
    node.each(&operands, |x| function(&x[0], &x[1]))
}

/// Imports a function that returns one of its two arguments, such as a maximum.
fn choose(node: &mut Node, function: fn(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    let operands = [node.operand_as_result(0)?, node.operand_as_result(1)?];
    node.each(&operands, |x| function(&x[0], &x[1]))
}

fn types(node: &mut Node) -> Result<[TensorType; 2]> {
    Ok([node.operand(0)?.1, node.operand(1)?.1])
}

/// The scales of the two operands and of the result.
fn scales(node: &mut Node) -> Result<[f32; 3]> {
    let [a, b] = types(node)?;
    Ok([node.scale(&a)?, node.scale(&b)?, node.result_scale()?])
}

/// Imports a quantized operator. `function` is given the operands minus their zero points. The result's zero point is
/// added to what it returns, which is then clamped.
fn integer(node: &mut Node, clamp: Clamp, function: impl FnOnce(Scalar, Scalar) -> Scalar) -> Result<ValueId> {
    let ([first, second], result) = (types(node)?, node.result.clone());
    plain(node, |a, b| stored_within(function(centred(a, &first), centred(b, &second)), &result, clamp))
}

/// The multipliers that convert two scales to a common one, twice the larger, and that common scale.
fn common_scale(node: &Node, a: f32, b: f32) -> Result<([Multiplier; 2], f64)> {
    let common = 2.0 * f64::from(a.max(b));
    Ok(([node.fraction(f64::from(a) / common)?, node.fraction(f64::from(b) / common)?], common))
}

/// Imports an addition if `sign` is 1, or a subtraction if it is -1.
fn add(node: &mut Node, sign: i32) -> Result<ValueId> {
    if !node.is_quantized() {
        let bounds = node.bounds()?;
        return plain(node, |a, b| functions::bounded(if sign > 0 { a + b } else { a - b }, bounds));
    }
    let ([a, b, to], clamp) = (scales(node)?, node.clamp()?);
    if sign > 0 && node.result.element == I8 {
        let add = scales::add([a, b], to, clamp).ok_or_else(|| node.scales_error(&[a, b]))?;
        let operands = node.operands::<2>()?;
        let rank = operands.iter().map(|&operand| node.ty(operand).shape.len()).max().unwrap_or(0);
        let [first, second] = operands.map(|operand| {
            let shape = node.shape(operand);
            node.reshape(operand, [vec![1; rank - shape.len()], shape].concat())
        });
        return node.give(Op::Add(add), &[first?, second?]);
    }
    let shift = if node.result.element == I16 { 15 } else { 20 };
    let ([first, second], common) = common_scale(node, a, b)?;
    let output = node.fraction(common / (f64::from(1 << shift) * f64::from(to)))?;
    integer(node, clamp, |a, b| {
        ((a << shift).multiplied(first) + (b << shift).multiplied(second) * sign).multiplied(output)
    })
}

fn add_n(node: &mut Node) -> Result<ValueId> {
    let ((_, ty), count) = (node.operand(0)?, node.operand_count());
    let operands = node.values(0..count)?;
    if operands.iter().any(|&operand| node.ty(operand).shape != ty.shape) {
        return Err(node.error("the inputs must have one shape"));
    }
    if !operands.iter().all(|&operand| can_copy(node.ty(operand), &ty)) {
        return node.in_floats(add_n);
    }
    let element = if ty.element == F32 { F32 } else { holding(bound(&ty) * count as i64) };
    let start = node.fill(&TensorType::plain(element, []), 0)?;
    let term = |x: &Scalar| if ty.element == F32 { x.clone() } else { centred(x, &ty).to(element) };
    let sum = operands.into_iter().try_fold(start, |sum, next| node.map(&[sum, next], |x| &x[0] + term(&x[1])))?;
    if ty.element == F32 { Ok(sum) } else { requantize_sum(node, sum, &ty, count) }
}

/// Requantizes a sum of up to `count` int8 elements to the result's type, as an addition would.
pub(super) fn requantize_sum(node: &mut Node, sum: ValueId, input: &TensorType, count: usize) -> Result<ValueId> {
    const SHIFT: i32 = 19;
    let real = f64::from(node.scale(input)?) / (f64::from(1 << SHIFT) * f64::from(node.result_scale()?));
    let (multiplier, result, bound) =
        (node.multiplier(real)?, node.result.clone(), (bound(input) * count as i64) << SHIFT);
    node.each(&[sum], |sum| stored(multiplied(&(sum[0].to(holding(bound)) << SHIFT), bound, multiplier), &result))
}

/// The product of two operands, whose zero points have been subtracted, times a multiplier.
fn product(a: &Scalar, b: &Scalar, bound: i64, multiplier: Multiplier) -> Scalar {
    multiplied(&(a.to(holding(bound)) * b.to(holding(bound))), bound, multiplier)
}

fn mul(node: &mut Node) -> Result<ValueId> {
    if !node.is_quantized() {
        let bounds = node.bounds()?;
        return plain(node, |a, b| functions::bounded(a * b, bounds));
    }
    let ([a, b, to], clamp) = (scales(node)?, node.clamp()?);
    let multiplier = node.multiplier(quotient(&[a, b], &[to]))?;
    let [first, second] = types(node)?.each_ref().map(bound);
    integer(node, clamp, |a, b| product(&a, &b, first * second, multiplier))
}

/// Makes the run fail unless every element of the second operand, if it is an integer, passes a test.
fn require_of_second(node: &mut Node, fault: Fault, test: fn(&Scalar, i32) -> Scalar) -> Result<()> {
    let second = node.operand(1)?.0;
    let source = node.source(second);
    if source.ty.element == F32 {
        return Ok(());
    }
    node.require(fault, &source.ty.shape, |at| test(&source.read(at), source.ty.zero_point()))
}

fn divide(node: &mut Node, function: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    require_of_second(node, Fault::DivisionByZero, |x, zero| x.differs_from(zero))?;
    plain(node, function)
}

fn div(node: &mut Node) -> Result<ValueId> {
    if !node.is_quantized() {
        let bounds = node.bounds()?;
        return divide(node, |a, b| functions::bounded(a / b, bounds));
    }
    let ([a, b, to], [first, second], result) = (scales(node)?, types(node)?, node.result.clone());
    let (Multiplier { mantissa, exponent }, clamp) = (node.multiplier(quotient(&[a], &[b, to]))?, node.clamp()?);
    divide(node, |a, b| {
        let (a, b) = (centred(a, &first), centred(b, &second));
        let (a, b) = (b.less_than(0).select(&-&a, a), b.abs());
        // Both are normalised by shifting left as far as possible, and the divisor's reciprocal is then used as a
        // multiplier.
        let (headroom, zeros) = ((&a ^ (&a >> 31)).leading_zeros() - 1, b.leading_zeros());
        let quotient = (a << &headroom).high_multiply(reciprocal_of_one_plus(&((b << &zeros) & i32::MAX)));
        // The quotient has 29 bits or more, so capping the exponent does not change a result that would saturate.
        let exponent = (zeros - headroom + (exponent - 31)).min(-1);
        stored_within(times(&quotient, mantissa, &exponent), &result, clamp)
    })
}

fn pow(node: &mut Node) -> Result<ValueId> {
    require_of_second(node, Fault::InvalidValue, |x, zero| x.at_least(zero))?;
    plain(node, functions::power)
}

fn prelu(node: &mut Node) -> Result<ValueId> {
    if !node.is_quantized() {
        return plain(node, functions::leaky_relu);
    }
    let ([from, alpha, to], clamp) = (scales(node)?, Clamp::of(node.result.element));
    let (above, below) =
        (node.multiplier(quotient(&[from], &[to]))?, node.multiplier(quotient(&[from, alpha], &[to]))?);
    let [largest, steepest] = types(node)?.each_ref().map(bound);
    integer(node, clamp, |x, alpha| {
        let sides = [product(&x, &alpha, largest * steepest, below), multiplied(&x, largest, above)];
        let [negative, positive] = sides.map(narrowed);
        x.less_than(0).select(&negative, positive)
    })
}

fn squared_difference(node: &mut Node) -> Result<ValueId> {
    if !node.is_quantized() {
        return plain(node, |a, b| (a - b) * (a - b));
    }
    let ([a, b, to], clamp) = (scales(node)?, Clamp::of(node.result.element));
    let ([first, second], common) = common_scale(node, a, b)?;
    // The runtimes round both operands to the common scale with 7 extra bits, or none on int16. We use more where that
    // could move a result by more steps than rounding explains.
    let (shifts, steps) = if node.result.element == I8 { (&[7][..], 1.0) } else { (&[0, 7][..], 16.0) };
    let largest_difference = (f64::from(clamp.max - node.result.zero_point()) * f64::from(to)).sqrt();
    let is_enough = |&shift: &i32| {
        let error = if a == b && shift > 0 { 0.0 } else { common / f64::from(1 << shift) };
        (2.0 * largest_difference + error) * error <= steps * f64::from(to)
    };
    let shift = shifts.iter().copied().find(is_enough).unwrap_or(15);
    let output = node.multiplier(common * common / f64::from((1 << (2 * shift)) as f32 * to))?;
    // Each operand is at least halved, and may be rounded up.
    let largest = (types(node)?.iter().map(bound).sum::<i64>() << shift) / 2 + 2;
    integer(node, clamp, |a, b| {
        let difference = (a << shift).multiplied(first) - (b << shift).multiplied(second);
        product(&difference, &difference, largest * largest, output)
    })
}

fn compare(node: &mut Node, function: fn(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    /// The runtimes round both operands to this step, which is lossless for an operand whose scale is at least as
    /// large.
    const STEP: f32 = 1.0 / 256.0;
    let [first, second] = types(node)?;
    if real_scale(&first).or(real_scale(&second)).is_none() || first.quantization == second.quantization {
        return plain(node, function);
    }
    let scales = [node.scale(&first)?, node.scale(&second)?];
    if first.element == I8 && scales.iter().all(|scale| (STEP..1.0).contains(scale)) {
        let [of_first, of_second] = [node.fraction(scales[0])?, node.fraction(scales[1])?];
        return plain(node, |a, b| {
            function(&(centred(a, &first) << 8).multiplied(of_first), &(centred(b, &second) << 8).multiplied(of_second))
        });
    }
    let [of_first, of_second] = whole_factors(scales);
    let element = holding((bound(&first) * of_first).max(bound(&second) * of_second));
    plain(node, |a, b| {
        function(&(centred(a, &first).to(element) * of_first), &(centred(b, &second).to(element) * of_second))
    })
}

/// Integer factors that stand in for two scales: multiplying 17-bit numbers by them gives the same order.
///
/// Their ratio is exact unless one scale is over 2^20 times the other, and then only the sign of the finer number
/// matters.
fn whole_factors(scales: [f32; 2]) -> [i64; 2] {
    let (_, exponent) = libm::frexpf(scales[0].max(scales[1]));
    let factors = scales.map(|scale| (libm::ldexp(scale.into(), 45 - exponent) as i64).max(1));
    factors.map(|factor| factor >> (factors[0] | factors[1]).trailing_zeros())
}

fn select(node: &mut Node) -> Result<ValueId> {
    let ([mut condition], then, otherwise) = (node.operands()?, node.operand_as_result(1)?, node.operand_as_result(2)?);
    let (mut shape, rank) = (node.shape(condition), node.ty(then).shape.len());
    // For `SELECT`, unlike `SELECT_V2`, a 1-D condition picks whole rows.
    if node.operator.name == "SELECT" && shape.len() == 1 && rank > 1 {
        shape.resize(rank, 1);
        condition = node.reshape(condition, shape)?;
    }
    node.each(&[condition, then, otherwise], |x| x[0].select(&x[1], &x[2]))
}
