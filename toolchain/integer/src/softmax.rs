//! Softmax on the int8 kernel, which works along rows.

use tinsmith_compose::Composer;
use tinsmith_graph::{Clamp, Element, Error, Op, Softmax, TensorType, ValueId};
use tinsmith_reference::scales;

use crate::Destination;

/// The type of the softmax kernel's results, which span 0 to 1.
pub fn softmax_result(element: Element) -> TensorType {
    TensorType::quantized(element, [], 0.5_f32.powi(8 * element.bytes() as i32), Clamp::of(element).min)
}

pub(crate) fn softmax<E: From<Error>>(
    composer: &mut Composer<E>,
    input: ValueId,
    axes: &[usize],
    beta: f32,
    to: Destination,
) -> Result<Option<ValueId>, E> {
    let ty = composer.ty(input).clone();
    let len: usize = axes.iter().map(|&axis| ty.shape[axis]).product();
    // A result with a scale of its own is requantized from 16 bits.
    let element = if to.has_quantization_of(&softmax_result(Element::I8)) { Element::I8 } else { Element::I16 };
    let softmax = ty.scale().and_then(|scale| scales::softmax(scale, beta));
    let Some(softmax) = softmax.filter(|_| len <= Softmax::LONGEST_ROW) else { return Ok(None) };

    let others = Vec::from_iter((0..ty.shape.len()).filter(|axis| !axes.contains(axis)));
    let order = [&others[..], axes].concat();
    let moved = composer.transpose(input, &order)?;
    let rows = composer.reshape(moved, others.iter().map(|&axis| ty.shape[axis]).chain([len]).collect())?;
    let shares = composer.apply(Op::Softmax(softmax), &[rows], &softmax_result(element))?;
    let Some(stored) = to.requantize(composer, shares)? else { return Ok(None) };
    let stored = composer.reshape(stored, composer.shape(moved))?;
    let mut back = Vec::from_iter(0..order.len());
    back.sort_by_key(|&axis| order[axis]);
    composer.transpose(stored, &back).map(Some)
}
