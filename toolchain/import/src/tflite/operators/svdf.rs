//! SVDF, which appends each filter's newest response to its earlier ones, and then sums them with a weight for each age.

use tinsmith_graph::Element::{F32, I8, I32};
use tinsmith_graph::{Axis, Clamp, Finish, Multiplier, Rescale, Rounding, StateId, TensorType, ValueId};

use super::recurrent::memory;
use super::sums::{in_scale, sum_bounds, widened};
use super::weights::Weights;
use crate::compose::{Layer, functions};
use crate::error::Result;
use crate::tflite::node::Node;
use crate::tflite::quantized::{quotient, stored, stored_within};
use crate::tflite::rescale::{holding, is_safe, multiplied};

/// The position of the variable among the operands.
const MEMORY: usize = 4;

/// How one of the two products' integer sums are requantized.
#[derive(Clone, Copy)]
struct Rescaling {
    /// The largest magnitude of a sum.
    bound: i64,
    multiplier: Multiplier,
    clamp: Clamp,
}

impl Rescaling {
    /// The same as a tuned kernel's epilogue, unless that could overflow.
    fn finish(self, channels: usize) -> Option<Finish> {
        let Self { bound, multiplier, clamp } = self;
        let rescale = Rescale { multipliers: vec![multiplier; channels], rounding: Rounding::Twice, clamp };
        is_safe(bound, multiplier, Rounding::Twice).then_some(Finish::Rescale(rescale))
    }
}

struct Svdf {
    state: StateId,
    /// The responses so far, as `[batch, units * rank, len]`.
    earlier: ValueId,
    rank: usize,
    /// The weights for each age, as `[units, rank * len]`.
    time: ValueId,
    bias: ValueId,
}

pub(super) fn svdf(node: &mut Node) -> Result<ValueId> {
    const RELU: i32 = 1;
    let (input, ty) = node.operand(0)?;
    let (features, (time, time_ty)) = (Weights::read(node, 1, 2, 0)?, node.operand(2)?);
    let rank = usize::try_from(node.int_attribute("rank")?).unwrap_or(0);
    let (&[batch, _], &[filters, len], 1.., ..=1) = (&ty.shape[..], &time_ty.shape[..], rank, features.scales.len())
    else {
        return Err(
            node.error(format!("the input {ty}, the time weights {time_ty} and rank {rank} do not go together"))
        );
    };
    let (state, earlier) = memory(node, MEMORY, vec![batch, filters, len])?;
    let (kept, mut layer) = (node.ty(earlier).clone(), node.plain_layer(features.value)?);
    let time = node.reshape(time, vec![filters / rank, rank * len])?;
    let bias = Weights { value: time, scales: Vec::new() }.bias(node, 3, if ty.element == F32 { F32 } else { I32 })?;
    let mut svdf = Svdf { state, earlier, rank, time, bias };
    if ty.element == F32 {
        let newest = node.dense(input, layer)?;
        return svdf.by_formula(node, newest, None);
    }

    let first = Rescaling {
        bound: sum_bounds(node, &ty, layer.weights, layer.bias).into_iter().max().unwrap_or(0),
        multiplier: node.multiplier(quotient(&[node.scale(&ty)?, features.scales[0]], &[node.scale(&kept)?]))?,
        clamp: Clamp::of(kept.element),
    };
    let (scale, step) = (quotient(&[node.scale(&kept)?, node.scale(&time_ty)?], &[]), node.result_scale()?);
    let bias = in_scale(node, 3, bias, &[scale], step)?;
    // LiteRT requires RELU on every integer SVDF, so the option says nothing about the model.
    let is_relu = node.int_attribute("fused_activation_function")? == RELU;
    let second = Rescaling {
        bound: sum_bounds(node, &kept, time, bias).into_iter().max().unwrap_or(0),
        multiplier: node.multiplier(scale / f64::from(step))?,
        clamp: if is_relu { Clamp::INT8 } else { node.clamp()? },
    };
    svdf.bias = node.cast(bias, holding(second.bound))?;

    let are_constant = [layer.weights, time, svdf.bias].iter().all(|&id| node.graph()[id].constant.is_some());
    if let (Some(first), Some(second)) = (first.finish(filters), second.finish(filters / rank))
        && are_constant
        && [ty.element, node.result.element, time_ty.element] == [I8, I8, kept.element]
        && kept.element.bytes() <= 2
        && node.is_used_once(node.operator.inputs[MEMORY])?
    {
        return svdf.on_tiles(node, input, Layer { finish: first, like: kept, ..layer }, second);
    }
    layer.like.element = holding(first.bound);
    layer.bias = node.cast(layer.bias, layer.like.element)?;
    let input = widened(node, input, layer.like.element)?;
    let sums = node.dense(input, layer)?;
    let newest =
        node.map_to(&kept, &[sums], |sum| stored(multiplied(&sum[0], first.bound, first.multiplier), &kept))?;
    svdf.by_formula(node, newest, Some(second))
}

