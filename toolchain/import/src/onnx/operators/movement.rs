//! Data movement whose positions are known at compile time.

use std::rc::Rc;

use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use crate::compose::{Padding, narrow};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::quantized::{self, Scaled, shortcuts};
use crate::onnx::value::Value;

pub(super) fn transpose(node: &mut Node) -> Result<Value> {
    let (value, ty) = (node.value(0)?, node.input_type(0)?);
    let rank = ty.shape.len();
    let order =
        node.ints("perm").map_or_else(|| Ok((0..rank).rev().collect()), |given| node.distinct_axes(&given, rank))?;
    if order.len() != rank {
        return Err(node.error(format!("{order:?} is not an order of {rank} axes")));
    }
    let Some(held) = value.held() else {
        return Ok(Value::Empty(ty.with_shape(Vec::from_iter(order.iter().map(|&axis| ty.shape[axis])))));
    };
    let stored = node.transpose(held, &order)?;
    // Weights with a scale for each channel are often transposed on their way to a product.
    if let Value::Scaled(scaled) = value {
        let axis = order.iter().position(|&axis| axis == scaled.axis).unwrap_or(0);
        return Ok(Value::Scaled(Rc::new(Scaled { stored, axis, ..(*scaled).clone() })));
    }
    shortcuts::commute(node, stored, move |composer, stored| composer.transpose(stored, &order))?;
    Ok(stored.into())
}

pub(super) fn concat(node: &mut Node) -> Result<Value> {
    if node.opset() >= 4 {
        node.required("axis")?;
    }
    let (mut parts, mut ty) = (node.values()?, node.input_type(0)?);
    parts.retain(|part| part.held().is_some());
    let Some(first) = parts.first() else {
        let axis = node.own_axis(1, ty.shape.len())?;
        ty.shape[axis] = node.values()?.iter().filter_map(|part| part.ty(node).shape.get(axis).copied()).sum();
        return Ok(Value::Empty(ty));
    };
    let axis = node.own_axis(1, first.ty(node).shape.len())?;
    let tensors = parts.iter().map(|part| part.tensor(node)).collect::<Result<Vec<_>>>()?;
    let joined = node.concat(&tensors, axis)?;
    shortcuts::concat(node, joined, &parts, axis);
    Ok(joined.into())
}

/// The size of each output on an axis of this length.
fn part_sizes(node: &mut Node, len: usize) -> Result<Vec<usize>> {
    let (count, given) = (node.proto.outputs.len().max(1), node.list("split", 1)?.filter(|given| !given.is_empty()));
    let outputs = format!("the node's {count} outputs");
    match (given, node.attribute("num_outputs").map(|stated| stated.integer)) {
        (Some(given), Some(stated)) => Err(node.contradiction("num_outputs", stated, format!("`split`, {given:?}"))),
        (_, Some(stated)) if stated != count as i64 => Err(node.contradiction("num_outputs", stated, outputs)),
        (Some(given), None) if given.len() != count => {
            Err(node.error(format!("`split` is {given:?}, which contradicts {outputs}")))
        }
        (Some(given), None) => given.into_iter().map(|size| node.at_least(0, "a part's size", size)).collect(),
        (None, None) if !len.is_multiple_of(count) => Err(node.error(format!(
            "an axis of {len} has no {count} equal parts, and neither `split` nor `num_outputs` is given"
        ))),
        (None, _) => {
            let most = len.div_ceil(count);
            Ok((0..count).map(|part| len.saturating_sub(part * most).min(most)).collect())
        }
    }
}

pub(super) fn split(node: &mut Node) -> Result<Vec<Value>> {
    let ty = node.input_type(0)?;
    let axis = node.own_axis(0, ty.shape.len())?;
    let (len, sizes) = (ty.shape[axis], part_sizes(node, ty.shape[axis])?);
    if sizes.iter().sum::<usize>() != len {
        return Err(node.error(format!("parts of sizes {sizes:?} do not make up an axis of {len}")));
    }
    let mut end = 0;
    let part = |size: usize| {
        let mut ty = ty.clone();
        (ty.shape[axis], end) = (size, end + size);
        Value::unless_empty(&ty, || node.input(0).and_then(|input| node.slice_axis(input, axis, end - size..end)))
    };
    sizes.into_iter().map(part).collect()
}

