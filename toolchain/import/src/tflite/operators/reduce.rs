//! Reductions along axes.

use std::collections::BTreeSet;

use tinsmith_graph::Element::{I8, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Op, Reduce, ReduceKind, Rounding, ValueId};
use tinsmith_reference::scales;

use super::binary::requantize_sum;
use super::shapes::reshape_as_declared;
use crate::compose::{Direction, Reducer};
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::quantized::{centred, stored};
use crate::tflite::rescale::{bound, holding, is_safe, multiplied};
use crate::tflite::rule::{Rule, rule, rule_of_many};

pub(super) const RULES: &[Rule] = &[
    rule("ARG_MAX", 2..=2, "f32 i8 u8 i32", |node| position(node, |x, best| x.greater_than(best))).giving_any(),
    rule("ARG_MIN", 2..=2, "f32 i8 u8 i32", |node| position(node, |x, best| x.less_than(best))).giving_any(),
    rule("CUMSUM", 2..=2, "f32 i8 i32 i64", cumsum),
    rule("MEAN", 2..=2, "f32 i8 u8 i16", |node| sum(node, true)),
    rule("REDUCE_ALL", 2..=2, "bool", |node| plain(node, Reducer::Min)),
    rule("REDUCE_ANY", 2..=2, "bool", |node| plain(node, Reducer::Max)).beyond_micro(),
    rule("REDUCE_MAX", 2..=2, super::NUMBERS, |node| plain(node, Reducer::Max)),
    rule("REDUCE_MIN", 2..=2, super::NUMBERS, |node| plain(node, Reducer::Min)),
    rule("REDUCE_PROD", 2..=2, "f32 i32 i64", |node| plain(node, Reducer::Product)).beyond_micro(),
    rule("SUM", 2..=2, super::NUMBERS, |node| sum(node, false)),
    rule_of_many("TOPK_V2", 2..=2, super::NUMBERS, top_k)
        .beyond_micro()
        .note("Of equal elements, the first comes first."),
];

/// Runs a reduction that keeps its axes, and drops them unless the options say otherwise.
fn along_axes(
    node: &mut Node,
    reduce: impl FnOnce(&mut Node, ValueId, &[usize]) -> Result<ValueId>,
) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let axes: BTreeSet<usize> =
        node.integers(1)?.into_iter().map(|axis| node.axis(axis, ty.shape.len())).collect::<Result<_>>()?;
    let reduced = reduce(node, input, &Vec::from_iter(axes.iter().copied()))?;
    let (keeps_axes, shape) = (node.flag_attribute("keep_dims")?, node.shape(reduced));
    let kept = shape.into_iter().enumerate().filter(|(axis, _)| keeps_axes || !axes.contains(axis));
    reshape_as_declared(node, reduced, "`keep_dims`", |_| Ok(kept.map(|(_, len)| len).collect()))
}

fn plain(node: &mut Node, reducer: Reducer) -> Result<ValueId> {
    along_axes(node, |node, input, axes| node.reduce(input, axes, reducer))
}

fn sum(node: &mut Node, is_mean: bool) -> Result<ValueId> {
    along_axes(node, |node, input, axes| {
        if !node.is_quantized() {
            return if is_mean { node.mean(input, axes) } else { node.reduce(input, axes, Reducer::Sum) };
        }
        let (ty, result) = (node.ty(input).clone(), node.result.clone());
        let (scale, count) = (node.scale(&ty)?, axes.iter().map(|&axis| ty.shape[axis]).product::<usize>());
        let multiplier = scales::mean(scale, node.result_scale()?, if is_mean { count } else { 1 });
        let (multiplier, bound) = (multiplier.ok_or_else(|| node.scales_error(&[scale]))?, bound(&ty) * count as i64);
        if ty.element == I8 && is_safe(bound, multiplier, Rounding::Twice) {
            return node.give(
                Op::Reduce(Reduce { kind: ReduceKind::Sum(multiplier, Rounding::Twice), axes: axes.to_vec() }),
                &[input],
            );
        }
        let wide = node.map(&[input], |x| centred(&x[0], &ty).to(holding(bound)))?;
        let sum = node.reduce(wide, axes, Reducer::Sum)?;
        node.each(&[sum], |sum| stored(multiplied(&sum[0], bound, multiplier), &result))
    })
}

fn position(node: &mut Node, beats: fn(&Scalar, &Scalar) -> Scalar) -> Result<ValueId> {
    let ((input, ty), element) = (node.operand(0)?, node.result.element);
    let axis = node.axis_operand(1, ty.shape.len())?;
    node.check_element("output_type")?;
    let best = node.position_of_best(input, axis, element, beats)?;
    reshape_as_declared(node, best, "the axis operand", |_| Ok([&ty.shape[..axis], &ty.shape[axis + 1..]].concat()))
}

fn cumsum(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let axis = node.axis_operand(1, ty.shape.len())?;
    let (exclusive, reverse) = (node.flag_attribute("exclusive")?, node.flag_attribute("reverse")?);
    if ty.element != I8 {
        return node.cumulative(input, axis, Reducer::Sum, exclusive, reverse);
    }
    let count = ty.shape[axis];
    let wide = node.map(&[input], |x| centred(&x[0], &ty).to(holding(bound(&ty) * count as i64)))?;
    let sums = node.cumulative(wide, axis, Reducer::Sum, exclusive, reverse)?;
    requantize_sum(node, sums, &ty, count)
}

fn top_k(node: &mut Node) -> Result<Vec<Binding>> {
    let (input, ty) = node.operand(0)?;
    let axis = node.axis(-1, ty.shape.len())?;
    let count = node.shape_from(1, |counts| counts)?.last().copied().unwrap_or(0);
    let [values, positions] = node.top_k(input, axis, count, Direction::Descending)?;
    let element = node.outputs.get(1).and_then(|tensor| tensor.element.element()).unwrap_or(I32);
    Ok([values, node.cast(positions, element)?].map(Binding::Value).into())
}
