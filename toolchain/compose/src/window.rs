//! Windows that slide over a tensor, and the pools that reduce them.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Aggregate, Axis, Composite, Element, Error, ValueId};

use crate::{Composer, Reducer, functions};

impl Reducer {
    /// Reduces `term` of each element in one output's window. `window` has an [`Axis`] for each of the input's axes.
    /// `term` is also told whether the element is inside the input, rather than in the padding.
    pub fn within(
        self,
        source: &Source,
        window: &[Axis],
        at: &[Scalar],
        term: impl Fn(Scalar, Scalar) -> Scalar,
    ) -> Scalar {
        let sizes: Vec<usize> = window.iter().map(|axis| axis.size).collect();
        let identity = self.identity(term(source.read(at), Scalar::of(Element::Bool, true)).element());
        identity.reduce_over(&sizes, |taps, so_far| {
            let (from, inside) = tap(&source.ty.shape, window, at, taps);
            self.combine(so_far, &term(source.read(&from), inside))
        })
    }
}

impl<E: From<Error>> Composer<E> {
    /// The output shape of a window, which has an [`Axis`] for each of the value's axes.
    pub fn windowed_shape(&self, value: ValueId, window: &[Axis]) -> Result<Vec<usize>, E> {
        let shape = &self.ty(value).shape;
        if window.len() != shape.len() || !window.iter().all(Axis::is_valid) {
            return Err(self.error(format!("the window's sizes, strides or padding do not suit shape {shape:?}")));
        }
        Ok(window.iter().zip(shape).map(|(axis, &len)| axis.output_len(len)).collect())
    }

    /// Combines the stored numbers in each window, ignoring padding. The result keeps the quantization.
    pub fn pool(&mut self, value: ValueId, window: &[Axis], aggregate: Aggregate) -> Result<ValueId, E> {
        self.composite(Composite::Pool { window: window.to_vec(), aggregate, bounds: Composite::UNBOUNDED }, &[value])
    }

    pub(crate) fn expand_pool(
        &mut self,
        value: ValueId,
        window: &[Axis],
        aggregate: Aggregate,
        bounds: [f32; 2],
    ) -> Result<ValueId, E> {
        let (source, reducer) = (self.source(value), Reducer::of(aggregate));
        let ty = source.ty.with_shape(self.windowed_shape(value, window)?);
        // A clamped read in the padding then repeats an element of the same window, which changes no maximum.
        let may_repeat = reducer != Reducer::Sum && window.iter().all(Axis::suits_pool);
        let term =
            |x: Scalar, inside: Scalar| if may_repeat { x } else { inside.select(&x, reducer.identity(ty.element)) };
        let mut pooled = self.formula(&ty, |at| reducer.within(&source, window, at, term))?;
        if !matches!(aggregate, Aggregate::Max | Aggregate::Maximum | Aggregate::SUM) {
            let sums = self.source(pooled);
            pooled = self.formula(&ty, |at| match aggregate {
                Aggregate::Sum { divisor } => sums.read(at) / divisor,
                _ => sums.read(at) / taps_inside(&source.ty.shape, window, at).to(Element::F32),
            })?;
        }
        if bounds == Composite::UNBOUNDED {
            return Ok(pooled);
        }
        self.map(&[pooled], |x| functions::bounded(x[0].clone(), bounds))
    }
}

/// How many taps of an output's window fall inside an input of this shape.
pub fn taps_inside(shape: &[usize], window: &[Axis], at: &[Scalar]) -> Scalar {
    window.iter().zip(shape).zip(at).fold(Scalar::int(1), |count, ((axis, &len), at)| {
        if !axis.is_padded() {
            return count * axis.size;
        }
        let start = at * axis.stride - axis.pad_before;
        let taps_before =
            |end: usize| ((Scalar::int(end + axis.dilation - 1) - &start).max(0) / axis.dilation).min(axis.size);
        count * (taps_before(len) - taps_before(0))
    })
}

/// Where a tap of an output's window falls in an input of this shape, and whether that is inside it.
pub fn tap(shape: &[usize], window: &[Axis], at: &[Scalar], taps: &[Scalar]) -> (Vec<Scalar>, Scalar) {
    let (mut from, mut inside) = (Vec::new(), Scalar::of(Element::Bool, true));
    for (((axis, &len), at), tap) in window.iter().zip(shape).zip(at).zip(taps) {
        let position = at * axis.stride + tap * axis.dilation - axis.pad_before;
        if axis.is_padded() {
            inside = inside & position.is_within(len);
        }
        from.push(position);
    }
    (from, inside)
}
