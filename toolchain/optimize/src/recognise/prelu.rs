//! A float PReLU or leaky ReLU with constant slopes. Each spelling becomes the formula that the operator imports as.
//!
//! They agree on every input, except in the sign of a zero result.

use tinsmith_compose::functions::leaky_relu;
use tinsmith_graph::formula::BinaryOp::{Add, AtMost, Mul, Sub};
use tinsmith_graph::formula::UnaryOp::Negate;
use tinsmith_graph::{Node, Tensor};

use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

pub(super) fn prelu<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let result = matcher.result(node)?;
    let (input, slopes) = maximum(&result).or_else(|| two_relus(&result)).or_else(|| selection(&result))?;
    Some(Match::new(vec![Operand::whole(&input)?, Operand::Constant(slopes)], |composer, operands| {
        Ok(vec![composer.map(operands, |x| leaky_relu(&x[0], &x[1]))?])
    }))
}

/// Matches `input * slopes`, for finite slopes.
fn slopes(product: &Expr, is_input: impl Fn(&Expr) -> bool) -> Option<Tensor> {
    let slopes = product.either(Mul, |input, slopes| is_input(input).then(|| slopes.constant())?);
    slopes.filter(|slopes| slopes.floats().all(f32::is_finite))
}

/// `max(x, a * x)`. A slope above 1 would apply to the positive side, and one of 0 makes NaN of an infinity.
fn maximum<'a>(result: &Expr<'a>) -> Option<(Expr<'a>, Tensor)> {
    let [a, b] = result.maximum()?;
    let ordered = |input: &Expr<'a>, product| Some((input.clone(), slopes(product, |x| x.is(input))?));
    let found = ordered(&a, &b).or_else(|| ordered(&b, &a));
    found.filter(|(_, slopes)| slopes.floats().all(|slope| slope <= 1.0 && slope != 0.0))
}

/// `relu(x) - a * relu(-x)`, or `relu(x) + -a * relu(-x)` as Keras writes it.
fn two_relus<'a>(result: &Expr<'a>) -> Option<(Expr<'a>, Tensor)> {
    let sides = |positive: &Expr<'a>, product: &Expr<'a>| {
        let input = positive.at_least(0.0)?;
        let slopes =
            slopes(product, |relu| relu.at_least(0.0).and_then(|x| x.unary(Negate)).is_some_and(|x| x.is(&input)))?;
        Some((input, slopes))
    };
    result.binary(Sub).and_then(|[positive, product]| sides(&positive, &product)).or_else(|| {
        let (input, negated) = result.either(Add, sides)?;
        Some((input, Tensor::from_floats(negated.ty.clone(), negated.floats().map(|slope| -slope))))
    })
}

/// `0 <= x ? x : a * x`, as JAX writes it.
fn selection<'a>(result: &Expr<'a>) -> Option<(Expr<'a>, Tensor)> {
    let [is_positive, input, product] = result.select()?;
    let [zero, tested] = is_positive.binary(AtMost)?;
    let slopes = slopes(&product, |x| x.is(&input))?;
    (zero.number()? == 0.0 && tested.is(&input)).then_some((input, slopes))
}
