//! Calibration: runs the float network on samples, and collects statistics of each tensor.

use std::collections::HashMap;

use tinsmith_graph::{Composite, Element, Graph, Node, Op, Tensor, ValueId};
use tinsmith_optimize::channel_count;

use super::encoding::{UNBOUNDED, extremes, reals};
use super::histogram::{Histogram, best_range, whole_range, with_headroom};
use super::trial::Bench;
use super::webs::{is_link, is_view};
use super::{Error, record};

/// All the elements of a softmax's row that matter too little to be in its range have at most this share together.
const NEGLIGIBLE_SHARE: f32 = 0.002;

/// A tensor drifts if hearing the samples again takes it beyond its range by this share of the range's width.
const DRIFT: f32 = 0.25;

/// The last hearing repeats one stretch of the samples this many times.
const REPEATS: usize = 8;

/// All that quantizing needs to know of one tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// The tensor's origin, in the model's own terms. It is unique.
    pub name: String,
    /// The least and the greatest value, widened to include 0. They are infinite if the tensor drifts.
    pub extremes: [f32; 2],
    /// The range that an 8-bit encoding should cover.
    pub range: [f32; 2],
    /// If a convolution or a matrix product makes it, the mean of each channel of that layer's input.
    pub input_means: Vec<f32>,
}

/// A float32 tensor that has statistics of its own.
pub(super) struct Observed {
    pub id: ValueId,
    pub name: String,
    /// The input of the convolution or matrix product that produces it, whose channel means are measured.
    pub averaged: Option<ValueId>,
    /// Whether it is inside a branch or a loop.
    pub is_nested: bool,
}

/// The body's float32 inputs, and the float32 results of its nodes other than reshapes. Each comes with its origin and
/// its node.
pub(super) fn tensors(graph: &Graph) -> impl Iterator<Item = (ValueId, String, Option<&Node>)> {
    let inputs = graph.body.inputs.iter().enumerate().map(|(index, &id)| (id, format!("input {index}"), None));
    let nodes = graph.body.nodes.iter().filter(|node| node.op != Op::Reshape);
    inputs.chain(nodes.flat_map(results)).filter(|(id, ..)| graph[*id].ty.element == Element::F32)
}

fn results(node: &Node) -> impl Iterator<Item = (ValueId, String, Option<&Node>)> {
    node.outputs.iter().map(move |&id| (id, node.origin.to_string(), Some(node)))
}

/// The name of one of an origin's tensors, which count from 1.
pub(super) fn part_name(origin: &str, part: usize) -> String {
    if part == 1 { origin.to_owned() } else { format!("{origin}, part {part}") }
}

pub(super) fn observed(graph: &Graph) -> Vec<Observed> {
    let regions = graph.body.nodes.iter().flat_map(|node| node.op.regions());
    let nested = regions.flat_map(|region| region.all_nodes()).filter(|node| !is_link(node)).flat_map(results);
    let nested = nested.filter(|(id, ..)| graph[*id].ty.element == Element::F32);
    let nested = nested.map(|(id, origin, node)| ((id, format!("{origin}, inside"), node), true));

    let mut counts: HashMap<String, usize> = HashMap::new();
    let named = |((id, origin, node), is_nested): ((ValueId, String, Option<&Node>), bool)| {
        let part = *counts.entry(origin.clone()).and_modify(|count| *count += 1).or_insert(1);
        let averaged = node.filter(|node| node.op.finish().is_some()).map(|node| node.inputs[0]);
        // A transpose has a place among its origin's parts, but the range of its operand.
        (!node.is_some_and(is_view)).then(|| Observed { id, name: part_name(&origin, part), averaged, is_nested })
    };
    tensors(graph).map(|tensor| (tensor, false)).chain(nested).filter_map(named).collect()
}

/// What calibration finds.
pub(super) struct Measured {
    /// The statistics of the samples that are not held out, and those of all.
    pub partial: Vec<Statistics>,
    pub complete: Vec<Statistics>,
    /// Those of all, with room in the ranges for more extreme samples.
    pub roomy: Vec<Statistics>,
    /// For the input of each convolution and matrix product, the greatest magnitude in each channel.
    pub peaks: HashMap<ValueId, Vec<f32>>,
}

