//! Turns a float graph into an integer one, given what its tensors hold on real samples.
//!
//! Unlike the passes, this changes results. It reads no file, compiles no code and knows no target: its [`Host`] does.
//! Internal to Tinsmith: its API may change in any release.

mod arithmetic;
mod assemble;
mod calibrate;
mod compensate;
mod convert;
mod elementwise;
mod encoding;
mod epilogues;
mod equalize;
mod filter;
mod fixed;
mod forced;
mod forms;
mod fragile;
mod histogram;
mod host;
mod layers;
mod linear;
mod migrate;
mod parts;
mod plain;
mod precision;
mod prices;
mod probe;
mod products;
mod ranges;
mod reasons;
mod record;
mod report;
mod saved;
mod search;
mod settings;
mod signal;
mod solver;
mod survey;
mod tables;
mod trial;
mod webs;

use std::collections::HashSet;

use tinsmith_graph::{Graph, Op, Tensor, ValueId};
use tinsmith_optimize::{Pass, RECOGNISE, SIMPLIFY, dead, formulas, pads, reshapes, run};
use tinsmith_reference::FOLDER;

use self::assemble::{Assembled, assemble};
pub use self::calibrate::Statistics;
pub use self::encoding::reals;
pub use self::equalize::Shifts;
pub use self::filter::RoundedWeights;
pub use self::host::{Host, Program, Stage, steps};
pub use self::precision::Precision;
use self::probe::Site;
use self::ranges::Ranges;
pub use self::reasons::{Raised, Reason};
pub use self::report::{Culprit, Noise, Report, Shortfall};
pub use self::saved::{Calibration, Choices, Chosen};
use self::search::Search;
pub use self::settings::Settings;
use self::signal::Watched;
pub use self::signal::ratios;
use self::survey::Survey;
use self::trial::Bench;

const EXPAND_SOME: &[(&str, Pass)] = &[("expand what is quantized in parts", |graph| {
    tinsmith_compose::expand(graph, FOLDER, forms::is_quantized_in_parts);
})];

const PREPARE: &[(&str, Pass)] =
    &[("make formulas plain", plain::simplify), ("absorb the epilogues of reductions", epilogues::absorb)];

const FUSE: &[(&str, Pass)] =
    &[("fuse formulas of one integer form", |graph| formulas::fuse_where(graph, forms::spares_products))];

/// A file of ranges with no choices names the tensors that this leaves.
const FUSE_PRODUCTS_TOO: &[(&str, Pass)] =
    &[("fuse formulas of one integer form", |graph| formulas::fuse_where(graph, forms::is_worth_fusing))];

const TIDY: &[(&str, Pass)] =
    &[("absorb pads", pads::absorb), ("merge new reshapes", reshapes::merge), ("remove dead code", dead::remove)];

/// The channels are equalised if that leaves at most this share of the cheapest choice's noise.
const EQUALISED_NOISE: f64 = 0.8;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it has no float layer to quantize")]
    NoFloats,
    #[error("the samples never vary")]
    ConstantSamples,
    #[error("input {position} {name:?} is the same in every sample")]
    ConstantInput { position: usize, name: String },
    #[error("only {distinct} samples differ, and at least {least} must")]
    FewSamples { distinct: usize, least: usize },
    #[error("on sample {index}: {problem}")]
    Sample { index: usize, problem: String },
    /// The host's own message.
    #[error("{0}")]
    Host(String),
    #[error("there is no range for {0}")]
    NoStatistics(String),
    #[error("{0} are not for this model")]
    Misfit(String),
    #[error("they hold no 4-bit weights")]
    NoFourBits,
    #[error("{name:?} is no float layer; they are: {}", layers.join(", "))]
    UnknownLayer { name: String, layers: Vec<String> },
    #[error("{name:?} is no float32 input or output; they are: {}", ports.join(", "))]
    UnknownPort { name: String, ports: Vec<String> },
    #[error("{0} takes values that are not finite or that keep growing, so it cannot be an integer")]
    UnboundedPort(String),
    #[error("an output is too noisy")]
    TooNoisy(Shortfall),
}

pub struct Quantized {
    /// The inputs and outputs keep their order and names.
    pub graph: Graph,
    pub report: Report,
    /// The least and the greatest value that calibration saw in each input, if it is float32.
    pub input_extremes: Vec<Option<[f32; 2]>>,
}

/// A float graph, prepared so that each node has at most one integer form.
pub struct Network {
    original: Graph,
    graph: Graph,
    had_composites: bool,
}

impl Network {
    /// Takes a verified graph.
    pub fn new(original: Graph) -> Result<Self, Error> {
        Self::fused_by(original, FUSE)
    }

    fn fused_by(original: Graph, fuse: &[(&str, Pass)]) -> Result<Self, Error> {
        let mut graph = original.clone();
        run(&mut graph, RECOGNISE);
        let had_composites = graph.body.nodes.iter().any(|node| matches!(node.op, Op::Composite(_)));
        [EXPAND_SOME, SIMPLIFY, PREPARE, fuse, TIDY].into_iter().for_each(|passes| run(&mut graph, passes));
        let has_floats = graph.body.all_nodes().into_iter().any(|node| forms::is_float(&graph, node));
        if has_floats { Ok(Self { original, graph, had_composites }) } else { Err(Error::NoFloats) }
    }

