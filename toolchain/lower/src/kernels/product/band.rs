//! Gathers the windows of neighbouring pixels together, so that what they share is copied once.
//!
//! The *band* holds the rows of a window, for a run of pixels, column by column. Each pixel's window is then one stretch
//! of it, with the taps transposed.

use tinsmith_loops::{Builder, Expr};

use super::panel::PanelWriter;
use crate::isa::{Machine, Panel, TileShape};
use crate::kernels::{Frame, Geometry};

/// A band may take twice the scratch that a tile's own windows would. It may also take this much, if that is at most
/// this fraction of the layer's larger tensor.
const BUDGET: usize = 1024;
const TENSOR_FRACTION: usize = 8;
/// The number of loads in an iteration of the loop over a row's columns.
const UNROLL: usize = 8;

#[derive(Clone, Copy)]
pub struct Band {
    geometry: Geometry,
    writer: PanelWriter,
    /// The number of pixels that one band serves. A row's last run may have fewer.
    run: usize,
}

impl Band {
    /// Whether neighbouring windows overlap, with no gaps between their columns.
    pub fn suits(geometry: &Geometry) -> bool {
        let columns = geometry.window.columns;
        columns.dilation == 1 && columns.stride < columns.size && geometry.output_width() > 1
    }

    /// Returns `None` if the tile cannot read a band.
    pub fn new(geometry: Geometry, writer: PanelWriter, tile: TileShape) -> Option<Self> {
        let (columns, width) = (geometry.window.columns, geometry.output_width());
        let whole = Self { geometry, writer, run: width };
        let tensor =
            (geometry.height * geometry.row_bytes()).max(geometry.output_height() * width * geometry.output_pitch);
        let budget = BUDGET.min(tensor / TENSOR_FRACTION).max(2 * tile.pixels * columns.size * whole.column_bytes());
        let most = (budget / whole.column_bytes() - columns.size) / columns.stride + 1;
        let runs = width.div_ceil(if width <= most { most } else { most - most % tile.pixels });
        let run = width.div_ceil(runs).next_multiple_of(tile.pixels).min(width);
        // The tiles that read halfwords load two at a time.
        let is_aligned = tile.panel == Panel::Stored || whole.pitch().is_multiple_of(4);
        (is_aligned && whole.pitch() <= tile.max_pitch).then_some(Self { run, ..whole })
    }

    fn column_bytes(&self) -> usize {
        self.writer.bytes(self.geometry.window.rows.size * self.geometry.channels)
    }

    fn columns(&self) -> usize {
        let axis = self.geometry.window.columns;
        (self.run - 1) * axis.stride + axis.size
    }

    fn runs(&self) -> usize {
        self.geometry.output_width().div_ceil(self.run)
    }

    /// The distance between two pixels' windows.
    pub fn pitch(&self) -> usize {
        self.geometry.window.columns.stride * self.column_bytes()
    }

    pub fn scratch(&self) -> usize {
        self.columns() * self.column_bytes()
    }

    /// Whether every band has the same columns in the padding, and the same number in the image.
    fn is_uniform(&self) -> bool {
        self.runs() == 1 || (!self.geometry.pads_columns() && self.geometry.output_width().is_multiple_of(self.run))
    }

    /// Roughly, the cycles for one pixel.
    pub fn cycles(&self, machine: &Machine) -> f64 {
        let column = self.writer.cycles(machine, self.geometry.channels) + if self.is_uniform() { 1.0 } else { 5.0 };
        let band = 30.0 + self.geometry.window.rows.size as f64 * (12.0 + self.columns() as f64 * column);
        band * self.runs() as f64 / self.geometry.output_width() as f64
    }

