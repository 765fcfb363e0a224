//! Which bytes a kernel reads and writes for each of its rows. It is all that the planner knows of an operator.

use std::ops::Range;

use tinsmith_graph::Axis;

/// A kernel computes `rows` rows for each of `images` images, in order.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub images: usize,
    pub rows: usize,
    pub inputs: Vec<Reads>,
    pub output: Writes,
}

/// An input with `rows` rows in each image, and the window of them that an output row needs.
#[derive(Clone, Copy, Debug)]
pub struct Reads {
    pub rows: usize,
    pub row_bytes: usize,
    pub window: Axis,
    /// Whether each element is read just before the output element of the same index is written, and output elements
    /// are no larger. The output may then overwrite this input in place.
    pub in_lockstep: bool,
    /// Whether all the images read the same bytes. Otherwise each has its own, after those of the image before.
    pub is_shared: bool,
}

impl Reads {
    pub fn window(rows: usize, row_bytes: usize, window: Axis) -> Self {
        Self { rows, row_bytes, window, in_lockstep: false, is_shared: false }
    }

    /// Every output row needs the whole of its image's input.
    pub fn whole(bytes: usize) -> Self {
        Self::window(1, bytes, Axis { stride: 0, ..Axis::POINT })
    }

    /// Every output row of every image needs these bytes.
    pub fn shared(bytes: usize) -> Self {
        Self { is_shared: true, ..Self::whole(bytes) }
    }

    pub fn lockstep(rows: usize, row_bytes: usize) -> Self {
        Self { in_lockstep: true, ..Self::window(rows, row_bytes, Axis::POINT) }
    }

    /// The number of input rows before an image's first.
    pub fn rows_before(&self, image: usize) -> usize {
        if self.is_shared { 0 } else { image * self.rows }
    }

    /// The input bytes that these output rows read. Neither end of the range decreases as the rows advance.
    pub fn bytes(&self, image: usize, rows: &Range<usize>) -> Range<usize> {
        let byte = |padded_row: usize| {
            (self.rows_before(image) + padded_row.saturating_sub(self.window.pad_before).min(self.rows))
                * self.row_bytes
        };
        byte(rows.start * self.window.stride)..byte((rows.end - 1) * self.window.stride + self.window.span())
    }

    /// Where an output row's window starts, which is before the image if it starts in the padding.
    pub fn origin(&self, image: usize, row: usize) -> isize {
        let padded = (self.rows_before(image) + row * self.window.stride) * self.row_bytes;
        padded.cast_signed() - (self.window.pad_before * self.row_bytes).cast_signed()
    }
}

/// Each output row is `pixels` runs of `pixel_bytes`, `pitch` apart.
#[derive(Clone, Copy, Debug)]
pub struct Writes {
    pub pixels: usize,
    pub pixel_bytes: usize,
    /// The distance between pixels. It exceeds `pixel_bytes` where the output is part of a concatenation.
    pub pitch: usize,
    /// Whether each image has a single output row, which is written when its last input row is processed, as in global
    /// pooling.
    pub at_end: bool,
}

impl Writes {
    pub fn rows(row_bytes: usize) -> Self {
        Self::pixels(1, row_bytes, row_bytes)
    }

    pub fn pixels(pixels: usize, pixel_bytes: usize, pitch: usize) -> Self {
        Self { pixels, pixel_bytes, pitch, at_end: false }
    }

    pub fn row_pitch(&self) -> usize {
        self.pixels * self.pitch
    }
}

impl Footprint {
    /// The footprint of a kernel that cannot be split into rows, given the sizes of its inputs and its output in bytes.
    pub fn whole(inputs: impl IntoIterator<Item = usize>, output: usize) -> Self {
        Self {
            images: 1,
            rows: 1,
            inputs: inputs.into_iter().map(Reads::whole).collect(),
            output: Writes::rows(output),
        }
    }

    /// The range from the first to the last output byte that these rows write.
    pub fn written(&self, image: usize, rows: &Range<usize>) -> Range<usize> {
        let Writes { pixel_bytes, pitch, at_end, .. } = self.output;
        let rows = if at_end {
            image..image + usize::from(rows.end == self.rows)
        } else {
            image * self.rows + rows.start..image * self.rows + rows.end
        };
        let start = rows.start * self.output.row_pitch();
        start..(rows.end * self.output.row_pitch()).saturating_sub(pitch - pixel_bytes).max(start)
    }

    /// The number of calls that the kernel needs, with `step_rows` rows in each.
    pub fn calls(&self, step_rows: usize) -> usize {
        self.images * self.rows.div_ceil(step_rows)
    }
}
