//! Convolutions and matrix products.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::{Axis, Clamp, Finish, Rescale, Rounding, TensorType, ValueId};

use super::hybrid::Levels;
use super::shapes::reshape_as_declared;
use super::weights::{Recipe, Weights, dequantized};
use super::window::{image_shape, window};
use crate::compose::Layer;
use crate::error::Result;
use crate::flatbuffer::Table;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, rescaled, stored};
use crate::tflite::rule::{Rule, rule};
use crate::tflite::schema::{ElementCode, Options};

const LAYERS: &str = "f32 f32*i8 i8 i8*i4 u8 i16*i8";

pub(super) const RULES: &[Rule] = &[
    rule("BATCH_MATMUL", 2..=2, "f32 f32*i8 i8 i16", batch_matmul).data(&[]),
    rule("CONV_2D", 2..=3, LAYERS, conv).data(&[0, 1]).note("Any stride, dilation and grouping."),
    rule("DEPTHWISE_CONV_2D", 2..=3, LAYERS, depthwise_conv)
        .data(&[0, 1])
        .note("Any stride, dilation and depth multiplier."),
    rule("FULLY_CONNECTED", 2..=3, LAYERS, fully_connected).data(&[0, 1]).note("Not with shuffled weights. It rounds once, as LiteRT does, on uint8, and on int8 in a model that has an operator that TFLite Micro lacks."),
    rule("TRANSPOSE_CONV", 3..=4, "f32 i8 i8*f32>f32 i8*i16>i16", transpose_conv).data(&[1, 2]).note("Hybrid weights become float32 at compile time."),
];

fn has_short_sums(options: Table, slot: usize) -> Result<bool> {
    Ok(ElementCode(options.get(slot)?) == ElementCode::INT32)
}

/// LiteRT refuses such a convolution, and TFLite Micro leaves the zero points out of its sums but not of its clamp.
fn refuse_asymmetric_int16(node: &Node, input: &TensorType) -> Result<()> {
    match (input.element, [input.zero_point(), node.result.zero_point()]) {
        (I16, [from, to]) if (from, to) != (0, 0) => {
            Err(node.error(format!("the input has zero point {from} and the output {to}, but on int16 both must be 0")))
        }
        _ => Ok(()),
    }
}

fn conv(node: &mut Node) -> Result<ValueId> {
    let (options, weights) = (node.options(Options::Conv2d)?, Weights::read(node, 1, 4, 0)?);
    convolve(node, weights, options, 3, has_short_sums(options, 6)?)
}

fn depthwise_conv(node: &mut Node) -> Result<ValueId> {
    let (options, weights) = (node.options(Options::DepthwiseConv2d)?, Weights::read(node, 1, 4, 3)?);
    let [filters, rows, columns, first] = node.shape(weights.value)[..] else { unreachable!("they have 4 axes") };
    if first != 1 {
        let shape = [first, rows, columns, filters];
        return Err(node.error(format!("the weights have shape {shape:?}, but the first size must be 1")));
    }
    // The shapes imply the depth multiplier, so some writers leave it at 0.
    let depth_multiplier: i32 = options.get(3)?;
    let channels = node.operand(0)?.1.shape.last().copied().unwrap_or(1);
    if depth_multiplier != 0 && i64::from(depth_multiplier) * channels as i64 != filters as i64 {
        return Err(
            node.error(format!("depth multiplier {depth_multiplier} does not take {channels} channels to {filters}"))
        );
    }
    convolve(node, weights, options, 4, false)
}

/// In both kinds of options, the dilations follow the activation: columns, then rows.
fn convolve(
    node: &mut Node,
    weights: Weights,
    options: Table,
    activation_slot: usize,
    has_short_sums: bool,
) -> Result<ValueId> {
    let ((input, ty), shape) = (node.operand(0)?, node.shape(weights.value));
    refuse_asymmetric_int16(node, &ty)?;
    let dilation = |slot| options.optional(activation_slot + slot).map(|found| found.unwrap_or(1));
    let window = window(node, &ty.shape, options, [shape[1] as i64, shape[2] as i64], [dilation(2)?, dilation(1)?])?;
    let (channels, depth) = (ty.shape[3], shape[3]);
    let is_plain = node.operator.name == "CONV_2D"
        && channels == depth
        && weights.scales.windows(2).all(|pair| pair[0] == pair[1]);
    let input = if weights.is_hybrid(&ty) { Levels::new(!is_plain).round(node, input, 3)? } else { input };
    if !channels.is_multiple_of(depth) {
        return Err(node.error(format!("the input's {channels} channels are not a multiple of the weights' {depth}")));
    }
    let recipe = Recipe { bias: 2, activation: options.get(activation_slot)?, has_short_sums, rounds_once: false };
    weights.run(node, &ty, &recipe, |node, layer| {
        node.convolve(input, layer, &[window.rows, window.columns], channels / depth)
    })
}

