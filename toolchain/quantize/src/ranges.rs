//! Matches statistics to a graph's tensors, and turns them into encodings.

use std::collections::HashMap;

use tinsmith_graph::{Element, Graph, Node, Op, ValueId};
use tinsmith_optimize::channel_count;

use super::calibrate::{Observed, Statistics, observed};
use super::encoding::{Encoding, extremes};
use super::forms::Form;
use super::{Error, migrate};

/// An int16 range is widened by this factor, since 16 bits can spare one for values beyond those of the samples.
const INT16_HEADROOM: f32 = 2.0;

pub(super) struct Ranges<'a> {
    graph: &'a Graph,
    statistics: HashMap<ValueId, &'a Statistics>,
    /// The concatenation whose range each tensor shares. With one encoding for all its parts, a concatenation only
    /// copies.
    wholes: HashMap<ValueId, ValueId>,
}

impl<'a> Ranges<'a> {
    pub fn new(graph: &'a Graph, all: &'a [Statistics]) -> Result<Self, Error> {
        let by_name: HashMap<&str, &Statistics> = all.iter().map(|each| (each.name.as_str(), each)).collect();
        let mut statistics = HashMap::new();
        for Observed { id, name, averaged } in observed(graph) {
            let means = averaged.map_or(0, |input| channel_count(graph, input));
            let found = by_name.get(name.as_str()).filter(|found| found.input_means.len() == means);
            statistics.insert(id, *found.ok_or(Error::NoStatistics(name))?);
        }
        for node in graph.body.nodes.iter().filter(|node| node.op == Op::Reshape) {
            statistics.extend(statistics.get(&node.inputs[0]).map(|&same| (node.outputs[0], same)));
        }
        Ok(Self { graph, statistics, wholes: HashMap::new() })
    }

    /// Takes the statistics from a file of format 1. It may lack some tensors, but not an input.
    pub fn from_format_1(graph: &'a Graph, all: &'a [Statistics]) -> Result<Self, Error> {
        let statistics = migrate::matched(graph, all);
        let is_lacking = |id: &ValueId| graph.body.inputs.contains(id) && !statistics.contains_key(id);
        match observed(graph).into_iter().find(|tensor| is_lacking(&tensor.id)) {
            Some(input) => Err(Error::NoStatistics(input.name)),
            None => Ok(Self { graph, statistics, wholes: HashMap::new() }),
        }
    }

    /// Whether a node reads or writes a float32 tensor that has no statistics.
    pub fn lacks_any_of(&self, node: &Node) -> bool {
        let needs_range = |id: ValueId| self.graph[id].ty.element == Element::F32 && self.graph[id].constant.is_none();
        node.inputs.iter().chain(&node.outputs).any(|&id| needs_range(id) && !self.statistics.contains_key(&id))
    }

    /// Gives a concatenation's range to each part that nothing else reads.
    pub fn share(&mut self, forms: &[Form]) {
        let body = &self.graph.body;
        let is_private = |part: &ValueId| {
            !body.outputs.contains(part) && body.nodes.iter().filter(|node| node.inputs.contains(part)).count() == 1
        };
        for (node, form) in body.nodes.iter().zip(forms).rev() {
            let whole = match (&node.op, form) {
                (_, Form::Concat) => self.wholes.get(&node.outputs[0]).or(node.outputs.first()),
                (Op::Reshape | Op::Transpose(_), _) => self.wholes.get(&node.outputs[0]),
                _ => None,
            };
            if let Some(&whole) = whole {
                self.wholes.extend(node.inputs.iter().copied().filter(is_private).map(|part| (part, whole)));
            }
        }
    }

    /// The least and the greatest value of a float32 tensor that is not a constant.
    pub fn extremes(&self, id: ValueId) -> Option<[f32; 2]> {
        self.statistics.get(&id).map(|statistics| statistics.extremes)
    }

    pub fn input_means(&self, result: ValueId) -> &'a [f32] {
        &self.statistics[&result].input_means
    }

    /// The encoding for a float32 tensor, or `None` if the tensor has held an infinity or a NaN.
    pub fn encoding(&self, id: ValueId, element: Element) -> Option<Encoding> {
        if let Some(constant) = self.graph.constant(id) {
            return Encoding::covering(element, extremes([0.0; 2], constant.floats()));
        }
        let statistics = self.statistics.get(self.wholes.get(&id).unwrap_or(&id))?;
        let roomy = statistics.extremes.map(|end| end * INT16_HEADROOM);
        Encoding::covering(element, if element == Element::I8 { statistics.range } else { roomy })
    }
}
