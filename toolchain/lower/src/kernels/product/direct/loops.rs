//! The loops of the direct traversal, from its rows down to one use of the tile.

use std::ops::Range;

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::Direct;
use crate::isa::{Job, Taps, Tile, Walk};
use crate::kernels::product::BlockCursors;
use crate::kernels::product::side::SideCursor;
use crate::kernels::{Frame, Product};

/// The bytes of code in the innermost loop, for each KiB of instruction cache. The loops around it need room too, but
/// less of it if there are no taps to walk over.
const LOOP_BYTES_PER_KIB: usize = 640;
const POINTWISE_LOOP_BYTES_PER_KIB: usize = 800;

/// All the taps along an axis whose neighbouring inputs are `pitch` bytes apart.
fn all_taps(axis: Axis, pitch: usize) -> Taps {
    Taps { size: axis.size, stride: axis.dilation * pitch, first: 0.into(), count: axis.size.into() }
}

/// The taps of one output that fall inside an image of `len` inputs.
fn taps_inside(b: &mut Builder, axis: Axis, pitch: usize, len: usize, output: &Expr) -> Taps {
    if axis.interior(len).len() == axis.output_len(len) {
        return all_taps(axis, pitch);
    }
    if let Some(output) = output.as_int() {
        let inside = Vec::from_iter((0..axis.size).filter(|&tap| axis.source(output as usize, tap, len).is_some()));
        let first = inside.first().copied().unwrap_or(0);
        return Taps { first: first.into(), count: inside.len().into(), ..all_taps(axis, pitch) };
    }
    let before = |end: usize| {
        (Expr::from(axis.pad_before + end + axis.dilation - 1) - output * axis.stride).max(0) / axis.dilation
    };
    let first = b.bind("first_tap", before(0));
    let count = b.bind("taps", before(len).min(axis.size) - &first);
    b.note_bound(&count, axis.size);
    Taps { count, first, ..all_taps(axis, pitch) }
}

/// Where a block of output channels starts: in the input, the output, the packed and side constants, and any
/// computed weights.
#[derive(Clone, Copy)]
struct Cursors {
    input: Var,
    output: Var,
    constants: Var,
    side: SideCursor,
    matrix: Option<Var>,
}

impl Cursors {
    fn fork(self, b: &mut Builder) -> Self {
        let [input, output, constants] = [self.input, self.output, self.constants].map(|at| b.variable("cursor", at));
        Self {
            input,
            output,
            constants,
            side: self.side.fork(b),
            matrix: self.matrix.map(|at| b.variable("cursor", at)),
        }
    }
}

/// Computes some neighbouring pixels, given their number and their window's columns.
type Pixels<'a> = dyn Fn(&mut Builder, Cursors, usize, &Taps) + 'a;

impl Direct {
    pub(super) fn emit_rows(&self, b: &mut Builder, frame: &Frame, tile: &dyn Tile) {
        let (geometry, most) = (&self.product.geometry, tile.shape().pixels);
        let start = |b: &mut Builder| Cursors {
            input: b.variable("input", frame.inputs[0].at(geometry.left_edge())),
            output: b.variable("output", frame.output),
            constants: b.variable("block", &frame.constants),
            side: SideCursor::start(b, frame),
            matrix: self.product.filter.weights.constant().is_none().then(|| b.variable("matrix", frame.inputs[1])),
        };
        let all_channels = |b: &mut Builder, at: Cursors, pixels: usize, taps: [&Taps; 2]| {
            let at = at.fork(b);
            self.for_each_block(b, tile, at, |b, channels| {
                self.emit_block(b, frame, tile, at, [pixels, channels], taps)
            });
        };
        if !self.is_pointwise() {
            return frame.for_each_row(b, &geometry.footprint(), |b, row| {
                let (rows, at) =
                    (taps_inside(b, geometry.window.rows, geometry.row_bytes(), geometry.height, &row), start(b));
                let body = |b: &mut Builder, at, pixels, columns: &Taps| all_channels(b, at, pixels, [&rows, columns]);
                self.emit_row(b, frame, at, most, geometry.output_width().into(), &body);
            });
        }
        let (rows, at) = (all_taps(Axis::POINT, geometry.row_bytes()), start(b));
        let width = &frame.row_count * geometry.width;
        if !self.keeps_blocks(frame.machine, frame.variant.step_rows) {
            let body = |b: &mut Builder, at, pixels, columns: &Taps| all_channels(b, at, pixels, [&rows, columns]);
            return self.emit_row(b, frame, at, most, width, &body);
        }
        self.for_each_block(b, tile, at, |b, channels| {
            let body = |b: &mut Builder, at: Cursors, pixels, columns: &Taps| {
                let at = at.fork(b);
                self.emit_block(b, frame, tile, at, [pixels, channels], [&rows, columns]);
            };
            let own = at.fork(b);
            self.emit_row(b, frame, own, most, width.clone(), &body);
            b.advance(at.constants, tile.block(&self.product.filter, channels).bytes());
            at.side.advance(b, channels);
            b.advance(at.output, channels * geometry.element_bytes[1]);
        });
    }

