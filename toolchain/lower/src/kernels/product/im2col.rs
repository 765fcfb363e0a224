//! The im2col traversal: gathers a few pixels' windows, then runs a tile over each block of output channels.

use tinsmith_loops::{Builder, Expr};

use super::Product;
use super::band::Band;
use super::gather::{Cursor, Gather};
use super::side::SideCursor;
use crate::filter::{Block, Filter};
use crate::footprint::{Footprint, Reads};
use crate::isa::{Job, Machine, Tile};
use crate::kernels::{Frame, Kernel, Variant};

/// The bytes of code that a tile and its gather may fill, for each KiB of instruction cache.
const CODE_BYTES_PER_KIB: usize = 960;
/// Roughly, the bytes of code that gather a window.
const GATHER_CODE_BYTES: usize = 160;
/// If a tile does this many multiplies between two gathers, it does not matter that each gather evicts it from the
/// cache.
const LONG_RUN_MULTIPLIES: usize = 4096;

/// The tile that sums a pixel's inputs runs once for all the blocks, so its code gets only this fraction of a budget.
const SUMMER_CODE_SHARE: usize = 4;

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
                steps * tile.step_cycles(pixels, width) + results * machine.profile.requantize_cycles + BLOCK_CYCLES
            }
        };
        let tile_cycles = |pixels: usize| {
            let blocks = (outputs / most) as f64 * block_cycles(pixels, most)
                + block_cycles(pixels, outputs % most)
                + block_cycles(pixels, (self.product.filter.uncorrected_zero_point(tile.layout()) != 0).into());
            self.product.filter.groups as f64 * (pixels as f64 * gather.cycles(machine) + blocks + BLOCK_CYCLES)
        };
        let call_cycles = |call: usize| {
            (call / pixels) as f64 * tile_cycles(pixels)
                + (call % pixels).checked_div(rest).unwrap_or(0) as f64 * tile_cycles(rest)
        };
        let cycles = self.product.geometry.images as f64
            * ((rows / step_rows) as f64 * call_cycles(full_call) + call_cycles(last_call));
        Tiling { tile, gather, pixels, rest, cycles }
    }

    /// Computes `total` pixels, the first of which has its window at this address.
    fn emit_tiles(&self, b: &mut Builder, frame: &mut Frame, tiling: &Tiling, window: Expr, total: Expr) {
        let cursor = Cursor::start(b, frame, window);
        let sizes = [tiling.pixels, tiling.rest].into_iter().filter(|&pixels| pixels > 0);
        if let Some(total) = total.as_int() {
            for (pixels, count) in sizes.zip([total as usize / tiling.pixels, 1]) {
                b.sweep(frame.output, pixels * self.product.geometry.output_pitch, count, |b| {
                    self.emit_pixels(b, frame, tiling, cursor, pixels)
                });
            }
            return;
        }
        let left = b.variable("pixels", total);
        for pixels in sizes {
            b.while_(Expr::from(pixels - 1).less_than(left), |b| {
                self.emit_pixels(b, frame, tiling, cursor, pixels);
                b.assign(left, left - pixels);
            });
        }
    }

    /// Computes every channel of the next `pixels` pixels.
    fn emit_pixels(&self, b: &mut Builder, frame: &mut Frame, tiling: &Tiling, cursor: Cursor, pixels: usize) {
        let (filter, tile) = (&self.product.filter, tiling.tile);
        let skipped = self.summer(tile).map_or(0, |summer| tile.pack(&summer, &[0]).len());
        let blocks = if self.has_computed_weights() { frame.inputs[1].get() } else { frame.constants.at(skipped) };
        let constants = b.variable("constants", blocks);
        let output = b.variable("output", frame.output);
        let side = SideCursor::start(b, frame);
        let (outputs, most) = (self.product.filter.group_outputs(), tiling.tile.shape().channels);
        let tail = outputs % most;
        b.count("group", self.product.filter.groups, |b, group| {
            let own = if self.product.filter.groups == 1 {
                cursor
            } else {
                cursor.fork(b, group * (self.product.geometry.pixel_bytes() / self.product.filter.groups))
            };
            let inputs = tiling.gather.fetch(b, frame, own, pixels, filter.padding);
            let job = |channels| Job {
                machine: frame.machine,
                filter,
                pixels,
                width: tile.width(channels),
                depth: self.depth(tile),
                inputs: inputs.clone(),
                pitch: tiling.gather.pitch,
                walk: None,
                constants,
                code_budget: self.code_budget(frame.machine, tiling, pixels, channels),
            };
            let terms = self.zero_point_terms(b, frame, tile, &job(1));
            let block = |b: &mut Builder, channels: usize| {
                let mut sums = tile.accumulate(b, &job(channels));
                for (sums, term) in sums.iter_mut().zip(&terms) {
                    sums.iter_mut().for_each(|sum| *sum = &*sum + term);
                }
                let block = tile.block(filter, channels);
                self.product.finish_block(b, frame.machine, block, &sums, (constants, output, side), channels);
            };
            b.sweep(output, most * self.product.geometry.element_bytes[1], outputs / most, |b| block(b, most));
            if tail > 0 {
                block(b, tail);
            }
        });
        if self.product.filter.groups > 1 {
            tiling.gather.skip(b, cursor, pixels);
        }
        b.advance(frame.output, pixels * self.product.geometry.output_pitch);
    }

    /// What the weights' zero point adds to each pixel's sums, if it must be corrected for. The tile sums the inputs.
    fn zero_point_terms(&self, b: &mut Builder, frame: &Frame, tile: &dyn Tile, job: &Job) -> Vec<Expr> {
        let Some(filter) = &self.summer(tile) else { return Vec::new() };
        let (constants, code_budget) = (b.variable("ones", &frame.constants), job.code_budget / SUMMER_CODE_SHARE);
        let job = Job { filter, constants, code_budget, inputs: job.inputs.clone(), ..*job };
        let factor = -self.product.filter.uncorrected_zero_point(tile.layout());
        tile.accumulate(b, &job).iter().map(|sums| b.bind("zero_point_term", sums[0].pick([0]) * factor)).collect()
    }

    /// The bytes of code that a tile may unroll into. The gather and the remainder tile compete with it for the
    /// instruction cache, which matters unless the tile runs for long between them.
    fn code_budget(&self, machine: &Machine, tiling: &Tiling, pixels: usize, channels: usize) -> usize {
        let (outputs, most) = (self.product.filter.group_outputs(), tiling.tile.shape().channels);
        let runs_long =
            tiling.pixels * outputs * self.product.filter.depth() >= LONG_RUN_MULTIPLIES * machine.profile.lanes;
        let gathering = if tiling.gather.in_place || runs_long { 0 } else { GATHER_CODE_BYTES };
        let sharers = 1 + usize::from(!runs_long && outputs > most && !outputs.is_multiple_of(most));
        let is_minor = pixels < tiling.pixels || (channels < most && outputs > most);
        machine.unroll((machine.cache_budget(CODE_BYTES_PER_KIB) - gathering) / sharers.max(1 + usize::from(is_minor)))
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
            let tiling @ Tiling { gather, pixels, cycles, .. } = self.tiling(machine, method, step_rows);
            let lag = if gather.band.is_some() { 0 } else { self.product.geometry.lag(pixels) };
            (
                self.price(machine, &tiling),
                Variant { method, scratch: gather.scratch(pixels), lag, ..Variant::new(step_rows, cycles) },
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
