//! im2col for a few pixels at a time: copies their windows into a panel, unless the tile can read them in place.

use tinsmith_loops::{Builder, Expr, Var};

use super::band::Band;
use super::panel::PanelWriter;
use crate::isa::{Machine, Panel, TileShape};
use crate::kernels::{Frame, Geometry};

/// Windows that take at most this many loads are gathered by straight-line code.
const SMALL_WINDOW: usize = 40;
/// Roughly, the cycles to find out whether one tap is in the padding.
const BORDER_TAP_CYCLES: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Gather {
    geometry: Geometry,
    /// The number of input channels in one group.
    channels: usize,
    writer: PanelWriter,
    /// The distance between two pixels' inputs, as the tile sees them.
    pub pitch: usize,
    /// Whether the tile reads the windows where they lie: in the input, or in the band if there is one.
    pub in_place: bool,
    pub band: Option<Band>,
}

/// The next pixel to gather.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The address of the first tap of the pixel's window, which may be in the padding.
    window: Var,
    row: Var,
    column: Var,
}

impl Cursor {
    /// Starts at a row's first pixel, whose window is at this address.
    pub fn start(b: &mut Builder, window: Expr, row: &Expr) -> Self {
        Self { window: b.variable("window", window), row: b.variable("row", row), column: b.variable("column", 0) }
    }

    /// Makes a second cursor at the same pixel, offset by `bytes` within its channels.
    pub fn fork(self, b: &mut Builder, bytes: Expr) -> Self {
        Self {
            window: b.variable("window", self.window.at(bytes)),
            row: b.variable("row", self.row),
            column: b.variable("column", self.column),
        }
    }
}

impl Gather {
    /// Returns `None` if the tile cannot take these windows.
    pub fn new(machine: &Machine, geometry: Geometry, groups: usize, tile: TileShape) -> Option<Self> {
        let channels = geometry.channels / groups;
        if tile.panel == Panel::SwappedHalfwords && !channels.is_multiple_of(4) {
            return None;
        }
        let depth = (channels * geometry.taps()).next_multiple_of(tile.depth_step);
        let pitch = (depth * tile.panel.element_bytes(geometry.element_bytes[0]))
            .next_multiple_of(if machine.profile.unaligned { 1 } else { 4 });
        let panel = if geometry.element_bytes[0] == 1 { tile.panel } else { Panel::Stored };
        let writer = PanelWriter { panel, element_bytes: geometry.element_bytes[0], channels };
        let mut gather = Self { geometry, channels, writer, pitch, in_place: false, band: None };
        let unbroken = tile.panel == Panel::Stored
            && !geometry.is_padded()
            && gather.joins_columns()
            && (geometry.window.rows.size == 1
                || gather.row_step() == gather.group_bytes() * geometry.window.columns.size);
        if let Some(step) = gather.even_step().filter(|_| unbroken) {
            (gather.pitch, gather.in_place) = (step, true);
        }
        (gather.pitch <= tile.max_pitch).then_some(gather)
    }

    /// The same windows, read from a band. That is of no use if they can be read in the input.
    pub fn through_band(self, tile: TileShape) -> Option<Self> {
        let band = Band::new(self.geometry, self.writer, tile).filter(|_| !self.in_place)?;
        Some(Self { pitch: band.pitch(), in_place: true, band: Some(band), ..self })
    }

    /// The distance between one pixel's window and the next one's, if it is the same from row to row.
    fn even_step(&self) -> Option<usize> {
        let (across, down) = self.pixel_steps();
        let width = self.geometry.output_width();
        if width == 1 {
            Some(down)
        } else {
            (across * width == down || self.geometry.output_height() == 1).then_some(across)
        }
    }

    fn pixel_steps(&self) -> (usize, usize) {
        let window = self.geometry.window;
        (window.columns.stride * self.geometry.pixel_bytes(), window.rows.stride * self.geometry.row_bytes())
    }

    fn row_step(&self) -> usize {
        self.geometry.window.rows.dilation * self.geometry.row_bytes()
    }

    fn column_step(&self) -> usize {
        self.geometry.window.columns.dilation * self.geometry.pixel_bytes()
    }

    /// The size of one group's channels of a pixel, in the tensor.
    fn group_bytes(&self) -> usize {
        self.channels * self.geometry.element_bytes[0]
    }

    /// Whether each row of a window is contiguous in memory.
    fn joins_columns(&self) -> bool {
        self.geometry.window.columns.size == 1 || self.column_step() == self.group_bytes()
    }

    pub fn scratch(&self, pixels: usize) -> usize {
        self.band.map_or(if self.in_place { 0 } else { pixels * self.pitch }, |band| band.scratch())
    }

    /// Roughly, the cycles for one pixel of one group.
    pub fn cycles(&self, machine: &Machine) -> f64 {
        if self.in_place {
            return self.band.map_or(0.0, |band| band.cycles(machine));
        }
        let (geometry, window, (runs, run)) = (&self.geometry, self.geometry.window, self.runs());
        let inside = (window.rows.size * runs) as f64 * (2.0 + self.writer.cycles(machine, run));
        let at_border = geometry.taps() as f64 * (BORDER_TAP_CYCLES + self.writer.cycles(machine, self.channels));
        let interior = window.rows.interior(geometry.height).len() * window.columns.interior(geometry.width).len();
        let share = interior as f64 / (geometry.output_height() * geometry.output_width()) as f64;
        14.0 + share * inside + (1.0 - share) * at_border
    }

