//! Constants, and functions of each element.

use tinsmith_graph::Element;
use tinsmith_graph::formula::Scalar;

use super::movement::spread;
use crate::error::Result;
use crate::stablehlo::importer::{Importer, Parts};
use crate::stablehlo::node::Node;
use crate::stablehlo::scalar::{self, Body, Number};

pub(super) fn constant(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let shape = node.result()?.shape();
    let part = |tensor| {
        let value = importer.composer.constant(tensor)?;
        if importer.composer.ty(value).shape == shape { Ok(value) } else { spread(importer, value, &[], &shape) }
    };
    crate::stablehlo::constant::parts(node)?.into_iter().map(part).collect()
}

pub(super) fn zero(importer: &mut Importer, _: &Node) -> Result<Parts> {
    importer.tensors(&[], &[Scalar::of(Element::U32, 0).into()])
}

pub(super) fn iota(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let (result, axis) = (node.result()?, node.size("iota_dimension")?);
    let shape = result.shape();
    node.ensure(axis < shape.len(), "its axis")?;
    let position = Number::from(Scalar::indices(&shape[axis..=axis]).remove(0));
    let line = position.to(result.element().unwrap_or(Element::I32), result.is_complex());
    let parts = importer.tensors(&shape[axis..=axis], &[line])?;
    parts.into_iter().map(|part| spread(importer, part, &[axis], &shape)).collect()
}

pub(super) fn map(importer: &mut Importer, node: &Node) -> Result<Parts> {
    if node.operator() == "stablehlo.bitcast_convert" && node.shape(node.operands::<1>()?[0]) != node.result()?.shape()
    {
        return regroup_bits(importer, node);
    }
    let function = scalar::function(node)?;
    apply(importer, node, |operands| function(operands))
}

pub(super) fn map_region<'a>(importer: &mut Importer<'a>, node: &Node<'a>) -> Result<Parts> {
    node.agrees("dimensions", &Vec::from_iter(0..node.result()?.shape().len()))?;
    let body = Body::new(importer, node, &node.regions::<1>()?[0], &node.operation.operands, &[node.result()?])?;
    apply(importer, node, |operands| body.call(operands).remove(0))
}

fn apply(importer: &mut Importer, node: &Node, function: impl FnOnce(&[Number]) -> Number) -> Result<Parts> {
    let (result, operands) = (node.result()?, importer.readers(&node.operation.operands)?);
    node.ensure(operands.iter().all(|operand| operand.rank() == 0 || operand.shape == result.shape()), "its shapes")?;
    importer.tensor(result, |at| function(&Vec::from_iter(operands.iter().map(|operand| operand.read(at)))))
}

/// A bitcast between element types of different sizes. The narrow elements lie along an extra last axis, least
/// significant first.
fn regroup_bits(importer: &mut Importer, node: &Node) -> Result<Parts> {
    let (operand, result) = (importer.reader(node.operands::<1>()?[0])?, node.result()?);
    let (from, to, shape) = (operand.element, result.element().unwrap_or(Element::Bool), result.shape());
    let [from_bits, to_bits] = [from, to].map(|element| scalar::integers(element)[1]);
    if to.bytes() < from.bytes() {
        node.ensure(shape == [&operand.shape[..], &[from.bytes() / to.bytes()]].concat(), "its shapes")?;
        return importer.tensor(result, |at| {
            let shift = (&at[operand.rank()] * (8 * to.bytes())).to(from_bits);
            (operand.read(at).real.bits_as(from_bits) >> shift).to(to_bits).bits_as(to).into()
        });
    }
    let count = to.bytes() / from.bytes();
    node.ensure(operand.shape == [&shape[..], &[count]].concat(), "its shapes")?;
    importer.tensor(result, |at| {
        let piece =
            |index: usize| operand.read(&[at, &[Scalar::int(index)]].concat()).real.bits_as(from_bits).to(to_bits);
        (1..count).fold(piece(0), |bits, index| bits | (piece(index) << (8 * from.bytes() * index))).bits_as(to).into()
    })
}
