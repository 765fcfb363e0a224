//! Convolutions and matrix products: gather a few pixels, then run a tile over each block of output channels.

use std::ops::Range;

use tinsmith_loops::{Builder, Expr, Var};

use super::gather::{Cursor, Gather};
use super::lanes::store_lanes;
use super::{Frame, Geometry, Kernel, Variant};
use crate::footprint::Footprint;
use crate::isa::{Block, Job, Machine, Tile};
use crate::quant::Filter;

/// Microcontrollers fetch from flash through a cache of about 1 KiB, which a tile shares with the gathering.
const TILE_CODE_BYTES: usize = 960;
const GATHER_CODE_BYTES: usize = 160;
/// A tile that runs this long between two gatherings can afford to be fetched again after each.
const LONG_RUN_MULTIPLIES: usize = 4096;

/// Roughly, the cycles to start and end a loop over channels or pixels, and the code that one of a tile's sums takes.
const BLOCK_CYCLES: f64 = 12.0;
const CODE_BYTES_PER_SUM: usize = 40;
/// The time that a byte of flash is worth.
const FAST_CYCLES_PER_BYTE: f64 = 1.0;
const COMPACT_CYCLES_PER_BYTE: f64 = 50.0;

pub struct Convolution {
    geometry: Geometry,
    groups: usize,
    input_zero_point: i32,
    filter: Filter,
    candidates: Vec<(Box<dyn Tile>, Gather)>,
}

/// A tile, and how it covers the calls of one size.
struct Tiling<'a> {
    tile: &'a dyn Tile,
    gather: &'a Gather,
    /// The pixels in a whole tile.
    pixels: usize,
    /// The pixels in the tile that takes what is left of a call, or 0 if nothing ever is.
    rest: usize,
    cycles: f64,
}

impl Convolution {
    pub fn new(
        machine: &Machine,
        mut geometry: Geometry,
        groups: usize,
        input_zero_point: i32,
        filter: Filter,
    ) -> Self {
        geometry.join_images();
        let with_gather =
            |tile: Box<dyn Tile>| Gather::new(machine, geometry, groups, tile.shape()).map(|gather| (tile, gather));
        let candidates = machine.isa.tiles(&filter).into_iter().filter_map(with_gather).collect();
        Self { geometry, groups, input_zero_point, filter, candidates }
    }

    fn group_outputs(&self) -> usize {
        self.geometry.output_channels / self.groups
    }

    fn depth(&self, tile: &dyn Tile) -> usize {
        self.filter.depth().next_multiple_of(tile.shape().depth_step)
    }

    /// The output channels of each use of the tile, group by group.
    fn blocks(&self, tile: &dyn Tile) -> impl Iterator<Item = Range<usize>> {
        self.geometry.channel_blocks(self.groups, tile.shape().channels)
    }

    /// What the cost model charges for a tiling: its time, and its flash at a rate that follows the goal.
    fn price(&self, machine: &Machine, tiling: &Tiling) -> f64 {
        let (tile, outputs) = (tiling.tile, self.group_outputs());
        let copies = 1 + usize::from(!outputs.is_multiple_of(tile.shape().channels));
        let sums = copies * (tiling.pixels + tiling.rest) * tile.width(tile.shape().channels.min(outputs));
        let weights = self.blocks(tile).map(|block| tile.width(block.len())).sum::<usize>() * self.depth(tile);
        let bytes = CODE_BYTES_PER_SUM * sums / machine.profile.lanes + weights;
        tiling.cycles
            + bytes as f64 * if machine.saves_flash() { COMPACT_CYCLES_PER_BYTE } else { FAST_CYCLES_PER_BYTE }
    }

    /// `method` is an index into the candidates.
    fn tiling(&self, machine: &Machine, method: usize, step_rows: usize) -> Tiling<'_> {
        let (tile, gather) = (&*self.candidates[method].0, &self.candidates[method].1);
        let (rows, width) = (self.geometry.output_height(), self.geometry.output_width());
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

