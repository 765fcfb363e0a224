//! The loops of the direct traversal, from its rows down to one step of the tile.

use std::ops::Range;

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::Direct;
use crate::filter::Section;
use crate::isa::{Machine, PortableTile};
use crate::kernels::Frame;

/// The most instructions in the innermost loop, for each KiB of instruction cache. The loops around it need room too.
const LOOP_INSTRUCTIONS_PER_KIB: usize = 110;

/// The taps of a window that fall inside the image, along one axis.
#[derive(Clone)]
struct Taps {
    first: Expr,
    count: Expr,
}

impl Taps {
    fn all(axis: Axis) -> Self {
        Self { first: 0.into(), count: axis.size.into() }
    }

    fn inside(b: &mut Builder, axis: Axis, len: usize, output: &Expr) -> Self {
        if axis.interior(len).len() == axis.output_len(len) {
            return Self::all(axis);
        }
        let before = |end: usize| {
            (Expr::from(axis.pad_before + end + axis.dilation - 1) - output * axis.stride).max(0) / axis.dilation
        };
        let first = b.bind("first_tap", before(0));
        Self { count: b.bind("taps", before(len).min(axis.size) - &first), first }
    }
}

impl Direct {
    pub(super) fn emit_rows(&self, b: &mut Builder, frame: &Frame, tile: PortableTile) {
        let geometry = &self.product.geometry;
        if self.is_pointwise() {
            let width = &frame.row_count * geometry.width;
            return self.emit_row(b, frame, tile, &Taps::all(Axis::POINT), width.clone(), 0.into()..width);
        }
        let interior = geometry.window.columns.interior(geometry.width);
        frame.for_each_row(b, &geometry.footprint(), |b, row| {
            let rows = Taps::inside(b, geometry.window.rows, geometry.height, &row);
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
        tile: PortableTile,
        rows: &Taps,
        width: Expr,
        interior: Range<Expr>,
    ) {
        let (geometry, columns) = (&self.product.geometry, self.product.geometry.window.columns);
        let (input, output) =
            (b.variable("input", frame.inputs[0].at(geometry.left_edge())), b.variable("output", frame.output));
        let column = b.variable("column", 0);
        let pixels = |b: &mut Builder, pixels: usize, taps: Taps| {
            self.emit_pixels(b, frame, tile.with_pixels(pixels), [input, output], [rows, &taps]);
            b.advance(input, pixels * columns.stride * geometry.pixel_bytes());
            b.advance(output, pixels * geometry.output_pitch);
            b.advance(column, pixels);
        };
        let alone = |b: &mut Builder| {
            let taps = Taps::inside(b, columns, geometry.width, &column.get());
            pixels(b, 1, taps);
        };
        let is_even = !geometry.pads_columns() && width.as_int().is_some_and(|width| width % tile.pixels as i64 == 0);
        let fits = match tile.pixels {
            1 => false.into(),
            _ if is_even => true.into(),
            count => interior.start.at_most(column) & (column + count).at_most(&interior.end),
        };
        b.do_while(|b| {
            b.if_else(fits, |b| pixels(b, tile.pixels, Taps::all(columns)), alone);
            column.get().differs_from(width)
        });
    }

    /// Computes every channel of some pixels.
    fn emit_pixels(&self, b: &mut Builder, frame: &Frame, tile: PortableTile, ends: [Var; 2], taps: [&Taps; 2]) {
        let [input, output] = ends.map(|end| b.variable("cursor", end));
        let block = b.variable("block", &frame.constants);
        let (outputs, most) = (self.product.group_outputs(), tile.channels());
        let [input_bytes, output_bytes] = self.product.geometry.element_bytes;
        let emit = |b: &mut Builder, channels: usize| {
            self.emit_block(b, frame.machine, tile.with_channels(channels), channels, [input, output, block], taps);
            b.advance(output, channels * output_bytes);
            b.advance(input, if tile.is_depthwise { channels * input_bytes } else { 0 });
        };
        b.repeat(self.product.groups, |b| {
            b.repeat(outputs / most, |b| emit(b, most));
            b.repeat(usize::from(outputs % most > 0), |b| emit(b, outputs % most));
            b.advance(input, self.tap_depth() * input_bytes);
        });
    }

    fn emit_block(
        &self,
        b: &mut Builder,
        machine: &Machine,
        tile: PortableTile,
        channels: usize,
        [input, output, constants]: [Var; 3],
        taps: [&Taps; 2],
    ) {
        let block = self.block(tile);
        let vectors = (0..tile.channels()).step_by(tile.lanes).map(|first| first..first + tile.lanes);
        let start = |lanes| {
            let initial = b.bind("bias", block.initial_sums(&constants.get(), lanes));
            (0..tile.pixels).map(|_| b.variable("sum", &initial)).collect()
        };
        let sums: Vec<Vec<Var>> = vectors.clone().map(start).collect();
        self.emit_window(b, machine, tile, &sums, [input.get(), constants.at(block.offset(Section::Weights))], taps);
        for (sums, lanes) in sums.iter().zip(vectors) {
            let destination = self.product.destination(&output.get(), lanes.start..channels);
            let parameters = block.parameters(&constants.at(block.offset(Section::Parameters)), lanes);
            let sums: Vec<Expr> = sums.iter().map(|sum| sum.get()).collect();
            self.product.filter.epilogue.emit(machine, b, &sums, parameters, &destination);
        }
        b.advance(constants, block.bytes());
    }

    /// Adds a window's products to the sums, which are indexed by vector and then by pixel.
    fn emit_window(
        &self,
        b: &mut Builder,
        machine: &Machine,
        tile: PortableTile,
        sums: &[Vec<Var>],
        starts: [Expr; 2],
        [rows, columns]: [&Taps; 2],
    ) {
        let (geometry, window, depth) = (&self.product.geometry, self.product.geometry.window, self.tap_depth());
        // Each of these pairs is a stride in bytes for the input, then one for the weights.
        let step = [geometry.element_bytes[0], tile.channels() * self.product.filter.numbers.weights.bytes()];
        let tap = [window.columns.dilation * geometry.pixel_bytes(), depth * step[1]];
        let row = [window.rows.dilation * geometry.row_bytes(), window.columns.size * tap[1]];
        let cursors = |b: &mut Builder, starts: [Expr; 2], first: &Expr, by: [usize; 2]| {
            [0, 1].map(|side| b.variable("cursor", starts[side].at(first * by[side])))
        };
        let advance = |b: &mut Builder, cursors: [Var; 2], by: [usize; 2]| {
            (0..2).for_each(|side| b.advance(cursors[side], by[side]))
        };

        let pitch = window.columns.stride * geometry.pixel_bytes();
        let most =
            machine.unroll(machine.cache_budget(LOOP_INSTRUCTIONS_PER_KIB) / tile.step_instructions()).clamp(1, 8);
        let unroll = (1..=most).rev().find(|&count| depth.is_multiple_of(count)).unwrap_or(1);
        let run = |b: &mut Builder, at: [Var; 2], iterations: Expr| {
            b.repeat(iterations, |b| {
                for copy in 0..unroll {
                    tile.step(b, sums, &at[0].at(copy * step[0]), pitch, &at[1].at(copy * step[1]));
                }
                advance(b, at, step.map(|bytes| unroll * bytes));
            });
        };
        let any = [rows, columns].iter().fold(Expr::from(true), |any, taps| match taps.count.as_int() {
            Some(_) => any,
            None => any & Expr::from(0).less_than(&taps.count),
        });
        b.when(any, |b| {
            let at_row = cursors(b, starts, &rows.first, row);
            b.repeat(&rows.count, |b| {
                let at = cursors(b, at_row.map(Var::get), &columns.first, tap);
                if tap[0] == depth * step[0] {
                    run(b, at, &columns.count * (depth / unroll));
                } else {
                    b.repeat(&columns.count, |b| {
                        run(b, at, (depth / unroll).into());
                        b.advance(at[0], tap[0] - depth * step[0]);
                    });
                }
                advance(b, at_row, row);
            });
        });
    }
}
