//! Convolutions and the fully connected layer.

use tinsmith_graph::{Conv, Element, Finish, Multiplier, Op, Rescale, Rounding, Tensor, TensorType, ValueId};
use tinsmith_reference::scales;

use super::movement::reshape_as_declared;
use super::window::window;
use crate::error::Result;
use crate::flatbuffer::Table;
use crate::tflite::node::Node;
use crate::tflite::schema::Options;

pub(super) fn conv(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::Conv2d)?;
    convolve(node, Weights::read(node, 4, 0)?, options, 3)
}

pub(super) fn depthwise_conv(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::DepthwiseConv2d)?;
    let Weights { tensor, scales } = Weights::read(node, 4, 3)?;
    let &[1, rows, columns, filters] = &tensor.ty.shape[..] else {
        return Err(node.error(format!("the weights have shape {:?}, but the first size must be 1", tensor.ty.shape)));
    };
    // The shapes imply the depth multiplier, so some writers leave it at 0.
    let depth_multiplier: i32 = options.get(3)?;
    let channels = node.operand(0)?.1.shape.last().copied().unwrap_or(1);
    if depth_multiplier != 0 && i64::from(depth_multiplier) * channels as i64 != filters as i64 {
        return Err(
            node.error(format!("depth multiplier {depth_multiplier} does not take {channels} channels to {filters}"))
        );
    }
    let data = (0..filters).flat_map(|filter| tensor.data[filter..].iter().step_by(filters).copied()).collect();
    let tensor = Tensor { ty: tensor.ty.with_shape([filters, rows, columns, 1]), data };
    convolve(node, Weights { tensor, scales }, options, 4)
}

/// In both kinds of options, the dilations follow the activation: columns, then rows.
fn convolve(node: &mut Node, weights: Weights, options: Table, activation_slot: usize) -> Result<ValueId> {
    let (input, ty) = node.operand(0)?;
    let shape = &weights.tensor.ty.shape;
    let dilation = |slot| options.optional(activation_slot + slot).map(|found| found.unwrap_or(1));
    let window = window(node, &ty, options, [shape[1] as i64, shape[2] as i64], [dilation(2)?, dilation(1)?])?;
    let (channels, depth) = (ty.shape[3], shape[3]);
    if !channels.is_multiple_of(depth) {
        return Err(node.error(format!("the input's {channels} channels are not a multiple of the weights' {depth}")));
    }
    let rescale = weights.rescale(node, &ty, options.get(activation_slot)?, scales::product)?;
    let operands = weights.operands(node, input)?;
    node.apply(Op::Conv(Conv { window, groups: channels / depth, finish: Finish::Rescale(rescale) }), &operands)
}

pub(super) fn fully_connected(node: &mut Node) -> Result<ValueId> {
    let options = node.options(Options::FullyConnected)?;
    if options.get::<i8>(1)? != 0 {
        return Err(node.error("the weights are shuffled, and only the default format is supported"));
    }
    let (input, ty) = node.operand(0)?;
    let weights = Weights::read(node, 2, 0)?;
    let (units, depth) = (weights.tensor.ty.shape[0], weights.tensor.ty.shape[1]);
    if !ty.element_count().is_multiple_of(depth) {
        return Err(node.error(format!("an input of shape {:?} does not divide into rows of {depth}", ty.shape)));
    }
    let rows = ty.element_count() / depth;

    // With one scale for all weights, and only here, TFLite Micro multiplies the two scales in single precision.
    let single_precision = |input: f32, weight: f32, output| scales::product(input * weight, 1.0, output);
    let multiplier = if weights.scales.len() == 1 { single_precision } else { scales::product };
    let rescale = weights.rescale(node, &ty, options.get(0)?, multiplier)?;
    let matrix = node.importer.reshape(input, vec![rows, depth])?;
    let operands = weights.operands(node, matrix)?;
    let product = node.apply(Op::MatMul(Finish::Rescale(rescale)), &operands)?;

    let keeps_axes = options.get::<u8>(2)? != 0;
    let outer = if keeps_axes { &ty.shape[..ty.shape.len().saturating_sub(1)] } else { &[rows] };
    reshape_as_declared(node, product, [outer, &[units]].concat())
}

/// Operand 1, with one scale or one for each output channel.
struct Weights {
    tensor: Tensor,
    scales: Vec<f32>,
}

impl Weights {
    fn read(node: &Node, rank: usize, channel_axis: usize) -> Result<Self> {
        let (described, tensor) = node.constant_operand(1)?;
        let refuse = |problem: String| Err(node.error(format!("the weights, {}, {problem}", described.label())));
        let (shape, count, axis) = (&tensor.ty.shape, described.scales.len(), described.quantized_axis);
        if shape.len() != rank {
            return refuse(format!("have shape {shape:?}, but must have {rank} axes"));
        }
        let channels = shape[channel_axis];
        if count != 1 && (count != channels || usize::try_from(axis) != Ok(channel_axis)) {
            return refuse(format!(
                "have {count} scales on axis {axis}, but need 1, or {channels} on axis {channel_axis}"
            ));
        }
        if let Some(scale) = described.scales.iter().find(|scale| !scale.is_finite() || **scale < 0.0) {
            return refuse(format!("have scale {scale}, but it must be finite and not negative"));
        }
        if let Some(zero_point) = described.zero_points.iter().find(|&&zero_point| zero_point != 0) {
            return refuse(format!("have zero point {zero_point}, but must be symmetric, with 0"));
        }
        Ok(Self { tensor, scales: described.scales })
    }

    fn rescale(
        &self,
        node: &Node,
        input: &TensorType,
        activation: i8,
        multiplier: fn(f32, f32, f32) -> Option<Multiplier>,
    ) -> Result<Rescale> {
        let (input, output) = (node.scale(input)?, node.scale(&node.result)?);
        let scales = self.scales.iter().cycle().take(self.tensor.ty.shape[0]);
        let multipliers =
            scales.map(|&weight| multiplier(input, weight, output).ok_or_else(|| node.scales_error(&[input, weight])));
        Ok(Rescale {
            multipliers: multipliers.collect::<Result<_>>()?,
            rounding: Rounding::Twice,
            clamp: node.clamp(activation)?,
        })
    }

    /// The input, the weights and the bias, which is 0 if the file has none. A bias's own quantization plays no part.
    fn operands(self, node: &mut Node, input: ValueId) -> Result<[ValueId; 3]> {
        let bias = if node.has_operand(2) {
            let Tensor { ty, data } = node.constant_operand(2)?.1;
            Tensor { ty: ty.with_shape([ty.element_count()]), data }
        } else {
            let channels = self.tensor.ty.shape[0];
            Tensor::from_integers(TensorType::plain(Element::I32, [channels]), vec![0; channels])
        };
        Ok([input, node.importer.constant(self.tensor)?, node.importer.constant(bias)?])
    }
}
