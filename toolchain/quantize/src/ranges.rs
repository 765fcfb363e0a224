//! Matches statistics to a graph's tensors, and turns them into encodings.

use std::collections::HashMap;

use tinsmith_graph::{Element, Graph, Node, ValueId};
use tinsmith_optimize::channel_count;

use super::calibrate::{Observed, Statistics, observed};
use super::encoding::{Encoding, extremes, reals};
use super::webs::{Partition, links};
use super::{Error, migrate};

/// An int16 range is widened by this factor, since 16 bits can spare one for values beyond those of the samples.
const INT16_HEADROOM: f32 = 2.0;

/// Two ranges are alike if one that covers both is at most this many times as wide as either.
const ALIKE: f32 = 1.25;

/// What the tensors that share an encoding have held.
#[derive(Clone, Copy)]
struct Span {
    range: [f32; 2],
    extremes: [f32; 2],
}

impl Span {
    fn union(self, other: Self) -> Self {
        Self {
            range: extremes(self.range, other.range.into_iter()),
            extremes: extremes(self.extremes, other.extremes.into_iter()),
        }
    }

    fn width(self) -> f32 {
        self.range[1] - self.range[0]
    }

    fn of_constant(graph: &Graph, id: ValueId) -> Option<Self> {
        let ends = extremes([0.0; 2], reals(&graph.constant(id)?).into_iter());
        Some(Self { range: ends, extremes: ends })
    }
}

#[derive(Clone)]
pub(super) struct Ranges<'a> {
    graph: &'a Graph,
    statistics: HashMap<ValueId, &'a Statistics>,
    /// The sets of tensors that share an encoding. `spans` has each one's range, by its root.
    sharers: Partition,
    spans: HashMap<ValueId, Span>,
}

impl<'a> Ranges<'a> {
    /// The statistics may lack a tensor inside a branch or a loop, which the samples may never have reached.
    pub fn new(graph: &'a Graph, all: &'a [Statistics]) -> Result<Self, Error> {
        let by_name: HashMap<&str, &Statistics> = all.iter().map(|each| (each.name.as_str(), each)).collect();
        let mut statistics = HashMap::new();
        for Observed { id, name, averaged, is_nested } in observed(graph) {
            let means = averaged.map_or(0, |input| channel_count(graph, input));
            match by_name.get(name.as_str()).filter(|found| found.input_means.len() == means) {
                Some(&found) => statistics.extend([(id, found)]),
                None if is_nested => {}
                None => return Err(Error::NoStatistics(name)),
            }
        }
        Ok(Self::of(graph, statistics))
    }

    /// Takes the statistics from a file of format 1. It may lack some tensors, but not an input.
    pub fn from_format_1(graph: &'a Graph, all: &'a [Statistics]) -> Result<Self, Error> {
        let statistics = migrate::matched(graph, all);
        let is_lacking = |id: &ValueId| graph.body.inputs.contains(id) && !statistics.contains_key(id);
        match observed(graph).into_iter().find(|tensor| is_lacking(&tensor.id)) {
            Some(input) => Err(Error::NoStatistics(input.name)),
            None => Ok(Self::of(graph, statistics)),
        }
    }

    fn of(graph: &'a Graph, statistics: HashMap<ValueId, &'a Statistics>) -> Self {
        let (sharers, mut spans) = (Partition::webs(graph), HashMap::<ValueId, Span>::new());
        for (&id, &&Statistics { range, extremes, .. }) in &statistics {
            let own = Span { range, extremes };
            spans.entry(sharers.root(id)).and_modify(|span| *span = span.union(own)).or_insert(own);
        }
        // A web also holds the constants that a loop starts from, or that a branch gives.
        for link in links(graph) {
            let variable = link.iter().find(|&&id| graph[id].constant.is_none());
            if let Some(span) = variable.and_then(|&id| spans.get_mut(&sharers.root(id))) {
                *span = link.iter().filter_map(|&id| Span::of_constant(graph, id)).fold(*span, Span::union);
            }
        }
        Self { graph, statistics, sharers, spans }
    }

    fn span(&self, id: ValueId) -> Option<Span> {
        Span::of_constant(self.graph, id).or_else(|| self.spans.get(&self.sharers.root(id)).copied())
    }

    /// Whether a node's result was not measured, or it reads a float32 tensor that has no range.
    pub fn lacks_any_of(&self, node: &Node) -> bool {
        let is_real =
            |id: &&ValueId| self.graph[**id].ty.element == Element::F32 && self.graph[**id].constant.is_none();
        node.outputs.iter().filter(is_real).any(|id| !self.statistics.contains_key(id))
            || node.inputs.iter().filter(is_real).any(|&id| self.span(id).is_none())
    }

    /// Takes a layer's result to be unmeasured. Its readers keep its range.
    pub fn forget(&mut self, id: ValueId) {
        self.statistics.remove(&id);
    }

    /// Gives two tensors one encoding, so that a copy from one to the other needs no arithmetic. Unless that is
    /// `forced`, their ranges must be alike.
    pub fn share(&mut self, pair: [ValueId; 2], forced: bool) {
        let [Some(a), Some(b)] = pair.map(|id| self.spans.get(&self.sharers.root(id)).copied()) else { return };
        let both = a.union(b);
        if forced || both.width() <= ALIKE * a.width().min(b.width()) {
            self.sharers.join(pair[0], pair[1]);
            self.spans.insert(self.sharers.root(pair[0]), both);
        }
    }

    /// The least and the greatest value of a float32 tensor that is not a constant.
    pub fn extremes(&self, id: ValueId) -> Option<[f32; 2]> {
        self.spans.get(&self.sharers.root(id)).map(|span| span.extremes)
    }

    pub fn input_means(&self, result: ValueId) -> Option<&'a [f32]> {
        self.statistics.get(&result).map(|statistics| &statistics.input_means[..])
    }

    /// The encoding for a float32 tensor, or `None` if the tensor has held an infinity or a NaN.
    pub fn encoding(&self, id: ValueId, element: Element) -> Option<Encoding> {
        let Span { range, extremes } = self.span(id)?;
        let needs_room = element == Element::I16 && self.graph[id].constant.is_none();
        Encoding::covering(element, if needs_room { extremes.map(|end| end * INT16_HEADROOM) } else { range })
    }
}
