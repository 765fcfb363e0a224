//! Windows over an input that is first dilated and padded, as in convolutions and windowed reductions.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Axis, Element};

use crate::error::Result;
use crate::stablehlo::node::Node;

/// A dilated and padded axis: its elements are `step` apart, with padding before and after. Negative padding crops.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    pub len: usize,
    pub step: i64,
    pub before: i64,
    pub after: i64,
}

impl Spacing {
    pub fn padded_len(&self) -> i64 {
        self.before + ((self.len as i64 - 1) * self.step + 1).max(0) + self.after
    }

    /// The coordinates of the element at a padded position, and whether there is one.
    pub fn locate<'a>(spacings: impl IntoIterator<Item = &'a Self>, positions: &[Scalar]) -> (Vec<Scalar>, Scalar) {
        let (mut from, mut exists) = (Vec::new(), Scalar::of(Element::Bool, true));
        for (spacing, position) in spacings.into_iter().zip(positions) {
            let offset = position - spacing.before;
            let at = &offset / spacing.step;
            if spacing.step > 1 {
                exists = exists & (&offset % spacing.step).equals(0);
            }
            if spacing.before > 0 || spacing.after > 0 {
                exists = exists & at.is_within(spacing.len);
            }
            from.push(at);
        }
        (from, exists)
    }
}

/// How a window moves along one axis.
pub(super) struct Sweep {
    pub input: Spacing,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Sweep {
    /// Builds a sweep for each axis from a node's strides and padding, and the attributes that dilate its input and its
    /// window.
    pub fn all(node: &Node, lens: &[usize], sizes: &[usize], dilations: [&str; 2]) -> Result<Vec<Self>> {
        let rank = lens.len();
        let (strides, padding) = (node.each_or("window_strides", rank, 1)?, node.each_or("padding", 2 * rank, 0)?);
        let (steps, dilations) = (node.each_or(dilations[0], rank, 1)?, node.each_or(dilations[1], rank, 1)?);
        let is_positive = [&strides, &steps, &dilations].into_iter().flatten().all(|&number| number > 0);
        node.ensure(is_positive && sizes.len() == rank, "its window's sizes, strides or dilations")?;
        let sweep = |axis: usize| Self {
            input: Spacing {
                len: lens[axis],
                step: steps[axis],
                before: padding[2 * axis],
                after: padding[2 * axis + 1],
            },
            size: sizes[axis],
            stride: strides[axis] as usize,
            dilation: dilations[axis] as usize,
        };
        let sweeps = Vec::from_iter((0..rank).map(sweep));
        node.ensure(sweeps.iter().all(|sweep| sweep.input.padded_len() < 1 << 30), "its paddings")?;
        Ok(sweeps)
    }

    pub fn span(&self) -> i64 {
        ((self.size as i64 - 1) * self.dilation as i64 + 1).max(0)
    }

    pub fn output_len(&self) -> usize {
        usize::try_from(self.input.padded_len() - self.span()).map_or(0, |room| room / self.stride + 1)
    }

    /// The equivalent [`Axis`], unless the input is dilated or cropped.
    pub fn axis(&self) -> Option<Axis> {
        let Self { input: Spacing { step: 1, before, after, .. }, size, stride, dilation } = *self else { return None };
        Some(Axis { size, stride, dilation, pad_before: before.try_into().ok()?, pad_after: after.try_into().ok()? })
    }

    /// Where a tap of an output's window falls in the input, and whether an element is there.
    pub fn tap(sweeps: &[Self], at: &[Scalar], taps: &[Scalar]) -> (Vec<Scalar>, Scalar) {
        let positions =
            sweeps.iter().zip(at).zip(taps).map(|((sweep, at), tap)| at * sweep.stride + tap * sweep.dilation);
        Spacing::locate(sweeps.iter().map(|sweep| &sweep.input), &Vec::from_iter(positions))
    }
}
