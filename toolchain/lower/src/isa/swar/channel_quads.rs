//! The weights of four channels share a word, for a layer with no second pixel.
//!
//! Each weight is stored with 128 added, so that none borrows from its neighbour. Bytes 1 and 3 are masked out and
//! multiplied as a pair. The whole word is multiplied too, and less that pair it gives bytes 0 and 2. Each half of a group
//! then has 128 times the sum of its inputs taken off.

use tinsmith_loops::{Builder, Expr};

use super::{Loops, SplitSum, biases};
use crate::filter::{Filter, Layout, Section};
use crate::isa::{Job, Panel, Tile, TileShape};

/// A tile of one pixel. The depth is a multiple of `group`.
pub struct ChannelQuads {
    pub loops: &'static dyn Loops,
    pub group: usize,
}

impl Tile for ChannelQuads {
    fn shape(&self) -> TileShape {
        let channels = 4 * self.loops.quads();
        TileShape { pixels: 1, channels, depth_step: self.group, panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(4)
    }

    fn step_cycles(&self, _: usize, width: usize) -> f64 {
        self.loops.quad_cycles(self.group, width / 4)
    }

    fn block_cycles(&self, _: usize, width: usize) -> f64 {
        (4 + 3 * width) as f64
    }

    fn layout(&self) -> Layout {
        Layout::PLAIN
    }

    /// The layout does not call the weights unsigned, since nothing outside the tile need correct for that.
    fn pack(&self, filter: &Filter, channels: &[usize]) -> Vec<u8> {
        let block = self.block(filter, channels.len());
        let mut bytes = block.pack(channels);
        bytes[block.offset(Section::Weights)..][..block.weight_bytes()].iter_mut().for_each(|weight| *weight ^= 0x80);
        bytes
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let (biases, groups) = (biases(b, job), job.depth / self.group);
        let start = |quad: &[Expr]| [0, 1].map(|low| SplitSum::new(b, [&quad[low], &quad[low + 2]], groups));
        let sums = Vec::from_iter(biases.chunks(4).map(start));
        self.loops.channel_quads(b, job, self.group, &sums);
        let sum = |channel: usize| sums[channel / 4][channel % 2].halves()[channel / 2 % 2].clone();
        vec![(0..job.width).map(sum).collect()]
    }
}
