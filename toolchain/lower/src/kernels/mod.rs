//! The drivers that write each operator family as loop IR, for any instruction set.
//!
//! Every kernel computes a range of output rows from a window of input rows, which lie one after another. Whole
//! tensors, outputs that overwrite their inputs and layers streamed through small buffers are all schedules of it.

mod add;
pub mod bytes;
mod control;
mod conv;
mod copy;
mod depthwise;
mod effects;
mod fold;
mod formula;
mod gather;
mod lanes;
mod lookup;
mod parallel;
mod pool;
mod reduce;
mod routine;
mod wide;

use tinsmith_graph::{Axis, Window};
use tinsmith_loops::{Builder, Expr, Var};

pub use add::Addition;
pub use bytes::{Direction, mover};
pub use control::{Control, Flow};
pub use conv::Convolution;
pub use copy::Copying;
pub use depthwise::Depthwise;
pub use effects::{ExternalCall, Requirement};
pub use fold::Fold;
pub use formula::Evaluation;
pub use lookup::Lookup;
pub use parallel::{ByChannels, ByRows, Fastest, task_count};
pub use pool::Pooling;
pub use reduce::Reduction;
pub use routine::Routine;
pub use wide::{Wide, WideFilter};

use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;
use crate::library::Library;

/// One way to compute a layer, and what it needs.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// The rows in each call. An image's last call may have fewer.
    pub step_rows: usize,
    /// Tells a kernel's own variants apart.
    pub method: usize,
    /// An estimate, for all the calls together.
    pub cycles: f64,
    pub scratch: usize,
    /// Whether the scratch must keep its contents from one call to the next.
    pub keeps_scratch: bool,
    /// When it writes a row, it may still read the windows of this many earlier rows of the same call.
    pub lag: usize,
    /// Whether each call is divided among several cores.
    pub is_divided: bool,
}

impl Variant {
    fn new(step_rows: usize, cycles: f64) -> Self {
        Self { step_rows, method: 0, cycles, scratch: 0, keeps_scratch: false, lag: 0, is_divided: false }
    }
}

/// A kernel's parameters, and what else it needs while its code is written.
pub struct Frame<'a> {
    pub machine: &'a Machine,
    pub library: &'a mut Library,
    pub variant: Variant,
    /// For each input, where the first row's window starts. See [`Reads::origin`].
    pub inputs: Vec<Var>,
    pub output: Var,
    pub scratch: Expr,
    /// The address of [`Kernel::constants`].
    pub constants: Expr,
    /// The first row within its image, and how many. They are literals if every call has a whole image.
    pub first_row: Expr,
    pub row_count: Expr,
    /// Present if [`Kernel::needs_context`].
    pub context: Option<Context>,
}

/// Pointers to what belongs to the whole run.
pub struct Context {
    pub state: Expr,
    pub weights: Expr,
    pub status: Expr,
}

impl Frame<'_> {
    pub fn context(&self) -> &Context {
        self.context.as_ref().expect("the kernel asked for it")
    }

    /// Emits a loop over this call's rows, which moves the inputs and the output on after each.
    pub fn for_each_row(&self, b: &mut Builder, footprint: &Footprint, body: impl FnOnce(&mut Builder, Expr)) {
        b.count("row", &self.row_count, |b, index| {
            let row = b.bind("row", index + &self.first_row);
            body(b, row);
            for (&input, reads) in self.inputs.iter().zip(&footprint.inputs) {
                b.advance(input, reads.window.stride * reads.row_bytes);
            }
            b.advance(self.output, if footprint.output.at_end { 0 } else { footprint.output.row_pitch() });
        });
    }
}

pub trait Kernel {
    /// Names the function, for profiles and debuggers.
    fn kind(&self) -> &'static str;

    fn footprint(&self) -> Footprint;

    /// The best variant first, then any slower ones, each with less scratch than the one before.
    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant>;

    /// This layer's own data. It is passed by address, so that layers of one shape share their code.
    fn constants(&self, _variant: Variant) -> Vec<u8> {
        Vec::new()
    }

