//! The loops of the im2col traversal, from a run of pixels down to one use of the tile.

use tinsmith_loops::{Builder, Expr, Type};

use super::{Im2col, Tiling};
use crate::filter::Deferred;
use crate::isa::{Job, Machine, Tile};
use crate::kernels::Frame;
use crate::kernels::product::BlockCursors;
use crate::kernels::product::gather::Cursor;
use crate::kernels::product::side::SideCursor;

/// The bytes of code that a tile and its gather may fill, for each KiB of instruction cache.
const CODE_BYTES_PER_KIB: usize = 960;
/// Roughly, the bytes of code that gather a window.
const GATHER_CODE_BYTES: usize = 160;
/// If a tile does this many multiplies between two gathers, it does not matter that each gather evicts it from the
/// cache.
const LONG_RUN_MULTIPLIES: usize = 4096;

/// The tile that sums a pixel's inputs runs once for all the blocks, so its code gets only this fraction of a budget.
const SUMMER_CODE_SHARE: usize = 4;

/// With fewer blocks in a row than this, overlapping their epilogues does not pay for the one that is added.
const MIN_OVERLAPPED_BLOCKS: usize = 4;

impl Im2col {
    /// Computes `total` pixels, the first of which has its window at this address.
    pub(super) fn emit_tiles(&self, b: &mut Builder, frame: &mut Frame, tiling: &Tiling, window: Expr, total: Expr) {
        let (cursor, known) = (Cursor::start(b, window, &frame.first_row), total.as_int().map(|total| total as usize));
        let (mut most_left, left) = (b.most(&total), b.variable("pixels", total));
        let sizes = [tiling.pixels, tiling.rest].into_iter().filter(|&pixels| pixels > 0);
        for (pixels, count) in sizes.zip([known.map(|total| total / tiling.pixels), known.and(Some(1))]) {
            let most_tiles = most_left.replace(pixels - 1).map(|left| left / pixels);
            let has_more = || Expr::from(pixels - 1).less_than(left);
            b.when(count.map_or_else(has_more, |count| (count > 0).into()), |b| {
                let deferred = self.deferred(b, frame, tiling, pixels, count);
                let (output, step) = (frame.output, pixels * self.product.geometry.output_pitch);
                let mut tile = |b: &mut Builder| self.emit_pixels(b, frame, tiling, cursor, pixels, deferred.as_ref());
                match count {
                    Some(count) => b.sweep(output, step, count, tile),
                    None => b.do_while_at_most(most_tiles, |b| {
                        tile(b);
                        b.assign(left, left - pixels);
                        has_more()
                    }),
                }
                deferred.inspect(|deferred| deferred.finish(frame.machine, b, |_| {}));
            });
        }
    }

    /// Starts to overlap each epilogue with the next block, if that pays for `count` tiles of this many pixels.
    fn deferred(
        &self,
        b: &mut Builder,
        frame: &Frame,
        tiling: &Tiling,
        pixels: usize,
        count: Option<usize>,
    ) -> Option<Deferred<'_>> {
        let (filter, most, lanes) = (&self.product.filter, tiling.tile.shape().channels, frame.machine.profile.lanes);
        let blocks = filter.group_outputs() / most * filter.groups * count.unwrap_or(2);
        let pays = pixels == tiling.pixels && blocks >= MIN_OVERLAPPED_BLOCKS && !frame.machine.saves_flash();
        let budget = self.code_budget(frame.machine, tiling, pixels, most);
        (pays && tiling.tile.overlaps_epilogue(pixels, self.depth(tiling.tile), budget)).then(|| {
            let at = BlockCursors { constants: frame.output, output: frame.output, side: SideCursor::start(b, frame) };
            let zeros = vec![vec![Expr::int(Type::I32.with_lanes(lanes), 0); most / lanes]; pixels];
            Deferred::new(b, &filter.epilogue, self.product.sums(tiling.tile.block(filter, most), &zeros, at, most))
        })
    }

    /// Computes every channel of the next `pixels` pixels.
    fn emit_pixels(
        &self,
        b: &mut Builder,
        frame: &mut Frame,
        tiling: &Tiling,
        cursor: Cursor,
        pixels: usize,
        deferred: Option<&Deferred>,
    ) {
        let (product, filter, tile, machine) = (&self.product, &self.product.filter, tiling.tile, frame.machine);
        let skipped = self.summer(tile).map_or(0, |summer| tile.pack(&summer, &[0]).len());
        let blocks = if self.has_computed_weights() { frame.inputs[1].get() } else { frame.constants.at(skipped) };
        let (constants, output) = (b.variable("constants", blocks), b.variable("output", frame.output));
        let at = BlockCursors { constants, output, side: SideCursor::start(b, frame) };
        let (outputs, most) = (filter.group_outputs(), tile.shape().channels);
        b.count("group", filter.groups, |b, group| {
            let own = match filter.groups {
                1 => cursor,
                groups => cursor.fork(b, group * (product.geometry.pixel_bytes() / groups)),
            };
            let inputs = tiling.gather.fetch(b, frame, own, pixels, filter.padding);
            let job = |channels| Job {
                machine,
                filter,
                pixels,
                width: tile.width(channels),
                depth: self.depth(tile),
                inputs: inputs.clone(),
                pitch: tiling.gather.pitch,
                walk: None,
                scratch: frame.scratch.at(tiling.own_scratch()),
                constants,
                code_budget: self.code_budget(machine, tiling, pixels, channels),
            };
            tile.prepare(b, &job(1));
            let terms = self.zero_point_terms(b, frame, tile, &job(1));
            let block = |b: &mut Builder, channels: usize| {
                let accumulate = |b: &mut Builder| {
                    let mut sums = tile.accumulate(b, &job(channels));
                    for (sums, term) in sums.iter_mut().zip(&terms) {
                        sums.iter_mut().for_each(|sum| *sum = &*sum + term);
                    }
                    sums
                };
                let block = tile.block(filter, channels);
                if let Some(deferred) = deferred.filter(|_| channels == most) {
                    let sums = deferred.finish(machine, b, accumulate);
                    deferred.hold(b, product.sums(block, &sums, at, channels));
                    product.next_block(b, block, at, channels);
                } else {
                    let sums = accumulate(b);
                    product.finish_block(b, machine, block, &sums, at, channels);
                }
            };
            b.sweep(output, most * product.geometry.element_bytes[1], outputs / most, |b| block(b, most));
            if !outputs.is_multiple_of(most) {
                block(b, outputs % most);
            }
        });
        if filter.groups > 1 {
            tiling.gather.skip(b, cursor, pixels);
        }
        b.advance(frame.output, pixels * product.geometry.output_pitch);
    }

    /// What the weights' zero point adds to each pixel's sums, if it must be corrected for. The tile sums the inputs.
    fn zero_point_terms(&self, b: &mut Builder, frame: &Frame, tile: &dyn Tile, job: &Job) -> Vec<Expr> {
        let Some(filter) = &self.summer(tile) else { return Vec::new() };
        let (constants, code_budget) = (b.variable("ones", &frame.constants), job.code_budget / SUMMER_CODE_SHARE);
        let job = Job { filter, constants, code_budget, ..job.clone() };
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
