//! Reductions over any axes, global pooling among them.
//!
//! If the row axis is reduced, the partial totals stay in the scratch between calls, so that the input can be streamed.

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::reducer::Reducer;
use super::{Frame, Kernel, ReduceOp, Variant, strides};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// A loop within one row of the input.
#[derive(Clone, Copy)]
struct StridedLoop {
    count: usize,
    stride: usize,
}

pub struct Reduction {
    images: usize,
    rows: usize,
    row_bytes: usize,
    reduces_rows: bool,
    /// The loops over the axes that are not reduced, outermost first, except for the channels.
    kept: Vec<StridedLoop>,
    reduced: Vec<StridedLoop>,
    /// The reducer's channels are the innermost axes, if those are not reduced.
    reducer: Reducer,
}

impl Reduction {
    pub fn new(machine: &Machine, shape: &[usize], axes: &[usize], op: ReduceOp) -> Self {
        // In a batch of images, the rows are those of each image.
        if let ([images, _, _, _], [1, ..]) = (shape, axes)
            && *images > 1
        {
            return Self { images: *images, ..Self::new(machine, &[&[1], &shape[1..]].concat(), axes, op) };
        }
        let strides = strides(shape, 1);
        let row_axis = super::row_axis(shape);
        let mut loops: Vec<(bool, StridedLoop)> = Vec::new();
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && Some(axis) != row_axis) {
            let (reduced, each) = (axes.contains(&axis), StridedLoop { count: shape[axis], stride: strides[axis] });
            match loops.last_mut() {
                Some((same, outer)) if *same == reduced => {
                    *outer = StridedLoop { count: outer.count * each.count, ..each }
                }
                _ => loops.push((reduced, each)),
            }
        }
        let channels = loops.pop_if(|(reduced, _)| !*reduced).map_or(1, |(_, each)| each.count);
        let those = |wanted: bool| loops.iter().filter(|each| each.0 == wanted).map(|each| each.1).collect();
        let rows = row_axis.map_or(1, |axis| shape[axis]);
        Self {
            images: 1,
            rows,
            row_bytes: shape.iter().product::<usize>() / rows,
            reduces_rows: row_axis.is_some_and(|axis| axes.contains(&axis)),
            kept: those(false),
            reduced: those(true),
            reducer: Reducer::new(machine, op, channels, (machine.arithmetic.integers.count / 2).min(4)),
        }
    }

    fn kept_pixels(&self) -> usize {
        self.kept.iter().map(|each| each.count).product()
    }

    fn carries(&self, step_rows: usize) -> bool {
        self.reduces_rows && step_rows < self.rows
    }

    /// Reduces the elements of one row, or of all the call's rows if the row axis is reduced too.
    fn emit_totals(&self, b: &mut Builder, frame: &Frame) {
        let (machine, reducer, channel_vectors) = (frame.machine, self.reducer, self.reducer.channel_vectors);
        let per_row: usize = self.reduced.iter().map(|each| each.count).product();
        let (output, carry) = (b.variable("output", frame.output), b.variable("carry", &frame.scratch));
        nest(b, &self.kept, frame.inputs[0].get(), &|b, pixel| {
            channel_vectors.for_each(b, |b, channel| {
                let total = b.variable("total", reducer.start(machine));
                let carries = self.carries(frame.variant.step_rows);
                if carries {
                    b.when(frame.first_row.differs_from(0), |b| b.assign(total, carry.get().load(total.ty)));
                }
                let row = b.variable("row", pixel.at(&channel));
                b.repeat(if self.reduces_rows { frame.row_count.clone() } else { 1.into() }, |b| {
                    self.emit_row(machine, b, total, row.get());
                    b.advance(row, self.row_bytes);
                });
                if carries {
                    b.store(carry.get(), total.get());
                    b.advance(carry, total.ty.bytes());
                }
                let complete =
                    if carries { (&frame.first_row + &frame.row_count).equals(self.rows) } else { true.into() };
                b.when(complete, |b| {
                    let count = per_row * if self.reduces_rows { self.rows } else { 1 };
                    reducer.finish(machine, b, total, count.into(), output.at(channel));
                });
            });
            b.advance(output, channel_vectors.channels);
        });
    }

    fn emit_row(&self, machine: &Machine, b: &mut Builder, total: Var, row: Expr) {
        let (inner, outer) = self
            .reduced
            .split_last()
            .map_or((StridedLoop { count: 1, stride: 0 }, &[][..]), |(inner, outer)| (*inner, outer));
        let widest = if inner.stride == 1 && self.reducer.steps_across(machine) { 16 } else { 1 };
        let unroll = inner.count.min(widest * machine.unroll(if widest > 1 { 4 } else { 8 }));
        let straight = |b: &mut Builder, cursor: Var, count: usize| {
            let mut done = 0;
            while done < count {
                let (address, lanes) = (cursor.at(done * inner.stride), widest.min(1 << (count - done).ilog2()));
                if lanes >= 8 {
                    self.reducer.step_across(b, total, address, lanes);
                    done += lanes;
                } else {
                    self.reducer.step(machine, b, total, address);
                    done += 1;
                }
            }
            b.advance(cursor, count * inner.stride);
        };
        nest(b, outer, row, &|b, start| {
            let cursor = b.variable("element", start);
            b.sweep(cursor, unroll * inner.stride, inner.count / unroll, |b| straight(b, cursor, unroll));
            straight(b, cursor, inner.count % unroll);
        });
    }
}

fn nest(b: &mut Builder, loops: &[StridedLoop], start: Expr, body: &dyn Fn(&mut Builder, Expr)) {
    let Some((outer, inner)) = loops.split_first() else { return body(b, start) };
    let cursor = b.variable("cursor", start);
    b.sweep(cursor, outer.stride, outer.count, |b| {
        nest(b, inner, cursor.get(), body);
        b.advance(cursor, outer.stride);
    });
}

impl Kernel for Reduction {
    fn kind(&self) -> &'static str {
        "reduce"
    }

    fn footprint(&self) -> Footprint {
        let inputs = vec![Reads::window(self.rows, self.row_bytes, Axis::POINT)];
        let output = Writes {
            at_end: self.reduces_rows,
            ..Writes::rows(self.kept_pixels() * self.reducer.channel_vectors.channels)
        };
        Footprint { images: self.images, rows: self.rows, inputs, output }
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let vectors = self.kept_pixels() * self.reducer.channel_vectors.count();
        let passes = if self.reduces_rows { self.rows.div_ceil(step_rows) } else { self.rows };
        let keeps_scratch = self.carries(step_rows);
        let image_cycles =
            3 * self.rows * self.row_bytes / self.reducer.channel_vectors.filled() + 12 * vectors * passes;
        vec![Variant {
            scratch: if keeps_scratch { vectors * self.reducer.start(machine).ty().bytes() } else { 0 },
            keeps_scratch,
            lag: if self.reduces_rows { self.rows } else { 0 },
            ..Variant::new(step_rows, (self.images * image_cycles) as f64)
        }]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        if self.reduces_rows {
            self.emit_totals(b, frame);
        } else {
            frame.for_each_row(b, &self.footprint(), |b, _| self.emit_totals(b, frame));
        }
    }
}
