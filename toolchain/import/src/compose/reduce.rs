//! Reductions over axes. Reduced axes stay, with size 1.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, ValueId};

use super::{Composer, Write, wide};
use crate::error::Result;

/// How elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reducer {
    Sum,
    Product,
    /// On booleans, this is "any".
    Max,
    /// On booleans, this is "all".
    Min,
}

impl Reducer {
    pub fn identity(self, element: Element) -> Scalar {
        match (self, element.range()) {
            (Self::Sum, _) => Scalar::of(element, 0),
            (Self::Product, _) => Scalar::of(element, 1),
            (Self::Max, None) => Scalar::of(element, f32::NEG_INFINITY),
            (Self::Min, None) => Scalar::of(element, f32::INFINITY),
            (Self::Max, Some(range)) => Scalar::of(element, *range.start()),
            (Self::Min, Some(range)) => Scalar::of(element, if element.is_signed() { *range.end() } else { -1 }),
        }
    }

    pub fn combine(self, so_far: &Scalar, next: &Scalar) -> Scalar {
        match self {
            Self::Sum => so_far + next,
            Self::Product => so_far * next,
            Self::Max => so_far.max(next),
            Self::Min => so_far.min(next),
        }
    }

    /// Reduces `term` of each element along `axes`, with the other coordinates taken from `at`.
    pub fn along(self, source: &Source, axes: &[usize], at: &[Scalar], term: impl Fn(Scalar) -> Scalar) -> Scalar {
        let lens: Vec<usize> = axes.iter().map(|&axis| source.ty.shape[axis]).collect();
        let identity = self.identity(term(source.read(at)).element());
        identity.reduce_over(&lens, |counters, so_far| {
            self.combine(so_far, &term(source.read(&replaced(at, axes, counters))))
        })
    }
}

/// Coordinates, with those on some axes replaced.
pub(crate) fn replaced(at: &[Scalar], axes: &[usize], others: &[Scalar]) -> Vec<Scalar> {
    let mut at = at.to_vec();
    axes.iter().zip(others).for_each(|(&axis, other)| at[axis] = other.clone());
    at
}

impl Composer {
    /// The shape after reducing these axes, which must be distinct.
    pub fn reduced_shape(&self, value: ValueId, axes: &[usize]) -> Result<Vec<usize>> {
        let mut shape = self.shape(value);
        for (position, &axis) in axes.iter().enumerate() {
            if axis >= shape.len() || axes[..position].contains(&axis) {
                return Err(self.error(format!("axes {axes:?} must be distinct, and below {}", shape.len())));
            }
            shape[axis] = 1;
        }
        Ok(shape)
    }

    /// Reduces the stored numbers, in row-major order if the axes ascend. The result keeps the quantization.
    pub fn reduce(&mut self, value: ValueId, axes: &[usize], reducer: Reducer) -> Result<ValueId> {
        let source = self.source(value);
        let ty = source.ty.with_shape(self.reduced_shape(value, axes)?);
        self.formula(&ty, |at| reducer.along(&source, axes, at, |element| element))
    }

    /// An integer mean rounds towards zero.
    pub fn mean(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId> {
        if self.ty(value).element.is_integer() {
            let (source, shape) = (self.source(value), self.reduced_shape(value, axes)?);
            return self.tensor(&shape, |at| wide::mean(&source, axes, at));
        }
        let sum = self.reduce(value, axes, Reducer::Sum)?;
        let count = self.ty(value).element_count() / self.ty(sum).element_count();
        self.map(&[sum], |sum| &sum[0] / count)
    }

    /// A general argmax along an axis. `beats` says whether a candidate replaces the best element so far.
    pub fn position_of_best(
        &mut self,
        value: ValueId,
        axis: usize,
        element: Element,
        beats: impl FnOnce(&Scalar, &Scalar) -> Scalar,
    ) -> Result<ValueId> {
        let (source, shape) = (self.source(value), self.reduced_shape(value, &[axis])?);
        self.tensor(&shape, |at| {
            let best =
                Scalar::reduce_all(source.ty.shape[axis] - 1, &[Scalar::int(0), source.read(at)], |iteration, best| {
                    let position = iteration + 1;
                    let candidate = source.read(&replaced(at, &[axis], std::slice::from_ref(&position)));
                    let wins = beats(&candidate, &best[1]);
                    vec![wins.select(&position, &best[0]), wins.select(&candidate, &best[1])]
                });
            best[0].to(element)
        })
    }

    /// A scan: combines each element with all those before it on an axis. `exclusive` leaves the element itself out.
    pub fn cumulative(
        &mut self,
        value: ValueId,
        axis: usize,
        reducer: Reducer,
        exclusive: bool,
        reverse: bool,
    ) -> Result<ValueId> {
        let source = self.source(value);
        let ty = &source.ty;
        let last = ty.shape[self.axis(axis as i64, ty.shape.len())?] - 1;
        let identity = reducer.identity(ty.element);
        self.update(value, &ty.shape, |at, so_far| {
            let place = |iteration: Scalar| {
                replaced(at, &[axis], &[if reverse { Scalar::int(last) - iteration } else { iteration }])
            };
            let (here, before) = (place(at[axis].clone()), place(&at[axis] - 1));
            let (first, next) =
                if exclusive { (identity, source.read(&before)) } else { (so_far.read(&here), so_far.read(&here)) };
            Write::always(at[axis].equals(0).select(&first, reducer.combine(&so_far.read(&before), &next)), here)
        })
    }

    /// The softmax of `beta` times a float32 tensor, over all of `axes` together.
    pub fn softmax(&mut self, value: ValueId, axes: &[usize], beta: f32) -> Result<ValueId> {
        let max = self.reduce(value, axes, Reducer::Max)?;
        let exps =
            self.map(&[value, max], |x| if beta == 1.0 { &x[0] - &x[1] } else { (&x[0] - &x[1]) * beta }.exp())?;
        let sum = self.reduce(exps, axes, Reducer::Sum)?;
        self.map(&[exps, sum], |x| &x[0] / &x[1])
    }

    pub fn log_softmax(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId> {
        let max = self.reduce(value, axes, Reducer::Max)?;
        let shifted = self.map(&[value, max], |x| &x[0] - &x[1])?;
        let (source, shape) = (self.source(shifted), self.shape(max));
        let log_sum = self.tensor(&shape, |at| Reducer::Sum.along(&source, axes, at, |x| x.exp()).log())?;
        self.map(&[shifted, log_sum], |x| &x[0] - &x[1])
    }
}
