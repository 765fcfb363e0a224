//! Offers the integer forms of operators that have no weights. Each is given the float32 result that it stands for.

use tinsmith_graph::{Element, ValueId};
use tinsmith_integer::{self as integer, Destination};

use super::{Shortcut, as_int8};
use crate::compose::Composer;
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

/// A sum of this many products of int8 values, each less its zero point, fits an int32.
const MAX_DEPTH: usize = i32::MAX as usize / (255 * 255);

fn int8_operand(node: &Node, index: usize) -> Option<(ValueId, f32)> {
    as_int8(node, node.operands.get(index)?.as_ref()?)
}

/// An int8 tensor minus its zero point, as int32.
fn centred(composer: &mut Composer, stored: ValueId) -> Result<ValueId> {
    let zero_point = composer.ty(stored).zero_point();
    composer.map(&[stored], |x| x[0].to(Element::I32) - zero_point)
}

/// Offers a form of the first operand, if that is int8.
pub(in crate::onnx) fn unary(
    node: &mut Node,
    real: ValueId,
    form: impl Fn(&mut Composer, ValueId, Destination) -> Result<Option<ValueId>> + 'static,
) {
    if let Some((stored, _)) = int8_operand(node, 0) {
        node.offer(real, move |composer, to| form(composer, stored, to));
    }
}

/// Offers a shortcut that fuses the clamp into the kernel before it.
pub(in crate::onnx) fn clamp(node: &mut Node, real: ValueId, bounds: [f32; 2]) -> Result<()> {
    if let Some(inner) = node.shortcut(&node.value(0)?) {
        node.offer(real, move |composer, to| {
            Ok(inner(composer, to.bounded(bounds))?.inspect(|&stored| composer.note_fused_into(stored)))
        });
    }
    Ok(())
}

/// Offers a shortcut for an operator that commutes with quantization, such as a data movement or a maximum.
pub(in crate::onnx) fn commute(
    node: &mut Node,
    real: ValueId,
    apply: impl Fn(&mut Composer, ValueId) -> Result<ValueId> + 'static,
) -> Result<()> {
    if let Some(inner) = node.shortcut(&node.value(0)?) {
        node.offer(real, move |composer, to| inner(composer, to)?.map(|stored| apply(composer, stored)).transpose());
    }
    Ok(())
}

pub(in crate::onnx) fn add(node: &mut Node, real: ValueId) {
    if let (Some((a, _)), Some((b, _))) = (int8_operand(node, 0), int8_operand(node, 1)) {
        node.offer(real, move |composer, to| integer::addition(composer, [a, b], to));
    }
}

/// Offers an integer form for sums of `depth` products of the first two operands, if those fit an int32. `multiply` is
/// given the operands as int8.
pub(in crate::onnx) fn bilinear(
    node: &mut Node,
    real: ValueId,
    depth: usize,
    multiply: impl FnOnce(&mut Composer, ValueId, ValueId) -> Result<ValueId>,
) -> Result<()> {
    let (Some((a, a_scale)), Some((b, b_scale))) = (int8_operand(node, 0), int8_operand(node, 1)) else {
        return Ok(());
    };
    if depth > MAX_DEPTH {
        return Ok(());
    }
    let counts = multiply(node, a, b)?;
    let step = f64::from(a_scale) * f64::from(b_scale);
    node.offer(real, move |composer, to| to.store_counts(composer, counts, step, i32::MAX.into()));
    Ok(())
}

/// As [`bilinear`], for a matrix product. If the tuned kernel takes it, its sums need no tensor.
pub(in crate::onnx) fn matmul(
    node: &mut Node,
    real: ValueId,
    depth: usize,
    multiply: impl FnOnce(&mut Composer, ValueId, ValueId) -> Result<ValueId>,
) -> Result<()> {
    if let (Some((a, _)), Some((b, _))) = (int8_operand(node, 0), int8_operand(node, 1))
        && depth <= MAX_DEPTH
        && node.can_pack(a, b)
    {
        node.offer(real, move |composer, to| integer::matmul(composer, [a, b], to));
        return Ok(());
    }
    bilinear(node, real, depth, multiply)
}

pub(in crate::onnx) fn multiply(node: &mut Node, real: ValueId) -> Result<()> {
    bilinear(node, real, 1, |composer, a, b| {
        let factors = [centred(composer, a)?, centred(composer, b)?];
        composer.map(&factors, |x| &x[0] * &x[1])
    })
}

pub(in crate::onnx) fn concat(node: &mut Node, real: ValueId, parts: &[Value], axis: usize) {
    let Some(parts) = parts.iter().map(|part| node.shortcut(part)).collect::<Option<Vec<Shortcut>>>() else { return };
    node.offer(real, move |composer, to| {
        let parts = parts.iter().map(|part| part(composer, to)).collect::<Result<Option<Vec<_>>>>()?;
        parts.map(|parts| composer.concat(&parts, axis)).transpose()
    });
}
