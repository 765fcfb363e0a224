//! Turns a float graph into an integer one, given what its tensors hold on real samples.
//!
//! Unlike the passes, this changes results. It reads no file and runs no compiled code: its caller does both.
//! Internal to Tinsmith: its API may change in any release.

mod arithmetic;
mod calibrate;
mod convert;
mod elementwise;
mod encoding;
mod epilogues;
mod fixed;
mod forms;
mod fragile;
mod histogram;
mod layers;
mod linear;
mod migrate;
mod noise;
mod plain;
mod ranges;

use std::collections::HashSet;

use tinsmith_graph::{Element, Graph, Node, Op, Origin, Tensor, ValueId};
use tinsmith_optimize::{Pass, RECOGNISE, SIMPLIFY, dead, formulas, pads, reshapes, run};
use tinsmith_reference::FOLDER;

pub use self::calibrate::Statistics;
use self::convert::Converter;
use self::forms::{Form, is_float};
pub use self::noise::Noise;
use self::ranges::Ranges;

const EXPAND_SOME: &[(&str, Pass)] = &[("expand what is quantized in parts", |graph| {
    tinsmith_compose::expand(graph, FOLDER, forms::is_quantized_in_parts);
})];

const PREPARE: &[(&str, Pass)] = &[
    ("make formulas plain", plain::simplify),
    ("absorb the epilogues of reductions", epilogues::absorb),
    ("fuse formulas of one integer form", |graph| formulas::fuse_where(graph, forms::is_worth_fusing)),
    ("absorb pads", pads::absorb),
    ("merge new reshapes", reshapes::merge),
    ("remove dead code", dead::remove),
];

/// Runs graphs on the calibration samples, which it holds.
pub trait Runner {
    type Error;

    /// Runs a graph on each sample in order, and passes the outputs to `observe`. The graph has the float network's
    /// inputs.
    fn run(&self, graph: &Graph, observe: &mut dyn FnMut(&[Tensor])) -> Result<(), Self::Error>;
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The activations' element type: int8 or int16. The weights are always int8.
    pub activations: Element,
    /// What the float32 inputs and outputs become: float32, int8 or int16.
    pub ports: Element,
    /// The layers that stay in float. Each is named by its origin, by the number in its origin, by its result's
    /// name, or by the model's own name for the node.
    pub keep_float: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it has no float layer to quantize")]
    NoFloats,
    #[error("there is no range for {0}")]
    NoStatistics(String),
    #[error("{name:?} is no float layer; they are: {}", layers.join(", "))]
    UnknownLayer { name: String, layers: Vec<String> },
    #[error("{0} takes values that are not finite, so it cannot be an integer")]
    UnboundedPort(String),
}

pub struct Quantized {
    pub graph: Graph,
    /// The origins of the layers that are still float, in order.
    pub floats: Vec<(String, Reason)>,
}

/// Why a layer is still float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Asked,
    NoIntegerForm,
    /// Its values are not finite, or span too wide a range.
    Range,
    /// A file of format 1 has no range for one of its tensors.
    Unmeasured,
}

/// A float graph, prepared so that each node has at most one integer form.
pub struct Network {
    graph: Graph,
    had_composites: bool,
}

impl Network {
    /// Takes a verified graph.
    pub fn new(mut graph: Graph) -> Result<Self, Error> {
        run(&mut graph, RECOGNISE);
        let had_composites = graph.body.nodes.iter().any(|node| matches!(node.op, Op::Composite(_)));
        [EXPAND_SOME, SIMPLIFY, PREPARE].into_iter().for_each(|passes| run(&mut graph, passes));
        let has_floats = graph.body.nodes.iter().any(|node| is_float(&graph, node));
        if has_floats { Ok(Self { graph, had_composites }) } else { Err(Error::NoFloats) }
    }

    /// Measures each tensor on the samples. The statistics do not depend on the [`Settings`].
    pub fn calibrate<R: Runner>(&self, runner: &R) -> Result<Vec<Statistics>, R::Error> {
        calibrate::measure(&self.graph, runner)
    }

