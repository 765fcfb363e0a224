//! The weights and the bias of a layer, and the requantization of its sums.

use tinsmith_graph::Element::{F32, I8, I16, I32, I64};
use tinsmith_graph::{Element, Finish, Multiplier, Quantization, Rescale, Rounding, Tensor, TensorType, ValueId};
use tinsmith_reference::scales;

use super::sums::{in_scale, sum_bounds, widened};
use crate::compose::Layer;
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, stored_within};
use crate::tflite::rescale::{effective, holding, in_64_bits, is_safe, rescaled};
use crate::tflite::schema::ElementCode;

pub(super) struct Weights {
    /// The weights, with the output channels first. Integer ones are int8, and their scales are kept in `scales`.
    pub value: ValueId,
    /// One scale, or one for each output channel, or none for floats.
    pub scales: Vec<f32>,
}

/// What differs between the operators that share [`Weights::run`].
#[derive(Default)]
pub(super) struct Recipe {
    pub bias: usize,
    /// Whether int16 products with no bias are summed in 32 bits.
    pub has_short_sums: bool,
    pub rounds_once: bool,
    /// Whether weights that are computed go to the tuned kernel too.
    pub packs_weights: bool,
}

impl Weights {
    /// Reads the weights. `channel_axis` is the file's axis of output channels, which is swapped with the first axis.
    pub fn read(node: &mut Node, position: usize, rank: usize, channel_axis: usize) -> Result<Self> {
        let described = node.described(position)?;
        let (count, axis) = (described.scales.len(), described.quantized_axis);
        let is_float = described.element == ElementCode::FLOAT32;
        let value = match described.zero_points[..] {
            _ if is_float || !node.is_constant(&described) || described.element == ElementCode::UINT8 => {
                node.operand(position)?.0
            }
            [zero_point @ -128..128] if count == 1 && zero_point != 0 => {
                let Tensor { ty, data } = node.contents(&described)?;
                node.constant(Tensor { ty: TensorType::quantized(I8, ty.shape, 1.0, zero_point as i32), data })?
            }
            _ => {
                let contents = node.contents(&described)?;
                node.constant(contents)?
            }
        };
        let refuse = |problem: String| Err(node.error(format!("the weights, {}, {problem}", described.label())));
        let shape = node.shape(value);
        if shape.len() != rank {
            return refuse(format!("have shape {shape:?}, but must have {rank} axes"));
        }
        let channels = shape[channel_axis];
        if !is_float && count != 1 && (count != channels || usize::try_from(axis) != Ok(channel_axis)) {
            return refuse(format!(
                "have {count} scales on axis {axis}, but need 1, or {channels} on axis {channel_axis}"
            ));
        }
        if let Some(scale) = described.scales.iter().find(|scale| !is_float && (!scale.is_finite() || **scale < 0.0)) {
            return refuse(format!("have scale {scale}, but it must be finite and not negative"));
        }
        // Only these kernels support a zero point for the weights.
        let heeds = count == 1
            && (described.element == ElementCode::UINT8
                || (node.operator.name == "FULLY_CONNECTED" && node.result.element == I8));
        let is_wrong =
            |zero_point: &&i64| !is_float && **zero_point != 0 && !(heeds && node.ty(value).quantization.is_some());
        if let Some(zero_point) = described.zero_points.iter().find(is_wrong) {
            return refuse(format!("have zero point {zero_point}, but must be symmetric, with 0"));
        }
        let mut order = Vec::from_iter(0..rank);
        order.swap(0, channel_axis);
        Ok(Self { value: node.transpose(value, &order)?, scales: if is_float { Vec::new() } else { described.scales } })
    }

    pub fn is_hybrid(&self, input: &TensorType) -> bool {
        input.element == F32 && !self.scales.is_empty()
    }

    fn channel_scales(&self, node: &Node) -> Vec<f32> {
        self.scales.iter().copied().cycle().take(node.ty(self.value).shape[0]).collect()
    }

    /// The weights for float inputs: floats, or int8 with a scale for each channel.
    pub fn for_floats(&self, node: &mut Node) -> Result<ValueId> {
        let Some(Tensor { ty, data }) = node.graph().constant(self.value).filter(|_| !self.scales.is_empty()) else {
            return if self.scales.is_empty() {
                Ok(self.value)
            } else {
                Err(node.error("hybrid weights must be a constant"))
            };
        };
        let quantization = Some(Quantization::PerAxis { axis: 0, scales: self.channel_scales(node) });
        node.constant(Tensor { ty: TensorType { quantization, ..ty }, data })
    }

    /// The stored numbers of a bias, which is 0 where the file has none.
    pub fn bias(&self, node: &mut Node, position: usize, element: Element) -> Result<ValueId> {
        let channels = node.ty(self.value).shape[0];
        if !node.has_operand(position) {
            return node.fill(&TensorType::plain(element, [channels]), 0);
        }
        let bias = numbers(node, position)?;
        let found = node.ty(bias).clone();
        if found.element != element && (found.element, element) != (I16, I64) {
            return Err(node.error(format!("the bias is {}, but must be {element}", found.element)));
        }
        let flat = node.retype(bias, &TensorType::plain(found.element, [found.element_count()]))?;
        node.cast(flat, element)
    }