/// Measures each tensor on the samples.
///
/// State may grow for as long as the device runs, as a counter does, and then no range would hold. So a model with state
/// hears the samples a second time, with no reset, to show which tensors drift. A sum of samples whose mean is 0 would
/// come back to where it started, so the model then hears one stretch of them over and over.
pub(super) fn measure(graph: &Graph, bench: &Bench) -> Result<Measured, Error> {
    let (observed, softmaxes) = (observed(graph), softmax_inputs(graph));
    let mut tallies = Vec::from_iter(observed.iter().map(|tensor| Tally::new(softmaxes.get(&tensor.id).copied())));
    let averaged = Vec::from_iter(observed.iter().filter_map(|tensor| tensor.averaged));
    let mut channels = Vec::from_iter(averaged.iter().map(|&id| Channels::new(channel_count(graph, id))));

    let ids = Vec::from_iter(observed.iter().map(|tensor| tensor.id).chain(averaged.iter().copied()));
    let (count, mut samples) = (bench.samples.len(), bench.samples.to_vec());
    if !graph.states.is_empty() {
        samples.extend_from_slice(bench.samples);
        samples.extend(most_biased(bench.samples, count.div_ceil(REPEATS)).iter().cycle().take(count).cloned());
    }
    let ended = record::each_value(graph, &ids, bench.host, &samples, &mut |sample, at, value| {
        match (at.checked_sub(observed.len()), bench.is_held_out.get(sample)) {
            (Some(input), Some(false)) => channels[input].add(value),
            (None, Some(&is_held_out)) => tallies[at].add(value, is_held_out),
            // The jump back to the first sample may stir the state, so it is given time to settle.
            (None, None) if sample >= count + count / 2 => tallies[at].add_later(value),
            _ => {}
        }
    });
    match ended {
        // A model may refuse to go on for so long, as when its cache is full.
        Err(Error::Sample { index, .. }) if index >= count => {}
        ended => ended?,
    }

    let statistics = |with_held_out: bool, is_roomy: bool| {
        let mut means = channels.iter().map(Channels::means);
        let of_tensor = |(tensor, tally): (&Observed, &Tally)| {
            let input_means = tensor.averaged.and_then(|_| means.next()).unwrap_or_default();
            let [extremes, range] = tally.ends(with_held_out)?;
            let range = if is_roomy && range != UNBOUNDED { with_headroom(&tally.histograms, range) } else { range };
            Some(Statistics { name: tensor.name.clone(), extremes, range, input_means })
        };
        observed.iter().zip(&tallies).filter_map(of_tensor).collect()
    };
    Ok(Measured {
        partial: statistics(false, false),
        complete: statistics(true, false),
        roomy: statistics(true, true),
        peaks: averaged.into_iter().zip(channels.into_iter().map(|each| each.peaks)).collect(),
    })
}

/// The stretch of `len` samples whose float inputs' mean is furthest from that of all.
fn most_biased(samples: &[Vec<Tensor>], len: usize) -> &[Vec<Tensor>] {
    let mean = |stretch: &[Vec<Tensor>]| {
        let mut means = Vec::new();
        for sample in stretch {
            let values = Vec::from_iter(sample.iter().filter(|input| input.ty.element.is_float()).flat_map(reals));
            means.resize(values.len(), 0.0);
            means.iter_mut().zip(values).for_each(|(mean, x)| *mean += f64::from(x) / stretch.len() as f64);
        }
        means
    };
    let overall = mean(samples);
    let bias = |stretch| mean(stretch).iter().zip(&overall).map(|(own, all)| (own - all).powi(2)).sum::<f64>();
    let stretches = samples.chunks_exact(len.max(1)).map(|stretch| (stretch, bias(stretch)));
    stretches.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(samples, |(stretch, _)| stretch)
}

/// The rows of a softmax's input.
#[derive(Clone, Copy)]
struct Rows {
    len: usize,
    /// The distance between the elements of a row.
    stride: usize,
    /// An element that is further than this below its row's maximum counts for nothing, as under a mask.
    reach: f32,
}

