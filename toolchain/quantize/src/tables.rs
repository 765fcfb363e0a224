//! Tables of int16 that are interpolated linearly, and the one that gives `tanh` and the logistic function.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Tensor, TensorType};

use super::encoding::Encoding;
use super::fixed::Fixed;

/// A table has an entry at every `2^SEGMENT_BITS` steps of its int16 argument.
pub(super) const SEGMENT_BITS: i32 = 7;

/// The curve's argument spans -16 to 16, beyond which its int16 values no longer change.
const ARGUMENT: Encoding = Encoding { element: Element::I16, scale: 1.0 / 2048.0, zero_point: 0 };

/// The curve's entry for 1.
const ONE: i32 = i16::MAX as i32;

/// The stored arguments that have entries.
pub(super) fn knots() -> impl Iterator<Item = i32> {
    (i32::from(i16::MIN)..=1 << 15).step_by(1 << SEGMENT_BITS)
}

/// A table's value at a stored int16, as an int32.
pub(super) fn interpolate(table: &Source, argument: &Scalar) -> Scalar {
    let argument = argument.to(Element::I32);
    let segment = (&argument >> SEGMENT_BITS) + (1 << (15 - SEGMENT_BITS));
    let [low, high] = [0, 1].map(|ahead| table.read(&[&segment + ahead]).to(Element::I32));
    let rise = (high - &low) * (argument & ((1 << SEGMENT_BITS) - 1));
    low + (rise >> SEGMENT_BITS)
}

pub(super) fn curve_type() -> TensorType {
    TensorType::plain(Element::I16, [knots().count()])
}

/// The table of `tanh(x / 2)`, which all of a model's formulas share.
pub(super) fn curve() -> Tensor {
    let entry = |knot: i32| ((f64::from(ARGUMENT.decode(knot)) / 2.0).tanh() * f64::from(ONE)).round() as i32;
    Tensor::from_integers(curve_type(), knots().map(entry))
}

pub(super) fn tanh(curve: &Source, x: &Fixed) -> Option<Fixed> {
    let doubled = Fixed { scale: 2.0 * x.scale, ..x.clone() };
    Some(Fixed { steps: interpolate(curve, &doubled.store(ARGUMENT)?), scale: 1.0 / f64::from(ONE), bound: ONE.into() })
}

pub(super) fn logistic(curve: &Source, x: &Fixed) -> Option<Fixed> {
    let steps = (interpolate(curve, &x.store(ARGUMENT)?) + ONE) >> 1;
    Some(Fixed { steps, scale: 1.0 / f64::from(ONE), bound: ONE.into() })
}
