//! Reductions over any axes, global pooling among them.
//!
//! Where the rows themselves are reduced, the totals wait in the scratch between calls, so that the input never has to
//! exist whole.

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Var};

use super::lanes::{Groups, store_lanes};
use super::{Demands, Fold, Frame, Kernel, strides};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// A loop within one row of the input.
#[derive(Clone, Copy)]
struct Span {
    count: usize,
    stride: usize,
}

pub struct Reduction {
    fold: Fold,
    rows: usize,
    row_bytes: usize,
    reduces_rows: bool,
    /// Outermost first, and without the channels.
    kept: Vec<Span>,
    reduced: Vec<Span>,
    /// The innermost axes if they are kept, or else one channel.
    groups: Groups,
}

impl Reduction {
    pub fn new(machine: &Machine, shape: &[usize], axes: &[usize], fold: Fold) -> Self {
        let strides = strides(shape, 1);
        let row_axis = super::row_axis(shape);
        let mut spans: Vec<(bool, Span)> = Vec::new();
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && Some(axis) != row_axis) {
            let (reduced, span) = (axes.contains(&axis), Span { count: shape[axis], stride: strides[axis] });
            match spans.last_mut() {
                Some((same, outer)) if *same == reduced => *outer = Span { count: outer.count * span.count, ..span },
                _ => spans.push((reduced, span)),
            }
        }
        let groups = match spans.pop_if(|(reduced, _)| !*reduced) {
            Some((_, channels)) => fold.groups(machine, channels.count),
            None => Groups { channels: 1, lanes: 1 },
        };
        let those = |wanted: bool| spans.iter().filter(|span| span.0 == wanted).map(|span| span.1).collect();
        let rows = super::rows_of(shape);
        Self {
            fold,
            rows,
            row_bytes: shape.iter().product::<usize>() / rows,
            reduces_rows: row_axis.is_some_and(|axis| axes.contains(&axis)),
            kept: those(false),
            reduced: those(true),
            groups,
        }
    }

    fn kept_pixels(&self) -> usize {
        self.kept.iter().map(|span| span.count).product()
    }

    fn carries(&self, step_rows: usize) -> bool {
        self.reduces_rows && step_rows < self.rows
    }

    /// Folds the elements of one row, or of all the call's rows if those are reduced too.
    fn emit_totals(&self, b: &mut Builder, frame: &Frame) {
        let (machine, fold, groups) = (frame.machine, self.fold, self.groups);
        let per_row: usize = self.reduced.iter().map(|span| span.count).product();
        let (output, carry) = (b.variable("output", frame.output), b.variable("carry", &frame.scratch));
        nest(b, &self.kept, frame.inputs[0].get(), &|b, pixel| {
            groups.for_each(b, |b, channel| {
                let total = b.variable("total", fold.start(groups.lanes));
                let carries = self.carries(frame.step_rows);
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
                    let results = fold.finish(machine, b, total.get(), count.into());
                    store_lanes(machine, b, output.at(channel), results, groups.filled());
                });
            });
            b.advance(output, groups.channels);
        });
    }

    fn emit_row(&self, machine: &Machine, b: &mut Builder, total: Var, row: Expr) {
        let (inner, outer) =
            self.reduced.split_last().map_or((Span { count: 1, stride: 0 }, &[][..]), |(inner, outer)| (*inner, outer));
        let unroll = inner.count.min(machine.unroll(8));
        let straight = |b: &mut Builder, cursor: Var, count: usize| {
            for index in 0..count {
                b.assign(total, self.fold.step(total.get(), cursor.at(index * inner.stride).load(self.groups.bytes())));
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

fn nest(b: &mut Builder, spans: &[Span], start: Expr, body: &dyn Fn(&mut Builder, Expr)) {
    let Some((outer, inner)) = spans.split_first() else { return body(b, start) };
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
        let output = Writes { at_end: self.reduces_rows, ..Writes::rows(self.kept_pixels() * self.groups.channels) };
        Footprint { images: 1, rows: self.rows, inputs, output }
    }

    fn demands(&self, _: &Machine, step_rows: usize) -> Demands {
        let vectors = self.kept_pixels() * self.groups.count();
        let passes = if self.reduces_rows { self.rows.div_ceil(step_rows) } else { self.rows };
        let keeps_scratch = self.carries(step_rows);
        Demands {
            cycles: (3 * self.rows * self.row_bytes / self.groups.filled() + 12 * vectors * passes) as f64,
            scratch: if keeps_scratch { vectors * self.fold.start(self.groups.lanes).ty().bytes() } else { 0 },
            keeps_scratch,
            lag: if self.reduces_rows { self.rows } else { 0 },
        }
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        if self.reduces_rows {
            self.emit_totals(b, frame);
        } else {
            frame.for_each_row(b, &self.footprint(), |b, _| self.emit_totals(b, frame));
        }
    }
}