    pub fn plan<'a>(&'a self, statistics: &'a [Statistics], settings: &'a Settings) -> Result<Plan<'a>, Error> {
        self.plan_with(Ranges::new(&self.graph, statistics)?, settings)
    }

    /// As [`Self::plan`], with statistics that are named as in a file of format 1.
    pub fn plan_from_format_1<'a>(
        &'a self,
        statistics: &'a [Statistics],
        settings: &'a Settings,
    ) -> Result<Plan<'a>, Error> {
        if !self.had_composites {
            return self.plan(statistics, settings);
        }
        self.plan_with(Ranges::from_format_1(&self.graph, statistics)?, settings)
    }

    fn plan_with<'a>(&'a self, mut ranges: Ranges<'a>, settings: &'a Settings) -> Result<Plan<'a>, Error> {
        let (graph, kept) = (&self.graph, self.origins(&settings.keep_float)?);
        let mut forms = forms::choose(graph, settings.activations, &kept);
        fragile::mark(graph, &ranges, settings.activations, &mut forms);
        ranges.share(&forms);
        Ok(Plan { graph, ranges, forms, kept, settings })
    }

    fn origins(&self, names: &[String]) -> Result<HashSet<&Origin>, Error> {
        let layers: Vec<&Node> = self.graph.body.nodes.iter().filter(|node| is_float(&self.graph, node)).collect();
        let mut origins = HashSet::new();
        for name in names {
            let is_number =
                |(word, number): (&str, usize)| [number.to_string(), format!("{word} {number}")].contains(name);
            let is_label = |origin: &Origin| origin.to_string() == *name || origin.number().is_some_and(is_number);
            let is_named = |node: &&&Node| {
                is_label(&node.origin)
                    || node.outputs.iter().any(|&id| !name.is_empty() && self.graph[id].name == *name)
            };
            let mut named = Vec::from_iter(layers.iter().filter(is_named));
            // A node's own name comes last, since it may be another layer's number or the name of its result.
            if named.is_empty() {
                named.extend(layers.iter().filter(|node| node.origin.has_name(name)));
            }
            if named.is_empty() {
                let holds_it =
                    |node: &&&Node| node.provenance.fused.iter().any(|each| is_label(each) || each.has_name(name));
                named.extend(layers.iter().filter(holds_it));
            }
            if named.is_empty() {
                let mut layers: Vec<String> = layers.iter().map(|node| node.origin.to_string()).collect();
                layers.dedup();
                return Err(Error::UnknownLayer { name: name.clone(), layers });
            }
            origins.extend(named.into_iter().map(|node| &node.origin));
        }
        Ok(origins)
    }
}

/// A network with a form for each node, and a range for each tensor.
pub struct Plan<'a> {
    graph: &'a Graph,
    ranges: Ranges<'a>,
    forms: Vec<Form>,
    kept: HashSet<&'a Origin>,
    settings: &'a Settings,
}

impl Plan<'_> {
    /// Builds the integer graph. The inputs and outputs keep their order and names.
    pub fn quantize(&self) -> Result<Quantized, Error> {
        self.with_ports(self.settings.ports)
    }

    /// Measures the quantization noise, with the inputs and outputs left as float32.
    pub fn noise<R: Runner>(&self, runner: &R) -> Result<Noise, R::Error> {
        let quantized = self.with_ports(Element::F32).expect("only an integer port can fail").graph;
        noise::measure(self.converter(), &self.forms, &quantized, runner)
    }

    fn converter(&self) -> Converter<'_> {
        Converter::new(self.graph, &self.ranges, self.settings.activations)
    }

    fn with_ports(&self, ports: Element) -> Result<Quantized, Error> {
        let (body, mut converter) = (&self.graph.body, self.converter());
        for (at, &input) in body.inputs.iter().enumerate() {
            if ports != Element::F32 && self.graph[input].ty.element == Element::F32 {
                converter.quantize_input(at, ports).ok_or_else(|| Error::UnboundedPort(format!("input {at}")))?;
            }
        }
        let fragile = body.nodes.iter().zip(&self.forms).filter(|(_, form)| matches!(form, Form::Fragile));
        let fragile = Vec::from_iter(fragile.map(|(node, _)| &node.origin));
        let mut floats = Vec::new();
        for (node, form) in body.nodes.iter().zip(&self.forms) {
            if let Some(twin) = converter.quantize(node, form) {
                converter.replace(node.outputs[0], twin);
                continue;
            }
            converter.keep(node);
            let reason = match form {
                _ if self.kept.contains(&node.origin) => Reason::Asked,
                Form::Float if !fragile.contains(&&node.origin) => Reason::NoIntegerForm,
                _ if self.ranges.lacks_any_of(node) => Reason::Unmeasured,
                _ => Reason::Range,
            };
            floats.extend(is_float(self.graph, node).then_some((node, reason)));
        }
        for (at, &output) in body.outputs.iter().enumerate() {
            let output = converter.output(output, ports).ok_or_else(|| Error::UnboundedPort(format!("output {at}")))?;
            converter.graph.body.outputs.push(output);
        }

        let (mut graph, mut seen) = (converter.graph, HashSet::new());
        floats.retain(|(node, _)| seen.insert(&node.origin));
        run(&mut graph, &[("quantize", dead::remove)]);
        Ok(Quantized {
            graph,
            floats: floats.into_iter().map(|(node, reason)| (node.origin.to_string(), reason)).collect(),
        })
    }
}

fn with_outputs(mut graph: Graph, outputs: Vec<ValueId>) -> Graph {
    graph.body.outputs = outputs;
    run(&mut graph, &[("observe", dead::remove)]);
    graph
}
