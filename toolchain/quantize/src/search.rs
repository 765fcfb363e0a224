//! The search for the cheapest precisions that keep the noise within the goal.
//!
//! Prices and each layer's own noise only propose a choice. What accepts one is a trial of the very graph that it gives.

use std::collections::BTreeMap;

use tinsmith_graph::{Element, Graph};

use super::assemble::assemble;
use super::calibrate::Measured;
use super::filter::is_depthwise;
use super::host::Stage;
use super::prices::{Conversions, Offer, Pricer};
use super::probe::{self, Site};
use super::ranges::Ranges;
use super::saved::{self, Calibration, Choices, Chosen};
use super::settings::Settings;
use super::signal::{Watched, decibels, share};
use super::solver::{Pick, Solver};
use super::survey::{Choice, Layer, Survey};
use super::trial::{Bench, Trial};
use super::{Error, Precision, compensate, forced};

/// The most trials after the first.
const MAX_TRIALS: usize = 8;
/// Once a choice has passed, another is tried only if it saves this share of the price.
const WORTHWHILE_SAVING: f64 = 0.02;
/// A layer whose noise in int8 is below this share of the goal is not probed in finer precisions.
const NEGLIGIBLE: f64 = 0.01;
/// A layer whose weights may cause this share of the goal has them rounded with more care.
const NOTABLE: f64 = 0.03;
/// Where the settings put the goal out of reach, the search allows this factor over the least noise that they permit.
const ABOVE_FLOOR: f64 = 1.25;
/// Cycles are only estimated, so a quantized model must be estimated at under this share of the float one's, with
/// this many cycles to spare.
const CLEARLY_FASTER: f64 = 0.9;
const SPARE_CYCLES: f64 = 50.0;
/// Any noise beyond this is just as ruinous. The limit keeps sums of noise finite.
const MOST_NOISE: f64 = 1e3;

pub(super) struct Search<'a> {
    survey: &'a Survey<'a>,
    bench: &'a Bench<'a>,
    settings: &'a Settings,
    /// Each layer's offers, from the coarsest.
    menus: Vec<Vec<Offer>>,
    conversions: Conversions,
    /// The ratios that probes have found for each layer, and for each port.
    layer_ratios: Vec<BTreeMap<Precision, f64>>,
    port_ratios: Vec<BTreeMap<Precision, f64>>,
    /// The trial of the cheapest choice.
    first: Trial,
}

impl<'a> Search<'a> {
    /// Prices the layers, and tries the cheapest choice.
    pub fn start(survey: &'a Survey<'a>, bench: &'a Bench<'a>, settings: &'a Settings) -> Result<Self, Error> {
        let lists = allowed_choices(survey, bench, settings)?;
        let (menus, conversions) = if lists.iter().all(|list| list.len() == 1) {
            (
                lists.into_iter().map(|list| list.into_iter().map(Offer::only).collect()).collect(),
                Conversions::default(),
            )
        } else {
            (priced(survey, bench, settings, lists), Conversions::new(bench.host))
        };
        let first = bench.trial(survey, choices(&menus, &Solver::new(survey, &menus, &conversions).cheapest()))?;
        let [layer_ratios, port_ratios] = [menus.len(), survey.ports.len()].map(|len| vec![BTreeMap::new(); len]);
        Ok(Self { survey, bench, settings, menus, conversions, layer_ratios, port_ratios, first })
    }

    /// The noise of the cheapest choice, if that is too much.
    pub fn excess_noise(&self) -> Option<f64> {
        Some(self.first.noise).filter(|&noise| noise > share(self.settings.aim()))
    }

