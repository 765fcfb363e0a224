//! Sorting along an axis, which gives int32 positions. Every sort is stable: elements that tie keep their order.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Error, TensorType, ValueId};

use crate::{Composer, Write, replaced};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    /// An integer sort key that ascends in this direction. The two zeros tie, and every NaN counts as the greatest
    /// number.
    pub fn key(self, x: &Scalar) -> Scalar {
        let ascending = if x.element().is_float() {
            let bits = x.to(Element::F32).bits_as(Element::I32);
            let magnitude = &bits & i32::MAX;
            let is_number = magnitude.at_most(f32::INFINITY.to_bits());
            is_number.select(&bits.less_than(0).select(&-&magnitude, &magnitude), i32::MAX)
        } else {
            x.clone()
        };
        if self == Self::Ascending { ascending } else { !ascending }
    }
}

/// The 1-D lines of a tensor along one axis. They are numbered in row-major order, so that a sort's buffer has a fixed
/// rank.
struct Lines<'a> {
    shape: &'a [usize],
    axis: usize,
}

impl Lines<'_> {
    fn others(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.shape.len()).filter(|&axis| axis != self.axis)
    }

    fn count(&self) -> usize {
        self.others().map(|axis| self.shape[axis]).product()
    }

    fn line_of(&self, at: &[Scalar]) -> Scalar {
        self.others().fold(Scalar::int(0), |line, axis| line * self.shape[axis] + &at[axis])
    }

    fn coordinates(&self, line: &Scalar, position: &Scalar) -> Vec<Scalar> {
        let (mut at, mut rest) = (vec![position.clone(); self.shape.len()], line.clone());
        for axis in self.others().rev() {
            (at[axis], rest) = (&rest % self.shape[axis], &rest / self.shape[axis]);
        }
        at
    }
}

/// The number of passes that a merge sort of `len` elements takes.
fn passes(len: usize) -> usize {
    len.next_power_of_two().ilog2() as usize
}

impl<E: From<Error>> Composer<E> {
    /// An argsort along an axis. `precedes` is given the coordinates of two elements of one line, and says whether the
    /// first must come before the second. The result is a permutation even if `precedes` is inconsistent.
    pub fn sort_order(
        &mut self,
        shape: &[usize],
        axis: usize,
        precedes: impl FnOnce(&[Scalar], &[Scalar]) -> Scalar,
    ) -> Result<ValueId, E> {
        let (lines, len) = (Lines { shape, axis }, shape[self.axis(axis as i64, shape.len())?]);
        if len <= 1 {
            return self.fill(&TensorType::plain(Element::I32, shape), 0);
        }
        // Each pass merges pairs of runs from one half of the buffer into the other. A step takes two writes: the
        // position that comes next, and then, in the half's last cell, how far the left run has been used.
        let buffer = self.tensor(&[lines.count(), 2, len + 1], |at| at[2].clone())?;
        let buffer = self.update(buffer, &[lines.count(), passes(len), len, 2], |at, buffer| {
            let [line, pass, place, write] = [0, 1, 2, 3].map(|axis| &at[axis]);
            let (from, to, run) = (pass & 1, (pass + 1) & 1, Scalar::int(1) << pass);
            let cell = |half: &Scalar, place: &Scalar| vec![line.clone(), half.clone(), place.clone()];
            let start = place & -(&run * 2);
            let (middle, end) = ((&start + &run).min(len), (&start + &run * 2).min(len));
            let left = place.equals(&start).select(&start, buffer.read(&cell(&to, &Scalar::int(len))));
            let right = &middle + place - &left;
            let [first, second] = [&left, &right].map(|place| buffer.read(&cell(&from, place)));
            let overtakes = precedes(&lines.coordinates(line, &second), &lines.coordinates(line, &first));
            let takes_left = left.less_than(middle) & !(right.less_than(end) & overtakes);
            let is_position = write.equals(0);
            let value = is_position.select(&takes_left.select(&first, second), left + takes_left.to(Element::I32));
            Write::always(value, cell(&to, &is_position.select(place, len)))
        })?;
        let buffer = self.source(buffer);
        self.tensor(shape, |at| buffer.read(&[lines.line_of(at), Scalar::int(passes(len) % 2), at[axis].clone()]))
    }

    /// Gathers elements along an axis, at the positions in `order`.
    pub fn reorder(&mut self, value: ValueId, axis: usize, order: ValueId) -> Result<ValueId, E> {
        let (source, order) = (self.source(value), self.source(order));
        let ty = source.ty.with_shape(&order.ty.shape[..]);
        self.formula(&ty, |at| source.read(&replaced(at, &[axis], &[order.read(at)])))
    }

    /// The first `count` elements along an axis in a direction, and their positions.
    pub fn top_k(
        &mut self,
        value: ValueId,
        axis: usize,
        count: usize,
        direction: Direction,
    ) -> Result<[ValueId; 2], E> {
        /// About how many steps of a scan cost as much as one of a merge.
        const MERGE_STEP: usize = 4;
        let source = self.source(value);
        let len = source.ty.shape[self.axis(axis as i64, source.ty.shape.len())?];
        if !(1..=len).contains(&count) {
            return Err(self.error(format!("{count} elements cannot be taken from an axis of {len}")));
        }
        let order = if count <= MERGE_STEP * passes(len) {
            self.scanned_order(&source, axis, count, direction)?
        } else {
            let key = |at: &[Scalar]| direction.key(&source.read(at));
            let order = self.sort_order(&source.ty.shape, axis, |a, b| key(a).less_than(key(b)))?;
            self.slice_axis(order, axis, 0..count)?
        };
        Ok([self.reorder(value, axis, order)?, order])
    }

    /// A selection sort: for each rank, it scans the line for the element that follows the previous one. It needs no
    /// buffer.
    fn scanned_order(
        &mut self,
        source: &Source,
        axis: usize,
        count: usize,
        direction: Direction,
    ) -> Result<ValueId, E> {
        let mut shape = source.ty.shape.clone();
        let len = std::mem::replace(&mut shape[axis], count);
        let order = self.fill(&TensorType::plain(Element::I32, &shape[..]), 0)?;
        self.update(order, &shape, |at, order| {
            let along = |position: &Scalar| replaced(at, &[axis], std::slice::from_ref(position));
            let key = |position: &Scalar| direction.key(&source.read(&along(position)));
            let last = order.read(&along(&(&at[axis] - 1)));
            let best = Scalar::reduce_all(len, &[Scalar::int(-1), key(&last)], |position, best| {
                let follows =
                    key(&last).less_than(key(position)) | (key(&last).equals(key(position)) & last.less_than(position));
                let wins = (at[axis].equals(0) | follows) & (best[0].less_than(0) | key(position).less_than(&best[1]));
                vec![wins.select(position, &best[0]), wins.select(&key(position), &best[1])]
            });
            Write::always(best[0].clone(), at.to_vec())
        })
    }
}
