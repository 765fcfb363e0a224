//! Operators that move elements, or only change their shape. None of them rescales.

use tinsmith_graph::{Op, Slice, TensorType, ValueId};

use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::schema::Options;

/// The shape of `count` elements that a list of sizes asks for, where one size may be -1.
fn resolve_shape(node: &Node, sizes: &[i64], count: usize) -> Result<Vec<usize>> {
    let product = |shape: &[usize]| shape.iter().try_fold(1, |product: usize, &size| product.checked_mul(size));
    let mut shape: Vec<usize> = sizes.iter().map(|&size| usize::try_from(size).unwrap_or(0)).collect();
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        shape[open] = 1;
        shape[open] = product(&shape).and_then(|known| count.checked_div(known)).unwrap_or(0);
    }
    if product(&shape) == Some(count) {
        return Ok(shape);
    }
    Err(node.error(format!("shape {sizes:?} cannot hold the {count} elements that there are")))
}

/// As in TFLite Micro, the result's shape in the file comes first. `derive` serves where there is none.
fn result_shape(node: &Node, count: usize, derive: impl FnOnce() -> Result<Vec<usize>>) -> Result<Vec<usize>> {
    node.declared_shape().map_or_else(derive, |sizes| resolve_shape(node, &sizes, count))
}

pub(super) fn reshape_as_declared(node: &mut Node, value: ValueId, derived: Vec<usize>) -> Result<ValueId> {
    let shape = result_shape(node, node.importer.ty(value).element_count(), || Ok(derived))?;
    node.importer.reshape(value, shape)
}

fn change_shape(node: &mut Node, derive: fn(&Node, &TensorType) -> Result<Vec<usize>>) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let shape = result_shape(node, ty.element_count(), || derive(node, &ty))?;
    node.importer.apply(Op::Reshape, &[input], &node.result.with_shape(shape))
}

pub(super) fn reshape(node: &mut Node) -> Result<ValueId> {
    change_shape(node, |node, input| {
        let sizes = if node.has_operand(1) {
            node.integers(1)?
        } else {
            node.options(Options::Reshape)?.list::<i32>(0)?.into_iter().map(i64::from).collect()
        };
        resolve_shape(node, if sizes == [0] { &[] } else { &sizes }, input.element_count())
    })
}

pub(super) fn squeeze(node: &mut Node) -> Result<ValueId> {
    change_shape(node, |node, input| {
        let rank = input.shape.len();
        let listed = node.options(Options::Squeeze)?.list::<i32>(0)?;
        let axes = listed.into_iter().map(|axis| node.axis(axis.into(), rank)).collect::<Result<Vec<_>>>()?;
        let stays = |axis: &usize| if axes.is_empty() { input.shape[*axis] != 1 } else { !axes.contains(axis) };
        Ok((0..rank).filter(stays).map(|axis| input.shape[axis]).collect())
    })
}

pub(super) fn expand_dims(node: &mut Node) -> Result<ValueId> {
    change_shape(node, |node, input| {
        let [axis] = node.integers(1)?[..] else { return Err(node.error("there must be one new axis")) };
        let mut shape = input.shape.clone();
        shape.insert(node.axis(axis, shape.len() + 1)?, 1);
        Ok(shape)
    })
}

pub(super) fn pad(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let found = node.integers(1)?;
    let amounts: Vec<usize> = found.iter().filter_map(|&amount| amount.try_into().ok()).collect();
    if amounts.len() != found.len() || amounts.len() != 2 * ty.shape.len() {
        return Err(
            node.error(format!("paddings {found:?} must be two for each axis of {:?}, and not negative", ty.shape))
        );
    }
    node.apply(Op::Pad(amounts.as_chunks().0.iter().map(|&[before, after]| (before, after)).collect()), &[input])
}

