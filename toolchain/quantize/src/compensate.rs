//! Rounds a layer's weights one after another, and lets the later ones make up for the errors of the earlier ones.
//!
//! This is GPTQ (Frantar et al., 2022). With `L` the Cholesky factor of the inputs' covariance, an error `e` in the
//! weights adds a noise of `|Lᵀe|²`. `Lᵀ` is triangular, so each weight can be chosen to keep one more term small.

use std::sync::Arc;

use tinsmith_graph::{Conv, Graph, Node, Op};

use super::filter::{Filter, RoundedWeights};
use super::survey::Survey;
use super::trial::{Bench, is_taken};
use super::{Error, record};

/// Packing fewer weights than this saves less flash than unpacking them takes.
const LEAST_PACKED: usize = 1024;
/// The weights go into the file of ranges, so 8-bit ones are compensated only up to this count.
const MOST_SAVED: usize = 1 << 18;
/// The factorisation takes cubic time, so a deeper layer's weights are rounded independently.
const DEEPEST: usize = 1280;
/// The windows of one layer's covariance, and about the most multiplications that it may take.
const MOST_WINDOWS: f64 = 4096.0;
const MOST_WORK: f64 = 1.2e9;
/// Compensated 8-bit weights are used if they leave at most this share of the noise.
const BETTER: f64 = 0.8;
/// The shares of a channel's greatest weight that 4 bits may be made to span. Clipping a few gives the rest finer steps.
const SPANS: [f32; 7] = [1.0, 0.92, 0.84, 0.76, 0.68, 0.6, 0.5];

pub(super) struct Compensated {
    pub weights: Arc<RoundedWeights>,
    /// Its noise on held-out samples, as a share of what rounding to the nearest gives.
    pub error_share: f64,
}

/// Weights of 4 or 8 bits for those of these layers that gain by them, each with the layer's position.
pub(super) fn weights(
    survey: &Survey,
    bench: &Bench,
    layers: &[usize],
    bits: u32,
) -> Result<Vec<(usize, Compensated)>, Error> {
    let graph = survey.graph;
    let filter = |&at: &usize| {
        let node = survey.layers[at].node;
        let filter = Filter::of(graph, node).filter(|_| !matches!(node.op, Op::Conv(Conv { groups: 2.., .. })))?;
        let count = filter.weights.len();
        (if bits == 4 { count >= LEAST_PACKED } else { count <= MOST_SAVED && filter.depth() <= DEEPEST })
            .then_some((at, filter))
    };
    let filters = Vec::from_iter(layers.iter().filter_map(filter));
    if filters.is_empty() {
        return Ok(Vec::new());
    }
    let collect = |(at, filter): &(usize, Filter)| {
        let (layer, depth) = (&survey.layers[*at], filter.depth());
        let each_run = graph[layer.node.outputs[0]].ty.element_count() / filter.biases.len();
        let wanted = if depth > DEEPEST { 0.0 } else { MOST_WINDOWS.min(MOST_WORK / (depth * depth) as f64) };
        let share = wanted / (layer.runs.max(1.0) * (each_run * bench.samples.len()) as f64);
        Windows { node: layer.node, share, seen: 0, groups: Default::default() }
    };
    let mut all = Vec::from_iter(filters.iter().map(collect));
    let inputs = Vec::from_iter(all.iter().map(|windows| windows.node.inputs[0]));
    record::each_value(graph, &inputs, bench.host, bench.samples, &mut |sample, at, value| {
        all[at].add(graph, value, bench.is_held_out[sample]);
    })?;
    let rounded = filters.iter().zip(all).map(|((at, filter), windows)| (*at, round(filter, windows.groups, bits)));
    Ok(rounded.filter(|(_, rounded)| bits == 4 || rounded.error_share <= BETTER).collect())
}

/// An even selection of the inputs that a layer's weights are multiplied by.
struct Windows<'a> {
    node: &'a Node,
    share: f64,
    seen: usize,
    /// Those from the samples that the ranges see, and those from the held-out ones.
    groups: [Vec<Vec<f32>>; 2],
}

impl Windows<'_> {
    fn add(&mut self, graph: &Graph, input: &[f32], is_held_out: bool) {
        let [from, to] = [self.node.inputs[0], self.node.outputs[0]].map(|id| &graph[id].ty.shape);
        let channels = from[from.len() - 1];
        let count = to[..to.len() - 1].iter().product();
        for at in (0..count).filter(|at| is_taken(self.seen + at, self.share)) {
            let mut numbers = Vec::new();
            match &self.node.op {
                Op::Conv(Conv { window, .. }) => {
                    let (image, y, x) = (at / to[2] / to[1], at / to[2] % to[1], at % to[2]);
                    for tap in 0..window.rows.size * window.columns.size {
                        let row = window.rows.source(y, tap / window.columns.size, from[1]);
                        let column = window.columns.source(x, tap % window.columns.size, from[2]);
                        let pixel = row.zip(column).map(|(row, column)| (image * from[1] + row) * from[2] + column);
                        numbers.extend(pixel.map_or(&[][..], |pixel| &input[pixel * channels..][..channels]));
                        numbers.resize((tap + 1) * channels, 0.0);
                    }
                }
                _ => numbers.extend(&input[at * channels..][..channels]),
            }
            if numbers.iter().all(|number: &f32| number.is_finite()) {
                self.groups[usize::from(is_held_out)].push(numbers);
            }
        }
        self.seen += count;
    }
}

