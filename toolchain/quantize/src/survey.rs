//! A float graph as the quantizer sees it: the layers whose precision is open, and the webs between them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tinsmith_graph::{Element, Graph, Node, Op, Origin, ValueId};

use super::calibrate::observed;
use super::filter::RoundedWeights;
use super::forms::{Form, has_curve};
use super::host::node_runs;
use super::ranges::Ranges;
use super::settings::{Port, Settings};
use super::webs::{End, Partition, Web, is_link};
use super::{Error, Precision};

/// A node that has an integer form.
pub(super) struct Layer<'a> {
    pub node: &'a Node,
    /// The name of its result's statistics.
    pub name: String,
    /// How often it is likely to run in one run of the model.
    pub runs: f64,
    /// Its forms for int8 and for int16.
    forms: [Option<Form>; 2],
}

impl Layer<'_> {
    pub fn form(&self, element: Element) -> Option<&Form> {
        self.forms[usize::from(element == Element::I16)].as_ref()
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.form(Element::I8), Some(Form::Linear))
    }

    pub fn only_moves(&self) -> bool {
        self.form(Element::I8).is_some_and(Form::only_moves)
    }
}

/// How one layer is computed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Choice {
    pub precision: Precision,
    /// Without these, each weight is rounded to the nearest int8.
    pub weights: Option<Arc<RoundedWeights>>,
}

impl From<Precision> for Choice {
    fn from(precision: Precision) -> Self {
        Self { precision, weights: None }
    }
}

pub(super) struct Survey<'a> {
    pub graph: &'a Graph,
    pub ranges: Ranges<'a>,
    pub layers: Vec<Layer<'a>>,
    pub webs: Vec<Web>,
    pub ports: Vec<Port>,
    /// The origins that the user keeps in float.
    pub kept: HashSet<&'a Origin>,
    /// The position of each layer, by its result.
    layer_positions: HashMap<ValueId, usize>,
    /// The position of each value's web. Only those of float32 tensors mean anything.
    web_positions: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub fn new(graph: &'a Graph, ranges: Ranges<'a>, settings: &Settings) -> Result<Self, Error> {
        let mut names: HashMap<_, _> = observed(graph).into_iter().map(|tensor| (tensor.id, tensor.name)).collect();
        let nodes = node_runs(graph);
        let layer = |&(node, runs): &(&'a Node, f64)| {
            let forms = [Element::I8, Element::I16].map(|element| Form::of(graph, node, element));
            forms.iter().any(Option::is_some).then_some(())?;
            Some(Layer { node, name: names.remove(&node.outputs[0])?, runs, forms })
        };
        let layers = Vec::from_iter(nodes.iter().filter_map(layer));
        let partition = Partition::webs(graph);
        let web = |value: &tinsmith_graph::Value| Web { element_count: value.ty.element_count(), ..Web::default() };
        let mut survey = Self {
            graph,
            ranges,
            webs: graph.values.iter().map(web).collect(),
            ports: settings.find_ports(graph)?,
            kept: settings.find_kept(graph)?,
            layer_positions: layers.iter().enumerate().map(|(at, layer)| (layer.node.outputs[0], at)).collect(),
            web_positions: (0..graph.values.len()).map(|at| partition.root(ValueId(at)).0).collect(),
            layers,
        };
        survey.connect(&nodes);
        Ok(survey)
    }

    /// Lists each web's writers and readers.
    fn connect(&mut self, nodes: &[(&Node, f64)]) {
        for &(node, runs) in nodes {
            let [read, written] = [&node.inputs, &node.outputs].map(|ids| self.webs_of(ids));
            let end = self.layer_of(node).map_or(End::Fixed(Element::F32), End::Layer);
            if let Op::ReadState(_) = node.op {
                written.into_iter().for_each(|web| self.webs[web].is_state = true);
            } else if !is_link(node) {
                read.into_iter().for_each(|web| self.webs[web].readers.push((end, runs)));
                written.into_iter().for_each(|web| self.webs[web].writers.push(end));
            }
        }
        for port in self.ports.iter().filter(|port| self.graph[port.id].constant.is_none()) {
            let end = End::Fixed(Precision::of(port.element).operands());
            let web = &mut self.webs[self.web_positions[port.id.0]];
            if port.is_input { web.writers.push(end) } else { web.readers.push((end, 1.0)) }
        }
    }

    /// Leaves state and recurrent cells in float. Their errors build up over time, so only a trial can vouch for them.
    pub fn spare_recurrence(&mut self) {
        self.webs
            .iter_mut()
            .filter(|web| web.is_state)
            .for_each(|web| web.readers.push((End::Fixed(Element::F32), 0.0)));
        let is_cell =
            |layer: &&Layer| matches!(layer.form(Element::I8), Some(Form::Arithmetic)) && has_curve(layer.node);
        self.layers.iter().filter(is_cell).for_each(|layer| self.ranges.forget(layer.node.outputs[0]));
    }

    pub fn layer_of(&self, node: &Node) -> Option<usize> {
        self.layer_positions.get(node.outputs.first()?).copied()
    }

    pub fn web_of(&self, id: ValueId) -> &Web {
        &self.webs[self.web_positions[id.0]]
    }

    /// The positions of the webs of those values that are computed float32 tensors, each once.
    pub fn webs_of(&self, ids: &[ValueId]) -> Vec<usize> {
        let is_real =
            |id: &&ValueId| self.graph[**id].ty.element == Element::F32 && self.graph[**id].constant.is_none();
        let mut webs = Vec::from_iter(ids.iter().filter(is_real).map(|id| self.web_positions[id.0]));
        webs.sort_unstable();
        webs.dedup();
        webs
    }

    /// Whether a layer may be in integers at all.
    pub fn is_open(&self, layer: &Layer) -> bool {
        !self.kept.contains(&layer.node.origin) && !self.ranges.lacks_any_of(layer.node)
    }

    /// Whether these choices leave the model as it is.
    pub fn changes_nothing(&self, choices: &[Choice]) -> bool {
        choices.iter().all(|choice| choice.precision == Precision::Float)
            && self.ports.iter().all(|port| port.element == Element::F32)
    }
}