    fn needs_context(&self) -> bool {
        false
    }

    /// Whether it may read or write any part of the state.
    fn touches_state(&self) -> bool {
        false
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame);
}

/// The sizes of a kernel that slides a window over images.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub images: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub window: Window,
    pub output_channels: usize,
    /// The bytes between output pixels.
    pub output_pitch: usize,
    /// Of the input, and of the output.
    pub element_bytes: [usize; 2],
}

impl Geometry {
    /// Where no window crosses from one row to another, a batch of images is as good as one tall one.
    fn join_images(&mut self) {
        if self.window.rows == Axis::POINT {
            (self.height, self.images) = (self.height * self.images, 1);
        }
    }

    fn pixel_bytes(&self) -> usize {
        self.channels * self.element_bytes[0]
    }

    fn output_height(&self) -> usize {
        self.window.rows.output_len(self.height)
    }

    fn output_width(&self) -> usize {
        self.window.columns.output_len(self.width)
    }

    fn output_pixels(&self) -> usize {
        self.images * self.output_height() * self.output_width()
    }

    fn row_bytes(&self) -> usize {
        self.width * self.pixel_bytes()
    }

    fn taps(&self) -> usize {
        self.window.rows.size * self.window.columns.size
    }

    fn pads_rows(&self) -> bool {
        self.window.rows.interior(self.height).len() < self.output_height()
    }

    fn pads_columns(&self) -> bool {
        self.window.columns.interior(self.width).len() < self.output_width()
    }

    /// From the start of a row to where its first window starts.
    fn left_edge(&self) -> isize {
        -(self.window.columns.pad_before * self.pixel_bytes()).cast_signed()
    }

    /// Whether a row of an output row's window is in the image, and not in the padding.
    fn has_row(&self, row: &Expr, tap: impl Into<Expr>) -> Expr {
        let axis = self.window.rows;
        let padded = row * axis.stride + tap.into() * axis.dilation;
        if self.pads_rows() { padded.within(axis.pad_before..axis.pad_before + self.height) } else { true.into() }
    }

    fn has_column(&self, column: &Expr, tap: impl Into<Expr>) -> Expr {
        let axis = self.window.columns;
        let padded = column * axis.stride + tap.into() * axis.dilation;
        if self.pads_columns() { padded.within(axis.pad_before..axis.pad_before + self.width) } else { true.into() }
    }

    fn is_padded(&self) -> bool {
        self.pads_rows() || self.pads_columns()
    }

    /// Whether an output can take a kernel's path for windows that touch no padding. To save flash, there is no such
    /// path beside the general one.
    fn is_interior(&self, machine: &Machine, row: &Expr, column: &Expr) -> Expr {
        if self.is_padded() && machine.saves_flash() {
            return false.into();
        }
        let inside = |at: &Expr, axis: Axis, len: usize, pads: bool| {
            if pads { at.within(axis.interior(len)) } else { true.into() }
        };
        inside(row, self.window.rows, self.height, self.pads_rows())
            & inside(column, self.window.columns, self.width, self.pads_columns())
    }

    fn footprint(&self) -> Footprint {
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

/// The axis that a shape's rows run along: the first that is longer than 1, unless that is the last.
pub fn row_axis(shape: &[usize]) -> Option<usize> {
    shape.iter().position(|&size| size > 1).filter(|axis| axis + 1 < shape.len())
}

/// The rows of a shape, for a kernel that could cut it anywhere. Those of a batch of images follow one another.
fn rows_of(shape: &[usize]) -> usize {
    match shape {
        [outer @ .., _, _] if outer.iter().any(|&size| size > 1) => outer.iter().product(),
        _ => row_axis(shape).map_or(1, |axis| shape[axis]),
    }
}

/// The distance between neighbours along each axis of a row-major tensor.
pub fn strides(shape: &[usize], element_bytes: usize) -> Vec<usize> {
    (1..=shape.len()).map(|inner| shape[inner..].iter().product::<usize>() * element_bytes).collect()
}
