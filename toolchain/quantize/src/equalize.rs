//! Evens out the channels of a tensor between two layers, so that one scale suits them all.
//!
//! The layer that writes a channel divides it by a power of two, and those that read it multiply their weights by the
//! same. No float result changes. Between convolutions this is cross-layer equalisation, and after a normalisation it is
//! SmoothQuant.

use std::collections::HashMap;

use tinsmith_graph::{Composite, Element, Finish, Graph, Node, Op, Tensor, ValueId};
use tinsmith_optimize::channel_count;

use super::Error;
use super::calibrate::observed;
use super::encoding::reals;
use super::filter::is_depthwise;

/// The limit on the magnitude of an exponent.
const LARGEST_SHIFT: i32 = 8;

/// The exponent of two that each channel of a tensor is divided by.
#[derive(Clone, Debug, PartialEq)]
pub struct Shifts {
    /// The name of the tensor's statistics.
    pub name: String,
    pub exponents: Vec<i32>,
}

/// A tensor that can be equalised. The nodes are given by their positions in the body.
struct Junction {
    name: String,
    writer: usize,
    readers: Vec<usize>,
}

/// The shifts that even out each tensor with unlike channels. `peaks` has the channels' greatest magnitudes for the
/// input of each product.
pub(super) fn shifts(graph: &Graph, peaks: &HashMap<ValueId, Vec<f32>>) -> Vec<Shifts> {
    let of_junction = |Junction { name, readers, .. }: Junction| {
        let readers = Vec::from_iter(readers.into_iter().map(|at| &graph.body.nodes[at]));
        let peaks = &peaks[&readers[0].inputs[0]];
        // Each output channel has a scale of its own, so a weight counts by its share of that channel's greatest.
        let mut shares = vec![0.0_f32; peaks.len()];
        for reader in &readers {
            let weights = reals(&graph.constant(reader.inputs[1])?);
            let rows = weights.chunks(reader.op.depth(&graph[reader.inputs[1]].ty));
            let own = rows.flat_map(|row| {
                let largest = row.iter().fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs()));
                row.iter().map(move |weight| weight.abs() / largest)
            });
            own.zip(input_channels(graph, reader)).for_each(|(share, at)| shares[at] = shares[at].max(share));
        }
        // The unevenness is split between the activations and the weights, unless it costs the weights nothing.
        let split = if readers.iter().all(|reader| is_depthwise(graph, reader)) { 1.0 } else { 0.5 };
        let highest = peaks.iter().copied().fold(0.0, f32::max);
        let exponent = |(peak, share): (&f32, f32)| match split * (peak / highest).log2() - (1.0 - split) * share.log2()
        {
            exponent if exponent.is_finite() => (exponent.round() as i32).clamp(-LARGEST_SHIFT, LARGEST_SHIFT),
            _ => 0,
        };
        let exponents = Vec::from_iter(peaks.iter().zip(shares).map(exponent));
        (exponents.iter().max()? - exponents.iter().min()? > 1).then_some(Shifts { name, exponents })
    };
    junctions(graph).into_iter().filter_map(of_junction).collect()
}

/// The same graph with other constants. Every tensor keeps its id.
pub(super) fn apply(graph: &Graph, all: &[Shifts]) -> Result<Graph, Error> {
    let (junctions, mut graph) = (junctions(graph), graph.clone());
    for Shifts { name, exponents } in all {
        let fits = |junction: &&Junction| {
            junction.name == *name
                && channel_count(&graph, graph.body.nodes[junction.writer].outputs[0]) == exponents.len()
                && exponents.iter().all(|exponent| (-LARGEST_SHIFT..=LARGEST_SHIFT).contains(exponent))
        };
        let junction = junctions.iter().find(fits).ok_or_else(|| Error::Misfit(format!("the shifts of {name}")))?;
        for operand in 1..graph.body.nodes[junction.writer].inputs.len() {
            let each = graph[graph.body.nodes[junction.writer].inputs[operand]].ty.element_count() / exponents.len();
            shift(&mut graph, junction.writer, operand, exponents.iter().flat_map(|exponent| vec![-exponent; each]));
        }
        for &reader in &junction.readers {
            let channels = Vec::from_iter(input_channels(&graph, &graph.body.nodes[reader]));
            shift(&mut graph, reader, 1, channels.into_iter().map(|channel| exponents[channel]));
        }
    }
    Ok(graph)
}

/// Multiplies each element of a node's constant operand by a power of two.
fn shift(graph: &mut Graph, node: usize, operand: usize, exponents: impl Iterator<Item = i32>) {
    let old = graph.constant(graph.body.nodes[node].inputs[operand]).expect("a junction has constants");
    let new = reals(&old).into_iter().zip(exponents).map(|(number, exponent)| number * 2_f32.powi(exponent));
    graph.body.nodes[node].inputs[operand] = graph.add_constant(Tensor::from_floats(old.ty, new));
}

/// The input channel that each of a product's weights is multiplied by.
fn input_channels(graph: &Graph, node: &Node) -> impl Iterator<Item = usize> + use<> {
    let (count, width) = (graph[node.inputs[1]].ty.element_count(), channel_count(graph, node.inputs[1]));
    let each_group = count / (channel_count(graph, node.inputs[0]) / width);
    (0..count).map(move |at| at / each_group * width + at % width)
}

fn junctions(graph: &Graph) -> Vec<Junction> {
    let (nodes, mut readers) = (&graph.body.nodes, HashMap::<ValueId, Vec<usize>>::new());
    for (at, node) in nodes.iter().enumerate() {
        node.inputs.iter().for_each(|&id| readers.entry(id).or_default().push(at));
    }
    let has_constants = |node: &Node| {
        node.inputs[1..].iter().all(|&id| graph[id].constant.is_some() && graph[id].ty.element == Element::F32)
    };
    let is_product = |node: &Node| node.op.finish().is_some() && !graph.packs_weights(node) && has_constants(node);
    let mut names: HashMap<_, _> = observed(graph).into_iter().map(|tensor| (tensor.id, tensor.name)).collect();
    let junction = |(writer, node): (usize, &Node)| {
        let channels = channel_count(graph, *node.outputs.first()?);
        let is_by_channel = |&id: &ValueId| [graph[id].ty.element_count(), channel_count(graph, id)] == [channels; 2];
        let commutes = match (&node.op, node.op.finish()) {
            (Op::Composite(Composite::Normalize { has_gain: true, .. }), _) => {
                has_constants(node) && node.inputs[1..].iter().all(is_by_channel)
            }
            (_, Some(&Finish::Float { min, max })) => {
                is_product(node) && [0.0, f32::NEG_INFINITY].contains(&min) && max == f32::INFINITY
            }
            _ => false,
        };
        let (mut pending, mut products) = (commutes.then(|| vec![node.outputs[0]])?, Vec::new());
        while let Some(id) = pending.pop() {
            (channel_count(graph, id) == channels && !graph.body.outputs.contains(&id)).then_some(())?;
            for &reader in readers.get(&id)? {
                match &nodes[reader] {
                    Node { op: Op::Reshape, outputs, .. } => pending.push(outputs[0]),
                    other => products.push(is_product(other).then_some(reader)?),
                }
            }
        }
        Some(Junction { name: names.remove(&node.outputs[0])?, writer, readers: products })
    };
    nodes.iter().enumerate().filter_map(junction).collect()
}
