//! Scaled dot-product attention: two products of computed tensors with a softmax between, in any order of axes.
//!
//! A scale that is applied to the queries or the keys stays where it is, so that their projections can absorb it.

use tinsmith_graph::formula::BinaryOp::Add;
use tinsmith_graph::{Composite, Node, Op, Origin};

use super::layout::{Layout, Stride};
use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

/// The two factors of the scores, their scale, and the origin of the node that gives them scaled.
struct Scores<'a> {
    factors: [Expr<'a>; 2],
    scale: f32,
    origin: Origin,
}

struct Mask<'a> {
    elements: Expr<'a>,
    /// The score of a hidden key, if the mask is boolean. Otherwise the mask is added to the scores.
    fill: Option<f32>,
    /// Whether it is true for the hidden keys, and not for the visible ones.
    is_inverted: bool,
}

pub(super) fn attention<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let [a, b] = matcher.result(node)?.dot()?;
    weighted_sum(&a, &b).or_else(|| weighted_sum(&b, &a))
}

/// The domain is the result's axes and then the keys' axis. The scores' factors have the depth's axis after those.
fn weighted_sum<'a>(shares: &Expr<'a>, values: &Expr<'a>) -> Option<Match> {
    let rank = shares.layout.axes.len() - 1;
    let (key_axis, depth_axis) = (rank, rank + 1);
    let logits = before_softmax(shares, key_axis)?;
    let (Scores { factors, scale, origin }, mask) = masked(&logits)?;
    let varies = |elements: &Expr, axis: usize| elements.root().layout.axes[axis].stride != 0;
    let [queries, keys] = if varies(&factors[0], key_axis) { [&factors[1], &factors[0]] } else { factors.each_ref() };

    // An axis that the result lacks has a size of 1.
    let last_axis = |test: &dyn Fn(usize) -> bool| (0..rank).rfind(|&axis| test(axis)).unwrap_or(usize::MAX);
    let column = last_axis(&|axis| varies(values, axis) && !varies(shares, axis));
    let row = last_axis(&|axis| varies(queries, axis) && !varies(keys, axis) && !varies(values, axis));
    let mut batch = Vec::from_iter((0..rank).filter(|axis| ![row, column].contains(axis)));
    // Those take the place of axes of size 1, if there are any, so that the operands keep their rank.
    while let Some(spare) = batch.iter().rposition(|&axis| shares.layout.axes[axis].len == 1)
        && batch.len() + 2 > rank
    {
        batch.remove(spare);
    }
    (!varies(queries, key_axis)).then_some(())?;

    let matrices = |elements: &Expr<'a>, axes: [usize; 2]| {
        Some(elements.of(elements.tensor()?, elements.layout.pick(&[&batch[..], &axes].concat())))
    };
    // The leading axes may broadcast, but the matrices must be whole.
    let operand = |elements: &Expr<'a>, axes: [usize; 2]| {
        let matrices = matrices(elements, axes)?;
        Operand::broadcast(&matrices)
            .filter(|operand| operand.shape().ends_with(&matrices.layout.shape()[batch.len()..]))
    };
    let mut operands = vec![
        operand(queries, [row, depth_axis])?,
        operand(keys, [key_axis, depth_axis])?,
        operand(values, [key_axis, column])?,
    ];
    let mut stages = vec![origin];
    if let Some(mask) = &mask {
        operands.push(Operand::broadcast(&matrices(&mask.elements, [row, key_axis])?)?);
        stages.push(logits.node()?.origin.clone());
    }
    stages.push(shares.node()?.origin.clone());

    let order = [&batch[..], &[row, column]].concat();
    let shape = shares.layout.pick(&order).shape();
    let places = Vec::from_iter((0..rank).map(|axis| order.iter().position(|&own| own == axis).unwrap_or(usize::MAX)));
    let (fill, is_inverted) = mask.map_or((None, false), |mask| (mask.fill, mask.is_inverted));
    let found = Match::new(operands, move |composer, operands| {
        let mut operands = operands.to_vec();
        if is_inverted {
            operands[3] = composer.map(&operands[3..], |hidden| !&hidden[0])?;
        }
        let result = composer.composite(Composite::Attention { scale, fill }, &operands)?;
        let result = composer.broadcast_to(result, &shape)?;
        Ok(vec![Operand::Value(result, Layout::row_major(&shape).pick(&places)).compose(composer)?])
    });
    Some(found.with_stages(stages))
}

/// Matches a softmax along exactly this axis of the domain, and returns its input.
fn before_softmax<'a>(shares: &Expr<'a>, axis: usize) -> Option<Expr<'a>> {
    let (layout, node) = (shares.root().layout, shares.node()?);
    let Op::Composite(Composite::Softmax { axes, beta: 1.0 }) = &node.op else { return None };
    let shape = shares.matcher.shape(node.inputs[0]);
    let within_row = layout.then(&Layout::along(shape, axes))?;
    let count = axes.iter().map(|&axis| shape[axis]).product();
    let is_row =
        within_row == Layout::along(&layout.shape(), &[axis]) && within_row.axes[axis] == Stride::new(count, 1);
    is_row.then(|| shares.of(node.inputs[0], layout))
}

fn masked<'a>(logits: &Expr<'a>) -> Option<(Scores<'a>, Option<Mask<'a>>)> {
    let added = |rest: &Expr<'a>, mask: &Expr<'a>| {
        Some((scores(rest)?, Some(Mask { elements: mask.clone(), fill: None, is_inverted: false })))
    };
    let selected = || {
        let [elements, then, otherwise] = logits.select()?;
        let is_inverted = then.number().is_some();
        let [rest, fill] = if is_inverted { [otherwise, then] } else { [then, otherwise] };
        Some((scores(&rest)?, Some(Mask { elements, fill: Some(fill.number()?), is_inverted })))
    };
    scores(logits).map(|scores| (scores, None)).or_else(|| logits.either(Add, added)).or_else(selected)
}

fn scores<'a>(scaled: &Expr<'a>) -> Option<Scores<'a>> {
    let (product, scale) = scaled.scaled().unwrap_or_else(|| (scaled.clone(), 1.0));
    scale.is_normal().then_some(Scores { factors: product.dot()?, scale, origin: scaled.node()?.origin.clone() })
}
