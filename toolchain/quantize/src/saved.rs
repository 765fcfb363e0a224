//! All that quantizing needs of the samples, which a file of ranges holds, and the choices that follow from it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tinsmith_graph::Element;

use super::calibrate::Statistics;
use super::equalize::Shifts;
use super::filter::RoundedWeights;
use super::settings::Settings;
use super::survey::{Choice, Layer, Survey};
use super::{Error, Precision, forced};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// Whether the tensors are named as in a file of format 1.
    pub has_format_1: bool,
    /// They are of the network after the `shifts`.
    pub tensors: Vec<Statistics>,
    pub shifts: Vec<Shifts>,
    /// An older file has none.
    pub choices: Option<Choices>,
}

/// What the search chose, and what it measured. Ratios are in decibels.
#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    /// The least ratio that its settings accept.
    pub min_snr: f64,
    pub weight_bits: u32,
    /// The position and the ratio of each output, under these choices.
    pub outputs: Vec<(usize, f64)>,
    pub ports: Vec<Chosen>,
    pub layers: Vec<Chosen>,
}

/// The precision of a layer or a port.
#[derive(Clone, Debug, PartialEq)]
pub struct Chosen {
    pub name: String,
    pub precision: Precision,
    /// For some precisions, the ratio of the worst output if nothing else is in integers.
    pub ratios: BTreeMap<Precision, f64>,
    pub weights: Option<Arc<RoundedWeights>>,
}

impl Choices {
    /// What was saved for each layer.
    pub(super) fn by_layer<'a>(saved: Option<&'a Self>, survey: &Survey) -> Vec<Option<&'a Chosen>> {
        let all = saved.into_iter().flat_map(|saved| &saved.layers);
        let by_name: HashMap<&str, &Chosen> = all.map(|chosen| (chosen.name.as_str(), chosen)).collect();
        survey.layers.iter().map(|layer| by_name.get(layer.name.as_str()).copied()).collect()
    }
}

/// The element that is forced on the activations. Without saved choices, that is int8 by default.
pub(super) fn forced_element(saved: Option<&Choices>, settings: &Settings) -> Option<Element> {
    settings.activations.or(saved.is_none().then_some(Element::I8))
}

/// Each layer's choice: the saved one, unless the settings say otherwise.
pub(super) fn choices(survey: &Survey, saved: Option<&Choices>, settings: &Settings) -> Result<Vec<Choice>, Error> {
    if saved.iter().flat_map(|saved| &saved.outputs).any(|&(at, _)| at >= survey.graph.body.outputs.len()) {
        return Err(Error::Misfit("the ratios of the outputs".to_owned()));
    }
    if settings.has_four_bits() && saved.is_none_or(|saved| saved.weight_bits != 4) {
        return Err(Error::NoFourBits);
    }
    let forced = forced_element(saved, settings).map(|element| forced::precisions(survey, element));
    let allows_four_bits = settings.weight_bits.map_or(forced.is_none(), |bits| bits == 4);
    let choice = |(at, (layer, chosen)): (usize, (&Layer, Option<&Chosen>))| {
        let saved = chosen.map_or(Precision::Float, |chosen| chosen.precision);
        let precision = match forced.as_ref().map_or(saved, |forced| forced[at]) {
            _ if !survey.is_open(layer) => Precision::Float,
            Precision::Int4 | Precision::Int8 if saved == Precision::Int4 && allows_four_bits => Precision::Int4,
            Precision::Int4 => Precision::Int8,
            other => other,
        };
        let weights =
            chosen.and_then(|chosen| chosen.weights.clone()).filter(|all| all.bits == precision.weight_bits());
        let fits = match &weights {
            _ if !layer.is_linear() => {
                weights.is_none() && ![Precision::Int4, Precision::PerToken].contains(&precision)
            }
            Some(all) => {
                let ty = &survey.graph[layer.node.inputs[1]].ty;
                [all.scales.len(), all.steps.len()] == [ty.shape[0], ty.element_count()]
            }
            None => precision != Precision::Int4,
        };
        let misfit = || Error::Misfit(format!("the precision and the weights of {}", layer.name));
        if fits { Ok(Choice { precision, weights }) } else { Err(misfit()) }
    };
    survey.layers.iter().zip(Choices::by_layer(saved, survey)).enumerate().map(choice).collect()
}