    /// Builds the layer, and has `apply` run it on the input.
    pub fn run(
        self,
        node: &mut Node,
        input: ValueId,
        recipe: &Recipe,
        apply: impl FnOnce(&mut Node, ValueId, Layer) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let (ty, result) = (node.ty(input).clone(), node.result.clone());
        if ty.element == F32 {
            let ([min, max], weights) = (node.bounds()?, self.for_floats(node)?);
            let bias = self.bias(node, recipe.bias, F32)?;
            return apply(node, input, Layer { weights, bias, finish: Finish::Float { min, max }, like: result });
        }
        let has_short_sums = match node.has_operand(recipe.bias) {
            true => node.described(recipe.bias)?.element == ElementCode::INT32,
            false => recipe.has_short_sums,
        };
        let (sum, rounding) =
            if ty.element == I8 || has_short_sums { (I32, Rounding::Twice) } else { (I64, Rounding::Wide) };
        let rounding = if recipe.rounds_once { Rounding::Once } else { rounding };
        let (from, to) = (node.scale(&ty)?, node.result_scale()?);
        let multiplier = |weight| scales::product(from, weight, to).ok_or_else(|| node.scales_error(&[from, weight]));
        let multipliers: Vec<Multiplier> =
            self.channel_scales(node).into_iter().map(multiplier).collect::<Result<_>>()?;
        let (clamp, bias, weights) = (node.clamp()?, self.bias(node, recipe.bias, sum)?, self.value);
        let sum_scales = Vec::from_iter(self.scales.iter().map(|&weight| quotient(&[from, weight], &[])));
        let bias = in_scale(node, recipe.bias, bias, &sum_scales, to)?;
        let bounds = sum_bounds(node, &ty, weights, bias);
        let is_safe = bounds.iter().zip(&multipliers).all(|(&bound, &multiplier)| is_safe(bound, multiplier, rounding));
        let is_constant = |value: ValueId| node.graph()[value].constant.is_some();
        if is_safe && is_constant(bias) && (is_constant(weights) || recipe.packs_weights) {
            let (bias, finish) = (node.cast(bias, sum)?, Finish::Rescale(Rescale { multipliers, rounding, clamp }));
            return apply(node, input, Layer { weights, bias, finish, like: result });
        }

        let bound = bounds.into_iter().max().unwrap_or(0);
        let sum = if sum == I64 { I64 } else { holding(bound) };
        let (input, bias) = (widened(node, input, sum)?, node.cast(bias, sum)?);
        let layer = Layer { weights, bias, finish: Finish::Accumulator, like: TensorType::plain(sum, []) };
        let (sums, rounding) = (apply(node, input, layer)?, effective(rounding, multipliers.iter().copied()));
        if self.scales.len() == 1 {
            let multiplier = multipliers[0];
            return node.each(&[sums], |x| stored_within(rescaled(&x[0], bound, multiplier, rounding), &result, clamp));
        }
        let mantissas = node.composer.integers(I32, multipliers.iter().map(|multiplier| multiplier.mantissa))?;
        let exponents = node.composer.integers(I32, multipliers.iter().map(|multiplier| multiplier.exponent))?;
        node.each(&[sums, mantissas, exponents], |x| {
            stored_within(in_64_bits(&x[0], &x[1], &x[2], rounding), &result, clamp)
        })
    }
}

/// An operand's stored numbers. Its quantization is ignored, so a constant may have any number of scales.
fn numbers(node: &mut Node, position: usize) -> Result<ValueId> {
    match node.is_known(position)? {
        true => node.constant_operand(position).and_then(|contents| node.constant(contents)),
        false => Ok(node.operand(position)?.0),
    }
}

/// An operand's stored numbers, and their scales in a shape that broadcasts: one for all, or in a constant one for each
/// index of an axis.
pub(super) fn scales_by_element(node: &mut Node, position: usize) -> Result<[ValueId; 2]> {
    let (described, stored) = (node.described(position)?, numbers(node, position)?);
    let sizes = node.shape(stored);
    let mut shape = vec![1; sizes.len()];
    let axis =
        usize::try_from(described.quantized_axis).ok().filter(|&axis| sizes.get(axis) == Some(&described.scales.len()));
    match axis {
        _ if described.zero_points.iter().any(|&zero_point| zero_point != 0) => {
            return Err(node.error("the zero points must be 0"));
        }
        Some(axis) => shape[axis] = described.scales.len(),
        None if described.scales.len() == 1 => {}
        None => return Err(node.error(format!("{} scales do not fit {}", described.scales.len(), described.label()))),
    }
    let scales = node.floats(described.scales)?;
    Ok([stored, node.reshape(scales, shape)?])
}

/// Dequantizes an operand to float32, with the scales from [`scales_by_element`].
pub(super) fn dequantized(node: &mut Node, position: usize) -> Result<ValueId> {
    let operands = scales_by_element(node, position)?;
    node.map(&operands, |x| x[0].to(F32) * &x[1])
}
