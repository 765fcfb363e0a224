//! im2col for a few pixels at a time: copies their windows into a panel, unless the tile can read them in place.

use tinsmith_loops::{Builder, Expr, Type, Var};

use crate::isa::{Machine, Panel, TileShape};
use crate::kernels::{Frame, Geometry, bytes};

/// Windows that take at most this many loads are gathered by straight-line code.
const SMALL_WINDOW: usize = 40;

pub struct Gather {
    geometry: Geometry,
    /// The number of input channels in one group.
    channels: usize,
    panel: Panel,
    /// The distance between two pixels' inputs, as the tile sees them.
    pub pitch: usize,
    pub in_place: bool,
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
    pub fn start(b: &mut Builder, frame: &Frame, geometry: &Geometry) -> Self {
        Self {
            window: b.variable("window", frame.inputs[0].at(geometry.left_edge())),
            row: b.variable("row", &frame.first_row),
            column: b.variable("column", 0),
        }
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
        let mut gather = Self { geometry, channels, panel: tile.panel, pitch, in_place: false };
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

    /// The size of `len` elements in the panel.
    fn panel_bytes(&self, len: usize) -> usize {
        len * self.panel.element_bytes(self.geometry.element_bytes[0])
    }

    /// Whether each row of a window is contiguous in memory.
    fn joins_columns(&self) -> bool {
        self.geometry.window.columns.size == 1 || self.column_step() == self.group_bytes()
    }

    pub fn scratch(&self, pixels: usize) -> usize {
        if self.in_place { 0 } else { pixels * self.pitch }
    }

    /// Roughly, the cycles for one pixel of one group.
    pub fn cycles(&self, machine: &Machine) -> f64 {
        let per_element = match self.panel {
            _ if self.in_place => return 0.0,
            Panel::Stored => {
                let chunk = machine.profile.word_bytes.min(self.group_bytes() * self.geometry.window.columns.size);
                2.5 * self.panel_bytes(1) as f64 / chunk as f64
            }
            Panel::Halfwords => 2.3 / machine.profile.lanes as f64,
            Panel::SwappedHalfwords => 1.4,
        };
        (8 + 6 * self.geometry.window.rows.size) as f64 + per_element * (self.channels * self.geometry.taps()) as f64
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
            self.copy(machine, b, frame.scratch.clone(), cursor.window.get(), pixels * self.channels);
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
        self.pitch == self.panel_bytes(self.channels)
    }

    pub fn skip(&self, b: &mut Builder, cursor: Cursor, pixels: usize) {
        let geometry = &self.geometry;
        if let Some(step) = self.even_step().filter(|_| !geometry.is_padded()) {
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
        let (runs, run) = if self.joins_columns() {
            (1, window.columns.size * self.channels)
        } else {
            (window.columns.size, self.channels)
        };
        let run_bytes = self.panel_bytes(run);
        let copy_row = |b: &mut Builder, target: Expr, source: Expr| {
            b.count("tap", runs, |b, tap| {
                self.copy(machine, b, target.at(&tap * run_bytes), source.at(tap * self.column_step()), run)
            });
        };
        if runs == 1 && window.rows.size * self.loads(machine, run) <= machine.unroll(SMALL_WINDOW) {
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
        let tap_bytes = self.panel_bytes(self.channels);
        let (target, row_start) = (b.variable("to", target), b.variable("from", cursor.window));
        b.count("tap_row", geometry.window.rows.size, |b, tap_row| {
            let has_row = b.bind("has_row", geometry.has_row(&cursor.row.get(), tap_row));
            let copy_tap = |b: &mut Builder, tap: Expr| {
                let inside = &has_row & geometry.has_column(&cursor.column.get(), &tap);
                let source = inside.select(row_start.at(&tap * self.column_step()), &padding);
                self.copy(machine, b, target.at(tap * tap_bytes), source, self.channels);
            };
            if columns * (2 + self.loads(machine, self.channels)) <= machine.unroll(SMALL_WINDOW / 2) {
                (0..columns).for_each(|tap| copy_tap(b, tap.into()));
            } else {
                b.count("tap_column", columns, copy_tap);
            }
            b.advance(target, columns * tap_bytes);
            b.advance(row_start, self.row_step());
        });
    }

    /// Roughly, the loads that it takes to copy a run, counting more for one that must be unpacked.
    fn loads(&self, machine: &Machine, len: usize) -> usize {
        match self.panel {
            Panel::Stored => self.panel_bytes(len).div_ceil(machine.profile.word_bytes),
            Panel::Halfwords => len.div_ceil(machine.profile.lanes),
            Panel::SwappedHalfwords => len * 3 / 4,
        }
    }

    /// Copies a run of elements into the panel's layout.
    fn copy(&self, machine: &Machine, b: &mut Builder, target: Expr, source: Expr, len: usize) {
        match self.panel {
            Panel::Stored => {
                bytes::copy(machine, b, target, source, self.panel_bytes(len), bytes::alignment([self.group_bytes()]))
            }
            Panel::Halfwords => {
                let widest = if machine.profile.lanes > 1 { 2 * machine.profile.lanes } else { 1 };
                bytes::in_chunks(machine, b, [target, source], (len, widest, 2), |b, [target, source], chunks| {
                    let load = |&(at, size): &(usize, usize)| {
                        b.bind("wide", source.at(at).load(Type::I8.with_lanes(size)).to(Type::I16))
                    };
                    for ((at, _), value) in chunks.iter().zip(chunks.iter().map(load).collect::<Vec<_>>()) {
                        b.store(target.at(2 * at), value);
                    }
                });
            }
            Panel::SwappedHalfwords => {
                bytes::in_chunks(machine, b, [target, source], (len, 4, 2), |b, [target, source], chunks| {
                    machine.isa.widen_swapped(b, target.at(2 * chunks[0].0), source.at(chunks[0].0), chunks.len());
                });
            }
        }
    }
}
