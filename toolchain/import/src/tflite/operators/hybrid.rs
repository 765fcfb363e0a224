//! Layers with int8 weights and float activations. LiteRT quantizes their inputs afresh in each run.

use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use crate::compose::{Composer, Reducer};
use crate::error::Result;
use crate::tflite::node::Node;

/// Which 8-bit levels a part of an input is rounded to.
#[derive(Clone, Copy)]
pub(super) enum Levels {
    /// From minus its largest magnitude to plus that.
    Symmetric,
    /// From its least element to its greatest, with 0 among them.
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

    /// The floats that the levels stand for. Each part spans the last `axes` axes.
    pub fn round(self, composer: &mut Composer, input: ValueId, axes: usize) -> Result<ValueId> {
        let rank = composer.ty(input).shape.len();
        let axes = Vec::from_iter(rank.saturating_sub(axes)..rank);
        let [low, high] = [Reducer::Min, Reducer::Max].map(|reducer| composer.reduce(input, &axes, reducer));
        let ends = [low?, high?];
        // Any step serves a part that is all zeros.
        let step = composer.map(&ends, |end| {
            let step = match self {
                Self::Symmetric => end[1].max(-&end[0]) / 127.0,
                Self::Asymmetric => (end[1].max(0.0) - end[0].min(0.0)) / 255.0,
            };
            step.max(f32::MIN_POSITIVE)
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
