//! The im2col traversal: gathers a few pixels' windows, then runs a tile over each block of output channels.

use tinsmith_loops::{Builder, Expr};

use super::Product;
use super::gather::{Cursor, Gather};
use crate::footprint::Footprint;
use crate::isa::{Job, Machine, Tile};
use crate::kernels::{Frame, Kernel, Variant};

/// The bytes of code that a tile and its gather may fill, for each KiB of instruction cache.
const CODE_BYTES_PER_KIB: usize = 960;
/// Roughly, the bytes of code that gather a window.
const GATHER_CODE_BYTES: usize = 160;
/// If a tile does this many multiplies between two gathers, it does not matter that each gather evicts it from the
/// cache.
const LONG_RUN_MULTIPLIES: usize = 4096;

/// Roughly, the cycles to start and end a loop over channels or pixels.
const BLOCK_CYCLES: f64 = 12.0;
/// Roughly, the bytes of code for one of a tile's sums.
const CODE_BYTES_PER_SUM: usize = 40;
/// The cycles that the cost model charges for a byte of flash, when optimising for speed and for size.
const FAST_CYCLES_PER_BYTE: f64 = 1.0;
const COMPACT_CYCLES_PER_BYTE: f64 = 50.0;

pub struct Im2col {
    product: Product,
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
        let with_gather = |tile: Box<dyn Tile>| {
            Gather::new(machine, product.geometry, product.filter.groups, tile.shape()).map(|gather| (tile, gather))
        };
        Self { candidates: tiles.into_iter().filter_map(with_gather).collect(), product }
    }

    fn depth(&self, tile: &dyn Tile) -> usize {
        self.product.filter.depth().next_multiple_of(tile.shape().depth_step)
    }

    /// The cost of a tiling: its cycles, plus a charge for each byte of flash.
    fn price(&self, machine: &Machine, tiling: &Tiling) -> f64 {
        let (tile, outputs) = (tiling.tile, self.product.filter.group_outputs());
        let copies = 1 + usize::from(!outputs.is_multiple_of(tile.shape().channels));
        let sums = copies * (tiling.pixels + tiling.rest) * tile.width(tile.shape().channels.min(outputs));
        let weights =
            self.product.channel_blocks(tile.shape().channels).map(|block| tile.width(block.len())).sum::<usize>()
                * self.depth(tile);
        let bytes = CODE_BYTES_PER_SUM * sums / machine.profile.lanes + weights;
        tiling.cycles
            + bytes as f64 * if machine.saves_flash() { COMPACT_CYCLES_PER_BYTE } else { FAST_CYCLES_PER_BYTE }
    }

    /// Works out how candidate number `method` covers calls of `step_rows` rows.
    fn tiling(&self, machine: &Machine, method: usize, step_rows: usize) -> Tiling<'_> {
        let (tile, gather) = (&*self.candidates[method].0, &self.candidates[method].1);
        let (rows, width) = (self.product.geometry.output_height(), self.product.geometry.output_width());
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
            let blocks = (outputs / most) as f64 * block_cycles(pixels, most) + block_cycles(pixels, outputs % most);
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

    /// Computes every channel of the next `pixels` pixels.
    fn emit_pixels(&self, b: &mut Builder, frame: &mut Frame, tiling: &Tiling, cursor: Cursor, pixels: usize) {
        let constants = b.variable("constants", &frame.constants);
        let output = b.variable("output", frame.output);
        let (outputs, most) = (self.product.filter.group_outputs(), tiling.tile.shape().channels);
        let tail = outputs % most;
        b.count("group", self.product.filter.groups, |b, group| {
            let own = if self.product.filter.groups == 1 {
                cursor
            } else {
                cursor.fork(b, group * (self.product.geometry.pixel_bytes() / self.product.filter.groups))
            };
            let inputs = tiling.gather.fetch(b, frame, own, pixels, self.product.filter.padding);
            let job = |channels| Job {
                filter: &self.product.filter,
                pixels,
                width: tiling.tile.width(channels),
                depth: self.depth(tiling.tile),
                inputs: inputs.clone(),
                pitch: tiling.gather.pitch,
                taps: None,
                constants,
                code_budget: self.code_budget(frame.machine, tiling, pixels, channels),
            };
            b.sweep(output, most * self.product.geometry.element_bytes[1], outputs / most, |b| {
                self.product.emit_block(b, frame.machine, tiling.tile, &job(most), output, most)
            });
            if tail > 0 {
                self.product.emit_block(b, frame.machine, tiling.tile, &job(tail), output, tail);
            }
        });
        if self.product.filter.groups > 1 {
            tiling.gather.skip(b, cursor, pixels);
        }
        b.advance(frame.output, pixels * self.product.geometry.output_pitch);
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
        self.product.geometry.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = |method: usize| {
            let tiling @ Tiling { gather, pixels, cycles, .. } = self.tiling(machine, method, step_rows);
            let lag = self.product.geometry.lag(pixels);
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
        self.product.pack(&*self.candidates[variant.method].0)
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let tiling = self.tiling(frame.machine, frame.variant.method, frame.variant.step_rows);
        let cursor = Cursor::start(b, frame, &self.product.geometry);
        let total = &frame.row_count * self.product.geometry.output_width();
        let sizes = [tiling.pixels, tiling.rest].into_iter().filter(|&pixels| pixels > 0);
        if let Some(total) = total.as_int() {
            for (pixels, count) in sizes.zip([total as usize / tiling.pixels, 1]) {
                b.sweep(frame.output, pixels * self.product.geometry.output_pitch, count, |b| {
                    self.emit_pixels(b, frame, &tiling, cursor, pixels)
                });
            }
            return;
        }
        let left = b.variable("pixels", total);
        for pixels in sizes {
            b.while_(Expr::from(pixels - 1).less_than(left), |b| {
                self.emit_pixels(b, frame, &tiling, cursor, pixels);
                b.assign(left, left - pixels);
            });
        }
    }
}
