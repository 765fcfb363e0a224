//! The im2col traversal: gathers a few pixels' windows, then runs a tile over each block of output channels.

mod loops;

use tinsmith_loops::Builder;

use super::Product;
use super::band::Band;
use super::gather::Gather;
use crate::filter::{Block, Filter};
use crate::footprint::{Footprint, Reads};
use crate::isa::{Machine, Tile};
use crate::kernels::{Frame, Kernel, Variant};

/// Roughly, the cycles to start and end a loop over channels or pixels.
const BLOCK_CYCLES: f64 = 12.0;
/// Roughly, the bytes of code for one of a tile's sums.
const CODE_BYTES_PER_SUM: usize = 40;
/// The cycles that the cost model charges for a byte of flash, when optimising for speed and for size.
const FAST_CYCLES_PER_BYTE: f64 = 1.0;
const COMPACT_CYCLES_PER_BYTE: f64 = 50.0;

pub struct Im2col {
    pub(super) product: Product,
    /// The same product with its taps in the order of a band, if one suits it.
    transposed: Option<Product>,
    candidates: Vec<(Box<dyn Tile>, Gather)>,
}

/// A tile, and how it covers the calls of one size.
struct Tiling<'a> {
    tile: &'a dyn Tile,
    gather: &'a Gather,
    /// The number of pixels in a full tile.
    pixels: usize,
    /// The number of pixels in the tile that handles a call's remainder, or 0 if no call has one.
    rest: usize,
    cycles: f64,
}

impl Tiling<'_> {
    /// Where the tile's own scratch starts, after the gather's.
    fn own_scratch(&self) -> usize {
        self.gather.scratch(self.pixels).next_multiple_of(if self.tile.scratch(self.pixels).0 > 0 { 4 } else { 1 })
    }
}

impl Im2col {
    pub fn new(machine: &Machine, product: Product, tiles: Vec<Box<dyn Tile>>) -> Self {
        let gather = |tile: &dyn Tile| Gather::new(machine, product.geometry, product.filter.groups, tile.shape());
        let takes_band = Band::suits(&product.geometry) && product.filter.groups == 1 && !machine.saves_flash();
        let transposed = takes_band.then(|| product.filter.with_taps_transposed()).flatten();
        let plain = tiles.into_iter().filter_map(|tile| gather(&*tile).map(|gather| (tile, gather)));
        let banded = transposed.iter().flat_map(|filter| machine.tiles(filter));
        let banded = banded.filter_map(|tile| gather(&*tile)?.through_band(tile.shape()).map(|gather| (tile, gather)));
        let candidates = plain.chain(banded).collect();
        Self {
            candidates,
            transposed: transposed.map(|filter| Product { filter, geometry: product.geometry }),
            product,
        }
    }

    /// See [`Filter::input_summer`].
    fn summer(&self, tile: &dyn Tile) -> Option<Filter> {
        self.product.filter.input_summer(tile.layout())
    }

    /// Keeps only the tile that is best for whole images, so that another kernel can pack the weights for it.
    pub fn with_one_tile(mut self, machine: &Machine) -> Self {
        let best = self.variants(machine, self.product.geometry.output_height())[0].method;
        self.candidates = vec![self.candidates.swap_remove(best)];
        self
    }

    /// After [`Self::with_one_tile`], the number of channels in each block but the last.
    pub(super) fn block_channels(&self) -> usize {
        self.candidates[0].0.shape().channels.min(self.product.geometry.output_channels)
    }

