//! Quantizes the constants of a convolution or a matrix product.

use tinsmith_graph::{
    Axis, Conv, Element, Finish, Graph, Node, Op, Quantization, Rescale, Rounding, Tensor, TensorType,
};
use tinsmith_reference::scales;

use super::encoding::{Encoding, extremes};

const LARGEST_WEIGHT: f32 = 127.0;

/// The largest quantized bias is a quarter of int32's range. Even in an int64, a much larger one might need a
/// multiplier that is too small to represent.
const LARGEST_BIAS: f32 = (1 << 29) as f32;

pub(super) struct Linear {
    pub op: Op,
    pub weights: Tensor,
    pub bias: Tensor,
    pub output: Encoding,
}

/// `input_means` has the mean of each of the input's channels.
pub(super) fn quantize(
    graph: &Graph,
    node: &Node,
    input: Encoding,
    output: Encoding,
    input_means: &[f32],
) -> Option<Linear> {
    let &Finish::Float { min, max } = node.op.finish()? else { return None };
    let (weights, bias) = (graph.constant(node.inputs[1])?, graph.constant(node.inputs[2])?);
    let (reals, channels) = (real_weights(&weights), weights.ty.shape[0]);
    reals.iter().copied().chain(bias.floats()).all(f32::is_finite).then_some(())?;
    // If a filter's absolute weights sum to at most `largest_sum`, its products fill at most a quarter of the
    // accumulator.
    let (accumulator, rounding, largest_sum) = match input.element {
        Element::I8 => (Element::I32, Rounding::Twice, 2_f32.powi(21)),
        _ => (Element::I64, Rounding::Wide, 2_f32.powi(30)),
    };

    let means = Means::new(graph, node, input_means);
    let (mut scales, mut stored, mut biases) = (Vec::new(), Vec::new(), Vec::new());
    for (channel, (filter, bias)) in reals.chunks(reals.len() / channels).zip(bias.floats()).enumerate() {
        let [low, high] = extremes([0.0; 2], filter.iter().copied());
        let sum: f32 = filter.iter().map(|weight| weight.abs()).sum();
        let least = [high.max(-low) / LARGEST_WEIGHT, sum / largest_sum, bias.abs() / input.scale / LARGEST_BIAS];
        let scale = least.into_iter().fold(f32::MIN_POSITIVE, f32::max);
        let rounded = filter.iter().map(|weight| (weight / scale).round());
        // Bias correction: rounding the weights shifts the mean of the sum, so the shift is subtracted from the bias.
        let errors = rounded.clone().zip(filter).map(|(steps, weight)| f64::from(steps * scale - weight));
        let shift: f64 = errors.zip(means.of_filter(channel)).map(|(error, mean)| error * mean).sum();
        biases.push(((f64::from(bias) - shift) / (f64::from(input.scale) * f64::from(scale))).round() as i64);
        stored.extend(rounded.map(|steps| steps as i8));
        scales.push(scale);
    }

    // An output scale finer than the accumulator's adds no precision, and could overflow.
    let output =
        Encoding { scale: scales.iter().fold(output.scale, |least, scale| least.max(scale * input.scale)), ..output };
    let multipliers = scales.iter().map(|&scale| scales::product(input.scale, scale, output.scale));
    let rescale =
        Rescale { multipliers: multipliers.collect::<Option<_>>()?, rounding, clamp: output.clamp([min, max]) };
    let mut op = node.op.clone();
    *op.finish_mut()? = Finish::Rescale(rescale);
    let quantization = Some(Quantization::PerAxis { axis: 0, scales });
    let weights =
        Tensor::from_integers(TensorType { element: Element::I8, shape: weights.ty.shape, quantization }, stored);
    Some(Linear {
        op,
        weights,
        bias: Tensor::from_integers(TensorType::plain(accumulator, [channels]), biases),
        output,
    })
}

fn real_weights(weights: &Tensor) -> Vec<f32> {
    let Some(Quantization::PerAxis { scales, .. }) = &weights.ty.quantization else {
        return weights.floats().collect();
    };
    let depth = weights.ty.element_count() / scales.len();
    weights.integers().enumerate().map(|(at, weight)| weight as f32 * scales[at / depth]).collect()
}

/// The mean of what each weight is multiplied by.
struct Means<'a> {
    channels: &'a [f32],
    /// For each tap, the fraction of the outputs for which it is not in the padding.
    taps: Vec<f64>,
    filters_per_group: usize,
    depth: usize,
}

impl<'a> Means<'a> {
    fn new(graph: &Graph, node: &Node, channels: &'a [f32]) -> Self {
        let [input, weights] = [0, 1].map(|operand| &graph[node.inputs[operand]].ty.shape);
        let Op::Conv(Conv { window, groups, .. }) = &node.op else {
            return Self { channels, taps: vec![1.0], filters_per_group: weights[0], depth: weights[1] };
        };
        let shares = |axis: Axis, len: usize| {
            let outputs = axis.output_len(len);
            let inside = move |tap| (0..outputs).filter_map(|output| axis.source(output, tap, len)).count();
            (0..axis.size).map(move |tap| inside(tap) as f64 / outputs as f64)
        };
        let taps = shares(window.rows, input[1])
            .flat_map(|row| shares(window.columns, input[2]).map(move |column| row * column));
        Self { channels, taps: taps.collect(), filters_per_group: weights[0] / groups, depth: weights[3] }
    }

    fn of_filter(&self, filter: usize) -> impl Iterator<Item = f64> {
        let group = &self.channels[filter / self.filters_per_group * self.depth..][..self.depth];
        self.taps.iter().flat_map(move |share| group.iter().map(move |&mean| share * f64::from(mean)))
    }
}
