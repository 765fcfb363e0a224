//! How a depthwise convolution's outputs are divided among strips.

use std::ops::Range;

use tinsmith_graph::{Axis, Window};

use super::strip::{Strip, max_unrolled};
use crate::isa::Machine;
use crate::kernels::Geometry;

/// The code of all a row's strips may be as large as this many unrolled loops. Each strip that touches the padding needs
/// its own code.
const MAX_ROW_LOOPS: usize = 20;

/// Roughly, a scalar core's cycles for one tap. These four are for the multiply, the loads that a strip's outputs
/// share, an iteration of a single pixel's loop over taps, and filling an entry of its table.
const MULTIPLY_CYCLES: f64 = 1.5;
const SHARED_LOAD_CYCLES: f64 = 3.5;
const LOOPED_TAP_CYCLES: f64 = 9.0;
const TABLE_ENTRY_CYCLES: f64 = 10.0;

pub enum RowPiece {
    Strips {
        strip: Strip,
        repeats: usize,
    },
    /// These columns are computed one pixel at a time, through an indirection table of their taps' addresses. This
    /// takes the least code.
    Pixels(Range<usize>),
}

pub enum Covering {
    /// Every row is covered by these pieces.
    Across(Vec<RowPiece>),
    /// An image that is one pixel wide and computed in one call is transposed into one row, which these pieces cover.
    Transposed(Geometry, Vec<RowPiece>),
    /// An image that is one pixel wide and takes several calls uses this vertical strip wherever it fits, and single
    /// pixels elsewhere.
    Down(Strip),
}

impl Covering {
    pub fn new(machine: &Machine, geometry: &Geometry, step_rows: usize) -> Self {
        let (rows, width) = (geometry.window.rows, geometry.output_width());
        let is_column = geometry.width == 1 && width == 1 && geometry.taps() == rows.size && !geometry.pads_columns();
        let inner = rows.interior(geometry.height).len().min(step_rows);
        if machine.saves_flash() {
            Self::Across(vec![RowPiece::Pixels(0..width)])
        } else if is_column && step_rows == geometry.output_height() {
            let window = Window { rows: Axis::POINT, columns: rows };
            let transposed = Geometry { height: 1, width: geometry.height, window, ..*geometry };
            Self::Transposed(transposed, pieces(machine, &transposed))
        } else if is_column && inner > 0 {
            let cycles = |height: usize| {
                (inner / height * height) as f64 * strip_tap_cycles(height)
                    + (inner % height) as f64 * LOOPED_TAP_CYCLES
            };
            let heights = 1..=machine.profile.depthwise.accumulators.min(inner);
            let height = heights.min_by(|&a, &b| cycles(a).total_cmp(&cycles(b))).unwrap_or(1);
            Self::Down(Strip::new(rows.size, height, |tap, output| Some(reach(rows, tap, output) * geometry.channels)))
        } else {
            Self::Across(pieces(machine, geometry))
        }
    }

    /// The number of earlier rows whose inputs may still be read when a row is written.
    pub fn lag(&self) -> usize {
        match self {
            Self::Across(_) => 0,
            Self::Transposed(_, pieces) => strips(pieces).map(|strip| strip.outputs() - 1).max().unwrap_or(0),
            Self::Down(strip) => strip.outputs() - 1,
        }
    }

    /// The number of pointers in the scratch: one for each window row that the strips loop over, then one for each tap
    /// if there are single pixels.
    pub fn pointers(&self, machine: &Machine, geometry: &Geometry) -> usize {
        let (geometry, pieces) = match self {
            Self::Across(pieces) => (geometry, pieces),
            Self::Transposed(transposed, pieces) => (transposed, pieces),
            Self::Down(_) => return geometry.taps(),
        };
        let has_pixels = pieces.iter().any(|piece| matches!(piece, RowPiece::Pixels(_)));
        row_pointers(machine, geometry, pieces) + if has_pixels { geometry.taps() } else { 0 }
    }

