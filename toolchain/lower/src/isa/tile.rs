//! The step of a matrix product that an instruction set supplies: some pixels by some channels, over the whole depth.

use tinsmith_loops::{Builder, Expr, Var};

use crate::quant::Channel;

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

/// The channels of one tile, padded with zeros to `width` channels and to `depth`.
pub struct Block<'a> {
    pub channels: &'a [Channel],
    pub width: usize,
    pub depth: usize,
}

impl Block<'_> {
    pub fn bias(&self, channel: usize) -> i32 {
        self.channels.get(channel).map_or(0, |channel| channel.bias)
    }

    pub fn weight(&self, channel: usize, at: usize) -> i8 {
        self.channels.get(channel).and_then(|channel| channel.weights.get(at)).copied().unwrap_or(0)
    }

    pub fn pack_biases(&self) -> Vec<u8> {
        (0..self.width).flat_map(|channel| self.bias(channel).to_le_bytes()).collect()
    }

    /// The biases, then for each `run` of the depth, that run of each channel in turn.
    pub fn pack_in_runs(&self, run: usize) -> Vec<u8> {
        self.pack_in_vectors(1, run, run)
    }

    /// As [`Self::pack_in_runs`], but a vector of `lanes` channels has all its runs of a `step` before the next has any.
    pub fn pack_in_vectors(&self, lanes: usize, step: usize, run: usize) -> Vec<u8> {
        let mut bytes = self.pack_biases();
        for first in (0..self.depth).step_by(step) {
            for vector in (0..self.width).step_by(lanes) {
                for start in (first..first + step).step_by(run) {
                    for channel in vector..vector + lanes {
                        bytes.extend((start..start + run).map(|at| self.weight(channel, at).cast_unsigned()));
                    }
                }
            }
        }
        bytes
    }
}

/// One use of a tile.
pub struct Job {
    pub pixels: usize,
    /// As given by [`Tile::width`].
    pub width: usize,
    /// Padded.
    pub depth: usize,
    /// The first pixel's inputs. Those of the others follow, `pitch` bytes apart.
    pub inputs: Expr,
    pub pitch: usize,
    /// Points at the packed block, and is left just past it.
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

    /// The lanes of each pixel's accumulators, of which those past the width mean nothing.
    fn lanes(&self, width: usize) -> usize {
        width
    }

    /// Roughly, the cycles for one `depth_step` of a tile of this size on a real core.
    fn step_cycles(&self, pixels: usize, width: usize) -> f64;

    /// The biases and weights in the order that they are read: a byte for each weight, and otherwise whole words.
    fn pack(&self, block: &Block) -> Vec<u8>;

    /// Emits the products. Returns each pixel's accumulators, scalars or vectors, in the order of their channels.
    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>>;
}
