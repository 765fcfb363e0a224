//! A dense layer that takes its input a few rows at a time, so that it can end a streamed stage. Its sums wait in the
//! scratch between calls.

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::side::SideCursor;
use super::{BlockCursors, Product};
use crate::filter::{Block, Filter, Layout};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::{Job, Machine, Taps, Tile, Walk};
use crate::kernels::{Frame, Kernel, Variant};

/// The bytes of code in the innermost loop, for each KiB of instruction cache.
const LOOP_BYTES_PER_KIB: usize = 400;
/// Roughly, the cycles to fetch and keep one vector of sums.
const CARRY_CYCLES: f64 = 10.0;

pub struct Accumulating {
    product: Product,
    /// The same weights, with no bias and no epilogue.
    summer: Filter,
    tile: Box<dyn Tile>,
    rows: usize,
}

impl Accumulating {
    /// The product has one pixel and constant weights. `rows` divides its depth.
    pub fn new(machine: &Machine, product: Product, rows: usize) -> Self {
        let weights = product.filter.weights.constant().expect("the weights are constant").clone();
        let mut summer = Filter::summing(product.filter.numbers, weights);
        summer.subtract_zero_point_in_tile();
        let cycles = |tile: &dyn Tile| {
            let widths = product.channel_blocks(tile.shape().channels).map(|channels| tile.width(channels.len()));
            widths.map(|width| tile.step_cycles(1, width)).sum::<f64>()
        };
        let tiles = machine.portable_tiles(&summer).into_iter().filter(|tile| tile.shape().pixels == 1);
        let tile = tiles.min_by(|a, b| cycles(&**a).total_cmp(&cycles(&**b))).expect("one sum always fits");
        Self { product, summer, tile, rows }
    }

    fn row_bytes(&self) -> usize {
        self.product.geometry.pixel_bytes() / self.rows
    }

    /// The biases and the epilogue's parameters, which follow a block's weights.
    fn finishing_block(&self, channels: usize) -> Block<'_> {
        Block { filter: &self.product.filter, layout: Layout::PLAIN, width: self.tile.width(channels), depth: 0 }
    }

    fn emit_block(&self, b: &mut Builder, frame: &Frame, at: BlockCursors, carried: Var, channels: usize) {
        let (machine, row_bytes) = (frame.machine, self.row_bytes());
        let rows =
            Taps { size: self.rows, stride: row_bytes, first: frame.first_row.clone(), count: frame.row_count.clone() };
        let columns = Taps { size: 1, stride: row_bytes, first: 0.into(), count: 1.into() };
        let job = Job {
            machine,
            filter: &self.summer,
            pixels: 1,
            width: self.tile.width(channels),
            depth: self.summer.depth(),
            inputs: frame.inputs[0].at(Expr::from(0) - &frame.first_row * row_bytes),
            pitch: 0,
            walk: Some(&Walk { rows: &rows, columns: &columns, matrix: None }),
            scratch: frame.scratch.clone(),
            constants: at.constants,
            code_budget: machine.unroll(machine.cache_budget(LOOP_BYTES_PER_KIB)),
        };
        let sums = Vec::from_iter(self.tile.accumulate(b, &job).remove(0).iter().map(|sum| b.variable("total", sum)));
        b.advance(at.constants, self.tile.block(&self.summer, channels).bytes());

        let carries = frame.variant.keeps_scratch;
        for &sum in sums.iter().filter(|_| carries) {
            b.when(frame.first_row.differs_from(0), |b| b.advance(sum, carried.get().load_aligned(sum.ty, 4)));
            b.store_aligned(carried.get(), sum.get(), 4);
            b.advance(carried, sum.ty.bytes());
        }
        let (block, lanes) = (self.finishing_block(channels), sums[0].ty.lanes);
        let is_last = if carries { (&frame.first_row + &frame.row_count).equals(self.rows) } else { true.into() };
        b.when(is_last, |b| {
            let biased = |(index, sum): (usize, &Var)| {
                *sum + block.initial_sums(&at.constants.get(), index * lanes..(index + 1) * lanes)
            };
            let accumulators = [sums.iter().enumerate().map(biased).collect()];
            let constants = b.variable("parameters", at.constants.at(block.advance()));
            for sums in self.product.sums(block, &accumulators, BlockCursors { constants, ..at }, channels) {
                self.product.filter.epilogue.emit(machine, b, sums);
            }
        });
        b.advance(at.constants, block.advance());
        self.product.next_block(b, block, at, channels);
    }
}

impl Kernel for Accumulating {
    fn kind(&self) -> &'static str {
        self.product.dense_kind()
    }

    fn footprint(&self) -> Footprint {
        let geometry = &self.product.geometry;
        let output = Writes { at_end: true, ..Writes::rows(geometry.output_channels * geometry.element_bytes[1]) };
        Footprint {
            images: 1,
            rows: self.rows,
            inputs: vec![Reads::window(self.rows, self.row_bytes(), Axis::POINT)],
            output,
        }
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let blocks = self.product.channel_blocks(self.tile.shape().channels);
        let widths = Vec::from_iter(blocks.map(|channels| self.tile.width(channels.len())));
        let (steps, sums) =
            (widths.iter().map(|&width| self.tile.step_cycles(1, width)).sum::<f64>(), widths.iter().sum::<usize>());
        let carried = self.rows.div_ceil(step_rows) * sums / self.tile.width(1);
        let keeps_scratch = step_rows < self.rows;
        vec![Variant {
            scratch: if keeps_scratch { sums * self.summer.numbers.accumulator.bytes() } else { 0 },
            keeps_scratch,
            lag: self.rows,
            ..Variant::new(step_rows, steps * self.summer.depth() as f64 + CARRY_CYCLES * carried as f64)
        }]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let pack = |channels: Vec<usize>| {
            [self.tile.pack(&self.summer, &channels), self.finishing_block(channels.len()).pack(&channels)]
        };
        self.product.channel_blocks(self.tile.shape().channels).map(Vec::from_iter).flat_map(pack).flatten().collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (constants, carried) = (b.variable("constants", &frame.constants), b.variable("carried", &frame.scratch));
        let at = BlockCursors { constants, output: frame.output, side: SideCursor::start(b, frame) };
        let (outputs, most) = (self.product.geometry.output_channels, self.tile.shape().channels);
        b.repeat(outputs / most, |b| self.emit_block(b, frame, at, carried, most));
        b.repeat(usize::from(outputs % most > 0), |b| self.emit_block(b, frame, at, carried, outputs % most));
    }
}
