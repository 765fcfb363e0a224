//! The weights of four channels share a word, for a layer with no second pixel.
//!
//! Each weight is stored with 128 added, so that none borrows from its neighbour. Bytes 1 and 3 are masked out and
//! multiplied as a pair. The whole word is multiplied too, and less that pair it gives bytes 0 and 2. Each half of a group
//! then has 128 times the sum of its inputs taken off.

use tinsmith_loops::{Builder, Expr, Type};

use super::corrections::for_each_entry;
use super::{Corrections, Loops};
use crate::filter::{Filter, Layout, Section};
use crate::isa::{Job, Panel, Tile, TileShape};

/// A tile of one pixel. The depth is a multiple of the group's length.
pub struct ChannelQuads {
    pub loops: &'static dyn Loops,
    pub corrections: Corrections,
}

impl Tile for ChannelQuads {
    fn shape(&self) -> TileShape {
        let channels = 4 * self.loops.quads();
        TileShape {
            pixels: 1,
            channels,
            depth_step: self.corrections.group,
            panel: Panel::Stored,
            max_pitch: usize::MAX,
        }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(4)
    }

    fn step_cycles(&self, _: usize, width: usize) -> f64 {
        self.loops.quad_cycles(self.corrections.group, width / 4)
            + self.corrections.entries(width) * (12 + 5 * width) as f64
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
        self.corrections.apply(block, channels, &mut bytes);
        bytes[block.offset(Section::Weights)..][..block.weight_bytes()].iter_mut().for_each(|weight| *weight ^= 0x80);
        bytes
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let split = self.loops.channel_quads(b, job, self.corrections.group);
        let sum = |channel: usize| b.variable("sum", &split[channel / 4][channel % 2].halves()[channel / 2 % 2]);
        let sums = Vec::from_iter((0..job.width).map(sum));
        if let Some(most) = self.corrections.most_entries(job) {
            for_each_entry(b, job, most, |b, position, weights| {
                let input = b.bind("input", job.inputs.at(position).load(Type::I8).to(Type::I32));
                sums.iter().zip(weights).for_each(|(&sum, weight)| b.advance(sum, &input * weight));
            });
        }
        vec![sums.iter().map(|sum| sum.get()).collect()]
    }
}