fn transpose_conv(node: &mut Node) -> Result<ValueId> {
    let (options, mut weights) = (node.options(Options::TransposeConv)?, Weights::read(node, 1, 4, 0)?);
    let ((mut input, ty), filters) = (node.operand(2)?, node.shape(weights.value));
    refuse_asymmetric_int16(node, &ty)?;
    if weights.is_hybrid(&ty) {
        input = Levels::Asymmetric.round(node, input, 3)?;
        weights = Weights { value: dequantized(node, 1)?, scales: Vec::new() };
    }
    let [batch, ..] = image_shape(node, &ty.shape)?;
    let [_, height, width, _] = image_shape(node, &node.shape_from(0, |shape| shape)?)?;
    let (size, shape) = ([filters[1] as i64, filters[2] as i64], [batch, height, width, filters[0]]);
    let window = window(node, &shape, options, size, [1, 1])?;
    // A stride that the forward convolution would never take still spreads the inputs.
    let axes = [(window.rows, 2), (window.columns, 1)]
        .map(|(axis, slot)| options.get::<i32>(slot).map(|stride| Axis { stride: stride as usize, ..axis }));
    let [rows, columns] = axes;
    let (axes, recipe) = ([rows?, columns?], Recipe { bias: 3, activation: options.get(3)?, ..Recipe::default() });
    weights.run(node, &ty, &recipe, |node, layer| node.convolve_transposed(input, layer, &axes, &[height, width]))
}

fn fully_connected(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::FullyConnected)?;
    if options.get::<i8>(1)? != 0 {
        return Err(node.error("the weights are shuffled, and only the default format is supported"));
    }
    let ((input, ty), weights) = (node.operand(0)?, Weights::read(node, 1, 2, 0)?);
    let [units, depth] = node.shape(weights.value)[..] else { unreachable!("they have 2 axes") };
    if !ty.element_count().is_multiple_of(depth) {
        return Err(node.error(format!("an input of shape {:?} does not divide into rows of {depth}", ty.shape)));
    }
    let rows = ty.element_count() / depth;
    let mut matrix = node.reshape(input, vec![rows, depth])?;
    if weights.is_hybrid(&ty) {
        matrix = Levels::new(node.flag(Options::FullyConnected, 3)?).round(node, matrix, 1)?;
    }
    let (has_short_sums, rounds_once) = (has_short_sums(options, 4)?, ty.element == I8 && !node.follows_micro()?);
    let recipe = Recipe { bias: 2, activation: options.get(0)?, has_short_sums, rounds_once };
    let product = weights.run(node, &ty, &recipe, |node, layer| node.dense(matrix, layer))?;

    let keeps_axes = options.get::<u8>(2)? != 0;
    let outer = if keeps_axes { &ty.shape[..ty.shape.len().saturating_sub(1)] } else { &[rows] };
    reshape_as_declared(node, product, |_| Ok([outer, &[units]].concat()))
}

fn batch_matmul(node: &mut Node) -> Result<ValueId> {
    let (left, ty) = node.operand(0)?;
    let is_hybrid = ty.element == F32 && node.described(1)?.element == ElementCode::INT8;
    let right = if is_hybrid { dequantized(node, 1)? } else { node.operand(1)?.0 };
    let mut sides = [left, right];
    for (slot, side) in sides.iter_mut().enumerate() {
        let rank = node.ty(*side).shape.len();
        if node.flag(Options::BatchMatMul, slot)? && rank >= 2 {
            *side = node.move_axis(*side, rank - 2, rank - 1)?;
        }
    }
    let [mut left, right] = sides;
    if is_hybrid {
        left = Levels::new(node.flag(Options::BatchMatMul, 2)?).round(node, left, 1)?;
    }
    if ty.element == F32 {
        return node.matmul(left, right, F32);
    }
    let real = quotient(&[node.scale(&ty)?, node.scale(node.ty(right))?], &[node.result_scale()?]);
    let (multiplier, result, shape) = (node.multiplier(real)?, node.result.clone(), node.shape(right));
    if let (&[_, columns], Some(_), false) = (&shape[..], &node.graph()[right].constant, ty.element == I16) {
        let (weights, bias) = (node.transpose(right, &[1, 0])?, node.fill(&TensorType::plain(I32, [columns]), 0)?);
        let rescale = Rescale { multipliers: vec![multiplier; columns], rounding: Rounding::Twice, clamp: Clamp::INT8 };
        return node.dense(left, Layer { weights, bias, finish: Finish::Rescale(rescale), like: result });
    }
    let sums = node.matmul(left, right, if ty.element == I16 { I64 } else { I32 })?;
    node.each(&[sums], |sum| stored(rescaled(&sum[0], multiplier), &result))
}
