//! Operators that work on each element alone.

use tinsmith_graph::{Element, Op, Tensor, ValueId};
use tinsmith_reference::scales;

use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::schema::Options;

pub(super) fn add(node: &mut Node) -> Result<ValueId> {
    let operands = [node.operand(0)?, node.operand(1)?];
    let input_scales = [node.scale(&operands[0].1)?, node.scale(&operands[1].1)?];
    let clamp = node.clamp(node.options(Options::Add)?.get(0)?)?;
    let add =
        scales::add(input_scales, node.scale(&node.result)?, clamp).ok_or_else(|| node.scales_error(&input_scales))?;

    // Shapes broadcast from their last axes.
    let rank = operands[0].1.shape.len().max(operands[1].1.shape.len());
    let [a, b] =
        operands.map(|(value, ty)| node.importer.reshape(value, [vec![1; rank - ty.shape.len()], ty.shape].concat()));
    node.apply(Op::Add(add), &[a?, b?])
}

pub(super) fn logistic(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    if node.result.zero_point() != -128 {
        return Err(node.error(format!("the output's zero point is {}, but must be -128", node.result.zero_point())));
    }
    let scale = node.scale(&ty)?;
    let table = scales::logistic_table(&ty).ok_or_else(|| node.scales_error(&[scale]))?;
    lookup(node, input, table)
}

pub(super) fn quantize(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    node.scale(&node.result)?;
    if ty.element == Element::F32 {
        return node.apply(Op::Quantize, &[input]);
    }
    let scale = node.scale(&ty)?;
    let table = scales::requantize_table(&ty, &node.result).ok_or_else(|| node.scales_error(&[scale]))?;
    lookup(node, input, table)
}

pub(super) fn dequantize(node: &mut Node) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    node.scale(&ty)?;
    node.apply(Op::Dequantize, &[input])
}

fn lookup(node: &mut Node, input: ValueId, table: Tensor) -> Result<ValueId> {
    let table = node.importer.constant(table)?;
    node.apply(Op::Lookup, &[input, table])
}
