//! Convolutions and matrix products with weights, on integers where their operands allow.

use std::rc::Rc;

use tinsmith_graph::{Element, Finish, Rescale, Rounding, TensorType, ValueId};
use tinsmith_reference::fixed;

use super::{Scaled, as_int8};
use crate::compose::{Composer, Layer};
use crate::error::Result;
use crate::onnx::node::Node;
use crate::onnx::value::Value;

/// The largest error that rounding a bias to the accumulator's scale may cause, in quantization steps of the result.
const BIAS_ERROR: f64 = 1.0 / 16.0;

type Run = dyn Fn(&mut Composer, ValueId, Layer) -> Result<ValueId>;

/// A convolution or a matrix product, independent of its element types.
pub(in crate::onnx) struct Product {
    pub channels: usize,
    /// The axis of the weights that the output channels run along, once for each group.
    pub weights_axis: usize,
    /// How many of the result's axes follow its channels.
    pub inner_axes: usize,
    /// Applies a layer, whose weights are laid out as the model has them, to an input.
    pub run: Rc<Run>,
}

impl Product {
    /// The raw sums of products: of floats, or of integers minus their zero points.
    pub fn sums(
        &self,
        composer: &mut Composer,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
    ) -> Result<ValueId> {
        let is_float = composer.ty(input).element.is_float();
        let (finish, element) =
            if is_float { (Finish::FLOAT, Element::F32) } else { (Finish::Accumulator, Element::I32) };
        let like = TensorType::plain(element, [self.channels]);
        let bias = bias.map_or_else(|| composer.fill(&like, 0), Ok)?;
        (self.run)(composer, input, Layer { weights, bias, finish, like })
    }

    /// The float32 result. A bias has an element for each channel.
    pub fn apply(self, node: &mut Node, input: &Value, weights: &Value, bias: Option<&Value>) -> Result<ValueId> {
        let Some(Integers { input, weights, bias, rests, steps }) = self.integers(node, input, weights, bias)? else {
            let bias = bias.map(|bias| bias.tensor(node)).transpose()?;
            let (input, weights) = (input.tensor(node)?, weights.tensor(node)?);
            return self.sums(node, input, weights, bias);
        };
        let sums = self.sums(node, input, weights, Some(bias))?;
        let by_channel = |composer: &mut Composer, numbers: &[f64]| {
            let numbers = composer.floats(numbers.iter().map(|&number| number as f32))?;
            composer.reshape(numbers, [vec![self.channels], vec![1; self.inner_axes]].concat())
        };
        let (factors, largest_rest) =
            (by_channel(node, &steps)?, rests.iter().fold(0.0, |most, rest| rest.abs().max(most)));
        let mut real = node.map(&[sums, factors], |x| x[0].to(Element::F32) * &x[1])?;
        if largest_rest > 0.0 {
            let rests = by_channel(node, &rests)?;
            real = node.map(&[real, rests], |x| &x[0] + &x[1])?;
        }
        // The requantizing kernels support at most two spatial axes.
        if self.inner_axes <= 2 {
            node.offer(real, move |composer, to| {
                if largest_rest > BIAS_ERROR * f64::from(to.scale) {
                    return Ok(None);
                }
                let multipliers = steps.iter().map(|step| fixed::multiplier(step / f64::from(to.scale)));
                let Some(multipliers) = multipliers.collect() else { return Ok(None) };
                let finish = Finish::Rescale(Rescale { multipliers, rounding: Rounding::Once, clamp: to.clamp });
                (self.run)(composer, input, Layer { weights, bias, finish, like: to.ty() }).map(Some)
            });
        }
        Ok(real)
    }

    /// The operands as integers, if they are quantized and every sum fits an int32.
    fn integers(
        &self,
        node: &mut Node,
        input: &Value,
        weights: &Value,
        bias: Option<&Value>,
    ) -> Result<Option<Integers>> {
        let (Some((input, input_scale)), Value::Scaled(scaled)) = (as_int8(node, input), weights) else {
            return Ok(None);
        };
        if scaled.scales.len() > 1 && scaled.axis != self.weights_axis {
            return Ok(None);
        }
        let Some(weights) = centred_weights(node, scaled)? else { return Ok(None) };
        let scales = scaled.scales.iter().cycle().take(self.channels);
        let steps: Vec<f64> = scales.map(|&scale| f64::from(input_scale) * f64::from(scale)).collect();
        let bias = bias.map_or_else(|| Some(vec![0.0; self.channels]), |bias| bias_in_steps(node, bias, &steps));
        let Some(bias) = bias else { return Ok(None) };
        let ranges = node.product_ranges(node.ty(input), weights, self.weights_axis);
        let fits =
            |(bias, ends): (&f64, &[i64; 2])| ends.iter().all(|&end| (bias + end as f64).abs() < i32::MAX.into());
        if !bias.iter().zip(ranges.iter().cycle()).all(fits) {
            return Ok(None);
        }
        let rests = bias.iter().zip(&steps).map(|(count, step)| (count - count.round_ties_even()) * step).collect();
        let bias = node.integers(Element::I32, bias.iter().map(|count| count.round_ties_even() as i32))?;
        Ok(Some(Integers { input, weights, bias, rests, steps }))
    }
}

/// The operands of an integer kernel.
struct Integers {
    input: ValueId,
    weights: ValueId,
    bias: ValueId,
    /// For each channel, the bias's rounding error, as a real number.
    rests: Vec<f64>,
    /// For each channel, the scale of the accumulator.
    steps: Vec<f64>,
}

/// Constant weights as int8 with one zero point, which is made 0 if the weights then still fit.
pub(in crate::onnx) fn centred_weights(composer: &mut Composer, scaled: &Scaled) -> Result<Option<ValueId>> {
    let Some(stored) = composer.graph().constant(scaled.stored).filter(|stored| stored.ty.element == Element::I8)
    else {
        return Ok(None);
    };
    if scaled.zero_points.iter().all(|&zero_point| zero_point == 0) {
        return composer.retype(scaled.stored, &TensorType::plain(Element::I8, stored.ty.shape)).map(Some);
    }
    let centred = Scaled { scales: vec![1.0; scaled.scales.len()], ..scaled.clone() }.dequantize(composer)?;
    let fits = |weight: f32| (-128.0..=127.0).contains(&weight);
    if composer.graph().constant(centred).is_some_and(|centred| centred.floats().all(fits)) {
        return composer.cast(centred, Element::I8).map(Some);
    }
    Ok(stored.ty.scale().map(|_| scaled.stored))
}

/// A constant bias in units of the accumulator's scale, if it leaves room for the sums in an int32.
fn bias_in_steps(composer: &Composer, bias: &Value, steps: &[f64]) -> Option<Vec<f64>> {
    let stored = composer.graph().constant(bias.held()?)?;
    let counts: Vec<f64> = match bias {
        Value::Scaled(scaled) => {
            let encodings = scaled.scales.iter().zip(&scaled.zero_points).cycle();
            let count = |((stored, (&scale, &zero_point)), &step): ((i64, (&f32, &i32)), &f64)| {
                // A bias usually has the accumulator's scale, rounded to float32.
                let ratio = if scale == step as f32 { 1.0 } else { f64::from(scale) / step };
                (stored - i64::from(zero_point)) as f64 * ratio
            };
            stored.words().zip(encodings).zip(steps).map(count).collect()
        }
        _ if stored.ty.element.is_float() => stored.floats().zip(steps).map(|(x, step)| f64::from(x) / step).collect(),
        _ => return None,
    };
    counts.iter().all(|count| count.abs() <= f64::from(1 << 30)).then_some(counts)
}
