//! What each precision of each layer costs on the target, and what the conversions between them cost.
//!
//! A price is in cycles for one run of the model. Memory has a small price too, which decides where cycles are close.

use std::collections::HashMap;

use tinsmith_graph::formula::Formula;
use tinsmith_graph::{Element, Graph, Node, Op, Origin, Region, TensorType, ValueId};

use super::Precision;
use super::convert::{Converter, conversion};
use super::forms::Form;
use super::host::Host;
use super::survey::{Choice, Layer, Survey};

/// The elements that a web can be stored in.
pub(super) const ELEMENTS: [Element; 3] = [Element::I8, Element::I16, Element::F32];

/// The price of a byte of state, which takes RAM between runs too.
pub(super) const STATE_BYTE: f64 = 1.0;
/// The price of a byte of any other tensor or constant.
pub(super) const BYTE: f64 = 0.05;
/// If 4-bit weights are asked for, a wider one counts as this many more bytes. So noise brings it back, but speed does not.
const UNPACKED_SURCHARGE: usize = 4;

/// An element's position in [`ELEMENTS`].
pub(super) fn rank(element: Element) -> usize {
    element.bytes().ilog2() as usize
}

/// One way to compute a layer.
#[derive(Clone)]
pub(super) struct Offer {
    pub choice: Choice,
    /// For each element that the result may be stored in: the price, and the element that the layer itself gives.
    pub prices: [(f64, Element); 3],
    /// Whether it reads integers of any width without a conversion.
    pub reads_any: bool,
    /// Its noise alone, as far as that is known.
    pub noise: f64,
}

impl Offer {
    /// An offer that has no rival, and so needs no price.
    pub fn only(choice: Choice) -> Self {
        Self { choice, prices: ELEMENTS.map(|element| (0.0, element)), reads_any: false, noise: 0.0 }
    }
}

pub(super) struct Pricer<'a> {
    host: &'a dyn Host,
    converter: Converter<'a>,
    /// The price of a byte of a layer's constants.
    flash_byte: f64,
    saves_flash: bool,
}

impl<'a> Pricer<'a> {
    /// With `saves_flash`, a share of the weights is worth about the same share of the time.
    pub fn new(survey: &'a Survey, host: &'a dyn Host, saves_flash: bool) -> Self {
        let (graph, products) = (survey.graph, || survey.layers.iter().filter(|layer| layer.is_linear()));
        let macs: f64 = products().map(|layer| layer.runs * graph.node_tuned_macs(layer.node) as f64).sum();
        let weights: usize = products().map(|layer| graph[layer.node.inputs[1]].ty.element_count()).sum();
        let flash_byte = if saves_flash { (macs / weights.max(1) as f64).max(2.0) } else { BYTE };
        Self { host, converter: Converter::new(graph, &survey.ranges), flash_byte, saves_flash }
    }

    /// Returns `None` if the layer has no form in this precision, or the ranges rule it out.
    pub fn offer(&mut self, layer: &Layer, choice: Choice) -> Option<Offer> {
        let precision = choice.precision;
        let weights = if layer.is_linear() { self.converter.graph[layer.node.inputs[1]].ty.element_count() } else { 0 };
        let (packed, surcharge) = match precision {
            Precision::Int4 => (weights / 2, 0),
            _ => (0, if self.saves_flash { UNPACKED_SURCHARGE * weights } else { 0 }),
        };
        let mut price = |wanted: Element| {
            let region = self.converter.alone(layer, &choice, [precision.operands(), wanted]);
            let found = region.map(|region| {
                let graph = &self.converter.graph;
                (extract(graph, region), graph[self.converter.first(layer.node.outputs[0])].ty.element)
            });
            self.converter.forget();
            let (graph, given) = found?;
            let constants = graph.values.iter().filter_map(|value| value.constant.as_ref()).map(|data| data.len());
            let bytes = constants.sum::<usize>() + surcharge - packed;
            Some((layer.runs * self.host.cycles(graph) + self.flash_byte * bytes as f64, given))
        };
        // A result that has no range stays as it was computed.
        let widest = price(Element::F32)?;
        let prices = [price(Element::I8).unwrap_or(widest), price(Element::I16).unwrap_or(widest), widest];
        let is_formula = matches!(layer.form(precision.arithmetic()), Some(Form::Arithmetic));
        Some(Offer { choice, prices, reads_any: is_formula && precision != Precision::Float, noise: 0.0 })
    }
}

/// A region without branches or loops, as a graph of its own.
fn extract(graph: &Graph, mut body: Region) -> Graph {
    let (mut values, mut new_ids) = (Vec::new(), HashMap::new());
    let in_nodes = body.nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
    for id in body.inputs.iter_mut().chain(in_nodes).chain(&mut body.outputs) {
        *id = *new_ids.entry(*id).or_insert_with(|| {
            values.push(graph[*id].clone());
            ValueId(values.len() - 1)
        });
    }
    Graph { values, states: Vec::new(), body }
}

/// The cycles of converting a tensor from each of the [`ELEMENTS`] to each: for the call, and for each element.
#[derive(Default)]
pub(super) struct Conversions([[(f64, f64); 3]; 3]);

impl Conversions {
    pub fn new(host: &dyn Host) -> Self {
        const LENS: [usize; 2] = [16, 1040];
        let line = |from: Element, to: Element| {
            let [short, long] = LENS.map(|len| host.cycles(conversion_graph(from, to, len)));
            let each = (long - short) / (LENS[1] - LENS[0]) as f64;
            (short - each * LENS[0] as f64, each)
        };
        Self(ELEMENTS.map(|from| ELEMENTS.map(|to| if from == to { (0.0, 0.0) } else { line(from, to) })))
    }

    pub fn price(&self, from: Element, to: Element, element_count: usize) -> f64 {
        let (call, each) = self.0[rank(from)][rank(to)];
        call + each * element_count as f64
    }
}

fn conversion_graph(from: Element, to: Element, len: usize) -> Graph {
    let ty = |element: Element| match element {
        Element::I8 => TensorType::quantized(element, [len], 0.03, -5),
        Element::I16 => TensorType::quantized(element, [len], 0.0002, 0),
        _ => TensorType::plain(element, [len]),
    };
    let mut graph = Graph::default();
    let [input, output] = [from, to].map(|element| graph.add_value(ty(element)));
    let (formula, inputs) = Formula::new(&[conversion(&graph.source(input), &ty(to))], None);
    let node = Node::new(Op::Formula(formula), inputs.clone(), vec![output], &Origin::default());
    Graph { body: Region { inputs, nodes: vec![node], outputs: vec![output] }, ..graph }
}