    /// `float` is the model as it would be compiled without the quantizer. The search has used the partial statistics.
    pub fn finish(mut self, float: &Graph, measured: &Measured) -> Result<Calibration, Error> {
        self.probe_coarsest()?;
        let mut best = match self.excess_noise() {
            Some(_) => self.raise()?,
            None => self.first.clone(),
        };
        let is_free = self.settings.activations.is_none() && !self.settings.has_four_bits();
        if is_free {
            best = self.no_slower_than_float(best, float)?;
        }
        let layer = |((layer, choice), ratios): ((&Layer, Choice), _)| Chosen {
            name: layer.name.clone(),
            precision: choice.precision,
            ratios,
            weights: choice.weights,
        };
        let ports = self.survey.ports.iter().zip(self.port_ratios);
        let mut choices = Choices {
            min_snr: self.settings.limit(&self.survey.ports),
            weight_bits: self.settings.weight_bits.unwrap_or(8),
            outputs: best.outputs.clone(),
            ports: Vec::from_iter(ports.map(|(port, ratios)| Chosen {
                name: port.name(),
                precision: Precision::of(port.element),
                ratios,
                weights: None,
            })),
            layers: self.survey.layers.iter().zip(best.choices.clone()).zip(self.layer_ratios).map(layer).collect(),
        };

        // The choices have held on samples that the ranges did not see. Ranges from all the samples then clip less, and
        // the search spends any noise that it has to spare on headroom.
        let (graph, settings, mut tensors) = (self.survey.graph, self.settings, &measured.partial);
        let aim = share(settings.aim());
        let roomy = (is_free && best.noise < aim).then_some((&measured.roomy, aim));
        for (wider, most_noise) in roomy.into_iter().chain([(&measured.complete, aim.max(ABOVE_FLOOR * best.noise))]) {
            let survey = Survey::new(graph, Ranges::new(graph, wider)?, settings)?;
            if saved::choices(&survey, Some(&choices), settings)? != best.choices {
                continue;
            }
            let last = self.bench.trial(&survey, best.choices.clone())?;
            let is_allowed = |(before, after): (&(usize, f64), &(usize, f64))| after.1 >= before.1.min(choices.min_snr);
            if last.noise <= most_noise && best.outputs.iter().zip(&last.outputs).all(is_allowed) {
                let both = choices.outputs.iter_mut().zip(last.outputs);
                both.for_each(|(before, after)| before.1 = before.1.min(after.1));
                tensors = wider;
                break;
            }
        }
        Ok(Calibration { tensors: tensors.clone(), choices: Some(choices), ..Calibration::default() })
    }

    /// Probes the ports, and each layer in int8, in any coarser precision, and in that of the cheapest choice.
    fn probe_coarsest(&mut self) -> Result<(), Error> {
        let ports =
            self.survey.ports.iter().flat_map(|port| [Element::I8, Element::I16].map(|to| Site::Port(port, to)));
        let first = self.first.choices.clone();
        let is_coarse = |layer: usize, choice: &Choice| choice.precision <= Precision::Int8 || *choice == first[layer];
        // A build from the saved ranges may force int8 where these settings rule it out, and must know its noise.
        let is_ruled_out = |&at: &usize| {
            let layer = &self.survey.layers[at];
            (self.settings.activations == Some(Element::I16) || self.survey.kept.contains(&layer.node.origin))
                && layer.form(Element::I8).is_some()
                && !self.survey.ranges.lacks_any_of(layer.node)
        };
        let ruled_out = Vec::from_iter((0..self.menus.len()).filter(is_ruled_out));
        let layers = ruled_out.iter().map(|&layer| Site::Layer(layer, Precision::Int8.into()));
        let mut noise = self.probe(is_coarse, layers.chain(ports).collect())?;
        for (&layer, noise) in ruled_out.iter().zip(noise.drain(..ruled_out.len())) {
            self.layer_ratios[layer].extend(noise.map(|noise| (Precision::Int8, decibels(noise))));
        }
        for (ratios, noise) in self.port_ratios.iter_mut().zip(noise.chunks(2)) {
            let pairs = [Precision::Int8, Precision::Int16].into_iter().zip(noise);
            ratios.extend(pairs.filter_map(|(precision, &noise)| Some((precision, decibels(noise?)))));
        }
        Ok(())
    }

