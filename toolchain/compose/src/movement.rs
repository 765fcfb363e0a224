//! Data movement whose positions are known at compile time. Each result keeps its operand's element type and
//! quantization.

use std::ops::Range;

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Error, Op, Slice, ValueId};

use crate::Composer;

/// What lies beyond a tensor's edges, shown for `a b c`.
pub enum Padding {
    /// The value of a one-element tensor, or the zero point if there is none.
    Constant(Option<ValueId>),
    /// `a a | a b c | c c`
    Edge,
    /// `c b | a b c | b a`
    Reflect,
    /// `b a | a b c | c b`
    Symmetric,
    /// `b c | a b c | a b`
    Wrap,
}

impl<E: From<Error>> Composer<E> {
    /// Output axis `i` is input axis `order[i]`.
    pub fn transpose(&mut self, value: ValueId, order: &[usize]) -> Result<ValueId, E> {
        if order.iter().copied().eq(0..self.ty(value).shape.len()) {
            return Ok(value);
        }
        self.apply(Op::Transpose(order.to_vec()), &[value], &self.ty(value).clone())
    }

    /// Moves one axis to another place.
    pub fn move_axis(&mut self, value: ValueId, from: usize, to: usize) -> Result<ValueId, E> {
        let rank = self.ty(value).shape.len();
        self.axis(from.max(to) as i64, rank)?;
        let mut order: Vec<usize> = (0..rank).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(value, &order)
    }

    /// Takes `shape` elements on each axis, from `starts` on and `steps` apart.
    pub fn slice(&mut self, value: ValueId, starts: &[usize], steps: &[isize], shape: &[usize]) -> Result<ValueId, E> {
        let steps: Vec<isize> = steps.iter().zip(shape).map(|(&step, &len)| if len == 1 { 1 } else { step }).collect();
        let ty = self.ty(value).with_shape(shape);
        if ty == *self.ty(value) && starts.iter().all(|&start| start == 0) && steps.iter().all(|&step| step == 1) {
            return Ok(value);
        }
        self.apply(Op::Slice(Slice { starts: starts.to_vec(), steps }), &[value], &ty)
    }

    pub fn slice_axis(&mut self, value: ValueId, axis: usize, range: Range<usize>) -> Result<ValueId, E> {
        let mut shape = self.shape(value);
        let mut starts = vec![0; shape.len()];
        self.axis(axis as i64, shape.len())?;
        (starts[axis], shape[axis]) = (range.start, range.len());
        self.slice(value, &starts, &vec![1; shape.len()], &shape)
    }

    pub fn reverse(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId, E> {
        let shape = self.shape(value);
        let walk = |axis| if axes.contains(&axis) { (shape[axis] - 1, -1) } else { (0, 1) };
        let (starts, steps): (Vec<usize>, Vec<isize>) = (0..shape.len()).map(walk).unzip();
        self.slice(value, &starts, &steps, &shape)
    }

    /// Splits an axis into consecutive parts of these sizes, which must add up to its length.
    pub fn split(&mut self, value: ValueId, axis: usize, sizes: &[usize]) -> Result<Vec<ValueId>, E> {
        let len = self.ty(value).shape[self.axis(axis as i64, self.ty(value).shape.len())?];
        if sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) != Some(len) {
            return Err(self.error(format!("parts of sizes {sizes:?} do not make up an axis of {len}")));
        }
        let mut end = 0;
        let part = |&size: &usize| {
            end += size;
            self.slice_axis(value, axis, end - size..end)
        };
        sizes.iter().map(part).collect()
    }

    /// The result has the first part's quantization.
    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId, E> {
        match *parts {
            [] => Err(self.error("there is nothing to join")),
            [only] => Ok(only),
            [first, ..] => self.apply(Op::Concat(axis), parts, &self.ty(first).clone()),
        }
    }

    /// Adds an axis of size 1.
    pub fn insert_axis(&mut self, value: ValueId, axis: usize) -> Result<ValueId, E> {
        let mut shape = self.shape(value);
        shape.insert(self.axis(axis as i64, shape.len() + 1)?, 1);
        self.reshape(value, shape)
    }

