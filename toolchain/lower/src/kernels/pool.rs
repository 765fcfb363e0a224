//! Maximum and average pooling over a sliding window.

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::reducer::Reducer;
use super::{Frame, Geometry, Kernel, ReduceOp, Variant};
use crate::footprint::Footprint;
use crate::isa::Machine;

pub struct Pooling {
    geometry: Geometry,
    reducer: Reducer,
}

/// The first tap of an output's window that is in the image, and how many are.
fn taps_inside(b: &mut Builder, axis: Axis, len: usize, output: &Expr) -> [Expr; 2] {
    if axis.interior(len).len() == axis.output_len(len) {
        return [0.into(), axis.size.into()];
    }
    let start = b.bind("start", output * axis.stride - axis.pad_before);
    let first = b.bind("first", (Expr::from(0) - &start).max(0));
    let count = b.bind("taps", (Expr::from(len) - start).min(axis.size) - &first);
    b.note_bound(&count, axis.size);
    [first, count]
}

/// Emits a loop over taps, fully unrolled if its count is small and constant.
fn for_each_tap(
    machine: &Machine,
    b: &mut Builder,
    count: &Expr,
    step: usize,
    start: Expr,
    body: &dyn Fn(&mut Builder, Expr),
) {
    match count.as_int().map(|count| count as usize) {
        Some(count) if count <= machine.unroll(3) => (0..count).for_each(|tap| body(b, start.at(tap * step))),
        _ => {
            let cursor = b.variable("tap", start);
            b.repeat(count, |b| {
                body(b, cursor.get());
                b.advance(cursor, step);
            });
        }
    }
}

impl Pooling {
    pub fn new(machine: &Machine, geometry: Geometry, op: ReduceOp) -> Self {
        Self { geometry, reducer: Reducer::new(machine, op, geometry.channels, 4) }
    }

    /// Pools every channel over a window of `rows` by `columns` taps that starts at `first`.
    fn emit_pixel(&self, machine: &Machine, b: &mut Builder, first: Expr, [rows, columns]: [&Expr; 2], output: Var) {
        let (geometry, reducer, first) = (&self.geometry, self.reducer, b.bind("first", first));
        reducer.channel_vectors.for_each(b, |b, channel| {
            let total = b.variable("total", reducer.start(machine));
            for_each_tap(machine, b, rows, geometry.row_bytes(), first.at(&channel), &|b, row| {
                for_each_tap(machine, b, columns, geometry.channels, row, &|b, tap| {
                    reducer.step(machine, b, total, tap)
                });
            });
            reducer.finish(machine, b, total, rows * columns, output.at(channel));
        });
    }
}

impl Kernel for Pooling {
    fn kind(&self) -> &'static str {
        "pool"
    }

    fn footprint(&self) -> Footprint {
        self.geometry.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let vectors = self.geometry.output_pixels() * self.geometry.channels.div_ceil(machine.profile.lanes);
        vec![Variant::new(step_rows, vectors as f64 * (3 * self.geometry.taps() + 8) as f64)]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (machine, geometry, window) = (frame.machine, &self.geometry, self.geometry.window);
        let whole = [window.rows.size, window.columns.size].map(Expr::from);
        frame.for_each_row(b, &self.footprint(), |b, row| {
            let [top, rows] = taps_inside(b, window.rows, geometry.height, &row);
            let corner = b.variable("corner", frame.inputs[0].at(top * geometry.row_bytes() + geometry.left_edge()));
            let output = b.variable("output", frame.output);
            b.count("column", geometry.output_width(), |b, column| {
                b.if_else(
                    geometry.is_interior(machine, &row, &column),
                    |b| self.emit_pixel(machine, b, corner.get(), whole.each_ref(), output),
                    |b| {
                        let [left, columns] = taps_inside(b, window.columns, geometry.width, &column);
                        self.emit_pixel(machine, b, corner.at(left * geometry.channels), [&rows, &columns], output);
                    },
                );
                b.advance(corner, window.columns.stride * geometry.channels);
                b.advance(output, geometry.output_pitch);
            });
        });
    }
}