    /// After [`Self::with_one_tile`], the packed block for `channels` channels.
    pub(super) fn block(&self, channels: usize) -> Block<'_> {
        self.candidates[0].0.block(&self.product.filter, channels)
    }

    fn has_computed_weights(&self) -> bool {
        self.product.filter.weights.constant().is_none()
    }

    fn depth(&self, tile: &dyn Tile) -> usize {
        self.product.filter.depth().next_multiple_of(tile.shape().depth_step)
    }

    /// The cost of a tiling: its cycles, plus a charge for each byte of flash.
    fn price(&self, machine: &Machine, tiling: &Tiling) -> f64 {
        let (tile, outputs) = (tiling.tile, self.product.filter.group_outputs());
        let copies = 1 + usize::from(!outputs.is_multiple_of(tile.shape().channels));
        let sums = copies * (tiling.pixels + tiling.rest) * tile.width(tile.shape().channels.min(outputs));
        let blocks = self.product.channel_blocks(tile.shape().channels);
        let weights: usize =
            blocks.map(|channels| tile.block(&self.product.filter, channels.len()).weight_bytes()).sum();
        let bytes = CODE_BYTES_PER_SUM * sums / machine.profile.lanes + weights;
        tiling.cycles
            + bytes as f64 * if machine.saves_flash() { COMPACT_CYCLES_PER_BYTE } else { FAST_CYCLES_PER_BYTE }
    }

    /// Works out how candidate number `method` covers calls of `step_rows` rows.
    fn tiling(&self, machine: &Machine, method: usize, step_rows: usize) -> Tiling<'_> {
        let (tile, gather) = (&*self.candidates[method].0, &self.candidates[method].1);
        let (rows, width) = (self.product.geometry.output_height(), self.product.geometry.output_width());
        // No tile spans two rows of a band.
        let step_rows = if gather.band.is_some() { 1 } else { step_rows };
        let (full_call, last_call) = (step_rows * width, rows % step_rows * width);
        let pixels = tile.shape().pixels.min(full_call);
        let rest = match (full_call % pixels, last_call % pixels) {
            (only, 0) | (0, only) => only,
            (first, second) => {
                if first == second {
                    first
                } else {
                    1
                }
            }
        };

        let (outputs, most) = (self.product.filter.group_outputs(), tile.shape().channels);
        let steps = (self.depth(tile) / tile.shape().depth_step) as f64;
        let block_cycles = |pixels: usize, channels: usize| {
            let width = tile.width(channels);
            let results = (pixels * width.div_ceil(machine.profile.lanes)) as f64;
            if channels == 0 {
                0.0
            } else {
                steps * tile.step_cycles(pixels, width)
                    + results * machine.profile.requantize_cycles
                    + tile.block_cycles(pixels, width)
                    + BLOCK_CYCLES
            }
        };
        let tile_cycles = |pixels: usize| {
            let blocks = (outputs / most) as f64 * block_cycles(pixels, most)
                + block_cycles(pixels, outputs % most)
                + block_cycles(pixels, (self.product.filter.uncorrected_zero_point(tile.layout()) != 0).into());
            let inputs = pixels as f64 * gather.cycles(machine) + tile.scratch(pixels).1 * self.depth(tile) as f64;
            self.product.filter.groups as f64 * (inputs + blocks + BLOCK_CYCLES)
        };
        let call_cycles = |call: usize| {
            (call / pixels) as f64 * tile_cycles(pixels)
                + (call % pixels).checked_div(rest).unwrap_or(0) as f64 * tile_cycles(rest)
        };
        let cycles = self.product.geometry.images as f64
            * ((rows / step_rows) as f64 * call_cycles(full_call) + call_cycles(last_call));
        Tiling { tile, gather, pixels, rest, cycles }
    }
}

impl Kernel for Im2col {
    fn kind(&self) -> &'static str {
        self.product.dense_kind()
    }

    fn footprint(&self) -> Footprint {
        let mut footprint = self.product.geometry.footprint();
        if self.has_computed_weights() {
            let most = self.block_channels();
            let blocks = self.product.geometry.output_channels.div_ceil(most);
            footprint.inputs.push(Reads::whole(blocks * self.block(most).bytes()));
        }
        footprint
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = |method: usize| {
            let tiling @ Tiling { tile, gather, pixels, cycles, .. } = self.tiling(machine, method, step_rows);
            let lag = if gather.band.is_some() { 0 } else { self.product.geometry.lag(pixels) };
            (
                self.price(machine, &tiling),
                Variant {
                    method,
                    scratch: tiling.own_scratch() + tile.scratch(pixels).0 * self.depth(tile),
                    lag,
                    ..Variant::new(step_rows, cycles)
                },
            )
        };
        let mut all: Vec<(f64, Variant)> = (0..self.candidates.len()).map(priced).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|slower, kept| slower.1.scratch >= kept.1.scratch);
        all.into_iter().map(|(_, variant)| variant).collect()
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        let (tile, gather) = (&*self.candidates[variant.method].0, self.candidates[variant.method].1);
        let mut bytes = self.summer(tile).map_or_else(Vec::new, |summer| tile.pack(&summer, &[0]));
        if !self.has_computed_weights() {
            bytes.append(&mut gather.band.and(self.transposed.as_ref()).unwrap_or(&self.product).pack(tile));
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let tiling = self.tiling(frame.machine, frame.variant.method, frame.variant.step_rows);
        let geometry = &self.product.geometry;
        if let Some(band) = tiling.gather.band {
            return band.for_each_run(b, frame, self.product.filter.padding, |b, frame, pixels| {
                self.emit_tiles(b, frame, &tiling, frame.scratch.clone(), pixels);
            });
        }
        let (window, pixels) = (frame.inputs[0].at(geometry.left_edge()), &frame.row_count * geometry.output_width());
        self.emit_tiles(b, frame, &tiling, window, pixels);
    }
}
