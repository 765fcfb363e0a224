//! Calibration: runs the float network on samples, and collects statistics of each tensor.

use std::collections::HashMap;

use tinsmith_graph::{Element, Graph, Node, Op, Tensor, ValueId};
use tinsmith_optimize::channel_count;

use super::histogram::Histogram;
use super::{Runner, with_outputs};

/// All that quantizing needs to know of one tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// The tensor's origin, in the model's own terms. It is unique.
    pub name: String,
    /// The least and the greatest value, widened to include 0.
    pub extremes: [f32; 2],
    /// The range that an 8-bit encoding should cover.
    pub range: [f32; 2],
    /// If a convolution or a matrix product makes it, the mean of each channel of that layer's input.
    pub input_means: Vec<f32>,
}

/// A float32 tensor of the graph's body, other than a reshape of one.
pub(super) struct Observed {
    pub id: ValueId,
    pub name: String,
    /// The input of the convolution or matrix product that produces it, whose channel means are measured.
    pub averaged: Option<ValueId>,
}

/// The float32 inputs, and the float32 results of nodes other than reshapes. Each comes with its origin and its node.
pub(super) fn tensors(graph: &Graph) -> impl Iterator<Item = (ValueId, String, Option<&Node>)> {
    let inputs = graph.body.inputs.iter().enumerate().map(|(index, &id)| (id, format!("input {index}"), None));
    let nodes = graph.body.nodes.iter().filter(|node| node.op != Op::Reshape);
    let results = nodes.flat_map(|node| node.outputs.iter().map(move |&id| (id, node.origin.to_string(), Some(node))));
    inputs.chain(results).filter(|(id, ..)| graph[*id].ty.element == Element::F32)
}

/// The name of one of an origin's tensors, which count from 1.
pub(super) fn part_name(origin: &str, part: usize) -> String {
    if part == 1 { origin.to_owned() } else { format!("{origin}, part {part}") }
}

pub(super) fn observed(graph: &Graph) -> Vec<Observed> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let named = |(id, origin, node): (ValueId, String, Option<&Node>)| {
        let part = *counts.entry(origin.clone()).and_modify(|count| *count += 1).or_insert(1);
        let averaged = node.filter(|node| node.op.finish().is_some()).map(|node| node.inputs[0]);
        Observed { id, name: part_name(&origin, part), averaged }
    };
    tensors(graph).map(named).collect()
}

pub(super) fn measure<R: Runner>(graph: &Graph, runner: &R) -> Result<Vec<Statistics>, R::Error> {
    let observed = observed(graph);
    let mut histograms: Vec<Histogram> = observed.iter().map(|_| Histogram::new()).collect();
    let averaged: Vec<ValueId> = observed.iter().filter_map(|tensor| tensor.averaged).collect();
    let mut means: Vec<Means> = averaged.iter().map(|&id| Means::new(channel_count(graph, id))).collect();

    let outputs = observed.iter().map(|tensor| tensor.id).chain(averaged).collect();
    runner.run(&with_outputs(graph.clone(), outputs), &mut |tensors| {
        histograms.iter_mut().zip(tensors).for_each(|(histogram, tensor)| histogram.add(tensor));
        means.iter_mut().zip(&tensors[observed.len()..]).for_each(|(means, tensor)| means.add(tensor));
    })?;

    let mut means = means.into_iter();
    let statistics = |(Observed { name, averaged, .. }, histogram): (Observed, Histogram)| Statistics {
        name,
        extremes: histogram.extremes,
        range: histogram.best_range(),
        input_means: averaged.and_then(|_| means.next()).map_or(Vec::new(), Means::finish),
    };
    Ok(observed.into_iter().zip(histograms).map(statistics).collect())
}

/// Accumulates the mean of each channel, which is a position on the last axis.
struct Means {
    sums: Vec<f64>,
    count: usize,
}

impl Means {
    fn new(channels: usize) -> Self {
        Self { sums: vec![0.0; channels], count: 0 }
    }

    fn add(&mut self, tensor: &Tensor) {
        let channels = (0..self.sums.len()).cycle();
        tensor.floats().zip(channels).for_each(|(x, channel)| self.sums[channel] += f64::from(x));
        self.count += tensor.ty.element_count() / self.sums.len();
    }

    fn finish(self) -> Vec<f32> {
        let mean = |sum: &f64| if sum.is_finite() { (sum / self.count as f64) as f32 } else { 0.0 };
        self.sums.iter().map(mean).collect()
    }
}
