//! Softmax and log-softmax, as JAX spells them.
//!
//! The maximum must be subtracted first. Without that, the spelling overflows where the operator does not.

use tinsmith_graph::formula::BinaryOp::Sub;
use tinsmith_graph::formula::UnaryOp::{Exp, Log};
use tinsmith_graph::{Aggregate, Composite, Node};

use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

/// `exp(s) / sum(exp(s))`, where `s` is `x - max(x)`.
pub(super) fn softmax<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let [exps, total] = matcher.result(node)?.quotient()?;
    let total = total.sum().filter(|total| total.input.is(&exps))?;
    let input = Operand::whole(&below_maximum(&exps.unary(Exp)?, &total.axes)?)?;
    Some(Match::composite(Composite::Softmax { axes: total.axes, beta: 1.0 }, vec![input]))
}

/// `s - log(sum(exp(s)))`, where `s` is `x - max(x)`.
pub(super) fn log_softmax<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let [shifted, log] = matcher.result(node)?.binary(Sub)?;
    let total = log.unary(Log)?.sum()?;
    total.input.unary(Exp)?.equals(&shifted).then_some(())?;
    let input = Operand::whole(&below_maximum(&shifted, &total.axes)?)?;
    Some(Match::composite(Composite::LogSoftmax { axes: total.axes }, vec![input]))
}

/// Matches `x - max(x)` along these axes. Either kind of maximum will do, since one NaN makes the whole sum NaN.
fn below_maximum<'a>(shifted: &Expr<'a>, axes: &[usize]) -> Option<Expr<'a>> {
    let [input, maximum] = shifted.binary(Sub)?;
    let maximum = maximum.at_least(f32::NEG_INFINITY).unwrap_or(maximum).reduction()?;
    let is_maximum = matches!(maximum.aggregate, Aggregate::Max | Aggregate::Maximum);
    (is_maximum && maximum.axes == axes && maximum.input.is(&input)).then_some(input)
}
