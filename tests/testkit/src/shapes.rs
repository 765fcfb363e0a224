//! Seeded shapes and windows, which favour the awkward ones.

use rand::RngExt;
use tinsmith_graph::{Axis, Slice};

use crate::{Random, pick};

/// A count of channels, at most `limit` unless that is 0.
pub(crate) fn channels(random: &mut Random, limit: usize) -> usize {
    let count = match random.random_range(0..10) {
        0..2 => random.random_range(1..=3),
        2..6 => pick(random, &[4, 4, 8, 8, 12, 16, 16, 20, 24, 32, 48, 64]),
        6..9 => random.random_range(5..=19),
        _ => random.random_range(20..=70),
    };
    if count <= limit { count } else { random.random_range(1..=limit.max(1)) }
}

/// An image, a 1-D signal in any of its three forms, or a matrix.
pub(crate) fn input(random: &mut Random, max_elements: usize) -> Vec<usize> {
    let batch = pick(random, &[1, 1, 1, 1, 1, 1, 2, 3]);
    let [height, width] = [(); 2].map(|()| pick(random, &[2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 23]));
    let time = random.random_range(5..=61);
    let mut shape = match random.random_range(0..12) {
        0 => vec![batch, 1, time],
        1 => vec![batch, time, 1],
        2 => vec![batch, time],
        3 => vec![pick(random, &[1, 1, 2, 3, 5, 8])],
        _ => vec![batch, height, width],
    };
    shape.push(channels(random, max_elements / shape.iter().product::<usize>()));
    shape
}

/// Picks a shape of any rank, with a last axis that is often near the length of a vector.
pub(crate) fn any(random: &mut Random) -> Vec<usize> {
    let rank = pick(random, &[0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5]);
    let mut room = 600;
    let len = |axis: usize| {
        let lens: &[usize] =
            if axis == 0 { &[1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 70] } else { &[1, 1, 2, 3, 4, 5, 9] };
        let len = pick(random, lens).min(room);
        room /= len;
        len
    };
    let mut shape = Vec::from_iter((0..rank).map(len));
    shape.reverse();
    shape
}

/// Picks a shape that broadcasts to `shape`.
pub(crate) fn narrowed(random: &mut Random, shape: &[usize]) -> Vec<usize> {
    let narrowing = pick(random, &[0.0, 0.5, 0.8]);
    shape.iter().map(|&len| if random.random_bool(narrowing) { 1 } else { len }).collect()
}

/// A window along an axis of `len` elements. A pool's has no dilation, and never lies wholly in the padding.
pub(crate) fn axis(random: &mut Random, len: usize, size: usize, for_pool: bool) -> Axis {
    if len == 1 && random.random_bool(0.9) {
        return Axis::POINT;
    }
    let stride = pick(random, &[1, 1, 1, 1, 1, 2, 2, 3]);
    let dilation = if for_pool { 1 } else { pick(random, &[1, 1, 1, 1, 1, 1, 2, 3]) };
    let valid = Axis { size, stride, dilation, ..Axis::POINT };
    let most = if for_pool { size - 1 } else { valid.span().min(4) };
    let axis = match random.random_range(0..8) {
        0..2 => valid,
        2 => Axis { pad_before: random.random_range(0..=most), pad_after: random.random_range(0..=most), ..valid },
        3 => Axis { pad_before: valid.span() - 1, ..valid },
        _ => valid.padded_same(len),
    };
    if axis.output_len(len) > 0 { axis } else { valid.padded_same(len) }
}

/// A slice of some of the axes, and its shape.
pub(crate) fn slice(random: &mut Random, shape: &[usize]) -> (Slice, Vec<usize>) {
    let along = |&len: &usize| {
        if len == 1 || random.random_bool(0.5) {
            return (0, 1, len);
        }
        let step: isize = pick(random, &[1, 1, 1, 1, 2, -1, -2]);
        let skipped = random.random_range(0..=len / 2);
        let most = (len - skipped).div_ceil(step.unsigned_abs());
        (if step > 0 { skipped } else { len - 1 - skipped }, step, random.random_range(most.div_ceil(2)..=most))
    };
    let (starts, steps, shape) = shape.iter().map(along).collect();
    (Slice { starts, steps }, shape)
}

pub(crate) fn divisor(random: &mut Random, number: usize) -> usize {
    pick(random, &(1..=number).filter(|&each| number.is_multiple_of(each)).collect::<Vec<_>>())
}

/// Another shape, of one to five axes, with as many elements.
pub(crate) fn regrouped(random: &mut Random, shape: &[usize]) -> Vec<usize> {
    let mut rest: usize = shape.iter().product();
    let mut regrouped = Vec::new();
    for _ in 1..pick(random, &[1, 2, 3, 4, 4, 4, 5]) {
        let len = divisor(random, rest);
        regrouped.push(len);
        rest /= len;
    }
    regrouped.push(rest);
    regrouped
}
