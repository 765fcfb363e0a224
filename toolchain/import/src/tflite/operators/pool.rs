//! Pools.

use tinsmith_graph::Element::{F32, I8};
use tinsmith_graph::{Aggregate, Axis, Composite, Op, Pool, PoolKind, ValueId, Window};

use super::window::window;
use crate::compose::{functions, taps_inside};
use crate::error::Result;
use crate::tflite::importer::can_copy;
use crate::tflite::node::Node;
use crate::tflite::rescale::holding;
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("AVERAGE_POOL_2D", 1..=1, "f32 i8 u8 i16", |node| pool(node, PoolKind::Average)),
    rule("L2_POOL_2D", 1..=1, "f32", l2_pool),
    rule("MAX_POOL_2D", 1..=1, "f32 i8 u8 i16", |node| pool(node, PoolKind::Max)),
];

/// The window, with an axis for each of the input's.
fn pool_window(node: &mut Node) -> Result<[Axis; 4]> {
    let shape = node.operand(0)?.1.shape;
    let size = [node.int_attribute("filter_height")?, node.int_attribute("filter_width")?].map(i64::from);
    let Window { rows, columns } = window(node, &shape, size, [1, 1])?;
    Ok([Axis::POINT, trimmed(rows, shape[1]), trimmed(columns, shape[2]), Axis::POINT])
}

/// Drops the taps that fall in the padding wherever the window is, since a pool ignores them.
fn trimmed(axis: Axis, input_len: usize) -> Axis {
    let travel = axis.output_len(input_len).saturating_sub(1) * axis.stride;
    let (pad_before, pad_after) = (axis.pad_before.min(travel), axis.pad_after.min(travel));
    let size = axis.size - (axis.pad_before - pad_before) - (axis.pad_after - pad_after);
    Axis { size, pad_before, pad_after, ..axis }
}

fn l2_pool(node: &mut Node) -> Result<ValueId> {
    let (window, input) = (pool_window(node)?, node.operands::<1>()?);
    let (bounds, squares) = (node.bounds()?, node.map(&input, |x| &x[0] * &x[0])?);
    let mean = node.pool(squares, &window, Aggregate::Mean)?;
    node.each(&[mean], |mean| functions::bounded(mean[0].sqrt(), bounds))
}

fn pool(node: &mut Node, kind: PoolKind) -> Result<ValueId> {
    let (window, (input, ty)) = (pool_window(node)?, node.operand(0)?);
    if ty.element == F32 {
        let (aggregate, bounds) =
            (if kind == PoolKind::Max { Aggregate::Max } else { Aggregate::Mean }, node.bounds()?);
        return node.composite(Composite::Pool { window: window.into(), aggregate, bounds }, &[input]);
    }
    node.scale(&ty)?;
    node.result_scale()?;
    // A mean that was rounded in the input's scale would be too coarse for a finer result.
    if kind == PoolKind::Average && !can_copy(&ty, &node.result) {
        return node.in_floats(|node| pool(node, kind));
    }
    let input = if can_copy(&ty, &node.result) { input } else { node.operand_as_result(0)? };
    // A uint8 mean rounds halves up. The int8 pool rounds them away from zero, so uint8 needs its offset back.
    let (clamp, offset) = (node.clamp()?, if node.is_unsigned()? && kind == PoolKind::Average { 128 } else { 0 });
    if ty.element == I8 && offset == 0 {
        return node
            .give(Op::Pool(Pool { kind, window: Window { rows: window[1], columns: window[2] }, clamp }), &[input]);
    }
    if kind == PoolKind::Max {
        let max = node.pool(input, &window, Aggregate::Max)?;
        return node.each(&[max], |x| x[0].clamp(clamp.min, clamp.max));
    }
    let element = holding((window[1].size * window[2].size) as i64 * (1 << 16));
    let wide = node.map(&[input], |x| x[0].to(element) + offset)?;
    let sums = node.pool(wide, &window, Aggregate::SUM)?;
    let sums = node.source(sums);
    node.formula(&ty.with_shape(sums.ty.shape.clone()), |at| {
        let (sum, count) = (sums.read(at), taps_inside(&ty.shape, &window, at).to(element));
        let mean = (sum.abs() + &count / 2) / count;
        (sum.less_than(0).select(&-&mean, mean) - offset).clamp(clamp.min, clamp.max).to(ty.element)
    })
}