impl Svdf {
    /// The batch, the units and the length of the memory.
    fn sizes(&self, node: &Node) -> [usize; 3] {
        let shape = &node.ty(self.earlier).shape;
        [shape[0], shape[1] / self.rank, shape[2]]
    }

    /// Keeps the state as `[len, batch, rank, units]`, which differs from the file's order. Ageing the responses is
    /// then one move, and their sum is a depthwise convolution.
    fn on_tiles(&self, node: &mut Node, input: ValueId, features: Layer, finish: Finish) -> Result<ValueId> {
        let ([batch, units, len], rank) = (self.sizes(node), self.rank);
        let depth = node.ty(features.weights).shape[1];
        let mut reordered = |weights: ValueId, last: usize, order: &[usize], shape: Vec<usize>| {
            let split = node.reshape(weights, vec![units, rank, last])?;
            let moved = node.transpose(split, order)?;
            node.reshape(moved, shape)
        };
        // With no batch, a unit's responses are one column, which a kernel walks down fastest.
        let [rows, columns] = if batch == 1 { [len * rank, 1] } else { [len, rank] };
        let weights = reordered(features.weights, depth, &[1, 0, 2], vec![rank * units, depth])?;
        let time = reordered(self.time, len, &[0, 2, 1], vec![units, rows, columns, 1])?;

        let newest = node.dense(input, Layer { weights, ..features })?;
        let row = batch * rank * units;
        let [earlier, newest] = [node.reshape(self.earlier, vec![len, row])?, node.reshape(newest, vec![1, row])?];
        let responses = self.remember(node, earlier, newest, 0)?;

        let image = node.reshape(responses, vec![1, rows, batch * columns, units])?;
        let window = [Axis { size: rows, ..Axis::POINT }, Axis { size: columns, stride: columns, ..Axis::POINT }];
        let layer = Layer { weights: time, bias: self.bias, finish, like: node.result.clone() };
        let sums = node.convolve(image, layer, &window, units)?;
        node.reshape(sums, vec![batch, units])
    }

    fn by_formula(&self, node: &mut Node, newest: ValueId, rescaling: Option<Rescaling>) -> Result<ValueId> {
        let ([batch, units, len], result): (_, TensorType) = (self.sizes(node), node.result.clone());
        let newest = node.insert_axis(newest, 2)?;
        let responses = self.remember(node, self.earlier, newest, 2)?;
        let responses = node.reshape(responses, vec![batch, units, self.rank * len])?;
        let [responses, time, bias] = [responses, self.time, self.bias].map(|value| node.source(value));
        let bounds = node.bounds()?;
        node.formula(&result.with_shape([batch, units]), |at| {
            let sum = bias.read(at).reduce(self.rank * len, |age, sum| {
                let at = [at, std::slice::from_ref(age)].concat();
                let [response, weight] = [&responses, &time].map(|each| each.read(&at).to(bias.ty.element));
                sum + (response - responses.ty.zero_point()) * (weight - time.ty.zero_point())
            });
            match rescaling {
                Some(Rescaling { bound, multiplier, clamp }) => {
                    stored_within(multiplied(&sum, bound, multiplier), &result, clamp)
                }
                None => functions::bounded(sum, bounds),
            }
        })
    }

    /// Drops the oldest responses along an axis, appends the newest, and makes the result the state.
    fn remember(&self, node: &mut Node, earlier: ValueId, newest: ValueId, axis: usize) -> Result<ValueId> {
        let (len, mut responses) = (node.ty(earlier).shape[axis], newest);
        if len > 1 {
            let later = node.slice_axis(earlier, axis, 1..len)?;
            responses = node.concat(&[later, newest], axis)?;
        }
        node.write_state(self.state, responses)?;
        Ok(responses)
    }
}
