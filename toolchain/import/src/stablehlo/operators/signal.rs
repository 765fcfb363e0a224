//! Sorting and Fourier transforms.

use tinsmith_graph::Fourier;

use crate::compose::Direction;
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::interleave;
use crate::stablehlo::node::Node;
use crate::stablehlo::scalar::{Body, total_order};
use crate::stablehlo::syntax::Type;

/// The sort is always stable, whatever `is_stable` says.
pub(super) fn sort<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    let (operands, shape) = (&node.operation.operands, node.result()?.shape());
    let pairs = Vec::from_iter(operands.iter().flat_map(|&operand| [operand; 2]));
    let precedes = Body::new(importer, node, &node.regions::<1>()?[0], &pairs, &[&Type::Token])?;
    let inputs = importer.readers(operands)?;
    node.ensure(inputs.iter().all(|input| input.shape == shape), "its shapes")?;
    node.flag("is_stable", false)?;
    let axis = if node.has("dimension") { node.integer("dimension")? } else { -1 };
    let axis = importer.composer.axis(axis, shape.len())?;
    let order = importer.composer.sort_order(&shape, axis, |a, b| {
        precedes.call(&Vec::from_iter(inputs.iter().flat_map(|input| [input.read(a), input.read(b)]))).remove(0).real
    })?;
    importer.parts(operands).into_iter().map(|part| importer.composer.reorder(part, axis, order)).collect()
}

pub(super) fn top_k(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let [input] = importer.parts(&node.operands::<1>()?)[..] else {
        return Err(node.error("its operand must be real"));
    };
    let last = importer.composer.axis(-1, importer.composer.ty(input).shape.len())?;
    node.flag("is_stable", true)?;
    let direction = if node.flag("largest", true)? { Direction::Descending } else { Direction::Ascending };
    let (composer, count) = (&mut importer.composer, node.size("k")?);
    if !composer.ty(input).element.is_float() {
        return Ok(composer.top_k(input, last, count, direction)?.to_vec());
    }
    // XLA ranks floats by their total order.
    let keys = composer.map(&[input], |x| total_order(&x[0]))?;
    let [_, order] = composer.top_k(keys, last, count, direction)?;
    Ok(vec![composer.reorder(input, last, order)?, order])
}

/// Transforms the last axes, one at a time.
pub(super) fn fft(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let ([operand], result) = (node.operands()?, node.result()?);
    let kind = node.choice("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"])?;
    let (ty, lens, rank) = (node.ty(operand), node.sizes("fft_length")?, result.shape().len());
    let is_complex = match kind {
        "RFFT" => [false, true],
        "IRFFT" => [true, false],
        _ => [true, true],
    };
    let fits = [ty, result].map(Type::is_complex) == is_complex && ty.shape().len() == rank && !ty.parts().is_empty();
    node.ensure(fits && (1..=rank).contains(&lens.len()), "its type and lengths")?;
    node.agrees("fft_length", &if kind == "IRFFT" { result } else { ty }.shape()[rank - lens.len()..])?;

    let mut parts = importer.parts(&[operand]).into_iter();
    let composer = &mut importer.composer;
    let mut value = interleave::join(composer, ty, &mut parts)?;
    if kind == "RFFT" {
        value = composer.fourier(value, Fourier::Real)?;
    }
    let transform = if kind.starts_with('I') { Fourier::Inverse } else { Fourier::Forward };
    for axis in rank - lens.len()..rank - usize::from(is_complex.contains(&false)) {
        let transposed = composer.move_axis(value, axis, rank - 1)?;
        let transformed = composer.fourier(transposed, transform)?;
        value = composer.move_axis(transformed, rank - 1, axis)?;
    }
    if kind == "IRFFT" {
        value = composer.fourier(value, Fourier::InverseReal { len: lens[lens.len() - 1] })?;
    }
    interleave::split(composer, result, value)
}
