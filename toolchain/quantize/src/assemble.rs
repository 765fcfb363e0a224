//! Builds the whole quantized graph from a choice for each layer.

use tinsmith_graph::{Element, Graph, Node, Op, Region, TensorType, ValueId};

use super::convert::Converter;
use super::encoding::Encoding;
use super::forms::Form;
use super::ranges::Ranges;
use super::settings::Port;
use super::signal::Watched;
use super::survey::{Choice, Survey};
use super::webs::is_view;
use super::{Error, Precision, with_outputs};

pub(super) struct Assembled {
    pub graph: Graph,
    /// Each layer's precision. It is float where the ranges rule out the chosen one.
    pub precisions: Vec<Precision>,
}

/// The inputs keep their order and names. `outputs` are tensors of the body, and those that are ports keep their names.
pub(super) fn assemble(survey: &Survey, choices: &[Choice], outputs: &[Watched]) -> Result<Assembled, Error> {
    let (graph, ranges) = (survey.graph, shared_ranges(survey, choices));
    let precisions = Vec::from_iter(choices.iter().map(|choice| choice.precision));
    let mut assembler = Assembler { survey, choices, precisions, converter: Converter::new(graph, &ranges) };
    let port = |is_input: bool, position: usize, id: ValueId| {
        survey.ports.iter().find(|port| (port.is_input, port.position, port.id) == (is_input, position, id))
    };
    let unbounded = |port: &Port| Error::UnboundedPort(port.name());

    for (position, &id) in graph.body.inputs.iter().enumerate() {
        let ty = match port(true, position, id) {
            Some(port) => assembler.converter.type_as(id, port.element).ok_or_else(|| unbounded(port))?,
            None => graph[id].ty.clone(),
        };
        let input = assembler.converter.declare(id, ty);
        assembler.converter.graph.body.inputs.push(input);
    }
    assembler.store_states();
    graph.body.nodes.iter().for_each(|node| assembler.node(node));

    let Assembler { mut converter, precisions, .. } = assembler;
    let mut results = Vec::new();
    for &Watched { id, output } in outputs {
        graph.body.nodes.iter().filter(|node| node.outputs.contains(&id)).for_each(|node| converter.add_for(node));
        let mut result =
            match output.and_then(|position| port(false, position, id)).filter(|port| port.element != Element::F32) {
                Some(port) => converter.as_element(id, port.element).ok_or_else(|| unbounded(port))?,
                None => converter.exact(id),
            };
        // A layer that changes nothing gives its operand, which has another name.
        if converter.graph[result].name != graph[id].name {
            result = converter.apply(Op::Reshape, &[result], converter.graph[result].ty.clone());
            converter.graph[result].name.clone_from(&graph[id].name);
        }
        results.push(result);
    }
    Ok(Assembled { graph: with_outputs(converter.graph, results), precisions })
}

/// The ranges, with one encoding on both sides of each integer layer that can then just copy.
fn shared_ranges<'a>(survey: &Survey<'a>, choices: &[Choice]) -> Ranges<'a> {
    let mut ranges = survey.ranges.clone();
    for (layer, choice) in survey.layers.iter().zip(choices).filter(|(_, choice)| choice.precision != Precision::Float)
    {
        let (node, result) = (layer.node, layer.node.outputs[0]);
        match layer.form(choice.precision.arithmetic()) {
            Some(&Form::Move(operand)) => ranges.share([operand, result], false),
            Some(Form::Join) => {
                for (at, &part) in node.inputs.iter().enumerate() {
                    let is_base = at == 0 && matches!(node.op, Op::Update(_));
                    ranges.share([part, result], is_base || survey.web_of(part).readers.len() == 1);
                }
            }
            _ => {}
        }
    }
    ranges
}

struct Assembler<'a> {
    survey: &'a Survey<'a>,
    choices: &'a [Choice],
    precisions: Vec<Precision>,
    converter: Converter<'a>,
}

