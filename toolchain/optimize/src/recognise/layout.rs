//! Strided layouts, which say in one way what reshapes, transposes, slices and broadcasts do to a tensor.

/// One axis of a [`Layout`]. The stride counts elements, and is 0 if the length is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stride {
    pub len: usize,
    pub stride: isize,
}

impl Stride {
    pub const UNIT: Self = Self { len: 1, stride: 0 };

    pub fn new(len: usize, stride: isize) -> Self {
        if len == 1 { Self::UNIT } else { Self { len, stride } }
    }

    pub fn is_broadcast(self) -> bool {
        self.len > 1 && self.stride == 0
    }
}

/// Maps each index of a shape to a position in a tensor's row-major order: the offset, plus each coordinate times its
/// axis's stride.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub offset: isize,
    pub axes: Vec<Stride>,
}

impl Layout {
    pub fn row_major(shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>().cast_signed();
        Self { offset: 0, axes: (0..shape.len()).map(|axis| Stride::new(shape[axis], stride(axis))).collect() }
    }

    /// The layout that counts through these axes of a shape in row-major order, and ignores the others.
    pub fn along(shape: &[usize], axes: &[usize]) -> Self {
        let counted = Vec::from_iter((0..shape.len()).map(|axis| if axes.contains(&axis) { shape[axis] } else { 1 }));
        let strides = Self::row_major(&counted).axes.into_iter().zip(shape);
        Self { offset: 0, axes: strides.map(|(axis, &len)| Stride::new(len, axis.stride)).collect() }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The axes along which the position does not change.
    pub fn broadcast_axes(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].is_broadcast()).collect()
    }

    /// The same layout, with a length of 1 for each broadcast axis.
    pub fn without_broadcasts(&self) -> Self {
        let axes = self.axes.iter().map(|&axis| if axis.is_broadcast() { Stride::UNIT } else { axis });
        Self { offset: self.offset, axes: axes.collect() }
    }

    /// These axes, in this order. One that the layout lacks has a length of 1.
    pub fn pick(&self, axes: &[usize]) -> Self {
        let axes = axes.iter().map(|&axis| self.axes.get(axis).copied().unwrap_or(Stride::UNIT));
        Self { offset: self.offset, axes: axes.collect() }
    }

    /// Whether it gives each position of a tensor of `count` elements once, as a reshape and a transpose do.
    pub fn is_permutation(&self, count: usize) -> bool {
        let mut sorted = self.clone();
        sorted.axes.sort_by_key(|axis| -axis.stride);
        let shape = sorted.shape();
        sorted == Self::row_major(&shape) && shape.iter().product::<usize>() == count
    }

    /// Every position, for the indices in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let spread = |starts: Vec<isize>, axis: &Stride| {
            let run = |start: isize| (0..axis.len.cast_signed()).map(move |at| start + at * axis.stride);
            starts.into_iter().flat_map(run).collect()
        };
        self.axes.iter().fold(vec![self.offset], spread).into_iter().map(isize::cast_unsigned).collect()
    }

    /// Composes two layouts. This one gives positions in a tensor, and `inner` maps that tensor's indices onwards.
    ///
    /// Returns `None` if the result is not strided, as when one axis runs across two that were transposed.
    pub fn then(&self, inner: &Self) -> Option<Self> {
        let mut composed = Self { offset: inner.offset, axes: self.axes.clone() };
        // `unit` is the distance between neighbours on the inner axis, in the tensor's own row-major order.
        let mut unit = 1;
        for Stride { len, stride } in inner.merged().into_iter().rev() {
            let len = len.cast_signed();
            let start = self.offset / unit % len;
            let (mut lowest, mut highest) = (start, start);
            for (own, result) in self.axes.iter().zip(&mut composed.axes) {
                if (unit..unit * len).contains(&own.stride.abs()) {
                    let step = (own.stride % unit == 0).then_some(own.stride / unit)?;
                    let reach = step * (own.len.cast_signed() - 1);
                    (lowest, highest) = (lowest + reach.min(0), highest + reach.max(0));
                    result.stride = step * stride;
                }
            }
            (lowest >= 0 && highest < len).then_some(())?;
            composed.offset += start * stride;
            unit *= len;
        }
        Some(composed)
    }

    /// The axes that are longer than 1, with each merged into the one before if that continues it.
    fn merged(&self) -> Vec<Stride> {
        let mut merged: Vec<Stride> = Vec::new();
        for &axis in self.axes.iter().filter(|axis| axis.len > 1) {
            match merged.last_mut() {
                Some(outer) if outer.stride == axis.stride * axis.len.cast_signed() => {
                    *outer = Stride { len: outer.len * axis.len, ..axis };
                }
                _ => merged.push(axis),
            }
        }
        merged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Transposes, slices, reversals and broadcasts of 24 elements.
    fn layouts(shape: &[usize]) -> Vec<Layout> {
        let whole = Layout::row_major(shape);
        let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let mut all = Vec::from_iter(orders.map(|order| whole.pick(&order)));
        for (axis, &Stride { len, stride }) in whole.axes.iter().enumerate() {
            let last = stride * (len.cast_signed() - 1);
            let changes = [(last, len, -stride), (0, len, 0), (0, len.div_ceil(2), 2 * stride), (last, 1, 0)];
            for (offset, len, stride) in changes {
                let mut layout = Layout { offset, ..whole.clone() };
                layout.axes[axis] = Stride::new(len, stride);
                all.push(layout);
            }
        }
        all
    }

    #[test]
    fn a_composition_gives_the_positions_of_one_layout_after_the_other() {
        let all = [[2, 3, 4], [4, 3, 2], [1, 6, 4], [2, 1, 12], [2, 2, 6]].map(|shape| layouts(&shape)).concat();
        let mut composed = 0;
        for inner in all.iter().filter(|inner| inner.positions().len() == 24) {
            for (outer, both) in all.iter().filter_map(|outer| Some((outer, outer.then(inner)?))) {
                let expected = Vec::from_iter(outer.positions().into_iter().map(|at| inner.positions()[at]));
                assert_eq!(both.positions(), expected, "{outer:?} then {inner:?}");
                composed += 1;
            }
            assert_eq!(Layout::row_major(&inner.shape()).then(inner).as_ref(), Some(inner));
        }
        assert!(composed > 2000, "only {composed} pairs composed");
    }
}
