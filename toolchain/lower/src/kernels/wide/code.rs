//! The loops of a wide convolution, from its rows down to one step of a tile.

use std::ops::Range;

use tinsmith_graph::{Axis, TensorType};
use tinsmith_loops::{Builder, Expr, Var};

use super::{Tile, Wide};
use crate::isa::Machine;
use crate::kernels::Frame;
use crate::kernels::lanes::store_lanes;

/// The most instructions in the innermost loop, which shares a small cache with those around it.
const LOOP_INSTRUCTIONS: usize = 110;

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

impl Wide {
    pub(super) fn emit_rows(&self, b: &mut Builder, frame: &Frame, tile: Tile) {
        let geometry = &self.geometry;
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
    fn emit_row(&self, b: &mut Builder, frame: &Frame, tile: Tile, rows: &Taps, width: Expr, interior: Range<Expr>) {
        let (geometry, columns) = (&self.geometry, self.geometry.window.columns);
        let (input, output) =
            (b.variable("input", frame.inputs[0].at(geometry.left_edge())), b.variable("output", frame.output));
        let column = b.variable("column", 0);
        let pixels = |b: &mut Builder, pixels: usize, taps: Taps| {
            self.emit_pixels(b, frame, Tile { pixels, ..tile }, [input, output], [rows, &taps]);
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
    fn emit_pixels(&self, b: &mut Builder, frame: &Frame, tile: Tile, ends: [Var; 2], taps: [&Taps; 2]) {
        let [input, output] = ends.map(|end| b.variable("cursor", end));
        let block = b.variable("block", &frame.constants);
        let (outputs, most) = (self.group_outputs(), tile.vectors * self.registers.lanes);
        let emit = |b: &mut Builder, channels: usize| {
            self.emit_block(b, frame.machine, tile.pixels, channels, [input, output, block], taps);
            b.advance(output, channels * self.geometry.element_bytes[1]);
            b.advance(input, if self.is_depthwise { channels * self.geometry.element_bytes[0] } else { 0 });
        };
        b.repeat(self.groups, |b| {
            b.repeat(outputs / most, |b| emit(b, most));
            b.repeat(usize::from(outputs % most > 0), |b| emit(b, outputs % most));
            b.advance(input, self.depth() * self.geometry.element_bytes[0]);
        });
    }

    fn emit_block(
        &self,
        b: &mut Builder,
        machine: &Machine,
        pixels: usize,
        channels: usize,
        pointers: [Var; 3],
        taps: [&Taps; 2],
    ) {
        let ([input, output, block], filter, lanes) = (pointers, &self.filter, self.registers.lanes);
        let width = channels.next_multiple_of(lanes);
        let columns = |first: usize| filter.columns(&block.get(), width, first, lanes);
        let sums: Vec<Vec<Var>> = (0..width)
            .step_by(lanes)
            .map(|first| {
                let first_sum = b.bind("bias", filter.first_sum(&columns(first)));
                (0..pixels).map(|_| b.variable("sum", &first_sum)).collect()
            })
            .collect();
        self.emit_window(b, machine, &sums, [input.get(), block.at(filter.columns_bytes(width))], taps);
        for (sums, first) in sums.iter().zip((0..).step_by(lanes)) {
            let columns: Vec<Expr> = columns(first).into_iter().map(|column| b.bind("column", column)).collect();
            for (pixel, sum) in sums.iter().enumerate() {
                let result = filter.result(b, sum.get(), &columns);
                let address = output.at(pixel * self.geometry.output_pitch + first * self.geometry.element_bytes[1]);
                store_lanes(machine, b, address, result, channels - first);
            }
        }
        let weights = self.geometry.taps() * self.depth() * width * filter.weights.ty.element.bytes();
        b.advance(block, filter.columns_bytes(width) + weights.next_multiple_of(4));
    }

    /// Adds a window's products to the sums, which are by vector and then by pixel.
    fn emit_window(
        &self,
        b: &mut Builder,
        machine: &Machine,
        sums: &[Vec<Var>],
        starts: [Expr; 2],
        [rows, columns]: [&Taps; 2],
    ) {
        let (geometry, window, depth) = (&self.geometry, self.geometry.window, self.depth());
        // Each is a pair: for the input, and for the weights.
        let step =
            [geometry.element_bytes[0], sums.len() * self.registers.lanes * self.filter.weights.ty.element.bytes()];
        let tap = [window.columns.dilation * geometry.pixel_bytes(), depth * step[1]];
        let row = [window.rows.dilation * geometry.row_bytes(), window.columns.size * tap[1]];
        let cursors = |b: &mut Builder, starts: [Expr; 2], first: &Expr, by: [usize; 2]| {
            [0, 1].map(|side| b.variable("cursor", starts[side].at(first * by[side])))
        };
        let advance = |b: &mut Builder, cursors: [Var; 2], by: [usize; 2]| {
            (0..2).for_each(|side| b.advance(cursors[side], by[side]))
        };

        let step_instructions = sums.len() + sums[0].len() * (1 + 2 * sums.len());
        let most = machine.unroll(LOOP_INSTRUCTIONS / step_instructions).clamp(1, 8);
        let unroll = (1..=most).rev().find(|&count| depth.is_multiple_of(count)).unwrap_or(1);
        let run = |b: &mut Builder, at: [Var; 2], turns: Expr| {
            b.repeat(turns, |b| {
                (0..unroll).for_each(|turn| {
                    self.emit_step(b, machine, sums, [0, 1].map(|side| at[side].at(turn * step[side])))
                });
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

    /// The loads come first, since a run of them is faster on a Cortex-M.
    fn emit_step(&self, b: &mut Builder, machine: &Machine, sums: &[Vec<Var>], [input, weights]: [Expr; 2]) {
        let (filter, lanes) = (&self.filter, self.registers.lanes);
        let pitch = self.geometry.window.columns.stride * self.geometry.pixel_bytes();
        let vector = |ty: &TensorType, start: &Expr, index: usize| {
            filter.factor(ty, start.at(index * lanes * ty.element.bytes()), lanes)
        };
        let weights: Vec<Expr> =
            (0..sums.len()).map(|index| b.bind("weights", vector(&filter.weights.ty, &weights, index))).collect();
        let pixels = (0..sums[0].len()).map(|pixel| input.at(pixel * pitch));
        let shared: Vec<Expr> = match self.is_depthwise {
            true => pixels.collect(),
            false => pixels.map(|address| b.bind("input", filter.factor(&filter.input, address, 1))).collect(),
        };
        for (pixel, shared) in shared.iter().enumerate() {
            for (index, (sums, weights)) in sums.iter().zip(&weights).enumerate() {
                let input = if self.is_depthwise { vector(&filter.input, shared, index) } else { shared.clone() };
                b.assign(sums[pixel], filter.multiply_add(machine, &sums[pixel].get(), &input, weights));
            }
        }
    }
}
