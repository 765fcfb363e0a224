//! Keeps a value's meaning when it becomes a tensor of another scale or zero point.
//!
//! The runtimes copy stored numbers through moves, subgraphs and variables, whatever the two quantizations are.

use tinsmith_graph::Element::{I8, I16};
use tinsmith_graph::{TensorType, ValueId};
use tinsmith_reference::fixed;

use super::Importer;
use crate::error::Result;
use crate::tflite::quantized::{centred, quotient, stored};
use crate::tflite::rescale::{bound, multiplied};

/// If copying errs by fewer quantization steps than this, the result is at most one step from the correctly rounded
/// one.
const COPY_ERROR: f64 = 1.5;
/// With a factor this large, every number but 0 saturates.
const SATURATING_FACTOR: f64 = 131_072.0;

/// The scale of a tensor whose integers stand for real numbers.
pub(in crate::tflite) fn real_scale(ty: &TensorType) -> Option<f32> {
    ty.scale().filter(|scale| matches!(ty.element, I8 | I16) && scale.is_finite() && *scale > 0.0)
}

/// Whether stored numbers keep their meaning, to within rounding, if they are copied from one type to the other.
pub(in crate::tflite) fn can_copy(from: &TensorType, to: &TensorType) -> bool {
    let (Some(from_scale), Some(to_scale)) = (real_scale(from), real_scale(to)) else { return true };
    let error = (quotient(&[from_scale], &[to_scale]) - 1.0).abs() * bound(from) as f64;
    from.zero_point() == to.zero_point() && error < COPY_ERROR
}

impl Importer<'_> {
    /// Converts a value to the quantization of `like`, keeping its real numbers. A value of another element type is
    /// unchanged.
    pub fn requantized(&mut self, value: ValueId, like: &TensorType) -> Result<ValueId> {
        let from = self.ty(value).clone();
        match (real_scale(&from), real_scale(like)) {
            _ if from.element != like.element => Ok(value),
            (Some(from_scale), Some(to_scale)) if !can_copy(&from, like) => {
                let factor = quotient(&[from_scale], &[to_scale]).min(SATURATING_FACTOR);
                let multiplier = fixed::multiplier(factor).expect("the factor is below 2^30");
                self.map_to(like, &[value], |x| {
                    stored(multiplied(&centred(&x[0], &from), bound(&from), multiplier), like)
                })
            }
            _ => self.retype(value, &like.with_shape(from.shape)),
        }
    }
}
