//! The tile, or microkernel, that an instruction set supplies for a matrix product. It computes a few pixels by a few
//! channels, over the whole depth.

use tinsmith_loops::{Builder, Expr, Var};

use crate::filter::Layout;

/// The layout of each pixel's inputs in the im2col buffer, which is called the panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    /// Bytes, as in the tensor, so the tile can often read the tensor directly.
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
    /// The maximum number of pixels. The same packed weights work for any smaller number.
    pub pixels: usize,
    /// The maximum number of channels.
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
    /// The number of channels that are computed, from [`Tile::width`].
    pub width: usize,
    /// The padded depth, which is a multiple of [`TileShape::depth_step`].
    pub depth: usize,
    /// The first pixel's inputs. Those of the others follow, `pitch` bytes apart.
    pub inputs: Expr,
    pub pitch: usize,
    /// A pointer to the packed block. The tile advances it past the biases and the weights, and past any padding
    /// beyond the next multiple of 4 bytes.
    pub constants: Var,
    /// The bytes of code that unrolling and the epilogue may fill.
    pub code_budget: usize,
}

pub trait Tile {
    fn shape(&self) -> TileShape;

    /// The number of depth positions whose inputs one load fetches.
    fn depth_per_load(&self) -> usize {
        self.shape().depth_step
    }

    /// The number of channels that the tile computes, padding included, when `channels` are needed.
    fn width(&self, channels: usize) -> usize;

    /// Roughly, the cycles for one `depth_step` of a tile of this size on a real core.
    fn step_cycles(&self, pixels: usize, width: usize) -> f64;

    /// The order in which it reads a block's biases and weights. The epilogue's parameters must follow those.
    fn layout(&self) -> Layout;

    /// Emits the products. Returns each pixel's accumulators, scalars or vectors, in the order of their channels.
    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>>;
}