/// The tensors that nothing reads but a softmax along one axis.
fn softmax_inputs(graph: &Graph) -> HashMap<ValueId, Rows> {
    let (nodes, mut readers) = (graph.body.all_nodes(), HashMap::<ValueId, usize>::new());
    let regions = nodes.iter().flat_map(|node| node.op.regions()).chain([&graph.body]);
    let read = nodes.iter().flat_map(|node| &node.inputs).chain(regions.flat_map(|region| &region.outputs));
    read.for_each(|&id| *readers.entry(id).or_default() += 1);
    let reshapes = nodes.iter().filter(|node| node.op == Op::Reshape).map(|node| (node.outputs[0], node.inputs[0]));
    let reshapes = HashMap::<_, _>::from_iter(reshapes);
    let rows = |node: &&Node| {
        let Op::Composite(Composite::Softmax { axes, beta }) = &node.op else { return None };
        let (&[axis], shape) = (&axes[..], &graph[node.inputs[0]].ty.shape) else { return None };
        let (len, stride) = (shape[axis], shape[axis + 1..].iter().product());
        let chain = Vec::from_iter(std::iter::successors(Some(node.inputs[0]), |id| reshapes.get(id).copied()));
        let rows = Rows { len, stride, reach: (len as f32 / NEGLIGIBLE_SHARE).ln() / beta };
        (*beta > 0.0 && chain.iter().all(|id| readers[id] == 1)).then_some((chain[chain.len() - 1], rows))
    };
    nodes.iter().filter_map(rows).collect()
}

/// Accumulates a tensor's values.
struct Tally {
    /// Those of the samples that are not held out, and those of the rest.
    histograms: [Histogram; 2],
    /// The same. They are `None` until there has been a value.
    extremes: [Option<[f32; 2]>; 2],
    /// Those of the later hearings.
    later_extremes: [f32; 2],
    rows: Option<Rows>,
}

impl Tally {
    fn new(rows: Option<Rows>) -> Self {
        Self { histograms: [Histogram::new(), Histogram::new()], extremes: [None; 2], later_extremes: [0.0; 2], rows }
    }

    fn add(&mut self, value: &[f32], is_held_out: bool) {
        let (histogram, ends) =
            (&mut self.histograms[usize::from(is_held_out)], &mut self.extremes[usize::from(is_held_out)]);
        *ends = Some(extremes(ends.unwrap_or_default(), value.iter().copied()));
        let Some(Rows { len, stride, reach }) = self.rows else { return histogram.add(value.iter().copied()) };
        for start in (0..value.len()).step_by(len * stride).flat_map(|block| block..block + stride) {
            let row = value[start..].iter().copied().step_by(stride).take(len);
            let floor = row.clone().fold(f32::NEG_INFINITY, f32::max) - reach;
            histogram.add(row.map(|x| if x < floor { floor } else { x }));
        }
    }

    fn add_later(&mut self, value: &[f32]) {
        self.later_extremes = extremes(self.later_extremes, value.iter().copied());
    }

    /// The extremes and the range.
    fn ends(&self, with_held_out: bool) -> Option<[[f32; 2]; 2]> {
        let union =
            |groups: usize| self.extremes[..groups].iter().flatten().copied().reduce(|a, b| extremes(a, b.into_iter()));
        let (groups, [low, high], [later_low, later_high]) =
            (1 + usize::from(with_held_out), union(2)?, self.later_extremes);
        if (low - later_low).max(later_high - high) > DRIFT * (high - low) {
            return Some([UNBOUNDED; 2]);
        }
        // Clipping a softmax's input would level the very elements that decide it.
        let range = if self.rows.is_some() { whole_range } else { best_range };
        Some([union(groups)?, range(&self.histograms[..groups])])
    }
}

/// Accumulates the mean and the greatest magnitude of each channel, which is a position on the last axis.
struct Channels {
    sums: Vec<f64>,
    peaks: Vec<f32>,
    count: usize,
}

impl Channels {
    fn new(channels: usize) -> Self {
        Self { sums: vec![0.0; channels], peaks: vec![0.0; channels], count: 0 }
    }

    fn add(&mut self, value: &[f32]) {
        for pixel in value.chunks(self.sums.len()) {
            for ((sum, peak), &x) in self.sums.iter_mut().zip(&mut self.peaks).zip(pixel) {
                (*sum, *peak) = (*sum + f64::from(x), peak.max(x.abs()));
            }
            self.count += 1;
        }
    }

    fn means(&self) -> Vec<f32> {
        let mean = |sum: &f64| if sum.is_finite() { (sum / self.count.max(1) as f64) as f32 } else { 0.0 };
        self.sums.iter().map(mean).collect()
    }
}