    /// Measures each integer offer that `wanted` accepts and that has no ratio yet. Returns the noise of the `others`.
    fn probe(&mut self, wanted: impl Fn(usize, &Choice) -> bool, others: Vec<Site>) -> Result<Vec<Option<f64>>, Error> {
        let mut offers = Vec::new();
        for (layer, menu) in self.menus.iter_mut().enumerate() {
            let is_new =
                |precision| precision != Precision::Float && !self.layer_ratios[layer].contains_key(&precision);
            let new = menu.iter_mut().filter(|offer| is_new(offer.choice.precision) && wanted(layer, &offer.choice));
            offers.extend(new.map(|offer| (layer, offer)));
        }
        let sites = offers.iter().map(|(layer, offer)| Site::Layer(*layer, offer.choice.clone())).chain(others);
        let mut noise = probe::measure(self.survey, self.bench, &Vec::from_iter(sites))?;
        let of_others = noise.split_off(offers.len());
        for ((layer, offer), noise) in offers.into_iter().zip(noise) {
            offer.noise = noise.map_or(MOST_NOISE, |noise| noise.min(MOST_NOISE));
            self.layer_ratios[layer].extend(noise.map(|noise| (offer.choice.precision, decibels(noise))));
        }
        Ok(of_others)
    }

    /// Finds the noise of the finer offers. Where a coarser one's is negligible, it is only guessed.
    fn probe_finer(&mut self, goal: f64) -> Result<(), Error> {
        let in_int8 =
            |ratios: &BTreeMap<Precision, f64>| ratios.get(&Precision::Int8).map_or(MOST_NOISE, |&db| share(db));
        let coarse = Vec::from_iter(self.layer_ratios.iter().map(in_int8));
        self.probe(|layer, _| coarse[layer] > NEGLIGIBLE * goal, Vec::new())?;
        for (layer, menu) in self.menus.iter_mut().enumerate().filter(|&(layer, _)| coarse[layer] <= NEGLIGIBLE * goal)
        {
            // A product's weights stay as coarse as they were.
            let guess = coarse[layer] * if self.survey.layers[layer].is_linear() { 0.5 } else { 0.01 };
            let is_guessed =
                |precision| precision != Precision::Float && !self.layer_ratios[layer].contains_key(&precision);
            menu.iter_mut().filter(|offer| is_guessed(offer.choice.precision)).for_each(|offer| offer.noise = guess);
        }
        Ok(())
    }

    /// Gives compensated weights to the layers whose 8-bit weights are a notable source of noise.
    fn compensate(&mut self, goal: f64) -> Result<(), Error> {
        let has_bytes = |offer: &Offer| offer.choice.precision.weight_bits() == 8;
        // The finest activations leave little noise but the weights' own.
        let of_weights =
            |menu: &[Offer]| menu.iter().filter(|offer| has_bytes(offer)).map(|offer| offer.noise).reduce(f64::min);
        let is_notable = |&layer: &usize| of_weights(&self.menus[layer]).is_some_and(|noise| noise > NOTABLE * goal);
        let layers = Vec::from_iter((0..self.menus.len()).filter(is_notable));
        for (layer, rounded) in compensate::weights(self.survey, self.bench, &layers, 8)? {
            let saved = of_weights(&self.menus[layer]).unwrap_or(0.0) * (1.0 - rounded.error_share);
            for offer in self.menus[layer].iter_mut().filter(|offer| has_bytes(offer)) {
                (offer.choice.weights, offer.noise) = (Some(rounded.weights.clone()), offer.noise - saved);
                self.layer_ratios[layer].entry(offer.choice.precision).and_modify(|db| *db = decibels(offer.noise));
            }
        }
        Ok(())
    }

