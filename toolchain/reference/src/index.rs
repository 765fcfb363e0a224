//! Row-major indexing.

use tinsmith_graph::limits::MAX_RANK;
use tinsmith_graph::{Tensor, Window};

/// A position on each axis. Those past the tensor's rank are 0.
pub(crate) type Index = [usize; MAX_RANK];

/// Every index of a shape, in the order of its elements.
pub(crate) fn indices(shape: &[usize]) -> impl Iterator<Item = Index> {
    (0..shape.iter().product()).map(move |mut offset: usize| {
        let mut index = [0; MAX_RANK];
        for (axis, len) in shape.iter().enumerate().rev() {
            index[axis] = offset % len;
            offset /= len;
        }
        index
    })
}

/// The row-major offset of an element. An axis of size 1 ignores its index, so that a tensor broadcasts.
pub(crate) fn offset(shape: &[usize], index: &[usize]) -> usize {
    shape.iter().zip(index).fold(0, |offset, (&len, &at)| if len == 1 { offset } else { offset * len + at })
}

/// An element of an int8 tensor.
pub(crate) fn int8(tensor: &Tensor, offset: usize) -> i32 {
    tensor.data[offset].cast_signed().into()
}

/// The taps of one output pixel's window that fall inside an `[N, H, W, C]` input. Each is given as its index within
/// the window and the offset of its input pixel.
pub(crate) fn taps(window: Window, shape: &[usize], [batch, y, x]: [usize; 3]) -> impl Iterator<Item = (usize, usize)> {
    let Window { rows, columns } = window;
    (0..rows.size).filter_map(move |row| Some((row, rows.source(y, row, shape[1])?))).flat_map(
        move |(row, source_y)| {
            (0..columns.size).filter_map(move |column| {
                let source_x = columns.source(x, column, shape[2])?;
                Some((row * columns.size + column, offset(shape, &[batch, source_y, source_x, 0])))
            })
        },
    )
}
