//! Data movement whose positions may be known only at run time, such as gathers and scatters. An index outside its axis
//! is a fault.

use tinsmith_graph::formula::{Scalar, Source};
use tinsmith_graph::{Element, Error, Fault, ValueId};

use crate::{Composer, Write};

/// What a negative index means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Negative {
    Fault,
    FromEnd,
}

impl Negative {
    /// Converts an index of any integer type to an int32 coordinate. An index that is out of range stays out of range.
    pub fn coordinate(self, index: &Scalar, len: usize) -> Scalar {
        let index = narrow(index);
        if self == Self::FromEnd { index.less_than(0).select(&(&index + len), &index) } else { index }
    }
}

/// Converts an integer to int32, saturating.
pub fn narrow(index: &Scalar) -> Scalar {
    match index.element() {
        Element::I64 => index.clamp(i32::MIN, i32::MAX),
        Element::U32 | Element::U64 => index.min(i32::MAX),
        _ => index.clone(),
    }
    .to(Element::I32)
}

/// Reads the index tuple at `place` from the last axis of `indices`, as coordinates on axes of these lengths.
fn tuple(indices: &Source, place: &[Scalar], lens: &[usize], negative: Negative) -> Vec<Scalar> {
    let coordinate = |(at, &len)| negative.coordinate(&indices.read(&[place, &[Scalar::int(at)]].concat()), len);
    lens.iter().enumerate().map(coordinate).collect()
}

impl<E: From<Error>> Composer<E> {
    fn index_source(&self, indices: ValueId) -> Result<Source, E> {
        match self.ty(indices).element {
            element if element.is_integer() => Ok(self.source(indices)),
            element => Err(self.error(format!("the indices are {element}, but must be integers"))),
        }
    }

    /// Adds a check that indices are within an axis of length `len`, and returns them as a source.
    pub fn checked_indices(&mut self, indices: ValueId, len: usize, negative: Negative) -> Result<Source, E> {
        let indices = self.index_source(indices)?;
        let is_within = |at: &[Scalar]| negative.coordinate(&indices.read(at), len).is_within(len);
        self.require(Fault::IndexOutOfRange, &indices.ty.shape, is_within)?;
        Ok(indices)
    }

