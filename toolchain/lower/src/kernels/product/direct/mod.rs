//! Direct convolution: a tile computes a few pixels of a row, and reads the input tensor in place, one tap at
//! a time.
//!
//! Pixels whose windows overlap the left or right padding are computed one at a time. Taps in the padding are skipped.
//!
//! Computed float weights are the second input, as `[depth, channels]`. The tile reads them in place too.

mod loops;

use std::ops::Range;

use tinsmith_graph::Axis;
use tinsmith_loops::Builder;

use super::Product;
use crate::footprint::{Footprint, Reads};
use crate::isa::{Machine, Tile, Traversal};
use crate::kernels::{Frame, Kernel, Variant};

/// Roughly, the cycles to finish and store one sum.
const EPILOGUE_CYCLES: f64 = 10.0;
/// A last block with fewer channels doubles the code, so it must save more than this.
const UNEVEN_COST: f64 = 1.015;
/// What a byte from beyond the data cache costs, in the units of a tile's steps.
const MISS_CYCLES_PER_BYTE: f64 = 0.5;
/// A row with more pixels at its borders would take too much straight code, and a wider one would gain too little.
const MAX_STRAIGHT_BORDERS: usize = 3;
const MAX_STRAIGHT_WIDTH: usize = 32;

pub struct Direct {
    /// If the tiles are depthwise, this has one group, in which every channel has an input of its own.
    product: Product,
    /// A [`Variant::method`] is an index into these.
    tiles: Vec<Box<dyn Tile>>,
}

impl Direct {
    pub fn new(product: Product, tiles: Vec<Box<dyn Tile>>) -> Self {
        let mut this = Self { product, tiles };
        if this.is_depthwise() {
            this.product.filter.groups = 1;
        }
        this
    }

    fn is_depthwise(&self) -> bool {
        self.tiles[0].traversal() == Traversal::DirectDepthwise
    }

    /// The number of input channels that each output reads at one tap.
    fn tap_depth(&self) -> usize {
        self.product.filter.depth() / self.product.geometry.taps()
    }

    /// Whether the window is 1x1 with no stride or padding, so that all the pixels of a call can count as one row.
    fn is_pointwise(&self) -> bool {
        let window = self.product.geometry.window;
        [window.rows, window.columns] == [Axis::POINT; 2]
    }

    /// If a row of `width` outputs gets straight code, with a copy of the tile for each pixel at its borders and one
    /// for the pixels that are left over, returns the outputs that touch no padding at their sides.
    fn straight_interior(&self, machine: &Machine, width: usize) -> Option<Range<usize>> {
        let geometry = &self.product.geometry;
        let interior = if self.is_pointwise() { 0..width } else { geometry.window.columns.interior(geometry.width) };
        let borders = width - interior.len();
        let pays = borders == 0 || (borders <= MAX_STRAIGHT_BORDERS && width <= MAX_STRAIGHT_WIDTH);
        (pays && !interior.is_empty() && !machine.saves_flash()).then_some(interior)
    }

    /// The bytes of constant weights, if they are too many to stay in the data cache from one pass to the next.
    fn uncached_weights(&self, machine: &Machine) -> Option<usize> {
        let bytes = self.product.filter.weights.constant()?.data.len();
        (bytes > machine.data_cache()?).then_some(bytes)
    }

    /// Whether each block of weights is used for all of a call's pixels before the next is read.
    fn keeps_blocks(&self, machine: &Machine, step_rows: usize) -> bool {
        let inputs = step_rows * self.product.geometry.row_bytes();
        let is_plain = self.is_pointwise() && !self.is_depthwise() && self.product.filter.groups == 1;
        is_plain && self.uncached_weights(machine).is_some_and(|weights| weights > inputs)
    }

    fn cycles(&self, machine: &Machine, tile: &dyn Tile, step_rows: usize) -> f64 {
        let (Product { geometry, filter }, shape, lanes) = (&self.product, tile.shape(), tile.width(1));
        let block = |pixels: usize, width: usize| {
            filter.depth() as f64 * tile.step_cycles(pixels, width)
                + EPILOGUE_CYCLES * (pixels * width / lanes + 2) as f64
        };
        let (width, outputs) = (geometry.output_width(), tile.width(filter.group_outputs()));
        let blocks = |pixels: usize| {
            let whole = (outputs / shape.channels) as f64 * block(pixels, shape.channels);
            match outputs % shape.channels {
                _ if pixels == 0 => 0.0,
                0 => whole,
                rest => (whole + block(pixels, rest)) * UNEVEN_COST,
            }
        };
        let (row, interior) = match self.is_pointwise() {
            true => (step_rows * width, step_rows * width),
            false => (width, geometry.window.columns.interior(geometry.width).len()),
        };
        let is_literal = !self.is_pointwise() || step_rows == geometry.output_height();
        let rest = self.straight_interior(machine, row).filter(|_| is_literal).map_or(0, |_| interior % shape.pixels);
        let (tiles, alone) = (interior / shape.pixels, row - interior / shape.pixels * shape.pixels - rest);
        let passes = if self.keeps_blocks(machine, step_rows) { 1 } else { tiles + alone + rest.min(1) };
        let misses = (passes * self.uncached_weights(machine).unwrap_or(0)) as f64 * MISS_CYCLES_PER_BYTE;
        let row_cycles = tiles as f64 * blocks(shape.pixels) + blocks(rest) + alone as f64 * blocks(1);
        (row_cycles * filter.groups as f64 + misses) * geometry.output_pixels() as f64 / row as f64
    }
}

impl Kernel for Direct {
    fn kind(&self) -> &'static str {
        if self.is_depthwise() { "depthwise" } else { self.product.dense_kind() }
    }

    fn footprint(&self) -> Footprint {
        let (mut footprint, weights) = (self.product.geometry.footprint(), &self.product.filter.weights);
        if weights.constant().is_none() {
            footprint.inputs.push(Reads::whole(weights.ty().bytes()));
        }
        footprint
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = self.tiles.iter().map(|tile| self.cycles(machine, &**tile, step_rows)).enumerate();
        let (method, cycles) = priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("one sum always fits");
        let lag = match self.is_pointwise() {
            true if self.keeps_blocks(machine, step_rows) => step_rows,
            true => self.product.geometry.lag(self.tiles[method].shape().pixels),
            false => 0,
        };
        vec![Variant { method, lag, ..Variant::new(step_rows, cycles) }]
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        self.product.pack(&*self.tiles[variant.method])
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_rows(b, frame, &*self.tiles[frame.variant.method]);
    }
}
