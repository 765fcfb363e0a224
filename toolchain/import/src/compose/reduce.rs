//! Reductions over axes and over windows. Reduced axes stay, with size 1.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Axis, Element, ValueId};

use super::{Composer, Write};
use crate::error::Result;

/// How elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reducer {
    Sum,
    Product,
    /// Of booleans, whether any is true.
    Max,
    /// Of booleans, whether all are.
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

    /// Combines `term` of each element along some axes, at one place on the others.
    pub fn along(self, source: &Source, axes: &[usize], at: &[Scalar], term: impl Fn(Scalar) -> Scalar) -> Scalar {
        let lens: Vec<usize> = axes.iter().map(|&axis| source.ty.shape[axis]).collect();
        let identity = self.identity(term(source.read(at)).element());
        identity.fold_over(&lens, |turns, so_far| self.combine(so_far, &term(source.read(&replaced(at, axes, turns)))))
    }

    /// Combines `term` of each element in the window of one output, with an [`Axis`] for each of the input's. `term`
    /// is also told whether the element is in the input, and not in the padding.
    pub fn within(
        self,
        source: &Source,
        window: &[Axis],
        at: &[Scalar],
        term: impl Fn(Scalar, Scalar) -> Scalar,
    ) -> Scalar {
        let sizes: Vec<usize> = window.iter().map(|axis| axis.size).collect();
        let identity = self.identity(term(source.read(at), Scalar::of(Element::Bool, true)).element());
        identity.fold_over(&sizes, |taps, so_far| {
            let (from, inside) = tap(&source.ty.shape, window, at, taps);
            self.combine(so_far, &term(source.read(&from), inside))
        })
    }
}

/// Coordinates, with those on some axes replaced.
pub(crate) fn replaced(at: &[Scalar], axes: &[usize], others: &[Scalar]) -> Vec<Scalar> {
    let mut at = at.to_vec();
    axes.iter().zip(others).for_each(|(&axis, other)| at[axis] = other.clone());
    at
}

/// Where a tap of an output's window falls in an input of this shape, and whether that is inside it.
pub(crate) fn tap(shape: &[usize], window: &[Axis], at: &[Scalar], taps: &[Scalar]) -> (Vec<Scalar>, Scalar) {
    let (mut from, mut inside) = (Vec::new(), Scalar::of(Element::Bool, true));
    for (((axis, &len), at), tap) in window.iter().zip(shape).zip(at).zip(taps) {
        let position = at * axis.stride + tap * axis.dilation - axis.pad_before;
        if axis.pad_before + axis.pad_after > 0 {
            inside = inside & position.is_within(len);
        }
        from.push(position);
    }
    (from, inside)
}

impl Composer {
    /// The shape that is left. Axes must be distinct.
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

    /// Of the stored numbers, in row-major order if the axes ascend. The result keeps the quantization.
    pub fn reduce(&mut self, value: ValueId, axes: &[usize], reducer: Reducer) -> Result<ValueId> {
        let source = self.source(value);
        let ty = source.ty.with_shape(self.reduced_shape(value, axes)?);
        self.formula(&ty, |at| reducer.along(&source, axes, at, |element| element))
    }

    /// An integer mean rounds towards zero.
    pub fn mean(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId> {
        let sum = self.reduce(value, axes, Reducer::Sum)?;
        let count = self.ty(value).element_count() / self.ty(sum).element_count();
        self.map(&[sum], |sum| &sum[0] / count)
    }

    /// The position of the element that is best along an axis. `beats` says whether one replaces the best before it.
    pub fn position_of_best(
        &mut self,
        value: ValueId,
        axis: usize,
        element: Element,
        beats: impl FnOnce(&Scalar, &Scalar) -> Scalar,
    ) -> Result<ValueId> {
        let (source, shape) = (self.source(value), self.reduced_shape(value, &[axis])?);
        self.tensor(&shape, |at| {
            let best = Scalar::fold_all(source.ty.shape[axis] - 1, &[Scalar::int(0), source.read(at)], |turn, best| {
                let position = turn + 1;
                let candidate = source.read(&replaced(at, &[axis], std::slice::from_ref(&position)));
                let wins = beats(&candidate, &best[1]);
                vec![wins.select(&position, &best[0]), wins.select(&candidate, &best[1])]
            });
            best[0].to(element)
        })
    }

    /// Each element combined with all before it on an axis. `exclusive` leaves the element itself out.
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
            let place = |turn: Scalar| replaced(at, &[axis], &[if reverse { Scalar::int(last) - turn } else { turn }]);
            let (here, before) = (place(at[axis].clone()), place(&at[axis] - 1));
            let (first, next) =
                if exclusive { (identity, source.read(&before)) } else { (so_far.read(&here), so_far.read(&here)) };
            Write::always(at[axis].equals(0).select(&first, reducer.combine(&so_far.read(&before), &next)), here)
        })
    }

    /// Of `beta` times a float32 tensor, over some axes together.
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

    /// The shape that a window gives, with an [`Axis`] for each of the value's.
    pub fn windowed_shape(&self, value: ValueId, window: &[Axis]) -> Result<Vec<usize>> {
        const LONGEST: usize = 1 << 14;
        let shape = &self.ty(value).shape;
        let is_valid = |&Axis { size, stride, dilation, pad_before, pad_after }: &Axis| {
            size.min(stride).min(dilation) >= 1
                && [stride, pad_before, pad_after, size.saturating_mul(dilation)].iter().all(|&n| n < LONGEST * LONGEST)
        };
        if window.len() != shape.len() || !window.iter().all(is_valid) {
            return Err(self.error(format!("the window's sizes, strides or padding do not suit shape {shape:?}")));
        }
        Ok(window.iter().zip(shape).map(|(axis, &len)| axis.output_len(len)).collect())
    }

    /// Combines the elements of each window. Padding takes no part. The result keeps the quantization.
    pub fn pool(&mut self, value: ValueId, window: &[Axis], reducer: Reducer) -> Result<ValueId> {
        let source = self.source(value);
        let ty = source.ty.with_shape(self.windowed_shape(value, window)?);
        // A clamped read then repeats an element of the same window, which changes no extreme.
        let may_repeat = matches!(reducer, Reducer::Max | Reducer::Min)
            && window.iter().all(|axis| axis.dilation == 1 && axis.pad_before.max(axis.pad_after) < axis.size);
        let term =
            |x: Scalar, inside: Scalar| if may_repeat { x } else { inside.select(&x, reducer.identity(ty.element)) };
        self.formula(&ty, |at| reducer.within(&source, window, at, term))
    }

    /// The float32 mean of each window. Padding takes no part, not even in the divisor.
    pub fn average_pool(&mut self, value: ValueId, window: &[Axis]) -> Result<ValueId> {
        let (lens, sum) = (self.shape(value), self.pool(value, window, Reducer::Sum)?);
        let sum = self.source(sum);
        self.formula(&sum.ty, |at| sum.read(at) / taps_inside(&lens, window, at).to(Element::F32))
    }
}

/// How many taps of an output's window fall inside an input of this shape.
pub(crate) fn taps_inside(shape: &[usize], window: &[Axis], at: &[Scalar]) -> Scalar {
    window.iter().zip(shape).zip(at).fold(Scalar::int(1), |count, ((axis, &len), at)| {
        if axis.pad_before + axis.pad_after == 0 {
            return count * axis.size;
        }
        let start = at * axis.stride - axis.pad_before;
        let taps_before =
            |end: usize| ((Scalar::int(end + axis.dilation - 1) - &start).max(0) / axis.dilation).min(axis.size);
        count * (taps_before(len) - taps_before(0))
    })
}