    /// Returns the cheapest trial that meets the goal or, if none can, the one with the least noise.
    fn raise(&mut self) -> Result<Trial, Error> {
        let aim = share(self.settings.aim());
        self.probe_finer(aim)?;
        self.compensate(aim)?;
        let solver = Solver::new(self.survey, &self.menus, &self.conversions);
        let finest = solver.finest();
        let mut best = match choices(&self.menus, &finest) {
            same if same == self.first.choices => return Ok(self.first.clone()),
            choices => self.bench.trial(self.survey, choices)?,
        };
        let goal = aim.max((ABOVE_FLOOR * best.noise).min(share(self.settings.limit(&self.survey.ports))));
        if self.first.noise <= goal || ABOVE_FLOOR * self.first.noise < best.noise {
            return Ok(self.first.clone());
        }

        // The ports' noise is no layer's.
        let floor = (best.noise - finest.noise).max(0.0);
        let (ladder, mut tried, mut best_price) = (solver.ladder(goal), vec![finest.offers], finest.price);
        let (mut budget, mut failed) = (goal - floor, f64::INFINITY);
        for round in (0..MAX_TRIALS).take_while(|_| floor < goal) {
            let pick = solver.within(&ladder, budget);
            if tried.contains(&pick.offers) || pick.price > best_price - WORTHWHILE_SAVING * best_price.abs() {
                break;
            }
            let trial = self.bench.trial(self.survey, choices(&self.menus, &pick))?;
            // The next budget allows for how far the sum of the layers' noise was from the truth.
            let correction = (0.95 * (goal - floor) / (trial.noise - floor).max(0.0)).clamp(0.1, 4.0);
            if trial.noise <= goal {
                (best, best_price) = (trial, pick.price);
            } else {
                // Later failures take longer strides, so that the trials do not run out.
                failed = pick.noise * if round < MAX_TRIALS / 2 { 0.8 } else { 0.4 };
            }
            budget = failed.min(pick.noise * correction);
            tried.push(pick.offers);
        }
        Ok(best)
    }

    fn no_slower_than_float(&self, best: Trial, float: &Graph) -> Result<Trial, Error> {
        let (survey, floats) = (self.survey, vec![Choice::from(Precision::Float); self.menus.len()]);
        let outputs = Watched::outputs(survey.graph);
        let cycles = |choices: &[Choice]| {
            let graph = if survey.changes_nothing(choices) {
                float.clone()
            } else {
                assemble(survey, choices, &outputs)?.graph
            };
            Ok(self.bench.host.cycles(graph))
        };
        if best.choices == floats || cycles(&best.choices)? + SPARE_CYCLES < CLEARLY_FASTER * cycles(&floats)? {
            return Ok(best);
        }
        let slower = self.bench.trial(survey, floats)?;
        Ok(if slower.noise <= best.noise.max(share(self.settings.aim())) { slower } else { best })
    }
}

fn choices(menus: &[Vec<Offer>], pick: &Pick) -> Vec<Choice> {
    menus.iter().zip(&pick.offers).map(|(menu, &offer)| menu[offer].choice.clone()).collect()
}

/// What the settings allow for each layer, from the coarsest.
fn allowed_choices(survey: &Survey, bench: &Bench, settings: &Settings) -> Result<Vec<Vec<Choice>>, Error> {
    let open = |layer: &Layer| {
        let suits = |&precision: &Precision| match precision {
            Precision::Int4 => false,
            Precision::Float => true,
            _ if !survey.is_open(layer) => false,
            Precision::PerToken => layer.is_linear() && !is_depthwise(survey.graph, layer.node),
            Precision::Int8 | Precision::Int16 => true,
        };
        Precision::ALL.into_iter().filter(suits).map(Choice::from).collect()
    };
    let mut lists: Vec<Vec<Choice>> = match settings.activations {
        Some(element) => forced::precisions(survey, element).into_iter().map(|only| vec![only.into()]).collect(),
        None => survey.layers.iter().map(open).collect(),
    };
    if settings.has_four_bits() {
        let layers = Vec::from_iter((0..lists.len()).filter(|&layer| lists[layer][0].precision == Precision::Int8));
        for (layer, rounded) in compensate::weights(survey, bench, &layers, 4)? {
            lists[layer].insert(0, Choice { precision: Precision::Int4, weights: Some(rounded.weights) });
        }
    }
    Ok(lists)
}

fn priced(survey: &Survey, bench: &Bench, settings: &Settings, lists: Vec<Vec<Choice>>) -> Vec<Vec<Offer>> {
    let mut pricer = Pricer::new(survey, bench.host, settings.has_four_bits());
    let menu = |(at, (layer, list)): (usize, (&Layer, Vec<Choice>))| {
        bench.host.progress(Stage::Pricing, at, survey.layers.len());
        let offers = list.into_iter().filter_map(|choice| pricer.offer(layer, choice));
        let menu = Vec::from_iter(offers.filter(|offer| offer.prices.iter().all(|(price, _)| price.is_finite())));
        if menu.is_empty() { vec![Offer::only(Precision::Float.into())] } else { menu }
    };
    survey.layers.iter().zip(lists).enumerate().map(menu).collect()
}
