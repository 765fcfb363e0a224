//! The im2col traversal: gathers a few pixels' windows, then runs a tile over each block of output channels.

mod loops;

use tinsmith_loops::Builder;

use super::Product;
use super::band::Band;
use super::gather::Gather;
use crate::costs::{Term, Work};
use crate::filter::{Block, Filter};
use crate::footprint::{Footprint, Reads};
use crate::isa::{Machine, Tile};
use crate::kernels::{Frame, Kernel, Variant};
use crate::{Candidate, Forced};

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
    work: Work,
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
        let mut candidates = Vec::from_iter(plain.chain(banded));
        if let Some(Forced::Candidate(forced)) = machine.forced {
            candidates = vec![candidates.swap_remove(forced % candidates.len())];
        }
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
        machine.costs.cycles(tiling.work)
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
            (first, second) if first == second => first,
            _ => 1,
        };
        let call = |count: usize| {
            self.work(machine, tile, gather, pixels) * (count / pixels)
                + self.work(machine, tile, gather, rest) * (count % pixels).checked_div(rest).unwrap_or(0)
        };
        let work = (call(full_call) * (rows / step_rows) + call(last_call)) * self.product.geometry.images;
        Tiling { tile, gather, pixels, rest, work }
    }

    /// The work for every channel of one tile's pixels.
    fn work(&self, machine: &Machine, tile: &dyn Tile, gather: &Gather, pixels: usize) -> Work {
        let (filter, depth, most) = (&self.product.filter, self.depth(tile), tile.shape().channels);
        let block = |channels: usize| {
            let width = tile.width(channels);
            let work = Work::of(Term::Steps, tile.step_cycles(pixels, width)) * (depth / tile.shape().depth_step)
                + Work::of(Term::Preparation, tile.block_cycles(pixels, width))
                + Work::of(Term::Vectors, (pixels * width.div_ceil(machine.profile.lanes)) as f64)
                + Work::of(Term::Sums, (pixels * width) as f64)
                + Work::of(Term::Blocks, 1.0);
            work * channels.min(1)
        };
        let summed_channels = usize::from(filter.uncorrected_zero_point(tile.layout()) != 0);
        let blocks = block(most) * (filter.group_outputs() / most)
            + block(filter.group_outputs() % most)
            + block(summed_channels);
        let inputs = Work::of(if gather.band.is_some() { Term::Bands } else { Term::Windows }, gather.cycles(machine))
            * pixels
            + Work::of(Term::Preparation, tile.scratch(pixels).1) * depth
            + Work::of(Term::Fetches, 1.0);
        (inputs + blocks) * filter.groups
    }

    /// What the cost model makes of each candidate, for whole images.
    pub fn estimates(&self, machine: &Machine) -> Vec<Candidate> {
        let estimate = |method: usize| {
            let tiling = self.tiling(machine, method, self.product.geometry.output_height());
            Candidate { work: tiling.work, price: self.price(machine, &tiling) }
        };
        (0..self.candidates.len()).map(estimate).collect()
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
            let tiling @ Tiling { tile, gather, pixels, work, .. } = self.tiling(machine, method, step_rows);
            let lag = if gather.band.is_some() { 0 } else { self.product.geometry.lag(pixels) };
            (
                self.price(machine, &tiling),
                Variant {
                    method,
                    scratch: tiling.own_scratch() + tile.scratch(pixels).0 * self.depth(tile),
                    lag,
                    ..Variant::new(step_rows, machine.costs.cycles(work))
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
