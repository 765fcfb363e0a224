//! The loops of Winograd's traversal, from pairs of rows down to one use of the tile.

use std::array;

use tinsmith_loops::{Builder, Expr, Type};

use super::{POSITIONS, Winograd, transforms};
use crate::filter::{Destination, Section, Sums};
use crate::isa::{Job, Machine};
use crate::kernels::Frame;
use crate::kernels::product::BlockCursors;
use crate::kernels::product::gather::Cursor;
use crate::kernels::product::side::SideCursor;

/// The bytes of code for the tile, for each KiB of instruction cache. It shares that with the sums' transform.
const TILE_BYTES_PER_KIB: usize = 800;

impl Winograd {
    pub(super) fn emit_rows(&self, b: &mut Builder, frame: &mut Frame) {
        let (geometry, width) = (&self.product.geometry, self.tile.shape().channels);
        let halved = |rows: &Expr| rows.as_int().map_or_else(|| rows >> 1, |rows| (rows as usize / 2).into());
        let cursor = Cursor::start(b, frame.inputs[0].at(geometry.left_edge()), &halved(&frame.first_row));
        b.repeat(halved(&frame.row_count), |b| {
            b.repeat(geometry.output_width() / 2 / self.patches, |b| {
                let patches = self.gather.fetch(b, frame, cursor, self.patches, self.product.filter.padding);
                self.transform_inputs(b, frame.machine, &patches);
                let (constants, output) =
                    (b.variable("constants", &frame.constants), b.variable("output", frame.output));
                let at = BlockCursors { constants, output, side: SideCursor::start(b, frame) };
                let sums = patches.at(self.gather.scratch(self.patches));
                b.repeat(geometry.output_channels / width, |b| {
                    self.multiply(b, frame.machine, [&patches, &sums], at);
                    self.finish(b, frame.machine, &sums, at);
                });
                b.advance(frame.output, 2 * self.patches * geometry.output_pitch);
            });
            b.advance(frame.output, geometry.output_width() * geometry.output_pitch);
        });
    }

    /// Transforms the patches in place, each of which lies as `[4, 4, channels]`.
    fn transform_inputs(&self, b: &mut Builder, machine: &Machine, patches: &Expr) {
        let (channels, isa) = (self.product.geometry.channels, &machine.isa);
        let lanes = isa.halfword_lanes(channels);
        let ty = if machine.profile.lanes == 1 { Type::I32 } else { Type::I16.with_lanes(lanes) };
        b.count("patch", self.patches, |b, patch| {
            let first = b.variable("channels", patches.at(patch * self.gather.pitch));
            b.sweep(first, 2 * lanes, channels / lanes, |b| {
                let address = |row: usize, column: usize| first.at(2 * channels * (4 * row + column));
                let combine = |a: &Expr, b: &Expr, subtracts| isa.add_halfwords(a, b, subtracts);
                // The middle rows are needed after they are overwritten. The others are loaded where they are used.
                let columns = [0, 1, 2, 3].map(|column| {
                    let mut line = array::from_fn(|row| address(row, column).load(ty));
                    line[1..3].iter_mut().for_each(|load| *load = b.bind("inputs", &*load));
                    transforms::inputs(&line, combine)
                });
                for row in 0..4 {
                    let line = columns.each_ref().map(|column| b.bind("inputs", &column[row]));
                    for (column, result) in transforms::inputs(&line, combine).into_iter().enumerate() {
                        b.store(address(row, column), result);
                    }
                }
                b.advance(first, 2 * lanes);
            });
        });
    }

    /// Stores a block's sums as `[positions, patches, channels]`.
    fn multiply(&self, b: &mut Builder, machine: &Machine, [patches, sums]: [&Expr; 2], at: BlockCursors) {
        let (depth, width) = (self.product.geometry.channels, self.tile.shape().channels);
        let (inputs, target) = (b.variable("inputs", patches), b.variable("sums", sums));
        b.sweep(target, self.sum_bytes(), POSITIONS, |b| {
            let job = Job {
                machine,
                filter: &self.filters[0],
                pixels: self.patches,
                width,
                depth,
                inputs: inputs.get(),
                pitch: self.gather.pitch,
                walk: None,
                scratch: patches.clone(),
                constants: at.constants,
                code_budget: machine.cache_budget(TILE_BYTES_PER_KIB),
            };
            let mut offset = 0;
            for vector in self.tile.accumulate(b, &job).concat() {
                let address = target.at(offset);
                offset += vector.ty().bytes();
                b.store(address, vector);
            }
            b.advance(inputs, 2 * depth);
            b.advance(target, self.sum_bytes());
        });
    }

    /// Transforms a block's sums, and runs the epilogue on them.
    fn finish(&self, b: &mut Builder, machine: &Machine, sums: &Expr, at: BlockCursors) {
        let (geometry, block, lanes) = (&self.product.geometry, self.finishing_block(), self.lanes);
        let (vector, width) = (b.variable("sums", sums), self.tile.shape().channels);
        b.sweep(vector, 4 * lanes, width / lanes, |b| {
            let (source, output) = (b.variable("sums", vector), b.variable("output", at.output));
            b.sweep(source, 4 * width, self.patches, |b| {
                let mut column = |column: usize| {
                    let load =
                        |row: usize| source.at((4 * row + column) * self.sum_bytes()).load(Type::I32.with_lanes(lanes));
                    let line = array::from_fn(|row| b.bind("sum", load(row)));
                    transforms::outputs(line).map(|half| b.bind("half", half))
                };
                let columns: [[Expr; 2]; 4] = array::from_fn(&mut column);
                let bias = b.bind("bias", block.initial_sums(&at.constants.get(), 0..lanes));
                let section = at.constants.at(block.offset(Section::Parameters));
                let packed = Vec::from_iter(
                    block.parameters(&section, 0..lanes).into_iter().map(|each| b.bind("parameter", each)),
                );
                for row in 0..2 {
                    let pixels = transforms::outputs(columns.each_ref().map(|column| column[row].clone()));
                    let pixels = Vec::from_iter(pixels.map(|fourfold| b.bind("sum", (fourfold >> 2) + &bias)));
                    let to = Destination {
                        address: output.at(row * geometry.output_width() * geometry.output_pitch),
                        pixel_pitch: geometry.output_pitch,
                        lane_stride: 1,
                        channels: lanes,
                        side: at.side.at(0),
                    };
                    self.product.filter.epilogue.emit(machine, b, Sums { pixels, packed: packed.clone(), to });
                }
                b.advance(source, 4 * width);
                b.advance(output, 2 * geometry.output_pitch);
            });
            b.advance(vector, 4 * lanes);
            b.advance(at.constants, block.bytes());
            b.advance(at.output, lanes * geometry.element_bytes[1]);
            at.side.advance(b, lanes);
        });
    }
}
