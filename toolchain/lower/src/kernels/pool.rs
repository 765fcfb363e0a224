//! Maximum and average pooling over a sliding window.

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr};

use super::lanes::store_lanes;
use super::{Demands, Fold, Frame, Geometry, Kernel};
use crate::footprint::Footprint;
use crate::isa::Machine;

pub struct Pooling {
    pub geometry: Geometry,
    pub fold: Fold,
}

/// The first tap of an output's window that is in the image, and how many are.
fn taps_inside(b: &mut Builder, axis: Axis, len: usize, output: &Expr, pads: bool) -> (Expr, Expr) {
    if !pads {
        return (0.into(), axis.size.into());
    }
    let start = b.bind("start", output * axis.stride - axis.pad_before);
    let first = b.bind("first", (Expr::from(0) - &start).max(0));
    let count = b.bind("taps", (Expr::from(len) - start).min(axis.size) - &first);
    (first, count)
}

/// Emits a loop, written out if it is short and its count is known.
fn for_each_tap(
    machine: &Machine,
    b: &mut Builder,
    count: &Expr,
    step: usize,
    start: Expr,
    body: &dyn Fn(&mut Builder, Expr),
) {
    match count.as_int().map(|count| count as usize) {
        Some(count) if count <= machine.unroll(4) => (0..count).for_each(|tap| body(b, start.at(tap * step))),
        _ => {
            let cursor = b.variable("tap", start);
            b.repeat(count, |b| {
                body(b, cursor.get());
                b.advance(cursor, step);
            });
        }
    }
}

impl Kernel for Pooling {
    fn kind(&self) -> &'static str {
        "pool"
    }

    fn footprint(&self) -> Footprint {
        self.geometry.footprint()
    }

    fn demands(&self, machine: &Machine, _: usize) -> Demands {
        let vectors = self.geometry.output_pixels() * self.fold.groups(machine, self.geometry.channels).count();
        Demands { cycles: vectors as f64 * (4 * self.geometry.taps() + 10) as f64, ..Demands::default() }
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (machine, geometry, fold) = (frame.machine, &self.geometry, self.fold);
        let (window, groups) = (geometry.window, fold.groups(machine, geometry.channels));
        frame.for_each_row(b, &self.footprint(), |b, row| {
            let (top, rows) = taps_inside(b, window.rows, geometry.height, &row, geometry.pads_rows());
            let corner = b.variable("corner", frame.inputs[0].at(top * geometry.row_bytes() + geometry.left_edge()));
            let output = b.variable("output", frame.output);
            b.count("column", geometry.output_width(), |b, column| {
                let (left, columns) = taps_inside(b, window.columns, geometry.width, &column, geometry.pads_columns());
                let first = b.bind("first", corner.at(left * geometry.channels));
                groups.for_each(b, |b, channel| {
                    let total = b.variable("total", fold.start(groups.lanes));
                    for_each_tap(machine, b, &rows, geometry.row_bytes(), first.at(&channel), &|b, row| {
                        for_each_tap(machine, b, &columns, geometry.channels, row, &|b, tap| {
                            b.assign(total, fold.step(total.get(), tap.load(groups.bytes())));
                        });
                    });
                    let results = fold.finish(machine, b, total.get(), &rows * &columns);
                    store_lanes(machine, b, output.at(channel), results, groups.filled());
                });
                b.advance(corner, window.columns.stride * geometry.channels);
                b.advance(output, geometry.output_pitch);
            });
        });
    }
}
