//! Direct convolution: a portable tile computes a few pixels of a row, and reads the input tensor in place, one tap at
//! a time.
//!
//! Pixels whose windows overlap the left or right padding are computed one at a time. Taps in the padding are skipped.

mod loops;

use tinsmith_graph::Axis;
use tinsmith_loops::Builder;

use super::Product;
use crate::filter::Block;
use crate::footprint::Footprint;
use crate::isa::{Machine, PortableTile};
use crate::kernels::{Frame, Kernel, Variant};

/// Roughly, the cycles to finish and store one sum.
const EPILOGUE_CYCLES: f64 = 10.0;

pub struct Direct {
    /// If the tiles are depthwise, this has one group, in which every channel has an input of its own.
    product: Product,
    /// A [`Variant::method`] is an index into these.
    tiles: Vec<PortableTile>,
}

impl Direct {
    pub fn new(machine: &Machine, mut product: Product) -> Self {
        // A vector of inputs lines up with one of outputs only if each input has one output.
        let is_depthwise = product.depth_multiplier() == Some(1);
        if is_depthwise {
            product.groups = 1;
        }
        Self {
            tiles: PortableTile::all(machine, product.filter.numbers, product.group_outputs(), is_depthwise),
            product,
        }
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

    /// The packed form of a tile's channels.
    fn block(&self, tile: PortableTile) -> Block<'_> {
        let filter = &self.product.filter;
        Block { filter, layout: PortableTile::LAYOUT, width: tile.channels(), depth: filter.depth() }
    }

    fn cycles(&self, tile: PortableTile, step_rows: usize) -> f64 {
        let Product { geometry, groups, filter } = &self.product;
        let block = |tile: PortableTile| {
            filter.depth() as f64 * tile.step_cycles() + EPILOGUE_CYCLES * (tile.pixels * tile.vectors + 2) as f64
        };
        let outputs = self.product.group_outputs();
        let (width, vectors) = (geometry.output_width(), outputs.div_ceil(tile.lanes));
        let blocks = |tile: PortableTile| {
            let rest = vectors % tile.vectors * tile.lanes;
            (vectors / tile.vectors) as f64 * block(tile) + if rest > 0 { block(tile.with_channels(rest)) } else { 0.0 }
        };
        let (row, interior) = match self.is_pointwise() {
            true => (step_rows * width, step_rows * width),
            false => (width, geometry.window.columns.interior(geometry.width).len()),
        };
        let tiles = interior / tile.pixels;
        let row_cycles = tiles as f64 * blocks(tile) + (row - tiles * tile.pixels) as f64 * blocks(tile.with_pixels(1));
        row_cycles * (groups * geometry.output_pixels()) as f64 / row as f64
    }
}

impl Kernel for Direct {
    fn kind(&self) -> &'static str {
        if self.tiles[0].is_depthwise { "depthwise" } else { self.product.dense_kind() }
    }

    fn footprint(&self) -> Footprint {
        self.product.geometry.footprint()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = self.tiles.iter().map(|&tile| self.cycles(tile, step_rows)).enumerate();
        let (method, cycles) = priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("one sum always fits");
        let lag = if self.is_pointwise() { self.product.geometry.lag(self.tiles[method].pixels) } else { 0 };
        vec![Variant { method, lag, ..Variant::new(step_rows, cycles) }]
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        let tile = self.tiles[variant.method];
        let blocks = self.product.channel_blocks(tile.channels());
        blocks
            .flat_map(|channels| self.block(tile.with_channels(channels.len())).pack(&Vec::from_iter(channels)))
            .collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_rows(b, frame, self.tiles[frame.variant.method]);
    }
}
