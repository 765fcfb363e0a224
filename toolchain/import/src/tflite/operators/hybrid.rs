//! Hybrid layers, which have int8 weights and float activations. LiteRT quantizes their inputs dynamically, in each
//! run.

use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use crate::compose::{Composer, Reducer};
use crate::error::Result;
use crate::tflite::node::Node;

/// How a part of an input is dynamically quantized to 8 bits.
#[derive(Clone, Copy)]
pub(super) enum Levels {
    /// The range is `-m..=m`, where `m` is the part's largest magnitude.
    Symmetric,
    /// The range is from the part's least element to its greatest, widened to include 0.
    Asymmetric,
}

impl Levels {
    pub fn new(is_asymmetric: bool) -> Self {
        if is_asymmetric { Self::Asymmetric } else { Self::Symmetric }
    }

    /// The levels that an operator's attribute asks for.
    pub fn of(node: &Node) -> Result<Self> {
        node.flag_attribute("asymmetric_quantize_inputs").map(Self::new)
    }

    /// Quantizes and then dequantizes the input. Each part that shares a scale spans the last `axes` axes.
    pub fn round(self, composer: &mut Composer, input: ValueId, axes: usize) -> Result<ValueId> {
        let rank = composer.ty(input).shape.len();
        let axes = Vec::from_iter(rank.saturating_sub(axes)..rank);
        // A NaN counts as an infinity, which is faster than a maximum that keeps NaNs.
        let numbers = composer.map(&[input], |x| Scalar::float(f32::INFINITY).min(&x[0]))?;
        let ends = [composer.reduce(input, &axes, Reducer::Min)?, composer.reduce(numbers, &axes, Reducer::Max)?];
        // A part that is all zeros gets the smallest normal step, since any step will do.
        let step = composer.map(&ends, |end| {
            let step = match self {
                Self::Symmetric => end[1].max(-&end[0]) / 127.0,
                Self::Asymmetric => (end[1].max(0.0) - end[0].min(0.0)) / 255.0,
            };
            // An infinity makes the step NaN, so that products in integers show it too.
            step.max(f32::MIN_POSITIVE) + &step * 0.0
        })?;
        let inverse = composer.map(&[step], |step| Scalar::float(1.0) / &step[0])?;
        let zero = composer.map(&[ends[0], step], |x| match self {
            Self::Symmetric => Scalar::float(0.0),
            Self::Asymmetric => (-x[0].min(0.0) / &x[1] - 128.0).round_away(),
        })?;
        composer.map(&[input, inverse, zero, step], |x| {
            ((&x[0] * &x[1] + &x[2]).round_away().min(127.0).max(-128.0) - &x[2]) * &x[3]
        })
    }
}