    /// Covers a row of `width` pixels with tiles of up to `most`.
    fn emit_row(&self, b: &mut Builder, frame: &Frame, at: Cursors, most: usize, width: Expr, body: &Pixels) {
        let (geometry, columns) = (&self.product.geometry, self.product.geometry.window.columns);
        let run = |b: &mut Builder, pixels: usize, taps: Taps| {
            body(b, at, pixels, &taps);
            b.advance(at.input, pixels * columns.stride * geometry.pixel_bytes());
            b.advance(at.output, pixels * geometry.output_pitch);
        };
        let inside = |b: &mut Builder, pixels: usize| run(b, pixels, all_taps(columns, geometry.pixel_bytes()));
        let alone = |b: &mut Builder, column: Expr| {
            let taps = taps_inside(b, columns, geometry.pixel_bytes(), geometry.width, &column);
            run(b, 1, taps);
        };
        if let Some(width) = width.as_int().map(|width| width as usize)
            && let Some(Range { start, end }) = self.straight_interior(frame.machine, width)
        {
            (0..start).for_each(|column| alone(b, column.into()));
            b.repeat((end - start) / most, |b| inside(b, most));
            b.repeat(usize::from((end - start) % most > 0), |b| inside(b, (end - start) % most));
            return (end..width).for_each(|column| alone(b, column.into()));
        }
        let (interior, column) = (columns.interior(geometry.width), b.variable("column", 0));
        let is_even = !geometry.pads_columns() && width.as_int().is_some_and(|width| width % most as i64 == 0);
        let end = if self.is_pointwise() { width.clone() } else { interior.end.into() };
        let fits = match most {
            1 => false.into(),
            _ if is_even => true.into(),
            count => Expr::from(interior.start).at_most(column) & (column + count).at_most(end),
        };
        // The pixels that go alone are those at the borders, and fewer than a tile's before the right one.
        let most_alone = geometry.output_width() - interior.len() + most - 1;
        b.do_while_at_most(b.most(&width).map(|width| width.min(width / most + most_alone)), |b| {
            let whole = |b: &mut Builder| {
                inside(b, most);
                b.advance(column, most);
            };
            b.if_else(fits, whole, |b| {
                alone(b, column.get());
                b.advance(column, 1);
            });
            column.get().differs_from(width)
        });
    }

    /// Runs the body with the number of channels in each block. It must move the cursors past that block.
    fn for_each_block(&self, b: &mut Builder, tile: &dyn Tile, at: Cursors, body: impl Fn(&mut Builder, usize)) {
        let Product { geometry, filter } = &self.product;
        let (outputs, most) = (filter.group_outputs(), tile.shape().channels);
        b.repeat(filter.groups, |b| {
            b.repeat(outputs / most, |b| body(b, most));
            b.repeat(usize::from(outputs % most > 0), |b| body(b, outputs % most));
            b.advance(at.input, self.tap_depth() * geometry.element_bytes[0]);
        });
    }

    /// Computes one block of channels of some pixels, and moves the cursors on to the next block.
    fn emit_block(
        &self,
        b: &mut Builder,
        frame: &Frame,
        tile: &dyn Tile,
        at: Cursors,
        [pixels, channels]: [usize; 2],
        [rows, columns]: [&Taps; 2],
    ) {
        let (Product { geometry, filter }, machine) = (&self.product, frame.machine);
        let weight_bytes = filter.numbers.weights.bytes();
        let matrix = at.matrix.map(|matrix| (matrix.get(), geometry.output_channels * weight_bytes));
        let budget = if self.is_pointwise() { POINTWISE_LOOP_BYTES_PER_KIB } else { LOOP_BYTES_PER_KIB };
        let job = Job {
            filter,
            pixels,
            width: tile.width(channels),
            depth: filter.depth(),
            inputs: at.input.get(),
            pitch: geometry.window.columns.stride * geometry.pixel_bytes(),
            machine,
            walk: Some(&Walk { rows, columns, matrix }),
            scratch: frame.scratch.clone(),
            constants: at.constants,
            code_budget: machine.unroll(machine.cache_budget(budget)),
        };
        let sums = tile.accumulate(b, &job);
        self.product.finish_block(
            b,
            machine,
            tile.block(filter, channels),
            &sums,
            BlockCursors { constants: at.constants, output: at.output, side: at.side },
            channels,
        );
        b.advance(at.input, if self.is_depthwise() { channels * geometry.element_bytes[0] } else { 0 });
        at.matrix.into_iter().for_each(|matrix| b.advance(matrix, channels * weight_bytes));
    }
}
