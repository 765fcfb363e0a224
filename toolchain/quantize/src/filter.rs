//! The constants of a float convolution or matrix product, and how they are rounded.

use tinsmith_graph::{Axis, Conv, Element, Finish, Graph, Node, Op, Quantization, Tensor, TensorType};

use super::encoding::{extremes, reals};

const LARGEST_WEIGHT: f32 = 127.0;

/// The largest quantized bias is a quarter of int32's range. Even in an int64, a much larger one might need a
/// multiplier that is too small to represent.
const LARGEST_BIAS: f32 = (1 << 29) as f32;

/// Weights that were rounded with the help of the samples, and so must be saved with the ranges.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundedWeights {
    /// 4 or 8.
    pub bits: u32,
    /// There is one for each output channel.
    pub scales: Vec<f32>,
    pub steps: Vec<i8>,
}

pub(super) struct Filter<'a> {
    graph: &'a Graph,
    node: &'a Node,
    /// The output channels' weights, one channel after another.
    pub weights: Vec<f32>,
    pub biases: Vec<f32>,
    pub bounds: [f32; 2],
}

/// A filter whose weights are integers.
pub(super) struct Rounded {
    pub weights: Tensor,
    pub scales: Vec<f32>,
    /// The real biases, corrected for the shift that rounding the weights causes in each channel's mean.
    pub biases: Vec<f64>,
}

/// Whether a node is a convolution with a group for each input channel.
pub(super) fn is_depthwise(graph: &Graph, node: &Node) -> bool {
    matches!(&node.op, Op::Conv(conv) if conv.groups > 1 && graph[node.inputs[1]].ty.shape[3] == 1)
}

impl<'a> Filter<'a> {
    /// Returns `None` unless the node's weights are one finite constant.
    pub fn of(graph: &'a Graph, node: &'a Node) -> Option<Self> {
        let &Finish::Float { min, max } = node.op.finish().filter(|_| !graph.packs_weights(node))? else { return None };
        let (weights, biases) =
            (real_weights(&graph.constant(node.inputs[1])?), reals(&graph.constant(node.inputs[2])?));
        let is_finite = weights.iter().chain(&biases).all(|number| number.is_finite());
        is_finite.then_some(Self { graph, node, weights, biases, bounds: [min, max] })
    }

    /// The number of weights of each output channel.
    pub fn depth(&self) -> usize {
        self.weights.len() / self.biases.len()
    }

    /// Rounds each weight to the nearest int8, unless `given` has them. `input_scale` is that of the input if the
    /// biases are to be integers, and `input_means` has the mean of each of the input's channels.
    pub fn round(&self, given: Option<&RoundedWeights>, input_scale: Option<f32>, input_means: &[f32]) -> Rounded {
        // If a channel's absolute weights sum to at most this, its int8 products fill a quarter of the accumulator.
        const LARGEST_SUM: f32 = (1 << 21) as f32;
        let (means, depth) = (Means::new(self.graph, self.node, input_means), self.depth());
        let (mut scales, mut stored, mut biases) = (Vec::new(), Vec::<i8>::new(), Vec::new());
        for (channel, (weights, &bias)) in self.weights.chunks(depth).zip(&self.biases).enumerate() {
            let sum: f32 = weights.iter().map(|weight| weight.abs()).sum();
            let for_bias = input_scale.map_or(0.0, |scale| bias.abs() / scale / LARGEST_BIAS);
            let least = (sum / LARGEST_SUM).max(for_bias).max(f32::MIN_POSITIVE);
            let scale = match given {
                Some(given) if given.scales[channel] >= least => {
                    stored.extend(&given.steps[channel * depth..][..depth]);
                    given.scales[channel]
                }
                _ => {
                    let [low, high] = extremes([0.0; 2], weights.iter().copied());
                    let largest = given.map_or(LARGEST_WEIGHT, |given| ((1 << (given.bits - 1)) - 1) as f32);
                    let scale = least.max(high.max(-low) / largest);
                    stored.extend(weights.iter().map(|weight| (weight / scale).round() as i8));
                    scale
                }
            };
            let rounded = stored[channel * depth..].iter().map(|&steps| f32::from(steps) * scale);
            let errors = rounded.zip(weights).map(|(rounded, weight)| f64::from(rounded - weight));
            let shift: f64 = errors.zip(means.of_filter(channel)).map(|(error, mean)| error * mean).sum();
            biases.push(f64::from(bias) - shift);
            scales.push(scale);
        }
        let (shape, quantization) = (
            self.graph[self.node.inputs[1]].ty.shape.clone(),
            Some(Quantization::PerAxis { axis: 0, scales: scales.clone() }),
        );
        let data = stored.into_iter().map(i8::cast_unsigned).collect();
        Rounded {
            weights: Tensor { ty: TensorType { element: Element::I8, shape, quantization }, data },
            scales,
            biases,
        }
    }
}

fn real_weights(weights: &Tensor) -> Vec<f32> {
    let Some(Quantization::PerAxis { scales, .. }) = &weights.ty.quantization else { return reals(weights) };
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