pub(super) fn concatenation(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::Concatenation)?;
    if options.get::<i8>(1)? != 0 {
        return Err(node.error("a fused activation is not supported here"));
    }
    let mut parts = Vec::new();
    for position in 0..node.operand_count() {
        let (part, ty) = node.operand(position)?;
        if ty.quantization != node.result.quantization {
            return Err(
                node.error(format!("input {position} is {ty}, but must have the output's scale and zero point"))
            );
        }
        parts.push(part);
    }
    let axis = node.axis(options.get::<i32>(0)?.into(), node.importer.ty(parts[0]).shape.len())?;
    node.apply(Op::Concat(axis), &parts)
}

/// A constant operand with an entry for each of the input's axes. Entries past 32 bits are as good as infinite.
fn per_axis(node: &Node, position: usize, input: &TensorType) -> Result<Vec<i64>> {
    let entries = node.integers(position)?;
    if entries.len() != input.shape.len() {
        return Err(node.error(format!("{entries:?} must have an entry for each axis of {:?}", input.shape)));
    }
    Ok(entries.into_iter().map(|entry| entry.clamp(i32::MIN.into(), i32::MAX.into())).collect())
}

/// Takes `start`, `start + step` and so on up to but not including `end`, on each axis.
fn take(node: &mut Node, input: ValueId, ranges: impl Iterator<Item = [i64; 3]>) -> Result<ValueId> {
    let (mut slice, mut shape) = (Slice { starts: Vec::new(), steps: Vec::new() }, Vec::new());
    for (axis, [start, end, step]) in ranges.enumerate() {
        let distance = (end - start) * step.signum();
        if start < 0 || distance <= 0 {
            return Err(node.error(format!("on axis {axis}, {start} to {end} in steps of {step} selects no elements")));
        }
        let count = (distance as usize).div_ceil(step.unsigned_abs() as usize);
        slice.starts.push(start as usize);
        slice.steps.push(if count == 1 { 1 } else { step as isize });
        shape.push(count);
    }
    node.importer.apply(Op::Slice(slice), &[input], &node.result.with_shape(shape))
}

pub(super) fn slice(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let (starts, sizes) = (per_axis(node, 1, &ty)?, per_axis(node, 2, &ty)?);
    let end = |axis: usize| if sizes[axis] == -1 { ty.shape[axis] as i64 } else { starts[axis] + sizes[axis] };
    take(node, input, (0..ty.shape.len()).map(|axis| [starts[axis], end(axis), 1]))
}

pub(super) fn strided_slice(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::StridedSlice)?;
    if options.get::<i32>(2)? != 0 || options.get::<i32>(3)? != 0 || options.get::<u8>(5)? != 0 {
        return Err(node.error("ellipsis_mask, new_axis_mask and offset are not supported; spell out each axis"));
    }
    let (begin_mask, end_mask, shrink_mask): (i32, i32, i32) = (options.get(0)?, options.get(1)?, options.get(4)?);
    let has = |mask: i32, axis: usize| mask >> axis & 1 == 1;
    let (input, ty) = node.operand(0)?;
    let (begins, ends, steps) = (per_axis(node, 1, &ty)?, per_axis(node, 2, &ty)?, per_axis(node, 3, &ty)?);

    let range = |axis: usize| {
        let (len, step) = (ty.shape[axis] as i64, steps[axis]);
        let (first, past_last) = if step > 0 { (0, len) } else { (len - 1, -1) };
        let resolve = |at: i64| (if at < 0 { at + len } else { at }).clamp(first.min(past_last), first.max(past_last));
        let start = if has(begin_mask, axis) { first } else { resolve(begins[axis]) };
        let end = if has(end_mask, axis) { past_last } else { resolve(ends[axis]) };
        [start, if has(shrink_mask, axis) { start + 1 } else { end }, step]
    };
    let sliced = take(node, input, (0..ty.shape.len()).map(range))?;
    let kept = node.importer.ty(sliced).shape.iter().enumerate().filter(|(axis, _)| !has(shrink_mask, *axis));
    let shape = kept.map(|(_, &size)| size).collect();
    node.importer.reshape(sliced, shape)
}