    /// The number of contiguous runs in a row of a window, and the elements in each.
    fn runs(&self) -> (usize, usize) {
        let columns = self.geometry.window.columns.size;
        if self.joins_columns() { (1, columns * self.channels) } else { (columns, self.channels) }
    }

    /// Gathers the next `pixels` pixels unless they are read in place, advances the cursor, and returns the address of
    /// the first one's inputs.
    pub fn fetch(&self, b: &mut Builder, frame: &mut Frame, cursor: Cursor, pixels: usize, zero_point: i32) -> Expr {
        if self.in_place {
            let inputs = b.bind("inputs", cursor.window);
            self.skip(b, cursor, pixels);
            return inputs;
        }
        let (geometry, machine) = (&self.geometry, frame.machine);
        if !geometry.is_padded()
            && geometry.taps() == 1
            && self.even_step() == Some(self.group_bytes())
            && self.is_dense()
        {
            self.writer.copy(machine, b, frame.scratch.clone(), cursor.window.get(), pixels * self.channels);
            self.skip(b, cursor, pixels);
            return frame.scratch.clone();
        }

        let target = b.variable("panel", &frame.scratch);
        b.sweep(target, self.pitch, pixels, |b| {
            b.if_else(
                geometry.is_interior(machine, &cursor.row.get(), &cursor.column.get()),
                |b| self.copy_interior(machine, b, target, cursor),
                |b| {
                    let padding =
                        frame.library.padding(&zero_point.to_le_bytes()[..geometry.element_bytes[0]], self.channels);
                    self.copy_border(machine, b, target, cursor, padding.into());
                },
            );
            b.advance(target, self.pitch);
            self.skip(b, cursor, 1);
        });
        frame.scratch.clone()
    }

    fn is_dense(&self) -> bool {
        self.pitch == self.writer.bytes(self.channels)
    }

    pub fn skip(&self, b: &mut Builder, cursor: Cursor, pixels: usize) {
        let geometry = &self.geometry;
        if let Some(step) = self.in_place.then_some(self.pitch).or(self.even_step().filter(|_| !geometry.is_padded())) {
            return b.advance(cursor.window, step * pixels);
        }
        let ((across, down), width) = (self.pixel_steps(), geometry.output_width());
        b.repeat(pixels, |b| {
            b.advance(cursor.window, across);
            b.advance(cursor.column, 1);
            b.when(if width == 1 { true.into() } else { cursor.column.get().equals(width) }, |b| {
                b.advance(cursor.window, Expr::from(down) - across * width);
                b.assign(cursor.column, 0);
                b.advance(cursor.row, 1);
            });
        });
    }

    fn copy_interior(&self, machine: &Machine, b: &mut Builder, target: Var, cursor: Cursor) {
        let window = self.geometry.window;
        let (runs, run) = self.runs();
        let run_bytes = self.writer.bytes(run);
        let copy_row = |b: &mut Builder, target: Expr, source: Expr| {
            b.count("tap", runs, |b, tap| {
                self.writer.copy(machine, b, target.at(&tap * run_bytes), source.at(tap * self.column_step()), run)
            });
        };
        if runs == 1 && window.rows.size * self.writer.code_size(machine, run) <= machine.unroll(SMALL_WINDOW) {
            for row in 0..window.rows.size {
                copy_row(b, target.at(row * run_bytes), cursor.window.at(row * self.row_step()));
            }
            return;
        }
        let (target, source) = (b.variable("to", target), b.variable("from", cursor.window));
        b.sweep(target, runs * run_bytes, window.rows.size, |b| {
            copy_row(b, target.get(), source.get());
            b.advance(target, runs * run_bytes);
            b.advance(source, self.row_step());
        });
    }

    fn copy_border(&self, machine: &Machine, b: &mut Builder, target: Var, cursor: Cursor, padding: Expr) {
        let (geometry, columns) = (&self.geometry, self.geometry.window.columns.size);
        let tap_bytes = self.writer.bytes(self.channels);
        let (target, row_start) = (b.variable("to", target), b.variable("from", cursor.window));
        b.count("tap_row", geometry.window.rows.size, |b, tap_row| {
            let has_row = b.bind("has_row", geometry.has_row(&cursor.row.get(), tap_row));
            let copy_tap = |b: &mut Builder, tap: Expr| {
                let inside = &has_row & geometry.has_column(&cursor.column.get(), &tap);
                let source = inside.select(row_start.at(&tap * self.column_step()), &padding);
                self.writer.copy(machine, b, target.at(tap * tap_bytes), source, self.channels);
            };
            if columns * (2 + self.writer.code_size(machine, self.channels)) <= machine.unroll(SMALL_WINDOW / 2) {
                (0..columns).for_each(|tap| copy_tap(b, tap.into()));
            } else {
                b.count("tap_column", columns, copy_tap);
            }
            b.advance(target, columns * tap_bytes);
            b.advance(row_start, self.row_step());
        });
    }
}
