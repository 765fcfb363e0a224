//! Sums up what is known of a quantized model, and refuses one that is too noisy.

use std::collections::{BTreeSet, HashSet};

use tinsmith_graph::Element;

use super::reasons::{self, Raised};
use super::saved::{Choices, Chosen};
use super::settings::Settings;
use super::survey::{Choice, Survey};
use super::{Error, Precision};

/// A refusal blames the worst few layers and ports that alone come within this many decibels of the limit.
const AT_FAULT: f64 = 10.0;
const MOST_CULPRITS: usize = 5;

/// Signal-to-noise ratios, in decibels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Noise {
    /// For each integer layer, the ratio of the worst output if no other is in integers. The worst comes first.
    pub layers: Vec<(String, f64)>,
    /// The position and the ratio of each output of the whole network.
    pub outputs: Vec<(usize, f64)>,
}

/// An output that is below the limit, and what is at fault.
#[derive(Debug, PartialEq)]
pub struct Shortfall {
    /// Its position and its ratio. If the whole model was not measured under these settings, only the culprits were.
    pub output: Option<(usize, f64)>,
    pub limit: f64,
    /// The worst comes first.
    pub culprits: Vec<Culprit>,
}

#[derive(Debug, PartialEq)]
pub struct Culprit {
    /// A layer's origin, or a port as in `output 0`.
    pub name: String,
    pub is_port: bool,
    pub precision: Precision,
    /// The ratio that it alone gives, in this precision and in int16.
    pub ratio: f64,
    pub in_int16: Option<f64>,
}

#[derive(Debug)]
pub struct Report {
    /// The precisions of the layers that compute anything.
    pub precisions: BTreeSet<Precision>,
    /// They are in the model's order.
    pub raised: Vec<Raised>,
    /// It has no outputs unless these very choices were measured.
    pub noise: Noise,
    /// The least ratio that the settings accept.
    pub limit: f64,
}

impl Report {
    /// `precisions` are those that the `choices` came to.
    pub(super) fn new(
        survey: &Survey,
        saved: Option<&Choices>,
        settings: &Settings,
        choices: &[Choice],
        precisions: &[Precision],
    ) -> Result<Self, Error> {
        let (layers, ports) = (Choices::by_layer(saved, survey), saved_ports(survey, saved));
        let is_as_saved = |(chosen, precision): (&Option<&Chosen>, Precision)| {
            chosen.is_some_and(|chosen| chosen.precision == precision)
        };
        let measured = saved.filter(|_| {
            layers.iter().zip(choices.iter().map(|choice| choice.precision)).all(is_as_saved)
                && ports.iter().zip(survey.ports.iter().map(|port| Precision::of(port.element))).all(is_as_saved)
        });
        let limit = match (measured, saved) {
            (Some(measured), _) => settings.min_snr.unwrap_or(measured.min_snr),
            (None, Some(saved)) => settings.min_snr.unwrap_or(settings.limit(&survey.ports).min(saved.min_snr)),
            (None, None) => Settings { activations: Some(Element::I8), ..settings.clone() }.limit(&survey.ports),
        };

        let of_layers = survey.layers.iter().zip(&layers).zip(precisions);
        let of_layers =
            of_layers.map(|((layer, &chosen), &own)| culprit(layer.node.origin.to_string(), false, chosen?, own));
        let of_ports = survey.ports.iter().zip(&ports);
        let of_ports = of_ports.map(|(port, &chosen)| culprit(port.name(), true, chosen?, Precision::of(port.element)));
        let mut sources = Vec::from_iter(of_ports.chain(of_layers).flatten());
        sources.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        // An operator that became several nodes is reported once, with its worst ratio.
        let mut seen = HashSet::new();
        sources.retain(|source| seen.insert(source.name.clone()));

        let outputs = measured.map(|measured| measured.outputs.clone()).unwrap_or_default();
        let output = outputs.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1));
        if output
            .map(|(_, ratio)| ratio)
            .or(sources.first().map(|worst| worst.ratio))
            .is_some_and(|ratio| ratio < limit)
        {
            let count = sources.iter().filter(|source| source.ratio < limit + AT_FAULT).count();
            sources.truncate(count.clamp(1, MOST_CULPRITS));
            return Err(Error::TooNoisy(Shortfall { output, limit, culprits: sources }));
        }
        let computing = survey.layers.iter().zip(precisions).filter(|(layer, _)| !layer.only_moves());
        let ratios = sources.into_iter().filter(|source| !source.is_port).map(|source| (source.name, source.ratio));
        Ok(Self {
            precisions: computing.map(|(_, &precision)| precision).collect(),
            raised: reasons::raised(survey, saved, settings, precisions, limit.max(settings.aim())),
            noise: Noise { layers: ratios.collect(), outputs },
            limit,
        })
    }
}

fn saved_ports<'a>(survey: &Survey, saved: Option<&'a Choices>) -> Vec<Option<&'a Chosen>> {
    survey.ports.iter().map(|port| saved?.ports.iter().find(|chosen| chosen.name == port.name())).collect()
}

fn culprit(name: String, is_port: bool, chosen: &Chosen, precision: Precision) -> Option<Culprit> {
    let [ratio, in_int16] = [precision, Precision::Int16].map(|each| chosen.ratios.get(&each).copied());
    Some(Culprit { name, is_port, precision, ratio: ratio?, in_int16 })
}
