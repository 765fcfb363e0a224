//! The step of a matrix product that an instruction set supplies: some pixels by some channels, over the whole depth.

use tinsmith_loops::{Builder, Expr, Var};

use crate::filter::Layout;

/// How a tile wants each pixel's inputs laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    /// As in the tensor, which can then often be read where it lies.
    Bytes,
    Halfwords,
    /// Halfwords, with each four in the order 0, 2, 1, 3, as `sxtb16` leaves them.
    SwappedHalfwords,
}

impl Panel {
    pub fn element_bytes(self) -> usize {
        if self == Self::Bytes { 1 } else { 2 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TileShape {
    /// The most pixels. Any fewer work with the same packed weights.
    pub pixels: usize,
    /// The most channels.
    pub channels: usize,
    /// The depth is padded, with weights of zero, to a multiple of this.
    pub depth_step: usize,
    pub panel: Panel,
    /// The greatest distance between two pixels' inputs that its loads can reach.
    pub max_pitch: usize,
}

/// One use of a tile.
pub struct Job {
    pub pixels: usize,
    /// As given by [`Tile::width`].
    pub width: usize,
    /// A multiple of [`TileShape::depth_step`].
    pub depth: usize,
    /// The first pixel's inputs. Those of the others follow, `pitch` bytes apart.
    pub inputs: Expr,
    pub pitch: usize,
    /// Points at the packed block, and is left just past its biases and weights.
    pub constants: Var,
    /// The bytes of code that unrolling and the epilogue may fill.
    pub code_budget: usize,
}

pub trait Tile {
    fn shape(&self) -> TileShape;

    /// The depth whose inputs one load fetches.
    fn depth_per_load(&self) -> usize {
        self.shape().depth_step
    }

    /// The channels that it computes when this many are wanted.
    fn width(&self, channels: usize) -> usize;

    /// Roughly, the cycles for one `depth_step` of a tile of this size on a real core.
    fn step_cycles(&self, pixels: usize, width: usize) -> f64;

    /// The order in which it reads a block's biases and weights. The epilogue's parameters must follow those.
    fn layout(&self) -> Layout;

    /// Emits the products. Returns each pixel's accumulators, scalars or vectors, in the order of their channels.
    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>>;
}
