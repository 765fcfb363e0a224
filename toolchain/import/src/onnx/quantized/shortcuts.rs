//! The integer forms of operators that have no weights. Each is given the float32 result that it stands for.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::limits::MAX_SUMMED_ELEMENTS;
use tinsmith_graph::{Clamp, Element, Op, TensorType, ValueId};
use tinsmith_reference::{fixed, scales};

use super::{Shortcut, as_int8};
use crate::compose::Composer;
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

fn int8_operand(node: &Node, index: usize) -> Option<(ValueId, f32)> {
    as_int8(node, node.operands.get(index)?.as_ref()?)
}

/// An int8 tensor minus its zero point, as int32.
fn centred(composer: &mut Composer, stored: ValueId) -> Result<ValueId> {
    let zero_point = composer.ty(stored).zero_point();
    composer.map(&[stored], |x| x[0].to(Element::I32) - zero_point)
}

/// Offers a shortcut for `real`, which equals `counts * step`.
fn offer_counts(node: &mut Node, real: ValueId, counts: ValueId, step: f64) {
    node.offer(real, move |composer, to| {
        let multiplier = fixed::multiplier(step / f64::from(to.scale));
        multiplier.map(|by| composer.map_to(&to.ty(), &[counts], |x| to.store_product(&x[0], by))).transpose()
    });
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
    let (Some((a, a_scale)), Some((b, b_scale))) = (int8_operand(node, 0), int8_operand(node, 1)) else { return };
    let rank = node.ty(real).shape.len();
    node.offer(real, move |composer, to| {
        let Some(add) = scales::add([a_scale, b_scale], to.scale, to.clamp) else { return Ok(None) };
        let [a, b] = [a, b].map(|id| {
            let shape = composer.shape(id);
            composer.reshape(id, [vec![1; rank - shape.len()], shape].concat())
        });
        composer.apply(Op::Add(add), &[a?, b?], &to.ty()).map(Some)
    });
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
    if depth > i32::MAX as usize / (255 * 255) {
        return Ok(());
    }
    let counts = multiply(node, a, b)?;
    offer_counts(node, real, counts, f64::from(a_scale) * f64::from(b_scale));
    Ok(())
}

pub(in crate::onnx) fn multiply(node: &mut Node, real: ValueId) -> Result<()> {
    bilinear(node, real, 1, |composer, a, b| {
        let factors = [centred(composer, a)?, centred(composer, b)?];
        composer.map(&factors, |x| &x[0] * &x[1])
    })
}

/// Offers a shortcut for means of `count` elements of the first operand.
pub(in crate::onnx) fn average(
    node: &mut Node,
    real: ValueId,
    count: usize,
    sum: impl FnOnce(&mut Composer, ValueId) -> Result<ValueId>,
) -> Result<()> {
    let Some((stored, scale)) = int8_operand(node, 0).filter(|_| count <= MAX_SUMMED_ELEMENTS) else { return Ok(()) };
    let terms = centred(node, stored)?;
    let sums = sum(node, terms)?;
    offer_counts(node, real, sums, f64::from(scale) / count as f64);
    Ok(())
}

pub(in crate::onnx) fn concat(node: &mut Node, real: ValueId, parts: &[Value], axis: usize) {
    let Some(parts) = parts.iter().map(|part| node.shortcut(part)).collect::<Option<Vec<Shortcut>>>() else { return };
    node.offer(real, move |composer, to| {
        let parts = parts.iter().map(|part| part(composer, to)).collect::<Result<Option<Vec<_>>>>()?;
        parts.map(|parts| composer.concat(&parts, axis)).transpose()
    });
}

/// Offers a shortcut for a softmax along one axis. The kernel's output has a scale of 2^-8, or of 2^-16 if it must be
/// requantized to another encoding.
pub(in crate::onnx) fn softmax(node: &mut Node, real: ValueId, axis: usize) {
    const FINE: f64 = 1.0 / 65536.0;
    /// The kernel's sum of a longer row could overflow.
    const LONGEST_ROW: usize = 4095;
    let shape = node.shape(real);
    let Some((stored, scale)) = int8_operand(node, 0).filter(|_| shape[axis] <= LONGEST_ROW) else { return };
    node.offer(real, move |composer, to| {
        let (Some(softmax), Some(by)) = (scales::softmax(scale, 1.0), fixed::multiplier(FINE / f64::from(to.scale)))
        else {
            return Ok(None);
        };
        let rows = composer.move_axis(stored, axis, shape.len() - 1)?;
        let result = if (to.scale, to.zero_point, to.clamp) == (1.0 / 256.0, -128, Clamp::INT8) {
            composer.apply(Op::Softmax(softmax), &[rows], &to.ty())?
        } else {
            let like = TensorType::quantized(Element::I16, [], FINE as f32, i16::MIN.into());
            let fine = composer.apply(Op::Softmax(softmax), &[rows], &like)?;
            let steps = |x: &Scalar| x.to(Element::I32) - like.zero_point();
            composer.map_to(&to.ty(), &[fine], |x| to.store_product(&steps(&x[0]), by))?
        };
        composer.move_axis(result, shape.len() - 1, axis).map(Some)
    });
}
