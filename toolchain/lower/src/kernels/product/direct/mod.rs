//! Direct convolution: a tile computes a few pixels of a row, and reads the input tensor in place, one tap at
//! a time.
//!
//! Pixels whose windows overlap the left or right padding are computed one at a time. Taps in the padding are skipped.

mod loops;

use tinsmith_graph::Axis;
use tinsmith_loops::Builder;

use super::Product;
use crate::footprint::Footprint;
use crate::isa::{Machine, Tile, Traversal};
use crate::kernels::{Frame, Kernel, Variant};

/// Roughly, the cycles to finish and store one sum.
const EPILOGUE_CYCLES: f64 = 10.0;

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

    fn cycles(&self, tile: &dyn Tile, step_rows: usize) -> f64 {
        let (Product { geometry, filter }, shape, lanes) = (&self.product, tile.shape(), tile.width(1));
        let block = |pixels: usize, width: usize| {
            filter.depth() as f64 * tile.step_cycles(pixels, width)
                + EPILOGUE_CYCLES * (pixels * width / lanes + 2) as f64
        };
        let (width, outputs) = (geometry.output_width(), tile.width(filter.group_outputs()));
        let blocks = |pixels: usize| {
            let rest = outputs % shape.channels;
            (outputs / shape.channels) as f64 * block(pixels, shape.channels)
                + if rest > 0 { block(pixels, rest) } else { 0.0 }
        };
        let (row, interior) = match self.is_pointwise() {
            true => (step_rows * width, step_rows * width),
            false => (width, geometry.window.columns.interior(geometry.width).len()),
        };
        let tiles = interior / shape.pixels;
        let row_cycles = tiles as f64 * blocks(shape.pixels) + (row - tiles * shape.pixels) as f64 * blocks(1);
        row_cycles * (filter.groups * geometry.output_pixels()) as f64 / row as f64
    }
}

impl Kernel for Direct {
    fn kind(&self) -> &'static str {
        if self.is_depthwise() { "depthwise" } else { self.product.dense_kind() }
    }

    fn footprint(&self) -> Footprint {
        self.product.geometry.footprint()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = self.tiles.iter().map(|tile| self.cycles(&**tile, step_rows)).enumerate();
        let (method, cycles) = priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("one sum always fits");
        let lag = if self.is_pointwise() { self.product.geometry.lag(self.tiles[method].shape().pixels) } else { 0 };
        vec![Variant { method, lag, ..Variant::new(step_rows, cycles) }]
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        self.product.pack(&*self.tiles[variant.method])
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_rows(b, frame, &*self.tiles[frame.variant.method]);
    }
}
