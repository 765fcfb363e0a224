//! Operators that move elements to places that are known at compile time.

use tinsmith_graph::Element::{F32, I8, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{TensorType, ValueId};

use super::slices::dynamic_concatenation;
use super::window::image_shape;
use super::{ANY, NUMBERS};
use crate::compose::{Padding, narrow};
use crate::error::Result;
use crate::tflite::importer::Binding;
use crate::tflite::node::Node;
use crate::tflite::rule::{MANY, Rule, rule, rule_of_many};

const BLOCKS: &str = "f32 i8 u8 i32 i64";

pub(super) const RULES: &[Rule] = &[
    rule("BATCH_TO_SPACE_ND", 3..=3, NUMBERS, batch_to_space),
    rule("CONCATENATION", 1..=MANY, ANY, concatenation).data(&[]).note("No fused activation."),
    rule("DEPTH_TO_SPACE", 1..=1, BLOCKS, depth_to_space),
    rule("MIRROR_PAD", 2..=2, NUMBERS, mirror_pad),
    rule("PACK", 1..=MANY, NUMBERS, pack).data(&[]),
    rule("PAD", 2..=3, NUMBERS, pad),
    rule("PADV2", 2..=3, NUMBERS, pad),
    rule("REVERSE_V2", 2..=2, ANY, reverse),
    rule("SPACE_TO_BATCH_ND", 3..=3, NUMBERS, space_to_batch),
    rule("SPACE_TO_DEPTH", 1..=1, BLOCKS, space_to_depth),
    rule_of_many("SPLIT", 2..=2, NUMBERS, split).data(&[1]),
    rule_of_many("SPLIT_V", 3..=3, NUMBERS, split_v),
    rule("TILE", 2..=2, ANY, tile).beyond_micro(),
    rule("TRANSPOSE", 2..=2, ANY, transpose),
    rule_of_many("UNPACK", 1..=1, "f32 i8 u8 i16 i32 bool", unpack),
];

/// The first operand in the result's quantization, and its shape.
fn input_as_result(node: &mut Node) -> Result<(ValueId, Vec<usize>)> {
    let input = node.operand_as_result(0)?;
    Ok((input, node.shape(input)))
}

/// A constant operand of `(before, after)` pairs.
fn amounts(node: &Node, position: usize, count: usize) -> Result<Vec<(i64, i64)>> {
    let found = node.integers(position)?;
    if found.len() != 2 * count || found.iter().any(|&amount| !(0..1 << 31).contains(&amount)) {
        return Err(node.error(format!("paddings {found:?} must be two for each of {count} axes, and not negative")));
    }
    Ok(found.as_chunks().0.iter().map(|&[before, after]| (before, after)).collect())
}

fn pad(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = input_as_result(node)?;
    let filler = node.has_operand(2).then(|| node.operand_as_result(2)).transpose()?;
    let filler = filler.map(|filler| node.reshape(filler, Vec::new())).transpose()?;
    if node.is_known(1)? {
        let amounts = amounts(node, 1, shape.len())?;
        return node.pad(input, &amounts, &Padding::Constant(filler));
    }
    let (amounts, result) = (node.operand(1)?.0, node.result.with_shape(node.fixed_shape(0)?));
    let [source, amounts] = [input, amounts].map(|value| node.source(value));
    let outside =
        filler.map_or(Scalar::of(result.element, result.zero_point()), |filler| node.source(filler).read(&[]));
    node.formula(&result, |at| {
        let moved = |(axis, at): (usize, &Scalar)| at - narrow(&amounts.read(&[axis, 0].map(Scalar::int)));
        let from: Vec<Scalar> = at.iter().enumerate().map(moved).collect();
        source.contains(&from).select(&source.read(&from), outside)
    })
}

fn mirror_pad(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = input_as_result(node)?;
    let padding = match node.int_attribute("mode")? {
        0 => Padding::Reflect,
        1 => Padding::Symmetric,
        other => return Err(node.error(format!("mode number {other} is neither REFLECT nor SYMMETRIC"))),
    };
    let amounts = amounts(node, 1, shape.len())?;
    node.pad(input, &amounts, &padding)
}

fn concatenation(node: &mut Node) -> Result<ValueId> {
    let axis = node.int_attribute("axis")?.into();
    if let Some(updated) = dynamic_concatenation(node, axis)? {
        return Ok(updated);
    }
    let mut parts = Vec::new();
    for position in 0..node.operand_count() {
        let described = node.described(position)?;
        if node.is_empty(&described) {
            continue;
        }
        let (part, ty) = node.operand(position)?;
        let is_rescaled = ty.quantization != node.result.quantization && node.is_unsigned()?;
        parts.push(if is_rescaled { rescale_unsigned(node, part, &ty)? } else { node.operand_as_result(position)? });
    }
    let axis = node.axis(axis, parts.first().map_or(0, |&first| node.ty(first).shape.len()))?;
    node.concat(&parts, axis)
}

/// LiteRT rescales the parts of a uint8 concatenation in float32.
fn rescale_unsigned(node: &mut Node, part: ValueId, ty: &TensorType) -> Result<ValueId> {
    let (scale, zero_point) = (node.scale(ty)? * (1.0 / node.result_scale()?), node.result.zero_point());
    let offset = -(ty.zero_point() + 128) as f32 * scale;
    let steps = |x: &Scalar| ((x.to(F32) + 128.0) * scale + offset).round_away().clamp(-512.0, 512.0).to(I32);
    node.each(&[part], |x| (steps(&x[0]) + zero_point).clamp(-128, 127).to(I8))
}

fn pack(node: &mut Node) -> Result<ValueId> {
    let count = node.operand_count();
    node.check_count("values_count", count, "inputs")?;
    let parts = (0..count).map(|position| node.operand_as_result(position)).collect::<Result<Vec<_>>>()?;
    let axis = node.axis(node.int_attribute("axis")?.into(), node.ty(parts[0]).shape.len() + 1)?;
    node.stack(&parts, axis)
}

fn bindings(values: Vec<ValueId>) -> Vec<Binding> {
    values.into_iter().map(Binding::Value).collect()
}

fn unpack(node: &mut Node) -> Result<Vec<Binding>> {
    let ((input, ty), count) = (node.operand(0)?, node.outputs.len());
    node.check_count("num", count, "outputs")?;
    let axis = node.axis(node.int_attribute("axis")?.into(), ty.shape.len())?;
    let parts = node.split(input, axis, &vec![1; count])?;
    parts.into_iter().map(|part| node.remove_axes(part, &[axis])).collect::<Result<_>>().map(bindings)
}

fn split(node: &mut Node) -> Result<Vec<Binding>> {
    let ((input, ty), count) = (node.operand(1)?, node.outputs.len());
    node.check_count("num_splits", count, "outputs")?;
    let axis = node.axis_operand(0, ty.shape.len())?;
    node.split(input, axis, &vec![ty.shape[axis] / count.max(1); count]).map(bindings)
}

fn split_v(node: &mut Node) -> Result<Vec<Binding>> {
    let (input, ty) = node.operand(0)?;
    node.check_count("num_splits", node.outputs.len(), "outputs")?;
    let axis = node.axis_operand(2, ty.shape.len())?;
    let sizes: Vec<usize> = if node.is_known(1)? {
        let sizes = node.integers(1)?;
        let rest = sizes.iter().fold(ty.shape[axis] as i64, |rest, &size| rest.saturating_sub(size.max(0)));
        sizes.into_iter().map(|size| usize::try_from(if size == -1 { rest } else { size }).unwrap_or(0)).collect()
    } else {
        let size = |position| Ok(node.fixed_shape(position)?.get(axis).copied().unwrap_or(0));
        (0..node.outputs.len()).map(size).collect::<Result<_>>()?
    };
    let filled = Vec::from_iter(sizes.iter().copied().filter(|&size| size > 0));
    let mut parts = node.split(input, axis, &filled)?.into_iter().map(Binding::Value);
    Ok(sizes.iter().map(|&size| (size > 0).then(|| parts.next()).flatten().unwrap_or(Binding::Empty)).collect())
}

fn axes(node: &Node, rank: usize) -> Result<Vec<usize>> {
    node.integers(1)?.into_iter().map(|axis| node.axis(axis, rank)).collect()
}

fn reverse(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let axes = axes(node, ty.shape.len())?;
    node.reverse(input, &axes)
}

fn transpose(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let order = axes(node, ty.shape.len())?;
    node.transpose(input, &order)
}

fn tile(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let repeats = match node.is_known(1)? {
        true => node.counts(1)?,
        false => node.fixed_shape(0)?.iter().zip(&ty.shape).map(|(len, own)| len / own).collect(),
    };
    node.tile(input, &repeats)
}

/// Reshapes, transposes and reshapes again.
fn shuffle(node: &mut Node, input: ValueId, apart: Vec<usize>, order: &[usize], joined: Vec<usize>) -> Result<ValueId> {
    let apart = node.reshape(input, apart)?;
    let moved = node.transpose(apart, order)?;
    node.reshape(moved, joined)
}

fn block_size(node: &Node) -> Result<usize> {
    let size = node.int_attribute("block_size")?;
    Some(size as usize)
        .filter(|_| (1..1 << 14).contains(&size))
        .ok_or_else(|| node.error(format!("{size} is not a block size")))
}

fn depth_to_space(node: &mut Node) -> Result<ValueId> {
    let ((input, ty), block) = (node.operand(0)?, block_size(node)?);
    let [batch, height, width, channels] = image_shape(node, &ty.shape)?;
    let depth = channels / block / block;
    shuffle(
        node,
        input,
        vec![batch, height, width, block, block, depth],
        &[0, 1, 3, 2, 4, 5],
        vec![batch, height * block, width * block, depth],
    )
}

fn space_to_depth(node: &mut Node) -> Result<ValueId> {
    let ((input, ty), block) = (node.operand(0)?, block_size(node)?);
    let [batch, height, width, depth] = image_shape(node, &ty.shape)?;
    let (rows, columns) = (height / block, width / block);
    shuffle(
        node,
        input,
        vec![batch, rows, block, columns, block, depth],
        &[0, 1, 3, 2, 4, 5],
        vec![batch, rows, columns, block * block * depth],
    )
}

/// What is added before and after each axis.
type Amounts = Vec<(i64, i64)>;

/// The block's sizes on the axes between the first and the last, and an amount for every axis.
fn blocks(node: &Node, rank: usize) -> Result<(Vec<usize>, Amounts)> {
    let block = node.counts(1)?;
    if !(3..=4).contains(&rank) || block.len() != rank - 2 || block.iter().any(|size| !(1..1 << 14).contains(size)) {
        return Err(node.error(format!("block {block:?} does not suit an input of {rank} axes")));
    }
    Ok((block, [vec![(0, 0)], amounts(node, 2, rank - 2)?, vec![(0, 0)]].concat()))
}

fn space_to_batch(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = input_as_result(node)?;
    let (block, amounts) = blocks(node, shape.len())?;
    let padded = node.pad(input, &amounts, &Padding::Constant(None))?;
    let (count, shape) = (block.len(), node.shape(padded));
    let outer: Vec<usize> = shape[1..].iter().zip(&block).map(|(len, size)| len / size).collect();
    let apart = [shape[0]]
        .into_iter()
        .chain(outer.iter().zip(&block).flat_map(|(&len, &size)| [len, size]))
        .chain([shape[count + 1]]);
    let order = (1..=count).map(|axis| 2 * axis).chain([0]).chain((0..=count).map(|axis| 2 * axis + 1));
    let joined = [&[shape[0] * block.iter().product::<usize>()], &outer[..], &shape[count + 1..]].concat();
    shuffle(node, padded, apart.collect(), &Vec::from_iter(order), joined)
}

fn batch_to_space(node: &mut Node) -> Result<ValueId> {
    let (input, shape) = input_as_result(node)?;
    let (block, amounts) = blocks(node, shape.len())?;
    let (count, batch) = (block.len(), shape[0] / block.iter().product::<usize>());
    let order = [count].into_iter().chain((0..count).flat_map(|axis| [count + 1 + axis, axis])).chain([2 * count + 1]);
    let joined = [batch]
        .into_iter()
        .chain(shape[1..].iter().zip(&block).map(|(len, size)| len * size))
        .chain([shape[count + 1]]);
    let whole =
        shuffle(node, input, [&block, &[batch][..], &shape[1..]].concat(), &Vec::from_iter(order), joined.collect())?;
    node.pad(whole, &Vec::from_iter(amounts.into_iter().map(|(before, after)| (-before, -after))), &Padding::Edge)
}
