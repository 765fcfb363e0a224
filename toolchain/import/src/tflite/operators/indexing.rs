//! Gathers, scatters and other operators that take indices.

use tinsmith_graph::Element::{Bool, F32};
use tinsmith_graph::ValueId;
use tinsmith_graph::formula::Scalar;

use super::ANY;
use super::weights::scales_by_element;
use crate::compose::{Negative, narrow};
use crate::error::Result;
use crate::tflite::importer::real_scale;
use crate::tflite::node::Node;
use crate::tflite::quantized::{centred, quotient, stored};
use crate::tflite::rescale::{bound, holding, multiplied};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::ElementCode;

const CHECKED: &str = "An index outside its axis is out of range.";

pub(super) const RULES: &[Rule] = &[
    rule("EMBEDDING_LOOKUP", 2..=2, "f32 i8 i8>f32", embedding_lookup).data(&[1]).note(CHECKED),
    rule("GATHER", 2..=2, ANY, gather).note(CHECKED),
    rule("GATHER_ND", 2..=2, ANY, gather_nd).note(CHECKED),
    rule("ONE_HOT", 4..=4, "f32 i8 u8 i32 i64 bool", one_hot)
        .beyond_micro()
        .data(&[2, 3])
        .note("An index outside the depth sets nothing."),
    rule("SCATTER_ND", 3..=3, "f32 i8 u8 i32 i64 bool", scatter_nd).beyond_micro().data(&[1]).note(CHECKED),
];

fn embedding_lookup(node: &mut Node) -> Result<ValueId> {
    let [indices] = node.operands()?;
    if node.result.element != F32 || node.described(1)?.element != ElementCode::INT8 {
        let table = node.operand(1)?.0;
        return node.gather(table, indices, 0, 0, Negative::Fault);
    }
    let [table, mut scales] = scales_by_element(node, 1)?;
    if node.ty(scales).shape.first().is_some_and(|&rows| rows > 1) {
        scales = node.gather(scales, indices, 0, 0, Negative::Fault)?;
    }
    let rows = node.gather(table, indices, 0, 0, Negative::Fault)?;
    node.each(&[rows, scales], |x| x[0].to(F32) * &x[1])
}

fn gather(node: &mut Node) -> Result<ValueId> {
    let [data, indices] = node.operands()?;
    let axis = node.axis(node.int_attribute("axis")?.into(), node.ty(data).shape.len())?;
    let (batch_axes, rank) = (node.int_attribute("batch_dims")?, node.ty(indices).shape.len());
    let batch_axes = if batch_axes < 0 { node.axis(batch_axes.into(), rank)? } else { batch_axes as usize };
    node.gather(data, indices, axis, batch_axes, Negative::Fault)
}

fn gather_nd(node: &mut Node) -> Result<ValueId> {
    let [data, indices] = node.operands()?;
    node.gather_nd(data, indices, 0, Negative::Fault)
}

fn one_hot(node: &mut Node) -> Result<ValueId> {
    let (indices, ty) = node.operand(0)?;
    let axis = node.axis(node.int_attribute("axis")?.into(), ty.shape.len() + 1)?;
    let shape = node.shape_from(1, |depth| [&ty.shape[..axis], &depth, &ty.shape[axis..]].concat())?;
    let [on, off] =
        [2, 3].map(|position| node.operand_as_result(position).and_then(|value| node.reshape(value, Vec::new())));
    let sources = [node.insert_axis(indices, axis)?, on?, off?].map(|value| node.source(value));
    let ([indices, on, off], result) = (sources, node.result.with_shape(shape));
    node.formula(&result, |at| {
        let place = at.get(axis).cloned().unwrap_or(Scalar::int(0));
        narrow(&indices.read(at)).equals(place).select(&on.read(&[]), off.read(&[]))
    })
}

/// Updates to the same position are summed.
fn scatter_nd(node: &mut Node) -> Result<ValueId> {
    let [indices, mut updates] = node.operands()?;
    let from = node.ty(updates).clone();
    let bound = bound(&from) * from.element_count() as i64;
    if real_scale(&from).is_some() {
        updates = node.map(&[updates], |x| centred(&x[0], &from).to(holding(bound)))?;
    }
    let ty = node.ty(updates).with_shape(node.shape_from(2, |shape| shape)?);
    let zeros = node.fill(&ty, 0)?;
    let add = |a: Scalar, b: Scalar| if ty.element == Bool { a | b } else { a + b };
    let sums = node.scatter_nd([zeros, indices, updates], Negative::Fault, add)?;
    let Some(scale) = real_scale(&from) else { return Ok(sums) };
    let (multiplier, result) = (node.multiplier(quotient(&[scale], &[node.result_scale()?]))?, node.result.clone());
    node.each(&[sums], |sum| stored(multiplied(&sum[0], bound, multiplier), &result))
}
