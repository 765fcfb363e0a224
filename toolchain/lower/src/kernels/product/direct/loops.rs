//! The loops of the direct traversal, from its rows down to one use of the tile.

use std::ops::Range;

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::Direct;
use crate::isa::{Job, Taps, Tile};
use crate::kernels::{Frame, Product};

/// The bytes of code in the innermost loop, for each KiB of instruction cache. The loops around it need room too.
const LOOP_BYTES_PER_KIB: usize = 440;

/// All the taps along an axis whose neighbouring inputs are `pitch` bytes apart.
fn all_taps(axis: Axis, pitch: usize) -> Taps {
    Taps { size: axis.size, stride: axis.dilation * pitch, first: 0.into(), count: axis.size.into() }
}

/// The taps of one output that fall inside an image of `len` inputs.
fn taps_inside(b: &mut Builder, axis: Axis, pitch: usize, len: usize, output: &Expr) -> Taps {
    if axis.interior(len).len() == axis.output_len(len) {
        return all_taps(axis, pitch);
    }
    let before = |end: usize| {
        (Expr::from(axis.pad_before + end + axis.dilation - 1) - output * axis.stride).max(0) / axis.dilation
    };
    let first = b.bind("first_tap", before(0));
    Taps { count: b.bind("taps", before(len).min(axis.size) - &first), first, ..all_taps(axis, pitch) }
}

impl Direct {
    pub(super) fn emit_rows(&self, b: &mut Builder, frame: &Frame, tile: &dyn Tile) {
        let geometry = &self.product.geometry;
        if self.is_pointwise() {
            let width = &frame.row_count * geometry.width;
            return self.emit_row(
                b,
                frame,
                tile,
                &all_taps(Axis::POINT, geometry.row_bytes()),
                width.clone(),
                0.into()..width,
            );
        }
        let interior = geometry.window.columns.interior(geometry.width);
        frame.for_each_row(b, &geometry.footprint(), |b, row| {
            let rows = taps_inside(b, geometry.window.rows, geometry.row_bytes(), geometry.height, &row);
            self.emit_row(
                b,
                frame,
                tile,
                &rows,
                geometry.output_width().into(),
                interior.start.into()..interior.end.into(),
            );
        });
    }

    /// Computes a row of `width` pixels, of which those in `interior` touch no padding at their sides.
    fn emit_row(
        &self,
        b: &mut Builder,
        frame: &Frame,
        tile: &dyn Tile,
        rows: &Taps,
        width: Expr,
        interior: Range<Expr>,
    ) {
        let (geometry, columns) = (&self.product.geometry, self.product.geometry.window.columns);
        let (input, output) =
            (b.variable("input", frame.inputs[0].at(geometry.left_edge())), b.variable("output", frame.output));
        let column = b.variable("column", 0);
        let pixels = |b: &mut Builder, pixels: usize, taps: Taps| {
            self.emit_pixels(b, frame, tile, pixels, [input, output], [rows, &taps]);
            b.advance(input, pixels * columns.stride * geometry.pixel_bytes());
            b.advance(output, pixels * geometry.output_pitch);
            b.advance(column, pixels);
        };
        let alone = |b: &mut Builder| {
            let taps = taps_inside(b, columns, geometry.pixel_bytes(), geometry.width, &column.get());
            pixels(b, 1, taps);
        };
        let most = tile.shape().pixels;
        let is_even = !geometry.pads_columns() && width.as_int().is_some_and(|width| width % most as i64 == 0);
        let fits = match most {
            1 => false.into(),
            _ if is_even => true.into(),
            count => interior.start.at_most(column) & (column + count).at_most(&interior.end),
        };
        b.do_while(|b| {
            b.if_else(fits, |b| pixels(b, most, all_taps(columns, geometry.pixel_bytes())), alone);
            column.get().differs_from(width)
        });
    }

    /// Computes every channel of some pixels.
    fn emit_pixels(
        &self,
        b: &mut Builder,
        frame: &Frame,
        tile: &dyn Tile,
        pixels: usize,
        ends: [Var; 2],
        taps: [&Taps; 2],
    ) {
        let (Product { geometry, filter }, machine) = (&self.product, frame.machine);
        let [input, output] = ends.map(|end| b.variable("cursor", end));
        let constants = b.variable("block", &frame.constants);
        let (outputs, most, input_bytes) = (filter.group_outputs(), tile.shape().channels, geometry.element_bytes[0]);
        let emit = |b: &mut Builder, channels: usize| {
            let job = Job {
                filter,
                pixels,
                width: tile.width(channels),
                depth: filter.depth(),
                inputs: input.get(),
                pitch: geometry.window.columns.stride * geometry.pixel_bytes(),
                taps: Some(taps),
                constants,
                code_budget: machine.unroll(machine.cache_budget(LOOP_BYTES_PER_KIB)),
            };
            let sums = tile.accumulate(b, &job);
            self.product.finish_block(b, machine, tile.block(filter, channels), &sums, [constants, output], channels);
            b.advance(input, if self.is_depthwise() { channels * input_bytes } else { 0 });
        };
        b.repeat(filter.groups, |b| {
            b.repeat(outputs / most, |b| emit(b, most));
            b.repeat(usize::from(outputs % most > 0), |b| emit(b, outputs % most));
            b.advance(input, self.tap_depth() * input_bytes);
        });
    }
}
