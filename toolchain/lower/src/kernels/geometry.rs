//! The sizes of a kernel that slides a window over images, and where its windows meet the padding.

use tinsmith_graph::{Axis, Op, TensorType, Window};
use tinsmith_loops::Expr;

use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub images: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub window: Window,
    pub output_channels: usize,
    /// The distance between output pixels, in bytes.
    pub output_pitch: usize,
    /// The size of an input element and of an output element.
    pub element_bytes: [usize; 2],
}

impl Geometry {
    /// A matrix counts as an image that is one pixel wide.
    pub fn of(op: &Op, [input, output]: [&TensorType; 2], window: Window) -> Self {
        let [images, height, width, channels] = match (op, &input.shape[..]) {
            (Op::MatMul(_), &[ref batch @ .., rows, columns]) => [batch.iter().product(), rows, 1, columns],
            _ => input.shape[..].try_into().expect("verified"),
        };
        let (output_channels, element_bytes) =
            (output.shape[output.shape.len() - 1], [input, output].map(|ty| ty.element.bytes()));
        let output_pitch = output_channels * element_bytes[1];
        Self { images, height, width, channels, window, output_channels, output_pitch, element_bytes }
    }

    /// Treats a batch of images as one tall image, if each output row reads only its own input row.
    pub fn join_images(&mut self) {
        if self.window.rows == Axis::POINT {
            (self.height, self.images) = (self.height * self.images, 1);
        }
    }

    pub fn pixel_bytes(&self) -> usize {
        self.channels * self.element_bytes[0]
    }

    pub fn output_height(&self) -> usize {
        self.window.rows.output_len(self.height)
    }

    pub fn output_width(&self) -> usize {
        self.window.columns.output_len(self.width)
    }

    pub fn output_pixels(&self) -> usize {
        self.images * self.output_height() * self.output_width()
    }

    pub fn row_bytes(&self) -> usize {
        self.width * self.pixel_bytes()
    }

    pub fn taps(&self) -> usize {
        self.window.rows.size * self.window.columns.size
    }

    pub fn pads_rows(&self) -> bool {
        self.window.rows.interior(self.height).len() < self.output_height()
    }

    pub fn pads_columns(&self) -> bool {
        self.window.columns.interior(self.width).len() < self.output_width()
    }

    /// The share of all the windows' taps that are in the image, and not in the padding.
    pub fn share_inside(&self) -> f64 {
        let share = |axis: Axis, len: usize| {
            let (outputs, interior) = (axis.output_len(len), axis.interior(len));
            let inside = |output| (0..axis.size).filter(|&tap| axis.source(output, tap, len).is_some()).count();
            let at_borders: usize = (0..outputs).filter(|output| !interior.contains(output)).map(inside).sum();
            (interior.len() as f64 + at_borders as f64 / axis.size as f64) / outputs as f64
        };
        share(self.window.rows, self.height) * share(self.window.columns, self.width)
    }

    /// The byte offset from the start of a row to its first window. It is negative if there is padding on the left.
    pub fn left_edge(&self) -> isize {
        -(self.window.columns.pad_before * self.pixel_bytes()).cast_signed()
    }

    /// Whether a row of an output row's window is in the image, and not in the padding.
    pub fn has_row(&self, row: &Expr, tap: impl Into<Expr>) -> Expr {
        let axis = self.window.rows;
        let padded = row * axis.stride + tap.into() * axis.dilation;
        if self.pads_rows() { padded.within(axis.pad_before..axis.pad_before + self.height) } else { true.into() }
    }

    pub fn has_column(&self, column: &Expr, tap: impl Into<Expr>) -> Expr {
        let axis = self.window.columns;
        let padded = column * axis.stride + tap.into() * axis.dilation;
        if self.pads_columns() { padded.within(axis.pad_before..axis.pad_before + self.width) } else { true.into() }
    }

    pub fn is_padded(&self) -> bool {
        self.pads_rows() || self.pads_columns()
    }

    /// Whether an output can take a kernel's fast path, for windows that touch no padding. When optimising for size, a
    /// padded layer has only the general path.
    pub fn is_interior(&self, machine: &Machine, row: &Expr, column: &Expr) -> Expr {
        if self.is_padded() && machine.saves_flash() {
            return false.into();
        }
        let inside = |at: &Expr, axis: Axis, len: usize, pads: bool| {
            if pads { at.within(axis.interior(len)) } else { true.into() }
        };
        inside(row, self.window.rows, self.height, self.pads_rows())
            & inside(column, self.window.columns, self.width, self.pads_columns())
    }

    /// The [`super::Variant::lag`] of tiles of `pixels` pixels, which may continue from one row into the next.
    pub fn lag(&self, pixels: usize) -> usize {
        let width = self.output_width();
        if width.is_multiple_of(pixels) { 0 } else { (pixels - 1).div_ceil(width) }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint {
            images: self.images,
            rows: self.output_height(),
            inputs: vec![Reads::window(self.height, self.row_bytes(), self.window.rows)],
            output: Writes::pixels(
                self.output_width(),
                self.output_channels * self.element_bytes[1],
                self.output_pitch,
            ),
        }
    }
}
