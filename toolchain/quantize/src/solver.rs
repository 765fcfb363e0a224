//! Picks an offer for each layer, so that their noise is within a budget and the price is low.
//!
//! Noise adds up over the layers. The price does not, since neighbours of different precision need a conversion. So
//! changing one layer often looks worse than it is, and each step of this local search changes a connected group.

use std::collections::BTreeSet;

use tinsmith_graph::Element;

use super::prices::{BYTE, Conversions, ELEMENTS, Offer, STATE_BYTE, rank};
use super::survey::Survey;
use super::webs::{End, Web};

/// The most layers that change in one step.
const LARGEST_GROUP: usize = 16;
/// A group grows through a web only to this many of its layers, the nearest in the model's order.
const MOST_NEIGHBOURS: usize = 8;
/// The weight of noise against price rises by this factor from each rung of the ladder to the next.
const RUNG_FACTOR: f64 = 1.7;
const RUNGS: i32 = 28;

/// An offer for each layer, by its position in the layer's list.
#[derive(Clone, PartialEq)]
pub(super) struct Pick {
    pub offers: Vec<usize>,
    pub price: f64,
    pub noise: f64,
}

/// What to minimise, given a price and a noise.
type Score<'a> = &'a dyn Fn(f64, f64) -> f64;

pub(super) struct Solver<'a> {
    /// Each layer's offers, from the coarsest.
    menus: &'a [Vec<Offer>],
    webs: &'a [Web],
    conversions: &'a Conversions,
    /// The webs that each layer reads or writes, and the other layers of those.
    touched: Vec<Vec<usize>>,
    neighbours: Vec<Vec<usize>>,
}

impl<'a> Solver<'a> {
    pub fn new(survey: &'a Survey, menus: &'a [Vec<Offer>], conversions: &'a Conversions) -> Self {
        let values = survey.layers.iter().map(|layer| [&layer.node.inputs[..], &layer.node.outputs].concat());
        let touched = Vec::from_iter(values.map(|ids| survey.webs_of(&ids)));
        let around = |(layer, webs): (usize, &Vec<usize>)| {
            let nearest = |&web: &usize| {
                let mut others = Vec::from_iter(survey.webs[web].layers().filter(|&other| other != layer));
                others.sort_by_key(|other| other.abs_diff(layer));
                others.into_iter().take(MOST_NEIGHBOURS)
            };
            Vec::from_iter(BTreeSet::from_iter(webs.iter().flat_map(nearest)))
        };
        let neighbours = touched.iter().enumerate().map(around).collect();
        Self { menus, webs: &survey.webs, conversions, touched, neighbours }
    }

    /// The finest offer of each layer.
    pub fn finest(&self) -> Pick {
        self.pick(self.menus.iter().map(|menu| menu.len() - 1).collect())
    }

    /// The lowest price, whatever the noise.
    pub fn cheapest(&self) -> Pick {
        let starts = [self.pick(vec![0; self.menus.len()]), self.finest()];
        let [coarse, fine] = starts.map(|start| self.improve(start, &|price, _| price));
        if coarse.price <= fine.price { coarse } else { fine }
    }

    /// Picks that trade price for noise at rising rates, around a noise of `goal`.
    pub fn ladder(&self, goal: f64) -> Vec<Pick> {
        let mut ladder = vec![self.cheapest()];
        let rate = ladder[0].price.abs().max(1.0) / goal;
        for rung in 0..RUNGS {
            let weight = rate * RUNG_FACTOR.powi(rung - RUNGS / 2);
            ladder.push(self.improve(ladder[ladder.len() - 1].clone(), &|price, noise| price + weight * noise));
        }
        ladder.push(self.finest());
        ladder.dedup();
        ladder
    }

    /// The cheapest pick that is found within a budget of noise, or else the finest.
    pub fn within(&self, ladder: &[Pick], budget: f64) -> Pick {
        let rung = ladder.iter().filter(|rung| rung.noise <= budget).min_by(|a, b| a.price.total_cmp(&b.price));
        // A rung may be well below the budget, and what is left of that can still buy something.
        let score = |price, noise| if noise <= budget { price } else { f64::INFINITY };
        rung.map_or_else(|| self.finest(), |rung| self.improve(rung.clone(), &score))
    }

    fn pick(&self, offers: Vec<usize>) -> Pick {
        let price = self.webs.iter().map(|web| self.web_price(web, &offers)).sum();
        let noise = self.menus.iter().zip(&offers).map(|(menu, &offer)| menu[offer].noise).sum();
        Pick { offers, price, noise }
    }