impl Assembler<'_> {
    fn wanted(&self, id: ValueId) -> Element {
        self.survey.web_of(id).element(|layer| self.choices[layer].precision.operands())
    }

    /// The type in which a tensor is kept in the state, or passes into or out of a region.
    fn stored_type(&self, id: ValueId) -> TensorType {
        self.converter.type_as(id, self.wanted(id)).unwrap_or_else(|| self.survey.graph[id].ty.clone())
    }

    fn store_states(&mut self) {
        for node in self.survey.graph.body.all_nodes() {
            let Op::ReadState(state) = node.op else { continue };
            let (initial, ty) = (&self.survey.graph.states[state.0].initial, self.stored_type(node.outputs[0]));
            if ty != initial.ty {
                self.converter.graph.states[state.0].initial = Encoding::of(&ty).encode_all(initial);
            }
        }
    }

    fn node(&mut self, node: &Node) {
        self.converter.add_for(node);
        let stored_types = |ids: &[ValueId]| Vec::from_iter(ids.iter().map(|&id| self.stored_type(id)));
        match &node.op {
            Op::ReadState(state) | Op::WriteState(state) => {
                let ty = [self.converter.graph.states[state.0].initial.ty.clone()];
                self.link(node, node.op.clone(), &ty, &ty);
            }
            Op::If { then, otherwise } => {
                let (inputs, results) = (stored_types(&then.inputs), stored_types(&node.outputs));
                let [then, otherwise] = [then, otherwise].map(|side| self.region(side, &inputs, &results));
                let inputs = [vec![TensorType::plain(Element::Bool, [])], inputs].concat();
                self.link(node, Op::If { then, otherwise }, &inputs, &results);
            }
            Op::While { condition, body } => {
                let types = stored_types(&body.inputs);
                let condition = self.region(condition, &types, &[TensorType::plain(Element::Bool, [])]);
                let body = self.region(body, &types, &types);
                self.link(node, Op::While { condition, body }, &types, &types);
            }
            _ if is_view(node) && self.survey.graph[node.outputs[0]].ty.element == Element::F32 => self.view(node),
            _ if let Some(at) = self.survey.layer_of(node) => {
                let wanted = self.wanted(node.outputs[0]);
                if self.converter.layer(&self.survey.layers[at], &self.choices[at], wanted).is_none() {
                    self.precisions[at] = Precision::Float;
                    self.converter.keep(node);
                }
            }
            _ => self.converter.keep(node),
        }
    }

    /// Adds a node whose operands and results have these types.
    fn link(&mut self, node: &Node, op: Op, inputs: &[TensorType], results: &[TensorType]) {
        let converter = &mut self.converter;
        converter.add_for(node);
        let inputs = node.inputs.iter().zip(inputs).map(|(&id, ty)| converter.as_type(id, ty)).collect();
        let outputs = node.outputs.iter().zip(results).map(|(&id, ty)| converter.declare(id, ty.clone())).collect();
        converter.graph.body.nodes.push(node.part(op, inputs, outputs));
    }

    fn region(&mut self, region: &Region, inputs: &[TensorType], results: &[TensorType]) -> Region {
        let outer = self.converter.open_region(region.inputs.iter().copied().zip(inputs.iter().cloned()));
        region.nodes.iter().for_each(|node| self.node(node));
        let outputs = region.outputs.iter().zip(results).map(|(&id, ty)| self.converter.as_type(id, ty)).collect();
        self.converter.close_region(outer, outputs)
    }

    /// A float that only integer layers read is quantized before it is moved.
    fn view(&mut self, node: &Node) {
        let (operand, result) = (node.inputs[0], node.outputs[0]);
        let (mut input, wanted) = (self.converter.first(operand), self.wanted(result));
        if self.converter.graph[input].ty.element == Element::F32 && wanted != Element::F32 {
            input = self.converter.as_element(operand, wanted).unwrap_or(input);
        }
        let output =
            self.converter.declare(result, self.converter.graph[input].ty.with_shape(self.converter.shape(result)));
        self.converter.graph.body.nodes.push(node.part(node.op.clone(), vec![input], vec![output]));
    }
}
