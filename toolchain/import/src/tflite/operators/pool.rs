//! Pools.

use tinsmith_graph::Element::{F32, I8, I32};
use tinsmith_graph::{Axis, Op, Pool, PoolKind, ValueId, Window};

use super::window::window;
use crate::compose::{Reducer, taps_inside};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::activated;
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::Options;

const SAME_SCALE: &str = "The input and the output have one scale and zero point.";

pub(super) const RULES: &[Rule] = &[
    rule("AVERAGE_POOL_2D", 1..=1, "f32 i8 u8 i16", |node| pool(node, PoolKind::Average)).note(SAME_SCALE),
    rule("L2_POOL_2D", 1..=1, "f32", l2_pool),
    rule("MAX_POOL_2D", 1..=1, "f32 i8 u8 i16", |node| pool(node, PoolKind::Max)).note(SAME_SCALE),
];

/// The window, with an axis for each of the input's, and the fused activation.
fn attributes(node: &mut Node) -> Result<([Axis; 4], i8)> {
    let (options, shape) = (node.options(Options::Pool2d)?, node.operand(0)?.1.shape);
    let size = [options.get::<i32>(4)?, options.get(3)?].map(i64::from);
    let Window { rows, columns } = window(node, &shape, options, size, [1, 1])?;
    Ok(([Axis::POINT, trimmed(rows, shape[1]), trimmed(columns, shape[2]), Axis::POINT], options.get(5)?))
}

/// Drops the taps that fall in the padding wherever the window is, since a pool ignores them.
fn trimmed(axis: Axis, input_len: usize) -> Axis {
    let travel = axis.output_len(input_len).saturating_sub(1) * axis.stride;
    let (pad_before, pad_after) = (axis.pad_before.min(travel), axis.pad_after.min(travel));
    let size = axis.size - (axis.pad_before - pad_before) - (axis.pad_after - pad_after);
    Axis { size, pad_before, pad_after, ..axis }
}

fn l2_pool(node: &mut Node) -> Result<ValueId> {
    let ((window, activation), input) = (attributes(node)?, node.operands::<1>()?);
    let (bounds, squares) = (node.bounds(activation)?, node.map(&input, |x| &x[0] * &x[0])?);
    let mean = node.average_pool(squares, &window)?;
    node.each(&[mean], |mean| activated(mean[0].sqrt(), bounds))
}

fn pool(node: &mut Node, kind: PoolKind) -> Result<ValueId> {
    const SCALE_TOLERANCE: f64 = 1e-6;
    let ((window, activation), (input, ty)) = (attributes(node)?, node.operand(0)?);
    if ty.element == F32 {
        let bounds = node.bounds(activation)?;
        let pooled = if kind == PoolKind::Max {
            node.pool(input, &window, Reducer::Max)?
        } else {
            node.average_pool(input, &window)?
        };
        return if activation == 0 { Ok(pooled) } else { node.each(&[pooled], |x| activated(x[0].clone(), bounds)) };
    }
    let ([from, to], [from_zero, to_zero]) =
        ([node.scale(&ty)?, node.result_scale()?], [ty.zero_point(), node.result.zero_point()]);
    if f64::from((from - to).abs()) > SCALE_TOLERANCE || from_zero != to_zero {
        return Err(node.error(format!(
            "the input has scale {from} and zero point {from_zero}, and the output {to} and {to_zero}, but \
             they must agree"
        )));
    }
    // The mean of uint8 rounds its halves up, which for the int8 that stands for it is not away from zero.
    let (clamp, offset) =
        (node.clamp(activation)?, if node.is_unsigned()? && kind == PoolKind::Average { 128 } else { 0 });
    if ty.element == I8 && offset == 0 {
        return node
            .give(Op::Pool(Pool { kind, window: Window { rows: window[1], columns: window[2] }, clamp }), &[input]);
    }
    if kind == PoolKind::Max {
        let max = node.pool(input, &window, Reducer::Max)?;
        return node.each(&[max], |x| x[0].clamp(clamp.min, clamp.max));
    }
    let wide = node.map(&[input], |x| x[0].to(I32) + offset)?;
    let sums = node.pool(wide, &window, Reducer::Sum)?;
    let sums = node.source(sums);
    node.formula(&ty.with_shape(sums.ty.shape.clone()), |at| {
        let (sum, count) = (sums.read(at), taps_inside(&ty.shape, &window, at));
        let mean = (sum.abs() + &count / 2) / count;
        (sum.less_than(0).select(&-&mean, mean) - offset).clamp(clamp.min, clamp.max).to(ty.element)
    })
}
