//! The geometry of a convolution or a pool.

use std::ops::Range;

use crate::limits::MAX_WINDOW_EXTENT;

/// How a window moves along one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_before: usize,
    pub pad_after: usize,
}

impl Axis {
    /// A window of size 1 and stride 1, without padding.
    pub const POINT: Self = Self { size: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };

    /// Whether its size and its steps are at least 1, and all its numbers are within the limit.
    pub fn is_valid(&self) -> bool {
        let Self { size, stride, dilation, pad_before, pad_after } = *self;
        let extents = [stride, pad_before, pad_after, size.saturating_mul(dilation)];
        size.min(stride).min(dilation) >= 1 && extents.iter().all(|&extent| extent <= MAX_WINDOW_EXTENT)
    }

    pub fn is_padded(&self) -> bool {
        self.pad_before + self.pad_after > 0
    }

    /// The distance from the first tap to the last, inclusive.
    pub fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    pub fn output_len(&self, input_len: usize) -> usize {
        (self.pad_before + input_len + self.pad_after).checked_sub(self.span()).map_or(0, |room| room / self.stride + 1)
    }

    /// Applies SAME padding: the least that gives `ceil(input_len / stride)` outputs. If the total is odd, the extra
    /// element goes at the end.
    pub fn padded_same(self, input_len: usize) -> Self {
        let covered = (input_len.div_ceil(self.stride) - 1) * self.stride + self.span();
        let padding = covered.saturating_sub(input_len);
        Self { pad_before: padding / 2, pad_after: padding.div_ceil(2), ..self }
    }

    /// An equivalent axis in which a stride or a dilation that has no effect is as small as possible. Neither then
    /// exceeds the padded input, as the verifier requires.
    pub fn normalized(self, input_len: usize) -> Self {
        let positions = Self { stride: 1, ..self }.output_len(input_len).max(1);
        Self { stride: self.stride.min(positions), dilation: if self.size > 1 { self.dilation } else { 1 }, ..self }
    }

    /// Whether a [`Pool`](crate::Pool) can use this axis: it has no dilation, and no window lies wholly in the padding.
    pub fn suits_pool(&self) -> bool {
        self.dilation == 1 && self.pad_before.max(self.pad_after) < self.size
    }

    /// The input position that a tap of an output's window reads, or `None` if that is in the padding.
    pub fn source(&self, output: usize, tap: usize, input_len: usize) -> Option<usize> {
        (output * self.stride + tap * self.dilation).checked_sub(self.pad_before).filter(|&at| at < input_len)
    }

    /// The outputs whose windows touch no padding.
    pub fn interior(&self, input_len: usize) -> Range<usize> {
        let start = self.pad_before.div_ceil(self.stride).min(self.output_len(input_len));
        start..Self { pad_after: 0, ..*self }.output_len(input_len).max(start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub rows: Axis,
    pub columns: Axis,
}
