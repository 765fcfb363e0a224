//! Convolutions and matrix products.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::{Axis, Clamp, Finish, Rescale, Rounding, TensorType, ValueId};

use super::hybrid::Levels;
use super::shapes::reshape_as_declared;
use super::weights::{Recipe, Weights, dequantized};
use super::window::{image_shape, strides, window};
use crate::compose::Layer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, stored};
use crate::tflite::rescale::{bound, holding, is_safe, rescaled};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::ElementCode;

const LAYERS: &str = "f32 f32*i8 i8 i8*i4 u8 i16*i8";

pub(super) const RULES: &[Rule] = &[
    rule("BATCH_MATMUL", 2..=2, "f32 f32*i8 i8 i16", batch_matmul).data(&[]),
    rule("CONV_2D", 2..=3, LAYERS, conv).data(&[0, 1]).note("Any stride, dilation and grouping."),
    rule("DEPTHWISE_CONV_2D", 2..=3, LAYERS, depthwise_conv)
        .data(&[0, 1])
        .note("Any stride, dilation and depth multiplier."),
    rule("FULLY_CONNECTED", 2..=3, LAYERS, fully_connected).data(&[0, 1]).note("Not with shuffled weights. It rounds once, as LiteRT does, on uint8, and on int8 in a model that has an operator that TFLite Micro lacks."),
    rule("TRANSPOSE_CONV", 3..=4, "f32 i8 i8*f32>f32 i8*i16>i16", transpose_conv).data(&[1, 2]).note("Hybrid weights become float32 where a sum has under 8 products."),
];

fn has_short_sums(node: &Node) -> Result<bool> {
    Ok(node.int_attribute("quantized_bias_type")? == ElementCode::INT32.0.into())
}

fn conv(node: &mut Node) -> Result<ValueId> {
    let weights = Weights::read(node, 1, 4, 0)?;
    convolve(node, weights)
}

fn depthwise_conv(node: &mut Node) -> Result<ValueId> {
    let weights = Weights::read(node, 1, 4, 3)?;
    let [filters, rows, columns, first] = node.shape(weights.value)[..] else { unreachable!("they have 4 axes") };
    if first != 1 {
        let shape = [first, rows, columns, filters];
        return Err(node.error(format!("the weights have shape {shape:?}, but the first size must be 1")));
    }
    // The shapes imply the depth multiplier, so some writers leave it at 0.
    let depth_multiplier = node.int_attribute("depth_multiplier")?;
    let channels = node.operand(0)?.1.shape.last().copied().unwrap_or(1);
    if depth_multiplier != 0 && i64::from(depth_multiplier) * channels as i64 != filters as i64 {
        let shapes = format!("its {channels} input channels and {filters} output channels");
        return Err(node.contradiction("depth_multiplier", depth_multiplier, shapes));
    }
    convolve(node, weights)
}

fn convolve(node: &mut Node, weights: Weights) -> Result<ValueId> {
    let ((input, ty), shape) = (node.operand(0)?, node.shape(weights.value));
    let dilation = |name| node.optional_attribute(name).map(|found| found.unwrap_or(1.0) as i32);
    let dilation = [dilation("dilation_h_factor")?, dilation("dilation_w_factor")?];
    let window = window(node, &ty.shape, [shape[1] as i64, shape[2] as i64], dilation)?;
    let (channels, depth) = (ty.shape[3], shape[3]);
    let is_plain = node.operator.name == "CONV_2D"
        && channels == depth
        && weights.scales.windows(2).all(|pair| pair[0] == pair[1]);
    let input = if weights.is_hybrid(&ty) { Levels::new(!is_plain).round(node, input, 3)? } else { input };
    if !channels.is_multiple_of(depth) {
        return Err(node.error(format!("the input's {channels} channels are not a multiple of the weights' {depth}")));
    }
    let recipe = Recipe { bias: 2, has_short_sums: has_short_sums(node)?, ..Recipe::default() };
    weights.run(node, input, &recipe, |node, input, layer| {
        node.convolve(input, layer, &[window.rows, window.columns], channels / depth)
    })
}

