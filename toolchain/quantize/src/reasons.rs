//! Says which layers have a finer precision than the settings start from, and why.

use tinsmith_graph::{Element, Node, ValueId};

use super::forms::is_float;
use super::saved::{Choices, Chosen, forced_element};
use super::settings::Settings;
use super::signal::share;
use super::survey::Survey;
use super::{Precision, forced};

/// Noise is given as the reason for raising a layer that alone would cause this share of what is allowed, if the outputs
/// would then be within [`NEAR`] of all that is allowed.
const NOTABLE: f64 = 0.02;
const NEAR: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Asked,
    NoIntegerForm,
    /// Its values are not finite, keep growing, or span too wide a range.
    Range,
    /// There is no range for one of its tensors.
    Unmeasured,
    /// In this coarser precision, it alone gives this ratio in decibels.
    Noise(Precision, f64),
    /// That takes fewer cycles, counting the conversions around it.
    Faster,
    /// The saved choices say so, and do not show why.
    Saved,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Raised {
    /// Its origin.
    pub layer: String,
    pub precision: Precision,
    pub reason: Reason,
}

/// Lists them in the model's order. `precisions` has each layer's, and `aim` is the ratio that the search aimed at.
pub(super) fn raised(
    survey: &Survey,
    saved: Option<&Choices>,
    settings: &Settings,
    precisions: &[Precision],
    aim: f64,
) -> Vec<Raised> {
    let forced = forced_element(saved, settings);
    let noise = saved.iter().flat_map(|saved| &saved.outputs).map(|&(_, ratio)| share(ratio)).fold(0.0, f64::max);
    let explainer = Explainer {
        survey,
        precisions,
        forced,
        has_four_bits: settings.has_four_bits() || precisions.contains(&Precision::Int4),
        chosen: Choices::by_layer(saved, survey),
        exceptions: forced::exceptions(survey, forced.unwrap_or(Element::I8)),
        notable_noise: (NOTABLE * share(aim)).max(NEAR * share(aim) - noise),
    };
    let mut all: Vec<Raised> = Vec::new();
    for node in survey.graph.body.all_nodes() {
        let Some((precision, reason)) = explainer.explain(node) else { continue };
        let layer = node.origin.to_string();
        // An operator that became several nodes is listed once for each precision.
        match all.iter_mut().find(|known| known.layer == layer && known.precision == precision) {
            Some(known) if known.reason == Reason::Faster => known.reason = reason,
            Some(_) => {}
            None => all.push(Raised { layer, precision, reason }),
        }
    }
    all
}

struct Explainer<'a> {
    survey: &'a Survey<'a>,
    precisions: &'a [Precision],
    forced: Option<Element>,
    has_four_bits: bool,
    chosen: Vec<Option<&'a Chosen>>,
    exceptions: Vec<Option<Reason>>,
    notable_noise: f64,
}

impl Explainer<'_> {
    fn explain(&self, node: &Node) -> Option<(Precision, Reason)> {
        let Survey { graph, ranges, kept, layers, .. } = self.survey;
        let (computes, is_kept) = (is_float(graph, node), kept.contains(&node.origin));
        let Some(at) = self.survey.layer_of(node) else {
            return computes.then_some((Precision::Float, if is_kept { Reason::Asked } else { Reason::NoIntegerForm }));
        };
        let (precision, ratio_in) = (self.precisions[at], |precision| self.chosen[at]?.ratios.get(&precision).copied());
        let start = match self.forced.map_or(Precision::Int8, Precision::of) {
            Precision::Int8 if self.has_four_bits && ratio_in(Precision::Int4).is_some() => Precision::Int4,
            start => start,
        };
        let has_range =
            |&id: &ValueId| graph[id].ty.element != Element::F32 || ranges.encoding(id, Element::I8).is_some();
        let reason = match ratio_in(start) {
            _ if precision <= start => return None,
            _ if is_kept => Reason::Asked,
            _ if self.forced.is_some() && precision == Precision::Float => self.exceptions[at].unwrap_or(Reason::Range),
            _ if ranges.lacks_any_of(node) => Reason::Unmeasured,
            Some(ratio) if share(ratio) > self.notable_noise || start == Precision::Int4 => {
                return Some((precision, Reason::Noise(start, ratio)));
            }
            Some(_) => Reason::Faster,
            None if node.inputs.iter().chain(&node.outputs).all(has_range) => {
                self.exceptions[at].unwrap_or(Reason::Saved)
            }
            None => Reason::Range,
        };
        // Moving floats is not worth a mention.
        (computes && !(layers[at].only_moves() && reason == Reason::Faster)).then_some((precision, reason))
    }
}