        let (outputs, most) = (self.group_outputs(), tile.shape().channels);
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
            self.groups as f64 * (pixels as f64 * gather.cycles(machine) + blocks + BLOCK_CYCLES)
        };
        let call_cycles = |call: usize| {
            (call / pixels) as f64 * tile_cycles(pixels)
                + (call % pixels).checked_div(rest).unwrap_or(0) as f64 * tile_cycles(rest)
        };
        let cycles =
            self.geometry.images as f64 * ((rows / step_rows) as f64 * call_cycles(full_call) + call_cycles(last_call));
        Tiling { tile, gather, pixels, rest, cycles }
    }

    /// Computes every channel of the next `pixels` pixels.
    fn emit_pixels(&self, b: &mut Builder, frame: &mut Frame, tiling: &Tiling, cursor: Cursor, pixels: usize) {
        let constants = b.variable("constants", &frame.constants);
        let output = b.variable("output", frame.output);
        let (outputs, most) = (self.group_outputs(), tiling.tile.shape().channels);
        let tail = outputs % most;
        b.count("group", self.groups, |b, group| {
            let own =
                if self.groups == 1 { cursor } else { cursor.fork(b, group * (self.geometry.channels / self.groups)) };
            let inputs = tiling.gather.fetch(b, frame, own, pixels, self.input_zero_point);
            let job = |channels| Job {
                pixels,
                width: tiling.tile.width(channels),
                depth: self.depth(tiling.tile),
                inputs: inputs.clone(),
                pitch: tiling.gather.pitch,
                constants,
                code_budget: self.code_budget(frame.machine, tiling, pixels, channels),
            };
            b.sweep(output, most * self.geometry.element_bytes[1], outputs / most, |b| {
                self.emit_block(b, frame.machine, tiling.tile, &job(most), output, most)
            });
            if tail > 0 {
                self.emit_block(b, frame.machine, tiling.tile, &job(tail), output, tail);
            }
        });
        if self.groups > 1 {
            tiling.gather.skip(b, cursor, pixels);
        }
        b.advance(frame.output, pixels * self.geometry.output_pitch);
    }

    /// The bytes that a tile may unroll into. Code that runs once for each group of pixels competes for the cache,
    /// which matters unless the tile runs long enough in between.
    fn code_budget(&self, machine: &Machine, tiling: &Tiling, pixels: usize, channels: usize) -> usize {
        let (outputs, most) = (self.group_outputs(), tiling.tile.shape().channels);
        let runs_long = tiling.pixels * outputs * self.filter.depth() >= LONG_RUN_MULTIPLIES * machine.profile.lanes;
        let gathering = if tiling.gather.in_place || runs_long { 0 } else { GATHER_CODE_BYTES };
        let sharers = 1 + usize::from(!runs_long && outputs > most && !outputs.is_multiple_of(most));
        let is_minor = pixels < tiling.pixels || (channels < most && outputs > most);
        machine.unroll((TILE_CODE_BYTES - gathering) / sharers.max(1 + usize::from(is_minor)))
    }

    fn emit_block(&self, b: &mut Builder, machine: &Machine, tile: &dyn Tile, job: &Job, output: Var, channels: usize) {
        let requantizer = &self.filter.requantizer;
        let accumulators = tile.accumulate(b, job);
        let weight_bytes = job.width * job.depth;
        let parameters = job.constants.at(weight_bytes.next_multiple_of(4) - weight_bytes);
        let mut first = 0;
        for (index, lanes) in accumulators[0].iter().map(|sums| sums.ty().lanes).enumerate() {
            if first >= channels {
                break;
            }
            let sums: Vec<Expr> = accumulators.iter().map(|sums| sums[index].clone()).collect();
            let parameters = requantizer.parameters(&parameters, tile.lanes(job.width), first..first + lanes);
            requantizer.apply(machine, b, &sums, parameters, |b, pixel, results| {
                store_lanes(
                    machine,
                    b,
                    output.at(pixel * self.geometry.output_pitch + first * self.geometry.element_bytes[1]),
                    results,
                    channels - first,
                );
            });
            first += lanes;
        }
        b.assign(job.constants, parameters.at(requantizer.bytes(tile.lanes(job.width)).next_multiple_of(4)));
        b.advance(output, channels * self.geometry.element_bytes[1]);
    }
}

impl Kernel for Convolution {
    fn kind(&self) -> &'static str {
        if self.geometry.taps() == 1 { "matmul" } else { "conv" }
    }

    fn footprint(&self) -> Footprint {
        self.geometry.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = |method: usize| {
            let tiling @ Tiling { gather, pixels, cycles, .. } = self.tiling(machine, method, step_rows);
            let lag = self.geometry.lag(pixels);
            (
                self.price(machine, &tiling),
                Variant { method, scratch: gather.scratch(pixels), lag, ..Variant::new(step_rows, cycles) },
            )
        };
        let mut all: Vec<(f64, Variant)> = (0..self.candidates.len()).map(priced).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|dearer, kept| dearer.1.scratch >= kept.1.scratch);
        all.into_iter().map(|(_, variant)| variant).collect()
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        let tile = &*self.candidates[variant.method].0;
        let mut bytes = Vec::new();
        for block in self.blocks(tile) {
            let width = tile.width(block.len());
            bytes.extend(tile.pack(&Block {
                channels: &self.filter.channels[block.clone()],
                width,
                depth: self.depth(tile),
            }));
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            self.filter.requantizer.pack(block, tile.lanes(width), &mut bytes);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let tiling = self.tiling(frame.machine, frame.variant.method, frame.variant.step_rows);
        let cursor = Cursor::start(b, frame, &self.geometry);
        let total = &frame.row_count * self.geometry.output_width();
        let sizes = [tiling.pixels, tiling.rest].into_iter().filter(|&pixels| pixels > 0);
        if let Some(total) = total.as_int() {
            for (pixels, count) in sizes.zip([total as usize / tiling.pixels, 1]) {
                b.sweep(frame.output, pixels * self.geometry.output_pitch, count, |b| {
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
