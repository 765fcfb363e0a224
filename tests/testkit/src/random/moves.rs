//! Layers that move elements of any type.

use rand::RngExt;
use rand::seq::SliceRandom;
use tinsmith_graph::{Op, ValueId};

use super::{Generator, MAX_ELEMENTS};
use crate::{pick, shapes};

impl Generator {
    /// Notes that `y` holds only zeros and elements of `parts`.
    fn moved(&mut self, parts: &[ValueId], y: ValueId) -> ValueId {
        let bound = parts.iter().try_fold(0.0, |most, part| Some(self.bounds.get(part)?.max(most)));
        self.bounds.extend(bound.map(|bound| (y, bound)));
        y
    }

    pub(super) fn reshaped(&mut self, x: ValueId, shape: Vec<usize>) -> ValueId {
        let y = self.network.reshape(x, shape);
        self.moved(&[x], y)
    }

    pub(super) fn concat(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let others = pick(self.random(), &[1, 1, 2]);
        if shape.is_empty() || self.count(x) * (1 + others) > MAX_ELEMENTS {
            return None;
        }
        let any_axis = self.random().random_range(0..shape.len());
        let axis = pick(self.random(), &[any_axis, any_axis, shape.len() - 1]);
        let joins = |other: &[usize]| (0..shape.len()).all(|at| at == axis || other[at] == shape[at]);
        let mut parts = vec![x];
        for _ in 0..others {
            let mut smaller = shape.clone();
            smaller[axis] = self.random().random_range(1..=shape[axis]);
            let part = self.partner(x, joins, smaller);
            parts.insert(self.random().random_range(0..=parts.len()), part);
        }
        let y = self.network.concat(&parts, axis);
        Some(self.moved(&parts, y))
    }

    pub(super) fn slice(&mut self, x: ValueId) -> Option<ValueId> {
        let whole = self.shape(x);
        let (slice, shape) = shapes::slice(self.random(), &whole);
        let y = self.network.slice(x, slice, shape);
        Some(self.moved(&[x], y))
    }

    pub(super) fn pad(&mut self, x: ValueId) -> Option<ValueId> {
        let axes: u32 = self.random().random();
        self.pad_axes(x, |axis| axes >> axis & 1 == 1)
    }

    pub(super) fn pad_axes(&mut self, x: ValueId, is_padded: impl Fn(usize) -> bool) -> Option<ValueId> {
        let shape = self.shape(x);
        let mut amount =
            |axis| if is_padded(axis) { pick(self.random(), &[0, 1, 1, 2, 3]).min(shape[axis]) } else { 0 };
        let amounts: Vec<_> = (0..shape.len()).map(|axis| (amount(axis), amount(axis))).collect();
        let count: usize = shape.iter().zip(&amounts).map(|(len, (before, after))| before + len + after).product();
        let can_fill = self.element(x).bytes() == 1 || self.network.ty(x).zero_point() == 0;
        // With much more padding, few results would depend on the inputs.
        let y = (can_fill && count <= MAX_ELEMENTS.min(4 * self.count(x))).then(|| self.network.pad(x, amounts))?;
        Some(self.moved(&[x], y))
    }

    /// Adds a reshape to another shape, or to another quantization.
    pub(super) fn reshape(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let ty = if self.chance(0.3) {
            self.network.any_type(self.element(x), shape)
        } else {
            let regrouped = shapes::regrouped(self.random(), &shape);
            self.network.ty(x).with_shape(regrouped)
        };
        let y = self.network.apply(Op::Reshape, &[x], ty);
        Some(self.moved(&[x], y))
    }

    pub(super) fn transpose(&mut self, x: ValueId) -> Option<ValueId> {
        let mut order = Vec::from_iter(0..self.shape(x).len());
        order.shuffle(self.random());
        let y = self.network.apply(Op::Transpose(order), &[x], self.network.ty(x).clone());
        Some(self.moved(&[x], y))
    }
}
