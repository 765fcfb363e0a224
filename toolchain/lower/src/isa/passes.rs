//! Splits the depth into passes, for a scalar tile whose sums could overflow over the whole depth.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::{Job, Tile, TileShape};
use crate::filter::Layout;

pub struct InPasses {
    pub tile: Box<dyn Tile>,
    /// The depth of each pass. It is a multiple of 4, and therefore of the tile's step.
    pub depth: usize,
}

impl Tile for InPasses {
    fn shape(&self) -> TileShape {
        self.tile.shape()
    }

    fn width(&self, channels: usize) -> usize {
        self.tile.width(channels)
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        self.tile.step_cycles(pixels, width)
    }

    fn layout(&self) -> Layout {
        Layout { pass_depth: Some(self.depth), ..self.tile.layout() }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let bias = |channel: usize| job.constants.at(4 * channel).load(Type::I32);
        let totals: Vec<Vec<Var>> = (0..job.pixels)
            .map(|_| (0..job.width).map(|channel| b.variable("total", bias(channel))).collect())
            .collect();
        b.advance(job.constants, 4 * job.width);

        let (inputs, element_bytes) = (b.variable("inputs", &job.inputs), job.input_bytes(self.shape().panel));
        let pass = |b: &mut Builder, depth: usize| {
            let sums = self.tile.accumulate(b, &Job { depth, inputs: inputs.get(), ..job.clone() });
            totals.iter().flatten().zip(sums.concat()).for_each(|(&total, sum)| b.advance(total, sum));
            b.advance(inputs, depth * element_bytes);
        };
        b.sweep(inputs, self.depth * element_bytes, job.depth / self.depth, |b| pass(b, self.depth));
        if !job.depth.is_multiple_of(self.depth) {
            pass(b, job.depth % self.depth);
        }
        totals.iter().map(|row| row.iter().map(|total| total.get()).collect()).collect()
    }
}