fn transpose_conv(node: &mut Node) -> Result<ValueId> {
    let mut weights = Weights::read(node, 1, 4, 0)?;
    let ((mut input, ty), filters) = (node.operand(2)?, node.shape(weights.value));
    if weights.is_hybrid(&ty) {
        input = Levels::Asymmetric.round(node, input, 3)?;
        weights = Weights { value: dequantized(node, 1)?, scales: Vec::new() };
    }
    let [batch, ..] = image_shape(node, &ty.shape)?;
    let [_, height, width, _] = image_shape(node, &node.shape_from(0, |shape| shape)?)?;
    let (size, shape) = ([filters[1] as i64, filters[2] as i64], [batch, height, width, filters[0]]);
    let (window, [row_stride, column_stride]) = (window(node, &shape, size, [1, 1])?, strides(node)?);
    // `window` reduces a stride that the forward convolution would never take, but here the full stride still spreads
    // the inputs.
    let axes = [(window.rows, row_stride), (window.columns, column_stride)];
    let axes = axes.map(|(axis, stride)| Axis { stride: stride as usize, ..axis });
    // TFLite Micro sums these in 64 bits whatever the option says, and the width changes only the rounding.
    node.attributes.ignore(|name| name == "quantized_bias_type");
    weights.run(node, input, &Recipe { bias: 3, ..Recipe::default() }, |node, input, layer| {
        node.convolve_transposed(input, layer, &axes, &[height, width])
    })
}

fn fully_connected(node: &mut Node) -> Result<ValueId> {
    if node.int_attribute("weights_format")? != 0 {
        return Err(node.error("weights_format says that the weights are shuffled, and only the default is supported"));
    }
    let ((input, ty), weights) = (node.operand(0)?, Weights::read(node, 1, 2, 0)?);
    let [units, depth] = node.shape(weights.value)[..] else { unreachable!("they have 2 axes") };
    if !ty.element_count().is_multiple_of(depth) {
        return Err(node.error(format!("an input of shape {:?} does not divide into rows of {depth}", ty.shape)));
    }
    let rows = ty.element_count() / depth;
    let mut matrix = node.reshape(input, vec![rows, depth])?;
    let levels = Levels::of(node)?;
    if weights.is_hybrid(&ty) {
        matrix = levels.round(node, matrix, 1)?;
    }
    let rounds_once = ty.element == I8 && !node.follows_micro()?;
    let packs_weights = node.packing_pays([matrix, weights.value], [rows, units, depth]);
    let recipe = Recipe { bias: 2, has_short_sums: has_short_sums(node)?, rounds_once, packs_weights };
    let product = weights.run(node, matrix, &recipe, |node, input, layer| node.dense(input, layer))?;

    let keeps_axes = node.flag_attribute("keep_num_dims")?;
    let outer = if keeps_axes { &ty.shape[..ty.shape.len().saturating_sub(1)] } else { &[rows] };
    reshape_as_declared(node, product, "`keep_num_dims`", |_| Ok([outer, &[units]].concat()))
}

fn batch_matmul(node: &mut Node) -> Result<ValueId> {
    let (left, ty) = node.operand(0)?;
    let is_hybrid = ty.element == F32 && node.described(1)?.element == ElementCode::INT8;
    let right = if is_hybrid { dequantized(node, 1)? } else { node.operand(1)?.0 };
    let mut sides = [left, right];
    for (side, transposes) in sides.iter_mut().zip(["adj_x", "adj_y"]) {
        let rank = node.ty(*side).shape.len();
        if node.flag_attribute(transposes)? && rank >= 2 {
            *side = node.move_axis(*side, rank - 2, rank - 1)?;
        }
    }
    let ([mut left, right], levels) = (sides, Levels::of(node)?);
    if is_hybrid {
        left = levels.round(node, left, 1)?;
    }
    if ty.element == F32 {
        return node.matmul(left, right, F32);
    }
    let real = quotient(&[node.scale(&ty)?, node.scale(node.ty(right))?], &[node.result_scale()?]);
    let (multiplier, result, shape) = (node.multiplier(real)?, node.result.clone(), node.shape(right));
    let depth = node.ty(left).shape.last().copied().unwrap_or(1);
    let bound = (bound(&ty) * bound(node.ty(right))).saturating_mul(depth as i64);
    let rounding = if ty.element == I16 { Rounding::Wide } else { Rounding::Twice };
    if ty.element == I8 && is_safe(bound, multiplier, rounding) {
        let finish =
            |columns| Finish::Rescale(Rescale { multipliers: vec![multiplier; columns], rounding, clamp: Clamp::INT8 });
        if let (&[_, columns], Some(_)) = (&shape[..], &node.graph()[right].constant) {
            let (weights, bias) = (node.transpose(right, &[1, 0])?, node.fill(&TensorType::plain(I32, [columns]), 0)?);
            return node.dense(left, Layer { weights, bias, finish: finish(columns), like: result });
        }
        if node.can_pack(left, right) {
            return node.packed_matmul([left, right], finish, &result);
        }
    }
    let sums = node.matmul(left, right, if ty.element == I16 { I64 } else { holding(bound) })?;
    node.each(&[sums], |sum| stored(rescaled(&sum[0], bound, multiplier, rounding), &result))
}
