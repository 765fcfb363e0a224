//! The inputs of two pixels share a word, so the weights stay bytes.

use tinsmith_loops::{Builder, Expr, Type};

use super::{Corrections, Loops, PAIR_GROUP};
use crate::filter::{Filter, Layout};
use crate::isa::{Job, Panel, Tile, TileShape};

/// A tile of two channels. With an odd number of pixels, the last is paired with itself.
pub struct PixelPairs {
    pub loops: &'static dyn Loops,
    pub pixels: usize,
    pub corrections: Corrections,
}

impl Tile for PixelPairs {
    fn shape(&self) -> TileShape {
        let (pixels, panel) = (self.pixels, Panel::Stored);
        TileShape { pixels, channels: 2, depth_step: PAIR_GROUP, panel, max_pitch: usize::MAX }
    }

    fn width(&self, _: usize) -> usize {
        2
    }

    fn step_cycles(&self, pixels: usize, _: usize) -> f64 {
        let pairs = pixels.div_ceil(2);
        self.loops.pair_cycles(pairs) + self.corrections.entries(2) * (10 + 11 * pairs) as f64
    }

    fn block_cycles(&self, pixels: usize, _: usize) -> f64 {
        (8 + 4 * pixels) as f64
    }

    fn scratch(&self, pixels: usize) -> (usize, f64) {
        (4 * pixels.div_ceil(2), 6.5 * pixels.div_ceil(2) as f64)
    }

    /// The words past the depth are left as they are, since their weights are 0.
    fn prepare(&self, b: &mut Builder, job: &Job) {
        let (pairs, depth) = (job.pixels.div_ceil(2), job.filter.depth());
        let (source, target) = (b.variable("from", &job.inputs), b.variable("to", &job.scratch));
        let write = |b: &mut Builder, positions: usize| {
            for (position, pair) in (0..positions).flat_map(|position| (0..pairs).map(move |pair| (position, pair))) {
                let [low, high] = [2 * pair, (2 * pair + 1).min(job.pixels - 1)]
                    .map(|pixel| b.bind("input", source.at(pixel * job.pitch + position).load(Type::I8).to(Type::I32)));
                b.store(target.at(4 * (position * pairs + pair)), (high << 16) + low);
            }
            b.advance(source, positions);
            b.advance(target, 4 * positions * pairs);
        };
        b.sweep(source, PAIR_GROUP, depth / PAIR_GROUP, |b| write(b, PAIR_GROUP));
        write(b, depth % PAIR_GROUP);
    }

    fn layout(&self) -> Layout {
        Layout::in_runs(PAIR_GROUP)
    }

    fn pack(&self, filter: &Filter, channels: &[usize]) -> Vec<u8> {
        let block = self.block(filter, channels.len());
        let mut bytes = block.pack(channels);
        self.corrections.apply(block, channels, &mut bytes);
        bytes
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let sums = self.loops.pixel_pairs(b, job, self.corrections.most_entries(job));
        (0..job.pixels).map(|pixel| sums[pixel / 2].map(|sum| sum.halves()[pixel % 2].clone()).into()).collect()
    }
}