    /// Adds a check that index tuples are within the leading axes of `shape`. Returns them, and the lengths of those
    /// axes.
    fn checked_tuples<'a>(
        &mut self,
        indices: ValueId,
        shape: &'a [usize],
        negative: Negative,
    ) -> Result<(Source, &'a [usize]), E> {
        let indices = self.index_source(indices)?;
        let split = indices.ty.shape.split_last().and_then(|(&depth, places)| Some((shape.get(..depth)?, places)));
        let Some((lens, places)) = split else {
            return Err(self.error(format!("indices of shape {:?} do not fit shape {shape:?}", indices.ty.shape)));
        };
        self.require(Fault::IndexOutOfRange, places, |place| {
            let coordinates = tuple(&indices, place, lens, negative).into_iter().zip(lens);
            coordinates.fold(Scalar::of(Element::Bool, true), |all, (at, &len)| all & at.is_within(len))
        })?;
        Ok((indices, lens))
    }

    fn check_batches(&self, data: ValueId, indices: ValueId, batch_axes: usize, most: usize) -> Result<(), E> {
        let [a, b] = [data, indices].map(|value| &self.ty(value).shape);
        if batch_axes > most || a.get(..batch_axes).is_none() || a.get(..batch_axes) != b.get(..batch_axes) {
            return Err(self.error(format!("shapes {a:?} and {b:?} cannot share {batch_axes} batch axes")));
        }
        Ok(())
    }

    /// Gathers along `axis`. In the result, that axis is replaced by the axes of `indices` that follow the batch axes.
    pub fn gather(
        &mut self,
        data: ValueId,
        indices: ValueId,
        axis: usize,
        batch_axes: usize,
        negative: Negative,
    ) -> Result<ValueId, E> {
        let source = self.source(data);
        let lens = &source.ty.shape;
        let len = lens[self.axis(axis as i64, lens.len())?];
        self.check_batches(data, indices, batch_axes, axis)?;
        let constant = self.graph().constant(indices);
        let indices = self.checked_indices(indices, len, negative)?;
        let picked = &indices.ty.shape[batch_axes..];
        let shape = [&lens[..axis], picked, &lens[axis + 1..]].concat();
        if let Some(only) = constant.filter(|constant| constant.ty.element_count() == 1) {
            let start = only.integers().sum::<i64>().rem_euclid(len as i64) as usize;
            let part = self.slice_axis(data, axis, start..start + 1)?;
            return self.reshape(part, shape);
        }
        self.formula(&source.ty.with_shape(shape), |at| {
            let (place, inner) = at[axis..].split_at(picked.len());
            let index = negative.coordinate(&indices.read(&[&at[..batch_axes], place].concat()), len);
            source.read(&[&at[..axis], &[index], inner].concat())
        })
    }

    /// Gathers the slices that the tuples along the last axis of `indices` select.
    pub fn gather_nd(
        &mut self,
        data: ValueId,
        indices: ValueId,
        batch_axes: usize,
        negative: Negative,
    ) -> Result<ValueId, E> {
        self.check_batches(data, indices, batch_axes, self.ty(indices).shape.len().saturating_sub(1))?;
        let source = self.source(data);
        let (indices, lens) = self.checked_tuples(indices, &source.ty.shape[batch_axes..], negative)?;
        let places = &indices.ty.shape[..indices.ty.shape.len() - 1];
        let shape = [places, &source.ty.shape[batch_axes + lens.len()..]].concat();
        self.formula(&source.ty.with_shape(shape), |at| {
            let (place, inner) = at.split_at(places.len());
            source.read(&[&at[..batch_axes], &tuple(&indices, place, lens, negative), inner].concat())
        })
    }

    /// Scatters into `base`: each slice that a tuple of `indices` selects is combined with a slice of `updates`, in
    /// order.
    pub fn scatter_nd(
        &mut self,
        [base, indices, updates]: [ValueId; 3],
        negative: Negative,
        combine: impl FnOnce(Scalar, Scalar) -> Scalar,
    ) -> Result<ValueId, E> {
        let (shape, updates) = (self.shape(base), self.source(updates));
        let (indices, lens) = self.checked_tuples(indices, &shape, negative)?;
        let places = &indices.ty.shape[..indices.ty.shape.len() - 1];
        let domain = [places, &shape[lens.len()..]].concat();
        if domain != updates.ty.shape {
            return Err(self.error(format!("the updates have shape {:?}, but must have {domain:?}", updates.ty.shape)));
        }
        self.update(base, &domain, |at, so_far| {
            let (place, inner) = at.split_at(places.len());
            let target = [&tuple(&indices, place, lens, negative), inner].concat();
            Write::always(combine(so_far.read(&target), updates.read(at)), target)
        })
    }

    /// `base` with `part` written from `starts` on. Each start is clamped so that all of the part fits.
    pub fn update_slice(&mut self, base: ValueId, part: ValueId, starts: &[Scalar]) -> Result<ValueId, E> {
        let part = self.source(part);
        let starts = self.fitted_starts(base, &part.ty.shape, starts)?;
        self.update(base, &part.ty.shape, |at, _| Write::always(part.read(at), offset(at, &starts)))
    }

    /// The part of this shape from `starts` on. Each start is clamped so that all of the part fits.
    pub fn dynamic_slice(&mut self, value: ValueId, starts: &[Scalar], shape: &[usize]) -> Result<ValueId, E> {
        let (source, starts) = (self.source(value), self.fitted_starts(value, shape, starts)?);
        self.formula(&source.ty.with_shape(shape), |at| source.read(&offset(at, &starts)))
    }

    fn fitted_starts(&self, whole: ValueId, part: &[usize], starts: &[Scalar]) -> Result<Vec<Scalar>, E> {
        let whole = &self.ty(whole).shape;
        let fitted = |((len, size), start): ((&usize, &usize), &Scalar)| match len.checked_sub(*size)? {
            0 => Some(Scalar::int(0)),
            last => Some(narrow(start).clamp(0, last)),
        };
        let fitted: Option<Vec<Scalar>> = whole.iter().zip(part).zip(starts).map(fitted).collect();
        fitted.filter(|_| [part.len(), starts.len()] == [whole.len(); 2]).ok_or_else(|| {
            self.error(format!("a part of shape {part:?}, with {} starts, does not fit in {whole:?}", starts.len()))
        })
    }
}

fn offset(at: &[Scalar], starts: &[Scalar]) -> Vec<Scalar> {
    at.iter().zip(starts).map(|(at, start)| at + start).collect()
}
