//! Cuts the layers into stages, by dynamic programming over every run of layers that could be one.

use super::lifetimes::Lifetimes;
use super::stage::Stage;
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Layer, Network};

/// The least pixels in a call of a streamed layer. Fewer need smaller windows, but fill the tiles less well.
const CALL_PIXELS: [usize; 4] = [1, 4, 8, 24];
/// Each call is a record in flash.
const MAX_CALLS_PER_IMAGE: usize = 128;
const MAX_STREAMED_CALLS: usize = 4096;
const MAX_STREAMED_LAYERS: usize = 32;
/// The search tries ever longer stages, and stops short once it has done this much, or so much for each layer if that
/// is more. A stage counts as its calls times its operands.
const MAX_EFFORT: usize = 1 << 27;
const MAX_EFFORT_PER_LAYER: usize = 1 << 16;
/// With no limit to meet, a stage may be slower than its layers alone by this share of their time, and by
/// `FAIR_SHARE_OF_TOTAL` of the whole network's.
const FAIR_SLOWDOWN: f64 = 0.15;
const FAIR_SHARE_OF_TOTAL: f64 = 0.02;

/// Which variant each layer of a stage takes.
#[derive(Clone, Copy)]
struct Choice {
    /// An index into [`Partitions::paces`].
    pace: usize,
    scratch_limit: usize,
}

/// The pace of a layer alone, with a call for each image.
const WHOLE: usize = 0;

/// A stage that could be chosen, in brief.
#[derive(Clone, Copy)]
struct Candidate {
    first: usize,
    choice: Choice,
    bytes: usize,
    workspace: usize,
    cycles: f64,
}

/// A run of layers that could stream, and may yet grow.
struct Run {
    first: usize,
    pace: usize,
    calls: usize,
    operands: usize,
    most_scratch: usize,
    least_scratch: usize,
    /// Whether the pace before gives each layer the same variants, and so the same candidates.
    is_repeat: bool,
}

impl Run {
    fn new(first: usize, pace: usize) -> Self {
        Self { first, pace, calls: 0, operands: 0, most_scratch: 0, least_scratch: 0, is_repeat: pace > WHOLE + 1 }
    }
}

pub struct Partitions<'a> {
    network: &'a Network,
    machine: &'a Machine,
    lifetimes: Lifetimes,
    /// For each size of call, then each layer: its variants.
    paces: Vec<Vec<Vec<Variant>>>,
    /// By their last layer. The first of each is that layer alone, at its fastest.
    candidates: Vec<Vec<Candidate>>,
}

impl<'a> Partitions<'a> {
    /// Unless `trades_time`, each layer is a stage of its own, at its fastest.
    pub fn new(network: &'a Network, machine: &'a Machine, trades_time: bool) -> Self {
        let pace = |&pixels: &usize| {
            let variants = |layer: &Layer| {
                let all = layer.footprint.rows;
                layer.variants(pixels.div_ceil(layer.row_pixels).max(all.div_ceil(MAX_CALLS_PER_IMAGE)).min(all))
            };
            network.layers.iter().map(variants).collect()
        };
        let paces = [usize::MAX].iter().chain(CALL_PIXELS.iter().filter(|_| trades_time)).map(pace).collect();
        let mut this = Self { network, machine, lifetimes: Lifetimes::new(network), paces, candidates: Vec::new() };
        let alone = |layer: usize| {
            let variants = this.paces[WHOLE][layer].iter().take(if trades_time { usize::MAX } else { 1 });
            variants
                .map(|variant| this.survey(layer, layer, Choice { pace: WHOLE, scratch_limit: variant.scratch }))
                .collect()
        };
        this.candidates = (0..network.layers.len()).map(alone).collect();
        this.add_streamed();
        this
    }

    fn stage(&self, first: usize, last: usize, choice: Choice) -> Stage {
        let choose = |variants: &Vec<Variant>| {
            *variants.iter().find(|variant| variant.scratch <= choice.scratch_limit).expect("the limit admits one")
        };
        let variants = self.paces[choice.pace][first..=last].iter().map(choose).collect();
        Stage::new(self.network, self.machine, &self.lifetimes, first, variants)
    }

    fn survey(&self, first: usize, last: usize, choice: Choice) -> Candidate {
        let Stage { bytes, cycles, workspace, .. } = self.stage(first, last, choice);
        Candidate { first, choice, bytes, workspace: workspace.size, cycles }
    }

    fn add_streamed(&mut self) {
        let count = self.network.layers.len();
        let unstreamed_peak = self.candidates.iter().map(|alone| alone[0].bytes).max().unwrap_or(0);
        let starts = (0..count).flat_map(|first| (WHOLE + 1..self.paces.len()).map(move |pace| (first, pace)));
        let mut runs = Vec::from_iter(starts.map(|(first, pace)| Run::new(first, pace)));
        let mut effort = 0;
        for len in 1..=MAX_STREAMED_LAYERS {
            runs.retain_mut(|run| run.first + len <= count && self.extend(run, run.first + len - 1));
            effort += runs.iter().filter(|run| !run.is_repeat).map(|run| run.calls * run.operands).sum::<usize>();
            if len > 2 && effort > MAX_EFFORT.max(MAX_EFFORT_PER_LAYER * count) {
                break;
            }
            // More layers only add windows. A repeat follows its original, and fares the same.
            let mut has_room = true;
            runs.retain(|run| {
                if !run.is_repeat {
                    let workspace = self.add_candidates(run, run.first + len - 1);
                    has_room =
                        workspace.is_none_or(|size| self.lifetimes.bytes_before[run.first] + size < unstreamed_peak);
                }
                has_room
            });
        }
        // Of equals, the first is chosen.
        self.candidates.iter_mut().for_each(|all| all.sort_by_key(|each| (each.choice.pace, each.first)));
    }

    /// Adds a layer to a run, and tells whether it could still stream.
    fn extend(&self, run: &mut Run, last: usize) -> bool {
        let (layer, variants) = (&self.network.layers[last], &self.paces[run.pace][last]);
        run.calls += layer.footprint.calls(variants[0].step_rows);
        run.operands += layer.inputs.len() + 1;
        run.most_scratch = run.most_scratch.max(variants[0].scratch);
        run.least_scratch = run.least_scratch.max(variants[variants.len() - 1].scratch);
        run.is_repeat &= *variants == self.paces[run.pace - 1][last];
        run.calls <= MAX_STREAMED_CALLS && !self.network.has_effect(layer)
    }

    /// Adds a run at its fastest and, if that is much less, with the least scratch. Gives the last one's workspace.
    fn add_candidates(&mut self, run: &Run, last: usize) -> Option<usize> {
        let Run { first, pace, most_scratch, least_scratch, .. } = *run;
        // A layer alone gains from steps only if it is divided: then no call can overwrite what it reads.
        if last == first && !self.paces[pace][last][0].is_divided {
            return None;
        }
        let mut candidate = self.survey(first, last, Choice { pace, scratch_limit: most_scratch });
        self.candidates[last].push(candidate);
        if most_scratch - least_scratch > candidate.bytes / 32 {
            candidate = self.survey(first, last, Choice { pace, scratch_limit: least_scratch });
            self.candidates[last].push(candidate);
        }
        Some(candidate.workspace)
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
            stages.push(self.stage(candidate.first, end - 1, candidate.choice));
            end = candidate.first;
        }
        stages.reverse();
        stages
    }
}