    /// Roughly, the cycles for each tap of an average output pixel, which takes this many passes over its channels.
    pub fn tap_cycles(&self, geometry: &Geometry, step_rows: usize, passes: f64) -> f64 {
        let alone = TABLE_ENTRY_CYCLES + passes * LOOPED_TAP_CYCLES;
        let shares: Vec<(usize, f64)> = match self {
            Self::Across(pieces) | Self::Transposed(_, pieces) => {
                let share = |piece: &RowPiece| match piece {
                    RowPiece::Strips { strip, repeats } => {
                        (repeats * strip.outputs(), passes * strip_tap_cycles(strip.outputs()))
                    }
                    RowPiece::Pixels(columns) => (columns.len(), alone),
                };
                pieces.iter().map(share).collect()
            }
            Self::Down(strip) => {
                let interior = geometry.window.rows.interior(geometry.height).len();
                let covered = interior * (step_rows - step_rows % strip.outputs()) / step_rows;
                vec![(covered, passes * strip_tap_cycles(strip.outputs())), (geometry.output_height() - covered, alone)]
            }
        };
        let pixels: usize = shares.iter().map(|share| share.0).sum();
        shares.iter().map(|&(count, cycles)| count as f64 * cycles).sum::<f64>() / pixels as f64
    }
}

fn strip_tap_cycles(outputs: usize) -> f64 {
    MULTIPLY_CYCLES + SHARED_LOAD_CYCLES / outputs as f64
}

/// The distance, in pixels, from the first output's first tap to this tap of this output.
fn reach(axis: Axis, tap: usize, output: usize) -> usize {
    output * axis.stride + tap * axis.dilation
}

pub fn strips(pieces: &[RowPiece]) -> impl Iterator<Item = &Strip> {
    pieces.iter().filter_map(|piece| if let RowPiece::Strips { strip, .. } = piece { Some(strip) } else { None })
}

/// The number of window rows that the strips loop over. It is 0 if the rows are fully unrolled.
pub fn row_pointers(machine: &Machine, geometry: &Geometry, pieces: &[RowPiece]) -> usize {
    let rows = geometry.window.rows.size;
    let is_small = |strip: &Strip| rows == 1 || (rows <= 3 && rows * strip.code_size(machine) <= max_unrolled(machine));
    if strips(pieces).all(is_small) { 0 } else { rows }
}

/// Strips across the whole row or, if that is too much code, across the columns that touch no padding.
fn pieces(machine: &Machine, geometry: &Geometry) -> Vec<RowPiece> {
    let (width, interior) = (geometry.output_width(), geometry.window.columns.interior(geometry.width));
    let whole = strips_across(machine, geometry, 0..width);
    if strips(&whole).map(|strip| strip.code_size(machine)).sum::<usize>() <= MAX_ROW_LOOPS * max_unrolled(machine) {
        return whole;
    }
    let border = |columns: Range<usize>| (!columns.is_empty()).then_some(RowPiece::Pixels(columns));
    let middle = strips_across(machine, geometry, interior.clone());
    border(0..interior.start).into_iter().chain(middle).chain(border(interior.end..width)).collect()
}

/// Strips of nearly equal width, with runs of equal ones merged.
fn strips_across(machine: &Machine, geometry: &Geometry, columns: Range<usize>) -> Vec<RowPiece> {
    let axis = geometry.window.columns;
    let count = columns.len().div_ceil(machine.profile.depthwise.accumulators);
    let (mut pieces, mut first) = (Vec::new(), columns.start);
    for index in 0..count {
        let outputs = columns.len() / count + usize::from(index < columns.len() % count);
        let next = Strip::new(axis.size, outputs, |tap, output| {
            axis.source(first + output, tap, geometry.width).map(|_| reach(axis, tap, output) * geometry.channels)
        });
        match pieces.last_mut() {
            Some(RowPiece::Strips { strip, repeats }) if *strip == next => *repeats += 1,
            _ => pieces.push(RowPiece::Strips { strip: next, repeats: 1 }),
        }
        first += outputs;
    }
    pieces
}