    /// Emits the loops over a call's runs. The body finds each one's band in the scratch, and is given its number of
    /// pixels.
    pub fn for_each_run(
        &self,
        b: &mut Builder,
        frame: &mut Frame,
        zero_point: i32,
        body: impl FnOnce(&mut Builder, &mut Frame, Expr),
    ) {
        let (geometry, axis) = (&self.geometry, self.geometry.window.columns);
        let len = geometry.window.rows.size.max(self.unroll(frame.machine)) * geometry.channels;
        let padding = match geometry.is_padded() || !self.is_uniform() {
            true => frame.library.padding(&zero_point.to_le_bytes()[..geometry.element_bytes[0]], len).into(),
            false => frame.inputs[0].get(),
        };
        let uniform = [0, geometry.width].map(|edge| Expr::from(self.columns().min(axis.pad_before + edge)));
        if self.is_uniform() {
            self.pad_sides(b, frame, &uniform, &padding);
        }
        b.count("row", frame.row_count.clone(), |b, index| {
            let row = b.bind("row", index + &frame.first_row);
            b.count("run", self.runs(), |b, run| {
                let first = run * self.run;
                let left = b.bind("left", &first * axis.stride - axis.pad_before);
                let mut inside = uniform;
                if !self.is_uniform() {
                    inside = [0, geometry.width]
                        .map(|edge| b.bind("edge", (Expr::from(edge) - &left).max(0).min(self.columns())));
                    self.pad_sides(b, frame, &inside, &padding);
                }
                self.copy_rows(b, frame, [&row, &left], &inside, &padding);
                let is_even = geometry.output_width().is_multiple_of(self.run);
                body(
                    b,
                    frame,
                    if is_even { self.run.into() } else { (Expr::from(geometry.output_width()) - first).min(self.run) },
                );
            });
            b.advance(frame.inputs[0], geometry.window.rows.stride * geometry.row_bytes());
        });
    }

    fn unroll(&self, machine: &Machine) -> usize {
        let fitting = UNROLL / self.writer.code_size(machine, self.geometry.channels);
        if self.is_uniform() { fitting.max(1) } else { 1 }
    }

    /// Fills the columns before `start`, and those from `end` on.
    fn pad_sides(&self, b: &mut Builder, frame: &Frame, [start, end]: &[Expr; 2], padding: &Expr) {
        let (count, len) = (start - end + self.columns(), self.geometry.window.rows.size * self.geometry.channels);
        b.note_bound(&count, self.columns());
        b.when(is_positive(&count), |b| {
            b.count("column", count, |b, index| {
                let column = index.less_than(start).select(&index, &index - start + end);
                self.writer.copy(
                    frame.machine,
                    b,
                    frame.scratch.at(column * self.column_bytes()),
                    padding.clone(),
                    len,
                );
            });
        });
    }

    /// Fills the columns from `start` to `end`. The band's first is column `left` of the image.
    fn copy_rows(
        &self,
        b: &mut Builder,
        frame: &Frame,
        [row, left]: [&Expr; 2],
        [start, end]: &[Expr; 2],
        padding: &Expr,
    ) {
        let (geometry, rows, count) = (&self.geometry, self.geometry.window.rows, end - start);
        let (unroll, column_bytes) = (self.unroll(frame.machine), self.column_bytes());
        b.note_bound(&count, self.columns());
        b.when(is_positive(&count), |b| {
            let corner = b.bind("corner", frame.inputs[0].at((left + start) * geometry.pixel_bytes()));
            let top = b.bind("top", frame.scratch.at(start * column_bytes));
            b.count("tap_row", rows.size, |b, tap| {
                // A row in the padding reads the same few constants again and again.
                let has_row = b.bind("has_row", geometry.has_row(row, &tap));
                let step = b.bind("step", has_row.select(unroll * geometry.pixel_bytes(), 0));
                let source = b.variable(
                    "from",
                    has_row.select(corner.at(&tap * (rows.dilation * geometry.row_bytes())), padding),
                );
                let target = b.variable("to", top.at(tap * self.writer.bytes(geometry.channels)));
                let copy = |b: &mut Builder, columns: usize| {
                    let place =
                        |column: usize| (target.at(column * column_bytes), source.at(column * geometry.pixel_bytes()));
                    self.writer.copy_pixels(frame.machine, b, (0..columns).map(place));
                };
                let (passes, rest) = count
                    .as_int()
                    .map_or((count.clone(), 0), |count| ((count as usize / unroll).into(), count as usize % unroll));
                b.repeat(passes, |b| {
                    copy(b, unroll);
                    b.advance(target, unroll * column_bytes);
                    b.advance(source, step);
                });
                copy(b, rest);
            });
        });
    }
}

fn is_positive(count: &Expr) -> Expr {
    count.as_int().map_or_else(|| Expr::from(0).less_than(count), |count| (count > 0).into())
}