    /// Drops these axes, which have size 1.
    pub fn remove_axes(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId, E> {
        let shape = self.shape(value).into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        self.reshape(value, shape.map(|(_, len)| len).collect())
    }

    /// Joins tensors along a new axis.
    pub fn stack(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId, E> {
        let parts = parts.iter().map(|&part| self.insert_axis(part, axis)).collect::<Result<Vec<_>, E>>()?;
        self.concat(&parts, axis)
    }

    pub fn tile(&mut self, value: ValueId, repeats: &[usize]) -> Result<ValueId, E> {
        let source = self.source(value);
        let lens = &source.ty.shape;
        if repeats.len() != lens.len() {
            return Err(self.error(format!("{} repeats do not fit shape {lens:?}", repeats.len())));
        }
        let shape: Vec<usize> = lens.iter().zip(repeats).map(|(len, times)| len.saturating_mul(*times)).collect();
        self.formula(&source.ty.with_shape(shape), |at| {
            let wrapped = |axis: usize| if repeats[axis] == 1 { at[axis].clone() } else { &at[axis] % lens[axis] };
            source.read(&Vec::from_iter((0..at.len()).map(wrapped)))
        })
    }

    /// Adds `(before, after)` elements on each axis. A negative amount removes some.
    pub fn pad(&mut self, value: ValueId, amounts: &[(i64, i64)], padding: &Padding) -> Result<ValueId, E> {
        let source = self.source(value);
        let ty = &source.ty;
        let padded = |(&len, &(before, after)): (&usize, &(i64, i64))| {
            let [before, after] = [before, after].map(|amount| i32::try_from(amount).ok().map(i64::from));
            usize::try_from(len as i64 + before? + after?).ok()
        };
        let shape: Option<Vec<usize>> = ty.shape.iter().zip(amounts).map(padded).collect();
        let Some(shape) = shape.filter(|_| amounts.len() == ty.shape.len()) else {
            return Err(self.error(format!("padding {amounts:?} does not fit shape {:?}", ty.shape)));
        };
        if amounts.iter().all(|&amount| amount == (0, 0)) {
            return Ok(value);
        }
        if let Some(amounts) = self.plain_padding(value, amounts, padding) {
            return self.apply(Op::Pad(amounts), &[value], ty);
        }
        let outside = match padding {
            Padding::Constant(Some(filler)) => self.source(*filler).read(&Scalar::indices(&[1; 8])),
            _ => Scalar::of(ty.element, ty.zero_point()),
        };
        self.formula(&ty.with_shape(shape), |at| {
            let (mut from, mut inside) = (Vec::new(), Scalar::of(tinsmith_graph::Element::Bool, true));
            for ((at, &len), &(before, after)) in at.iter().zip(&ty.shape).zip(amounts) {
                let at = at - before;
                if before.max(after) <= 0 {
                    from.push(at);
                } else {
                    inside = inside & at.is_within(len);
                    from.push(padding.source(at, len, before));
                }
            }
            let element = source.read(&from);
            if matches!(padding, Padding::Constant(_)) { inside.select(&element, outside) } else { element }
        })
    }

    /// The amounts for an equivalent [`Op::Pad`], if there is one. It is preferred since a convolution can absorb it.
    fn plain_padding(&self, value: ValueId, amounts: &[(i64, i64)], padding: &Padding) -> Option<Vec<(usize, usize)>> {
        let (ty, Padding::Constant(filler)) = (self.ty(value), padding) else { return None };
        let is_zero_point = match filler {
            Some(filler) => self.graph().constant(*filler)?.words().next() == Some(ty.zero_point().into()),
            None => true,
        };
        let amounts = amounts.iter().map(|&(before, after)| Some((before.try_into().ok()?, after.try_into().ok()?)));
        amounts.collect::<Option<_>>().filter(|_| is_zero_point && (ty.element.bytes() == 1 || ty.zero_point() == 0))
    }
}

impl Padding {
    /// Maps a position on the padded axis, from `-before` on, to the one that it copies. The read clamps any that is
    /// still outside.
    fn source(&self, at: Scalar, len: usize, before: i64) -> Scalar {
        let periodic = |period: usize| (&at + (before.max(0) as usize).next_multiple_of(period)) % period;
        let mirrored = |period: usize, last: usize| periodic(period).min(Scalar::int(last) - periodic(period));
        match self {
            Self::Constant(_) | Self::Edge => at,
            _ if len == 1 => at,
            Self::Reflect => mirrored(2 * len - 2, 2 * len - 2),
            Self::Symmetric => mirrored(2 * len, 2 * len - 1),
            Self::Wrap => periodic(len),
        }
    }
}