    /// The price of the layers that write a web, of storing it, and of converting it for its readers.
    fn web_price(&self, web: &Web, offers: &[usize]) -> f64 {
        if web.writers.is_empty() {
            return 0.0;
        }
        let offer = |layer: usize| &self.menus[layer][offers[layer]];
        let stored = web.element(|layer| offer(layer).choice.precision.operands());
        let convert = |from, to| self.conversions.price(from, to, web.element_count);
        let mut price = (web.element_count * stored.bytes()) as f64 * if web.is_state { STATE_BYTE } else { BYTE };
        let mut given = stored;
        for &writer in &web.writers {
            let (own, element) = match writer {
                End::Layer(layer) => offer(layer).prices[rank(stored)],
                End::Fixed(element) => (convert(element, stored), element),
            };
            (price, given) = (price + own, if web.writers.len() == 1 && !web.is_state { element } else { stored });
        }
        // The readers of one element share a conversion.
        let mut runs = [0.0_f64; 3];
        for &(reader, own_runs) in &web.readers {
            let element = match reader {
                End::Layer(layer) if offer(layer).reads_any && given != Element::F32 => given,
                End::Layer(layer) => offer(layer).choice.precision.operands(),
                End::Fixed(element) => element,
            };
            runs[rank(element)] = runs[rank(element)].max(if element == given { 0.0 } else { own_runs });
        }
        price + ELEMENTS.into_iter().zip(runs).map(|(element, runs)| runs * convert(stored, element)).sum::<f64>()
    }

    /// Gives a layer another offer, and returns the one that it had.
    fn change(&self, pick: &mut Pick, layer: usize, offer: usize) -> usize {
        let around = |offers: &[usize]| -> f64 {
            self.touched[layer].iter().map(|&web| self.web_price(&self.webs[web], offers)).sum()
        };
        let (before, old) = (around(&pick.offers), std::mem::replace(&mut pick.offers[layer], offer));
        pick.price += around(&pick.offers) - before;
        pick.noise += self.menus[layer][offer].noise - self.menus[layer][old].noise;
        old
    }

    fn improve(&self, mut pick: Pick, score: Score) -> Pick {
        loop {
            let mut has_improved = false;
            for (layer, menu) in self.menus.iter().enumerate() {
                for offer in 0..menu.len() {
                    has_improved |= offer != pick.offers[layer] && self.grow(&mut pick, layer, offer, score);
                }
            }
            // Summing afresh drops the rounding errors of the changes.
            pick = self.pick(pick.offers);
            if !has_improved {
                return pick;
            }
        }
    }

    /// Gives a layer an offer, and then its neighbours offers for the same element, the best first. Keeps as many of
    /// those changes as give the best score, and tells whether that is any.
    fn grow(&self, pick: &mut Pick, seed: usize, offer: usize, score: Score) -> bool {
        let reads = |layer: usize, offer: usize| self.menus[layer][offer].choice.precision.operands();
        let (element, start) = (reads(seed, offer), score(pick.price, pick.noise));
        // A gain must exceed the rounding errors, or two picks could take turns for ever.
        let mut best = (start - 1e-6 * start.abs().max(1.0), 0, pick.price, pick.noise);
        let (mut frontier, mut undo) = (vec![(0.0, seed, offer)], Vec::<(usize, usize)>::new());
        while let Some((_, layer, offer)) = frontier.pop().filter(|_| undo.len() < LARGEST_GROUP) {
            undo.push((layer, self.change(pick, layer, offer)));
            let (now, price, noise) = (score(pick.price, pick.noise), pick.price, pick.noise);
            if now < best.0 {
                best = (now, undo.len(), price, noise);
            }
            frontier.retain(|&(_, other, _)| other != layer && !self.neighbours[layer].contains(&other));
            for &next in self.neighbours[layer].iter().filter(|&&next| undo.iter().all(|done| done.0 != next)) {
                let old = pick.offers[next];
                let suits = |&offer: &usize| reads(next, offer) == element && reads(next, old) != element;
                for offer in (0..self.menus[next].len()).filter(suits) {
                    self.change(pick, next, offer);
                    frontier.push((score(pick.price, pick.noise) - now, next, offer));
                    (pick.offers[next], pick.price, pick.noise) = (old, price, noise);
                }
            }
            frontier.retain(|entry| entry.0.is_finite());
            frontier.sort_by(|a, b| b.0.total_cmp(&a.0));
        }
        undo[best.1..].iter().for_each(|&(layer, old)| pick.offers[layer] = old);
        (pick.price, pick.noise) = (best.2, best.3);
        best.1 > 0
    }
}
