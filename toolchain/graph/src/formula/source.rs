//! The tensors that a formula reads.

use super::{Scalar, Term};
use crate::{Element, Graph, TensorType, ValueId};

/// The operand id by which a read refers to the tensor that an update is writing. Any other id is a [`ValueId`].
pub(super) const UPDATED: usize = usize::MAX;

/// A tensor that a formula can read.
#[derive(Clone, Debug)]
pub struct Source {
    id: usize,
    pub ty: TensorType,
}

impl Source {
    pub fn new(value: ValueId, ty: TensorType) -> Self {
        Self { id: value.0, ty }
    }

    /// What an [`Update`](super::Update) has written so far.
    pub fn updated(ty: TensorType) -> Self {
        Self { id: UPDATED, ty }
    }

    /// Reads the element at these coordinates, each clamped to its axis. Surplus leading coordinates are ignored, so a
    /// tensor broadcasts as in NumPy.
    pub fn read(&self, at: &[Scalar]) -> Scalar {
        let at = &at[at.len().saturating_sub(self.ty.shape.len())..];
        let coordinate = |(at, &len): (&Scalar, &usize)| if len == 1 { Scalar::int(0) } else { at.clone() };
        Scalar::new(self.ty.element, Term::Read(self.id, at.iter().zip(&self.ty.shape).map(coordinate).collect()))
    }

    /// Whether these coordinates, one for each axis, need no clamping.
    pub fn contains(&self, at: &[Scalar]) -> Scalar {
        let axes = at.iter().zip(&self.ty.shape);
        axes.fold(Scalar::of(Element::Bool, true), |inside, (at, &len)| inside & at.is_within(len))
    }
}

impl Graph {
    /// A value, for a formula to read.
    pub fn source(&self, id: ValueId) -> Source {
        Source::new(id, self[id].ty.clone())
    }
}
