//! Tensors as C sees them. A complex one has a last axis of two: the real part, then the imaginary.

use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{TensorType, ValueId};

use super::importer::Parts;
use super::syntax::Type;
use crate::compose::Composer;
use crate::error::Result;

/// The non-empty tensors within a type. The other functions here accept only such types.
pub(super) fn tensors<'t, 'a>(ty: &'t Type<'a>) -> Vec<&'t Type<'a>> {
    match ty {
        Type::Tuple(members) => members.iter().flat_map(tensors).collect(),
        _ if ty.parts().is_empty() => Vec::new(),
        _ => vec![ty],
    }
}

pub(super) fn stored_type(ty: &Type) -> TensorType {
    let mut stored = ty.parts().remove(0);
    stored.shape.extend(ty.is_complex().then_some(2));
    stored
}

/// Takes the type's parts from `parts`, and interleaves them into one tensor.
pub(super) fn join(composer: &mut Composer, ty: &Type, parts: &mut impl Iterator<Item = ValueId>) -> Result<ValueId> {
    match Vec::from_iter(parts.take(ty.parts().len()))[..] {
        [only] => Ok(only),
        ref pair => composer.stack(pair, ty.shape().len()),
    }
}

pub(super) fn split(composer: &mut Composer, ty: &Type, stored: ValueId) -> Result<Parts> {
    if !ty.is_complex() {
        return Ok(vec![stored]);
    }
    let source = composer.source(stored);
    let shape = &source.ty.shape[..source.ty.shape.len() - 1];
    (0..2).map(|part| composer.tensor(shape, |at| source.read(&[at, &[Scalar::int(part)]].concat()))).collect()
}
