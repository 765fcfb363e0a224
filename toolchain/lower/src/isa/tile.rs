//! The tile, or microkernel, that an instruction set supplies for a matrix product. It computes a few pixels by a few
//! channels, over the whole depth.

use tinsmith_loops::{Builder, Expr, Var};

use super::Machine;
use crate::filter::{Block, Filter, Layout};

/// How a tile must be given its inputs. Each way has a kernel in `kernels::product`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// Each pixel's window is one run of memory, in the form of the tile's [`Panel`].
    Im2col,
    /// The tile walks over [`Job::walk`] in the input tensor.
    Direct,
    /// As `Direct`, but each channel has an input of its own, beside that of the channel before.
    DirectDepthwise,
}

/// The layout of each pixel's inputs in the im2col buffer, which is called the panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    /// The elements as the tensor has them, so the tile can often read the tensor directly.
    Stored,
    /// int8 widened to halfwords, or a copy of int16. Each pixel's start at a multiple of 4 bytes.
    Halfwords,
    /// As `Halfwords`, with each four in the order 0, 2, 1, 3, as `sxtb16` leaves them.
    SwappedHalfwords,
}

impl Panel {
    /// The size of an element in the panel, given its size in the tensor.
    pub fn element_bytes(self, stored_bytes: usize) -> usize {
        if self == Self::Stored { stored_bytes } else { 2 }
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

/// The taps of a window along one axis.
#[derive(Clone)]
pub struct Taps {
    pub size: usize,
    /// The distance between neighbouring taps' inputs, in bytes.
    pub stride: usize,
    /// The first tap that falls inside the image, and the number that do, which may be 0 or less.
    pub first: Expr,
    pub count: Expr,
}

/// What a tile walks over in a direct traversal.
pub struct Walk<'a> {
    pub rows: &'a Taps,
    pub columns: &'a Taps,
    /// For computed weights, the address of the block's first, and the bytes from one depth position to the next.
    pub matrix: Option<(Expr, usize)>,
}

/// One use of a tile.
#[derive(Clone)]
pub struct Job<'a> {
    pub machine: &'a Machine,
    pub filter: &'a Filter,
    pub pixels: usize,
    /// The number of channels that are computed, from [`Tile::width`].
    pub width: usize,
    /// The padded depth, which is a multiple of [`TileShape::depth_step`].
    pub depth: usize,
    /// The first pixel's inputs. Those of the others follow, `pitch` bytes apart.
    pub inputs: Expr,
    pub pitch: usize,
    /// This is set in a direct traversal.
    pub walk: Option<&'a Walk<'a>>,
    /// The address of [`Tile::scratch`].
    pub scratch: Expr,
    /// A pointer to the packed block. The tile must move it by [`Block::advance`].
    pub constants: Var,
    /// The bytes of code that unrolling and the epilogue may fill.
    pub code_budget: usize,
}

impl Job<'_> {
    /// The size of one of the inputs that a tile with this panel reads.
    pub fn input_bytes(&self, panel: Panel) -> usize {
        panel.element_bytes(self.filter.numbers.input.bytes())
    }
}

pub trait Tile {
    fn shape(&self) -> TileShape;

    fn traversal(&self) -> Traversal {
        Traversal::Im2col
    }

    /// The number of depth positions whose inputs one load fetches.
    fn depth_per_load(&self) -> usize {
        self.shape().depth_step
    }

    /// The number of channels that the tile computes, padding included, when `channels` are needed.
    fn width(&self, channels: usize) -> usize;

    /// Roughly, the cycles for one `depth_step` of a tile of this size on a real core.
    fn step_cycles(&self, pixels: usize, width: usize) -> f64;

    /// Roughly, the cycles of its own that a tile of this size takes once for each block.
    fn block_cycles(&self, _pixels: usize, _width: usize) -> f64 {
        0.0
    }

    /// The bytes that [`Self::prepare`] writes for each depth position, and roughly the cycles that they take.
    fn scratch(&self, _pixels: usize) -> (usize, f64) {
        (0, 0.0)
    }

    /// Rewrites some pixels' inputs into [`Job::scratch`], once for all the blocks.
    fn prepare(&self, _b: &mut Builder, _job: &Job) {}

    /// Whether its multiplies leave free the units that an epilogue needs. It must then give vectors of
    /// [`super::Profile::lanes`] sums.
    fn overlaps_epilogue(&self, _pixels: usize, _depth: usize, _code_budget: usize) -> bool {
        false
    }

    /// The order in which it reads a block's biases and weights.
    fn layout(&self) -> Layout;

    /// The packed block that it reads for `channels` of a filter's output channels.
    fn block<'a>(&self, filter: &'a Filter, channels: usize) -> Block<'a> {
        let depth = filter.depth().next_multiple_of(self.shape().depth_step);
        Block { filter, layout: self.layout(), width: self.width(channels), depth }
    }

    /// The constants that it reads for these output channels, of which there are at most [`TileShape::channels`].
    fn pack(&self, filter: &Filter, channels: &[usize]) -> Vec<u8> {
        self.block(filter, channels.len()).pack(channels)
    }

    /// Emits the products. Returns each pixel's accumulators, scalars or vectors, in the order of their channels.
    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>>;
}