fn round(filter: &Filter, [mut seen, mut held_out]: [Vec<Vec<f32>>; 2], bits: u32) -> Compensated {
    // The bias makes up for the error at the mean.
    let depth = filter.depth();
    let mean = |at: usize| seen.iter().map(|window| f64::from(window[at])).sum::<f64>() / seen.len().max(1) as f64;
    let means = Vec::from_iter((0..depth).map(mean));
    for window in seen.iter_mut().chain(&mut held_out) {
        window.iter_mut().zip(&means).for_each(|(x, &mean)| *x -= mean as f32);
    }
    let [nearest, compensated] = [&[][..], &seen].map(|windows| Factor::new(windows, depth).round_all(filter, bits));
    let noise = |rounded: &RoundedWeights| -> f64 {
        let channels = filter.weights.chunks(depth).zip(rounded.steps.chunks(depth)).zip(&rounded.scales);
        let of_channel = |((weights, steps), scale): ((&[f32], &[i8]), &f32)| {
            let errors =
                Vec::from_iter(weights.iter().zip(steps).map(|(weight, &steps)| weight - f32::from(steps) * scale));
            held_out.iter().map(|window| dot(&errors, window).powi(2)).sum::<f64>()
        };
        channels.map(of_channel).sum()
    };
    let error_share = noise(&compensated) / noise(&nearest);
    let (weights, error_share) = if error_share < 1.0 { (compensated, error_share) } else { (nearest, 1.0) };
    Compensated { weights: Arc::new(weights), error_share }
}

fn dot<T: Copy + Into<f64>>(a: &[T], b: &[T]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum()
}

/// The Cholesky factor of a covariance.
struct Factor {
    /// The inputs, by rising variance. The last is rounded first, when the most others can still make up for it.
    order: Vec<usize>,
    /// The rows of the lower triangle, each up to the diagonal. Without any, the inputs are taken to be independent.
    rows: Vec<Vec<f64>>,
}

impl Factor {
    fn new(windows: &[Vec<f32>], depth: usize) -> Self {
        let columns = Vec::from_iter((0..depth).map(|at| Vec::from_iter(windows.iter().map(|window| window[at]))));
        let variances = Vec::from_iter(columns.iter().map(|column| dot(column, column)));
        let (mut order, usual) = (Vec::from_iter(0..depth), variances.iter().sum::<f64>() / depth as f64);
        order.sort_by(|&a, &b| variances[a].total_cmp(&variances[b]));
        // Damping keeps the matrix positive, and trusts few windows less.
        let damping = 0.01 + 0.1 * depth as f64 / windows.len() as f64;
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for &input in order.iter().filter(|_| usual > 0.0) {
            let mut row = Vec::new();
            for (at, earlier) in rows.iter().enumerate() {
                row.push((dot(&columns[input], &columns[order[at]]) - dot(&row, earlier)) / earlier[at]);
            }
            row.push((variances[input] * (1.0 + damping) + 1e-4 * usual - dot(&row, &row)).sqrt());
            rows.push(row);
        }
        Self { order, rows }
    }

    fn round_all(&self, filter: &Filter, bits: u32) -> RoundedWeights {
        let (spans, limits) = if bits == 4 { (&SPANS[..], [-8.0, 7.0]) } else { (&SPANS[..1], [-127.0, 127.0]) };
        let mut all = RoundedWeights { bits, scales: Vec::new(), steps: Vec::new() };
        for weights in filter.weights.chunks(filter.depth()) {
            let largest = weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
            let scales = spans.iter().map(|span| (span * largest / limits[1] as f32).max(f32::MIN_POSITIVE));
            let tries = scales.map(|scale| (scale, self.round(weights, scale.into(), limits)));
            let (scale, (_, steps)) = tries.min_by(|a, b| a.1.0.total_cmp(&b.1.0)).expect("there is a span");
            all.scales.push(scale);
            all.steps.extend(steps);
        }
        all
    }

    /// Rounds one channel's weights. Returns the noise that they add, and the steps.
    fn round(&self, weights: &[f32], scale: f64, [least, most]: [f64; 2]) -> (f64, Vec<i8>) {
        let (mut carried, mut steps, mut noise) = (vec![0.0; weights.len()], vec![0; weights.len()], 0.0);
        for (at, &input) in self.order.iter().enumerate().rev() {
            let (diagonal, row) = self.rows.get(at).and_then(|row| row.split_last()).unwrap_or((&1.0, &[]));
            let weight = f64::from(weights[input]);
            let rounded = ((weight + carried[at] / diagonal) / scale).round().clamp(least, most);
            let error = weight - rounded * scale;
            noise += (diagonal * error + carried[at]).powi(2);
            carried.iter_mut().zip(row).for_each(|(sum, factor)| *sum += factor * error);
            steps[input] = rounded as i8;
        }
        (noise, steps)
    }
}
