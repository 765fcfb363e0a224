//! The fused recurrent layers, whose memory is in variable tensors.

use tinsmith_graph::Element::{F32, I8, I32};
use tinsmith_graph::{Clamp, StateId, ValueId};

use super::lstm::lstm;
use super::sums::{in_scale, sum_bounds, widened};
use super::weights::Weights;
use crate::compose::functions;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, stored, stored_within};
use crate::tflite::rescale::{holding, multiplied};
use crate::tflite::rule::{Rule, rule};

pub(super) const RULES: &[Rule] = &[
    rule("SVDF", 5..=5, "f32 i8 i8*i16", svdf)
        .data(&[0, 1, 2])
        .note("On int8, a fused `RELU` is left to the range of the result, as in both runtimes."),
    rule("UNIDIRECTIONAL_SEQUENCE_LSTM", 20..=24, "f32 f32*i8 i8 i16*i8", lstm)
        .data(&[0, 2])
        .note("With all four gates and tanh, and no peephole, projection or layer normalisation."),
];

/// Reads a variable operand. Returns its state, and its contents in this shape.
pub(super) fn memory(node: &mut Node, position: usize, shape: Vec<usize>) -> Result<(StateId, ValueId)> {
    let described = node.described(position)?;
    let state = node.variable(&described)?;
    let value = node.read_state(state)?;
    Ok((state, node.reshape(value, shape)?))
}

/// SVDF appends each filter's newest response to its earlier ones, and then sums them with a weight for each age.
fn svdf(node: &mut Node) -> Result<ValueId> {
    const RELU: i32 = 1;
    let ((input, ty), result) = (node.operand(0)?, node.result.clone());
    let (features, (time, time_ty)) = (Weights::read(node, 1, 2, 0)?, node.operand(2)?);
    let rank = usize::try_from(node.int_attribute("rank")?).unwrap_or(0);
    let (&[batch, _], &[filters, len], 1.., ..=1) = (&ty.shape[..], &time_ty.shape[..], rank, features.scales.len())
    else {
        return Err(
            node.error(format!("the input {ty}, the time weights {time_ty} and rank {rank} do not go together"))
        );
    };
    let (state, earlier) = memory(node, 4, vec![batch, filters, len])?;
    let (kept, mut layer) = (node.ty(earlier).clone(), node.plain_layer(features.value)?);
    let newest = if ty.element == F32 {
        node.dense(input, layer)?
    } else {
        let bound = sum_bounds(node, &ty, layer.weights, layer.bias).into_iter().max().unwrap_or(0);
        layer.like.element = holding(bound);
        layer.bias = node.cast(layer.bias, holding(bound))?;
        let input = widened(node, input, holding(bound))?;
        let multiplier = node.multiplier(quotient(&[node.scale(&ty)?, features.scales[0]], &[node.scale(&kept)?]))?;
        let sums = node.dense(input, layer)?;
        node.map_to(&kept, &[sums], |sum| stored(multiplied(&sum[0], bound, multiplier), &kept))?
    };
    let mut responses = node.insert_axis(newest, 2)?;
    if len > 1 {
        let later = node.slice_axis(earlier, 2, 1..len)?;
        responses = node.concat(&[later, responses], 2)?;
    }
    node.write_state(state, responses)?;

    let units = filters / rank;
    let time = node.reshape(time, vec![units, rank * len])?;
    let mut bias =
        Weights { value: time, scales: Vec::new() }.bias(node, 3, if ty.element == F32 { F32 } else { I32 })?;
    let mut rescaling = None;
    if ty.element == I8 {
        let (scale, step) = (quotient(&[node.scale(&kept)?, node.scale(&time_ty)?], &[]), node.result_scale()?);
        bias = in_scale(node, 3, bias, &[scale], step)?;
        let bound = sum_bounds(node, &kept, time, bias).into_iter().max().unwrap_or(0);
        bias = node.cast(bias, holding(bound))?;
        // LiteRT requires RELU on every integer SVDF, so the option says nothing about the model.
        let is_relu = node.int_attribute("fused_activation_function")? == RELU;
        let clamp = if is_relu { Clamp::INT8 } else { node.clamp()? };
        rescaling = Some((bound, node.multiplier(scale / f64::from(step))?, clamp));
    }
    let responses = node.reshape(responses, vec![batch, units, rank * len])?;
    let ([responses, time, bias], bounds) = ([responses, time, bias].map(|value| node.source(value)), node.bounds()?);
    node.formula(&result.with_shape([batch, units]), |at| {
        let sum = bias.read(at).reduce(rank * len, |age, sum| {
            let at = [at, std::slice::from_ref(age)].concat();
            let [response, weight] = [&responses, &time].map(|each| each.read(&at).to(bias.ty.element));
            sum + (response - kept.zero_point()) * (weight - time.ty.zero_point())
        });
        match rescaling {
            Some((bound, multiplier, clamp)) => stored_within(multiplied(&sum, bound, multiplier), &result, clamp),
            None => functions::bounded(sum, bounds),
        }
    })
}
