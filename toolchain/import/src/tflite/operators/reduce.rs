//! Pools, the mean and softmax.

use std::collections::BTreeSet;

use tinsmith_graph::{Axis, Element, Op, Pool, PoolKind, Reduce, ReduceKind, ValueId, Window};
use tinsmith_reference::scales;

use super::movement::reshape_as_declared;
use super::window::window;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::schema::Options;

pub(super) fn average_pool(node: &mut Node) -> Result<ValueId> {
    pool(node, PoolKind::Average)
}

pub(super) fn max_pool(node: &mut Node) -> Result<ValueId> {
    pool(node, PoolKind::Max)
}

fn pool(node: &mut Node, kind: PoolKind) -> Result<ValueId> {
    const SCALE_TOLERANCE: f64 = 1e-6;
    let options = node.options(Options::Pool2d)?;
    let (input, ty) = node.operand(0)?;
    let [from, to] = [node.scale(&ty)?, node.scale(&node.result)?];
    let [from_zero, to_zero] = [ty.zero_point(), node.result.zero_point()];
    if f64::from((from - to).abs()) > SCALE_TOLERANCE || from_zero != to_zero {
        return Err(node.error(format!(
            "the input has scale {from} and zero point {from_zero}, and the output {to} and {to_zero}, but \
             they must agree"
        )));
    }
    let size = [options.get::<i32>(4)?, options.get(3)?].map(i64::from);
    let Window { rows, columns } = window(node, &ty, options, size, [1, 1])?;
    let window = Window { rows: trimmed(rows, ty.shape[1]), columns: trimmed(columns, ty.shape[2]) };
    let pool = Pool { kind, window, clamp: node.clamp(options.get(5)?)? };
    node.apply(Op::Pool(pool), &[input])
}

/// Drops the taps that fall in the padding wherever the window is, since a pool ignores them.
fn trimmed(axis: Axis, input_len: usize) -> Axis {
    let travel = axis.output_len(input_len).saturating_sub(1) * axis.stride;
    let (pad_before, pad_after) = (axis.pad_before.min(travel), axis.pad_after.min(travel));
    let size = axis.size - (axis.pad_before - pad_before) - (axis.pad_after - pad_after);
    Axis { size, pad_before, pad_after, ..axis }
}

pub(super) fn mean(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let rank = ty.shape.len();
    let axes: BTreeSet<usize> =
        node.integers(1)?.into_iter().map(|axis| node.axis(axis, rank)).collect::<Result<_>>()?;
    let scale = node.scale(&ty)?;
    let count = axes.iter().map(|&axis| ty.shape[axis]).product();
    let multiplier =
        scales::mean(scale, node.scale(&node.result)?, count).ok_or_else(|| node.scales_error(&[scale]))?;
    let reduce = Reduce { kind: ReduceKind::Sum(multiplier), axes: axes.iter().copied().collect() };
    let mean = node.apply(Op::Reduce(reduce), &[input])?;

    let keeps_axes = node.options(Options::Reducer)?.get::<u8>(0)? != 0;
    let kept = (0..rank).filter(|axis| keeps_axes || !axes.contains(axis));
    let shape = kept.map(|axis| node.importer.ty(mean).shape[axis]).collect();
    reshape_as_declared(node, mean, shape)
}

pub(super) fn softmax(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let (steps, tolerance) = if node.result.element == Element::I8 { (256.0, 0.0) } else { (65536.0, 0.001) };
    let output_scale = node.scale(&node.result)?;
    if (output_scale * steps - 1.0).abs() > tolerance {
        return Err(node.error(format!("the output's scale is {output_scale}, but must be 1/{steps}")));
    }
    let (scale, beta): (f32, f32) = (node.scale(&ty)?, node.options(Options::Softmax)?.get(0)?);
    let softmax = scales::softmax(scale, beta)
        .ok_or_else(|| node.error(format!("beta {beta} times the input's scale {scale} must be above 2^-26")))?;
    node.apply(Op::Softmax(softmax), &[input])
}
