//! Cuts the layers into stages, by dynamic programming over every run of layers that could be one.

use super::lifetimes::Lifetimes;
use super::stage::Stage;
use crate::isa::Machine;
use crate::kernels::Demands;
use crate::network::{Layer, Network};

/// The least pixels in a call of a streamed layer. Fewer need smaller windows, but fill the tiles less well.
const CALL_PIXELS: [usize; 4] = [1, 4, 8, 24];
/// Each call is a record in flash.
const MAX_CALLS_PER_IMAGE: usize = 128;
const MAX_STREAMED_CALLS: usize = 4096;
const MAX_STREAMED_LAYERS: usize = 32;
/// With no limit to meet, a stage may be slower than its layers alone by this share of their time, and by
/// `FAIR_SHARE_OF_TOTAL` of the whole network's.
const FAIR_SLOWDOWN: f64 = 0.15;
const FAIR_SHARE_OF_TOTAL: f64 = 0.02;

/// A stage that could be chosen, in brief.
#[derive(Clone, Copy)]
struct Candidate {
    first: usize,
    /// An index into [`CALL_PIXELS`], or `None` for a layer alone.
    pace: Option<usize>,
    bytes: usize,
    cycles: f64,
}

pub struct Partitions<'a> {
    network: &'a Network,
    machine: &'a Machine,
    lifetimes: Lifetimes,
    /// For each pace, then each layer: the rows in a call, and what it then demands.
    paces: Vec<Vec<(usize, Demands)>>,
    /// By their last layer. The first of each is that layer alone.
    candidates: Vec<Vec<Candidate>>,
}

impl<'a> Partitions<'a> {
    pub fn new(network: &'a Network, machine: &'a Machine, streams: bool) -> Self {
        let pace = |pixels: &usize| {
            let step = |layer: &Layer| {
                let all = layer.footprint.rows;
                let rows = pixels.div_ceil(layer.row_pixels).max(all.div_ceil(MAX_CALLS_PER_IMAGE)).min(all);
                (rows, layer.demands(rows))
            };
            network.layers.iter().map(step).collect()
        };
        let paces = if streams { CALL_PIXELS.iter().map(pace).collect() } else { Vec::new() };
        let mut partitions =
            Self { network, machine, lifetimes: Lifetimes::new(network), paces, candidates: Vec::new() };
        partitions.candidates =
            (0..network.layers.len()).map(|layer| vec![partitions.survey(layer, layer, None).0]).collect();
        partitions.add_streamed();
        partitions
    }

    fn stage(&self, first: usize, last: usize, pace: Option<usize>) -> Stage {
        let layer = &self.network.layers[first];
        let alone = || vec![(layer.footprint.rows, layer.demands(layer.footprint.rows))];
        let steps = pace.map_or_else(alone, |pace| self.paces[pace][first..=last].to_vec());
        Stage::new(self.network, self.machine, &self.lifetimes, first..last + 1, &steps)
    }

    /// Also returns the stage's workspace.
    fn survey(&self, first: usize, last: usize, pace: Option<usize>) -> (Candidate, usize) {
        let Stage { bytes, cycles, workspace, .. } = self.stage(first, last, pace);
        (Candidate { first, pace, bytes, cycles }, workspace)
    }

    fn add_streamed(&mut self) {
        let layers = &self.network.layers;
        let whole_peak = self.candidates.iter().map(|alone| alone[0].bytes).max().unwrap_or(0);
        for pace in 0..self.paces.len() {
            let calls = |layer: usize| layers[layer].footprint.calls(self.paces[pace][layer].0);
            for first in 0..layers.len() {
                for last in first + 1..layers.len().min(first + MAX_STREAMED_LAYERS) {
                    if (first..=last).map(calls).sum::<usize>() > MAX_STREAMED_CALLS {
                        break;
                    }
                    let (candidate, workspace) = self.survey(first, last, Some(pace));
                    // More layers only add windows.
                    if self.lifetimes.bytes_before[first] + workspace >= whole_peak {
                        break;
                    }
                    self.candidates[last].push(candidate);
                }
            }
        }
    }

    /// The fastest stages that fit or, if none do, the smallest.
    pub fn fastest_within(&self, limit: usize) -> Vec<Stage> {
        self.fastest(limit, |_, _| true)
    }

    pub fn smallest_at_fair_speed(&self) -> Vec<Stage> {
        let alone = |layers: &[Vec<Candidate>]| layers.iter().map(|candidates| candidates[0].cycles).sum::<f64>();
        let allowance = FAIR_SHARE_OF_TOTAL * alone(&self.candidates);
        self.fastest(0, |candidate, last| {
            candidate.cycles <= (1.0 + FAIR_SLOWDOWN) * alone(&self.candidates[candidate.first..=last]) + allowance
        })
    }

    fn fastest(&self, limit: usize, is_allowed: impl Fn(&Candidate, usize) -> bool) -> Vec<Stage> {
        let allowed = |last: usize| {
            self.candidates[last].iter().filter(|candidate| is_allowed(candidate, last)).collect::<Vec<_>>()
        };
        let mut peaks = vec![0];
        for last in 0..self.candidates.len() {
            peaks.extend(allowed(last).iter().map(|candidate| candidate.bytes.max(peaks[candidate.first])).min());
        }
        let limit = limit.max(peaks[self.candidates.len()]);

        // For the first so many layers: the least cycles, and the last stage that gives them.
        let mut best: Vec<(f64, Option<&Candidate>)> = vec![(0.0, None)];
        for last in 0..self.candidates.len() {
            let fitting = allowed(last).into_iter().filter(|candidate| candidate.bytes <= limit);
            let totals = fitting.map(|candidate| (best[candidate.first].0 + candidate.cycles, Some(candidate)));
            best.push(totals.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, None)));
        }
        let (mut stages, mut end) = (Vec::new(), self.candidates.len());
        while let Some(candidate) = best[end].1 {
            stages.push(self.stage(candidate.first, end - 1, candidate.pace));
            end = candidate.first;
        }
        stages.reverse();
        stages
    }
}