    /// Measures each tensor on the samples, and searches for each layer's precision. Each sample has a tensor for each
    /// input. If the settings rule out every choice that is accurate enough, it is [`Self::quantize`] that says so.
    pub fn calibrate(
        &self,
        samples: &[Vec<Tensor>],
        settings: &Settings,
        host: &dyn Host,
    ) -> Result<Calibration, Error> {
        // A wrong name is refused before any work.
        settings.find_ports(&self.graph).and(settings.find_kept(&self.graph))?;
        trial::check_samples(&self.graph, samples, settings)?;
        let bench = Bench::new(&self.graph, host, samples)?;
        let measured = calibrate::measure(&self.graph, &bench)?;
        let survey = Survey::new(&self.graph, Ranges::new(&self.graph, &measured.partial)?, settings)?;
        let search = Search::start(&survey, &bench, settings)?;

        let shifts = equalize::shifts(&self.graph, &measured.peaks);
        if let Some(noise) = search.excess_noise().filter(|_| !shifts.is_empty()) {
            let graph = equalize::apply(&self.graph, &shifts)?;
            let measured = calibrate::measure(&graph, &bench)?;
            let survey = Survey::new(&graph, Ranges::new(&graph, &measured.partial)?, settings)?;
            let rival = Search::start(&survey, &bench, settings)?;
            if rival.excess_noise().is_none_or(|less| less < EQUALISED_NOISE * noise) {
                return Ok(Calibration { shifts, ..rival.finish(&self.original, &measured)? });
            }
        }
        search.finish(&self.original, &measured)
    }

    /// Builds the integer graph, without running anything. The same arguments give the same graph.
    pub fn quantize(&self, calibration: &Calibration, settings: &Settings) -> Result<Quantized, Error> {
        let graph = self.graph_for(calibration)?;
        let (survey, saved) = (self.survey(&graph, calibration, settings)?, calibration.choices.as_ref());
        let choices = saved::choices(&survey, saved, settings)?;
        let outputs = Watched::outputs(&graph);
        let Assembled { graph: integers, precisions } = assemble(&survey, &choices, &outputs)?;
        Ok(Quantized {
            graph: if survey.changes_nothing(&choices) { self.original.clone() } else { integers },
            report: Report::new(&survey, saved, settings, &choices, &precisions)?,
            input_extremes: graph.body.inputs.iter().map(|&id| survey.ranges.extremes(id)).collect(),
        })
    }

    /// Measures the noise of what [`Self::quantize`] gives, on any samples.
    pub fn measure(
        &self,
        calibration: &Calibration,
        settings: &Settings,
        samples: &[Vec<Tensor>],
        host: &dyn Host,
    ) -> Result<Noise, Error> {
        let graph = self.graph_for(calibration)?;
        let survey = self.survey(&graph, calibration, settings)?;
        let choices = saved::choices(&survey, calibration.choices.as_ref(), settings)?;
        let bench = Bench { is_held_out: vec![true; samples.len()], ..Bench::new(&graph, host, samples)? };
        let integers = || choices.iter().enumerate().filter(|(_, choice)| choice.precision != Precision::Float);
        let sites = Vec::from_iter(integers().map(|(layer, choice)| Site::Layer(layer, choice.clone())));
        let noise = integers().zip(probe::measure(&survey, &bench, &sites)?);
        let named = |layer: usize, noise| (survey.layers[layer].node.origin.to_string(), signal::decibels(noise));
        let mut layers = Vec::from_iter(noise.filter_map(|((layer, _), noise)| Some(named(layer, noise?))));
        layers.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut seen = HashSet::new();
        layers.retain(|(origin, _)| seen.insert(origin.clone()));
        Ok(Noise { layers, outputs: bench.trial(&survey, choices)?.outputs })
    }

    /// The float graph that a calibration describes.
    fn graph_for(&self, calibration: &Calibration) -> Result<Graph, Error> {
        match calibration.choices {
            Some(_) => equalize::apply(&self.graph, &calibration.shifts),
            None => {
                equalize::apply(&Self::fused_by(self.original.clone(), FUSE_PRODUCTS_TOO)?.graph, &calibration.shifts)
            }
        }
    }

    fn survey<'a>(
        &self,
        graph: &'a Graph,
        calibration: &'a Calibration,
        settings: &Settings,
    ) -> Result<Survey<'a>, Error> {
        let ranges = if calibration.has_format_1 && self.had_composites { Ranges::from_format_1 } else { Ranges::new };
        let mut survey = Survey::new(graph, ranges(graph, &calibration.tensors)?, settings)?;
        if calibration.choices.is_none() {
            survey.spare_recurrence();
        }
        Ok(survey)
    }
}

fn with_outputs(mut graph: Graph, outputs: Vec<ValueId>) -> Graph {
    graph.body.outputs = outputs;
    run(&mut graph, &[("quantize", dead::remove)]);
    graph
}