pub(super) fn slice(node: &mut Node) -> Result<Value> {
    let mut ty = node.input_type(0)?;
    let rank = ty.shape.len();
    let (Some(firsts), Some(ends)) = (node.list("starts", 1)?, node.list("ends", 2)?) else {
        return Err(node.error("`starts` or `ends` is missing"));
    };
    let count = firsts.len();
    let axes = node.list("axes", 3)?.filter(|axes| !axes.is_empty()).unwrap_or_else(|| (0..count as i64).collect());
    let strides = node.list("steps", 4)?.filter(|steps| !steps.is_empty()).unwrap_or_else(|| vec![1; count]);
    if [ends.len(), axes.len(), strides.len()] != [count; 3] || strides.contains(&0) {
        return Err(node.error("there must be as many starts, ends, axes and steps, and no step of 0"));
    }
    let (mut starts, mut steps) = (vec![0; rank], vec![1; rank]);
    for (at, axis) in node.distinct_axes(&axes, rank)?.into_iter().enumerate() {
        let len = ty.shape[axis] as i64;
        let step = strides[at].clamp(-len.max(1), len.max(1));
        let [start, end] = [firsts[at], ends[at]].map(|bound| if bound < 0 { bound + len } else { bound });
        let (start, end) = if step > 0 {
            (start.clamp(0, len), end.clamp(0, len))
        } else {
            (start.max(0).min(len - 1), end.clamp(-1, len - 1))
        };
        ty.shape[axis] = (((end - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
        (starts[axis], steps[axis]) = (start as usize, step as isize);
    }
    Value::unless_empty(&ty, || node.input(0).and_then(|input| node.slice(input, &starts, &steps, &ty.shape)))
}

pub(super) fn expand(node: &mut Node) -> Result<Value> {
    let (ty, sizes) = (node.input_type(0)?, node.known_integers(1)?);
    let wanted = node.checked_type(ty.element, &sizes)?;
    let ty = ty.with_shape(node.broadcast_shape([&ty.shape[..], &wanted.shape])?);
    Value::unless_empty(&ty, || node.input(0).and_then(|input| node.broadcast_to(input, &ty.shape)))
}

pub(super) fn tile(node: &mut Node) -> Result<Value> {
    let (ty, given) = (node.input_type(0)?, node.known_integers(1)?);
    let repeats = given.iter().map(|&times| node.at_least(0, "a repeat", times)).collect::<Result<Vec<_>>>()?;
    let sizes: Vec<i64> = ty.shape.iter().zip(given).map(|(&len, times)| len as i64 * times).collect();
    let ty = node.checked_type(ty.element, &sizes)?;
    Value::unless_empty(&ty, || node.input(0).and_then(|input| node.tile(input, &repeats)))
}

pub(super) fn pad(node: &mut Node) -> Result<Value> {
    let (value, rank) = (node.value(0)?, node.input_type(0)?.shape.len());
    let given = node.list("pads", 1)?.unwrap_or_default();
    let axes = node.list("axes", 3)?.map_or_else(|| Ok((0..rank).collect()), |axes| node.distinct_axes(&axes, rank))?;
    if given.len() != 2 * axes.len() {
        return Err(
            node.error(format!("the pads are {given:?}, but there must be two for each of {} axes", axes.len()))
        );
    }
    let mut amounts = vec![(0, 0); rank];
    axes.iter().enumerate().for_each(|(at, &axis)| amounts[axis] = (given[at], given[axes.len() + at]));

    let filler = match node.float("value", 0.0) {
        0.0 => node.optional(2)?,
        number => Some(node.floats([number])?),
    };
    let is_zero =
        |filler: ValueId| node.graph().constant(filler).is_some_and(|known| known.words().all(|word| word == 0));
    let filler = filler.filter(|&filler| !is_zero(filler));
    let others = [("edge", Padding::Edge), ("reflect", Padding::Reflect), ("wrap", Padding::Wrap)];
    let padding = node.choice("mode", [("constant", Padding::Constant(filler))].into_iter().chain(others))?;
    let stored = quantized::as_int8(node, &value).filter(|_| filler.is_none()).map(|(stored, _)| stored);
    let mut padded = stored.map_or_else(|| node.input(0), Ok)?;
    // Negative padding is applied first, so that removed elements are neither reflected nor wrapped around.
    for part in [i64::min, i64::max] {
        let amounts = Vec::from_iter(amounts.iter().map(|&(before, after)| (part(before, 0), part(after, 0))));
        padded = node.pad(padded, &amounts, &padding)?;
    }
    Ok(if stored.is_some() { value.moved_to(node, padded.into()) } else { padded.into() })
}

/// The side of a block, and whether a block's elements are next to each other among the channels.
fn blocks(node: &Node) -> Result<(usize, bool)> {
    let side = node.at_least(1, "blocksize", node.required("blocksize")?.integer)?;
    Ok((side, node.choice("mode", [("DCR", false), ("CRD", true)])?))
}

fn rearrange(node: &mut Node, apart: [usize; 6], order: [usize; 6], shape: [usize; 4]) -> Result<ValueId> {
    let input = node.input(0)?;
    let apart = node.reshape(input, apart.into())?;
    let moved = node.transpose(apart, &order)?;
    node.reshape(moved, shape.into())
}

pub(super) fn depth_to_space(node: &mut Node) -> Result<ValueId> {
    let ([batch, depth, rows, columns], (side, are_adjacent)) = (node.sizes(0)?, blocks(node)?);
    let channels = depth / (side * side);
    let shape = [batch, channels, rows * side, columns * side];
    if are_adjacent {
        rearrange(node, [batch, channels, side, side, rows, columns], [0, 1, 4, 2, 5, 3], shape)
    } else {
        rearrange(node, [batch, side, side, channels, rows, columns], [0, 3, 4, 1, 5, 2], shape)
    }
}

pub(super) fn space_to_depth(node: &mut Node) -> Result<ValueId> {
    let ([batch, channels, height, width], (side, are_adjacent)) = (node.sizes(0)?, blocks(node)?);
    let (rows, columns, depth) = (height / side, width / side, channels.saturating_mul(side * side));
    let order = if are_adjacent { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    rearrange(node, [batch, channels, rows, side, columns, side], order, [batch, depth, rows, columns])
}

pub(super) fn trilu(node: &mut Node) -> Result<ValueId> {
    let (input, is_upper) = (node.input(0)?, node.flag("upper", true));
    let (diagonal, source) = (node.scalar(1)?.map_or(Scalar::int(0), |k| narrow(&k)), node.source(input));
    let row = node.axis(-2, source.ty.shape.len())?;
    node.formula(&source.ty, |at| {
        let above = &at[row + 1] - &at[row];
        let is_kept = if is_upper { above.at_least(diagonal) } else { above.at_most(diagonal) };
        is_kept.select(&source.read(at), 0)
    })
}
