//! The drivers that write each operator family as loop IR, for any instruction set.
//!
//! Every kernel computes a range of output rows from a contiguous window of input rows. The planner uses this one
//! interface to run a layer over whole tensors, to overwrite its input in place, or to stream it through small buffers.

mod add;
pub mod bytes;
mod channel_lookup;
mod control;
mod copy;
mod effects;
mod feed;
mod filter_bank;
mod formula;
mod fourier;
mod geometry;
mod lookup;
mod parallel;
mod pool;
mod product;
mod reduce;
mod reducer;
mod rows;

use tinsmith_graph::TensorType;
use tinsmith_loops::{Builder, Expr, Var};

pub use add::Addition;
pub use bytes::{Direction, mover};
pub use channel_lookup::ChannelLookup;
pub use control::{Carry, Control, Flow};
pub use copy::Copying;
pub use effects::{ExternalCall, Requirement};
pub use feed::Feed;
pub use filter_bank::FilterBank;
pub use formula::Evaluation;
pub use fourier::Transform;
pub use geometry::Geometry;
pub use lookup::Lookup;
pub use parallel::{ByChannels, ByRows, Fastest, task_count};
pub use pool::Pooling;
pub use product::{Accumulating, Product, WeightSource, WithSideConstants};
pub use reduce::Reduction;
pub use reducer::ReduceOp;
pub use rows::RowCopy;

use crate::emit::Regions;
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::library::Library;

/// One way to compute a layer, and what it needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variant {
    /// The number of rows in each call. An image's last call may have fewer.
    pub step_rows: usize,
    /// An index that only the kernel interprets, such as its choice of tile.
    pub method: usize,
    /// The estimated cycles of all the calls together.
    pub cycles: f64,
    pub scratch: usize,
    /// Whether the scratch must keep its contents from one call to the next.
    pub keeps_scratch: bool,
    /// When the kernel writes a row, it may still read the input windows of this many earlier rows of the same call.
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
    /// For each input, where the first row's window starts. See [`crate::footprint::Reads::origin`].
    pub inputs: Vec<Var>,
    pub output: Var,
    pub scratch: Expr,
    /// The address of [`Kernel::constants`].
    pub constants: Expr,
    /// The index of the call's first row within its image. This and `row_count` are literals if every call covers a
    /// whole image.
    pub first_row: Expr,
    pub row_count: Expr,
    /// This is set if [`Kernel::needs_context`] is true.
    pub context: Option<Context>,
}

/// The pointers and the regions that belong to the whole run, not to one layer.
pub struct Context {
    pub state: Expr,
    pub weights: Expr,
    pub user: Expr,
    pub status: Expr,
    pub regions: Regions,
}

impl Frame<'_> {
    pub fn context(&self) -> &Context {
        self.context.as_ref().expect("the kernel asked for it")
    }

    /// Emits a loop over this call's rows, which advances the input and output pointers after each row.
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

    /// Lists the best variant first, then any slower ones, each with less scratch than the one before.
    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant>;

    /// Roughly, the cycles of the whole layer, for comparing kernels of different kinds.
    fn cycles(&self, machine: &Machine) -> f64 {
        self.variants(machine, self.footprint().rows)[0].cycles
    }

    /// This layer's own data. It is passed by address, so that layers of one shape share their code.
    fn constants(&self, _variant: Variant) -> Vec<u8> {
        Vec::new()
    }

    fn needs_context(&self) -> bool {
        false
    }

    /// Whether it must keep its place in the order of the layers, and run in one piece.
    fn has_effect(&self) -> bool {
        self.needs_context()
    }

    /// Whether it is a branch or a loop, with layers inside it.
    fn has_regions(&self) -> bool {
        false
    }

    /// Whether it may read or write any part of the state.
    fn touches_state(&self) -> bool {
        false
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame);
}

/// The axis that a shape's rows run along: the first that is longer than 1, unless that is the last.
pub fn row_axis(shape: &[usize]) -> Option<usize> {
    shape.iter().position(|&size| size > 1).filter(|axis| axis + 1 < shape.len())
}

/// The number of rows in a shape, for a kernel that can split it anywhere. A batch of images counts as one tall image.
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

/// The size in bytes of the contiguous block that `axis` and all later axes span.
pub fn run_bytes(ty: &TensorType, axis: usize) -> usize {
    ty.shape[axis..].iter().product::<usize>() * ty.element.bytes()
}
