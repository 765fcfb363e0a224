//! Graphs whose layers lie just below, on and just above the edges of an instruction set's tiles.
//!
//! Each graph is many small layers that share nothing, and each layer is an output.

mod candidates;
mod formulas;
mod int8;
mod large;
mod mixed;
mod signals;
mod wide;

use tinsmith_graph::Axis;

pub use self::candidates::{typical_layers, uneven_layers};
pub use self::formulas::formulas;
pub use self::int8::Family;
pub use self::large::far_offsets_and_long_sums;
pub use self::mixed::{computed_floats, delay_lines, uncached_floats, weights_with_zero_points};
pub use self::signals::{filter_banks, transforms};
pub use self::wide::{floats_and_int16, int16_tiles};

fn around(edge: usize) -> impl Iterator<Item = usize> + Clone {
    (edge - 1).max(1)..=edge + 1
}

fn axis(size: usize, stride: usize, dilation: usize) -> Axis {
    Axis { size, stride, dilation, ..Axis::POINT }
}

fn same(axis: Axis, height: usize, width: usize) -> [Axis; 2] {
    [axis.padded_same(height), axis.padded_same(width)]
}
