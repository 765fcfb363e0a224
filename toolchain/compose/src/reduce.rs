//! Reductions over axes. Reduced axes stay, with size 1.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Aggregate, Composite, Element, Error, ValueId};

use crate::{Composer, Write, functions, wide};

/// How elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    Sum,
    Product,
    /// On booleans, this is "any".
    Max,
    /// See [`functions::maximum`].
    Maximum,
    /// On booleans, this is "all".
    Min,
}

impl Reducer {
    /// What combines an aggregate's elements, before any division.
    pub(crate) fn of(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Sum { .. } | Aggregate::Mean => Self::Sum,
            Aggregate::Max => Self::Max,
            Aggregate::Maximum => Self::Maximum,
        }
    }

    /// The aggregate that combines elements in this way, if there is one.
    pub fn aggregate(self) -> Option<Aggregate> {
        match self {
            Self::Sum => Some(Aggregate::SUM),
            Self::Max => Some(Aggregate::Max),
            Self::Maximum => Some(Aggregate::Maximum),
            Self::Product | Self::Min => None,
        }
    }

    pub fn identity(self, element: Element) -> Scalar {
        match (self, element.range()) {
            (Self::Sum, _) => Scalar::of(element, 0),
            (Self::Product, _) => Scalar::of(element, 1),
            (Self::Max | Self::Maximum, None) => Scalar::of(element, f32::NEG_INFINITY),
            (Self::Min, None) => Scalar::of(element, f32::INFINITY),
            (Self::Max | Self::Maximum, Some(range)) => Scalar::of(element, *range.start()),
            (Self::Min, Some(range)) => Scalar::of(element, if element.is_signed() { *range.end() } else { -1 }),
        }
    }

    pub fn combine(self, so_far: &Scalar, next: &Scalar) -> Scalar {
        match self {
            Self::Sum => so_far + next,
            Self::Product => so_far * next,
            Self::Max => so_far.max(next),
            Self::Maximum => functions::maximum(so_far, next),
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
pub fn replaced(at: &[Scalar], axes: &[usize], others: &[Scalar]) -> Vec<Scalar> {
    let mut at = at.to_vec();
    axes.iter().zip(others).for_each(|(&axis, other)| at[axis] = other.clone());
    at
}

impl<E: From<Error>> Composer<E> {
    /// The shape after reducing these axes, which must be distinct.
    pub fn reduced_shape(&self, value: ValueId, axes: &[usize]) -> Result<Vec<usize>, E> {
        let mut shape = self.shape(value);
        for (position, &axis) in axes.iter().enumerate() {
            if axis >= shape.len() || axes[..position].contains(&axis) {
                return Err(self.error(format!("axes {axes:?} must be distinct, and below {}", shape.len())));
            }
            shape[axis] = 1;
        }
        Ok(shape)
    }

    /// Reduces the stored numbers in row-major order, over axes that ascend. The result keeps the quantization.
    pub fn reduce(&mut self, value: ValueId, axes: &[usize], reducer: Reducer) -> Result<ValueId, E> {
        match reducer.aggregate() {
            Some(aggregate) => self.composite(Composite::Reduce { axes: axes.to_vec(), aggregate }, &[value]),
            None => self.reduce_by_formula(value, axes, reducer),
        }
    }

    /// An integer mean rounds towards zero.
    pub fn mean(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId, E> {
        if self.ty(value).element.is_integer() {
            let (source, shape) = (self.source(value), self.reduced_shape(value, axes)?);
            return self.tensor(&shape, |at| wide::mean(&source, axes, at));
        }
        self.composite(Composite::Reduce { axes: axes.to_vec(), aggregate: Aggregate::Mean }, &[value])
    }

    fn reduce_by_formula(&mut self, value: ValueId, axes: &[usize], reducer: Reducer) -> Result<ValueId, E> {
        let source = self.source(value);
        let ty = source.ty.with_shape(self.reduced_shape(value, axes)?);
        self.formula(&ty, |at| reducer.along(&source, axes, at, |element| element))
    }

    pub(crate) fn expand_reduce(&mut self, value: ValueId, axes: &[usize], aggregate: Aggregate) -> Result<ValueId, E> {
        let total = self.reduce_by_formula(value, axes, Reducer::of(aggregate))?;
        let count = self.ty(value).element_count() / self.ty(total).element_count();
        match aggregate {
            Aggregate::Mean => self.map(&[total], |sum| &sum[0] / count),
            Aggregate::Sum { divisor } if divisor != 1.0 => self.map(&[total], |sum| &sum[0] / divisor),
            _ => Ok(total),
        }
    }

    /// A general argmax along an axis. `beats` says whether a candidate replaces the best element so far.
    pub fn position_of_best(
        &mut self,
        value: ValueId,
        axis: usize,
        element: Element,
        beats: impl FnOnce(&Scalar, &Scalar) -> Scalar,
    ) -> Result<ValueId, E> {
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
    ) -> Result<ValueId, E> {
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
}
