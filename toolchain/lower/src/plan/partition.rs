//! Partitions the layers into stages, by dynamic programming over the ranges of consecutive layers that could form one.

use std::collections::BTreeSet;

use super::lifetimes::Lifetimes;
use super::stage::Stage;
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Layer, Network};

/// The call sizes to try for streamed layers, as a minimum number of pixels. Smaller calls need smaller row buffers,
/// but fill the tiles less well.
const CALL_PIXELS: [usize; 4] = [1, 4, 8, 24];
/// The number of calls is limited, because each takes a record in flash.
const MAX_CALLS_PER_IMAGE: usize = 128;
const MAX_STREAMED_CALLS: usize = 4096;
const MAX_STREAMED_LAYERS: usize = 32;
/// The search tries longer and longer stages, and stops once its effort exceeds both this and `MAX_EFFORT_PER_LAYER`
/// for each layer. The effort for a stage is its calls times its operands.
const MAX_EFFORT: usize = 1 << 27;
const MAX_EFFORT_PER_LAYER: usize = 1 << 16;
/// With no limit to meet, a stage may be slower than its layers alone by this share of their time, and by
/// `FAIR_SHARE_OF_TOTAL` of the whole network's.
const FAIR_SLOWDOWN: f64 = 0.4;
const FAIR_SHARE_OF_TOTAL: f64 = 0.02;

/// Which variant each layer of a stage takes.
#[derive(Clone, Copy)]
struct Choice {
    /// An index into [`Partitions::variants_by_size`].
    call_size: usize,
    scratch_limit: usize,
}

/// The call size at which each call covers a whole image.
const WHOLE: usize = 0;

/// A summary of a stage that could be chosen.
#[derive(Clone, Copy)]
struct Candidate {
    first: usize,
    choice: Choice,
    bytes: usize,
    workspace: usize,
    cycles: f64,
}

/// Consecutive layers that could be streamed as one stage, to which the search may add more.
struct GrowingStage {
    first: usize,
    call_size: usize,
    calls: usize,
    operands: usize,
    most_scratch: usize,
    least_scratch: usize,
    /// Whether the previous call size gives each layer the same variants, and therefore the same candidates.
    is_duplicate: bool,
}

impl GrowingStage {
    fn new(first: usize, call_size: usize) -> Self {
        Self {
            first,
            call_size,
            calls: 0,
            operands: 0,
            most_scratch: 0,
            least_scratch: 0,
            is_duplicate: call_size > WHOLE + 1,
        }
    }
}

pub struct Partitions<'a> {
    network: &'a Network,
    machine: &'a Machine,
    lifetimes: Lifetimes,
    /// The variants of each layer, indexed by call size and then by layer.
    variants_by_size: Vec<Vec<Vec<Variant>>>,
    /// The candidates, indexed by their last layer. The first in each list is that layer alone, at its fastest.
    candidates: Vec<Vec<Candidate>>,
}

impl<'a> Partitions<'a> {
    /// Unless `trades_time`, each layer is a stage of its own, at its fastest.
    pub fn new(network: &'a Network, machine: &'a Machine, trades_time: bool) -> Self {
        let call_size = |&pixels: &usize| {
            let variants = |layer: &Layer| {
                let all = layer.footprint.rows;
                layer.variants(pixels.div_ceil(layer.row_pixels).max(all.div_ceil(MAX_CALLS_PER_IMAGE)).min(all))
            };
            network.layers.iter().map(variants).collect()
        };
        let variants_by_size =
            [usize::MAX].iter().chain(CALL_PIXELS.iter().filter(|_| trades_time)).map(call_size).collect();
        let mut this =
            Self { network, machine, lifetimes: Lifetimes::new(network), variants_by_size, candidates: Vec::new() };
        let alone = |layer: usize| {
            let variants = this.variants_by_size[WHOLE][layer].iter().take(if trades_time { usize::MAX } else { 1 });
            variants
                .map(|variant| this.survey(layer, layer, Choice { call_size: WHOLE, scratch_limit: variant.scratch }))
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
        let variants = self.variants_by_size[choice.call_size][first..=last].iter().map(choose).collect();
        Stage::new(self.network, self.machine, &self.lifetimes, first, variants)
    }

    fn survey(&self, first: usize, last: usize, choice: Choice) -> Candidate {
        let Stage { bytes, cycles, workspace, .. } = self.stage(first, last, choice);
        Candidate { first, choice, bytes, workspace: workspace.size, cycles }
    }

    fn add_streamed(&mut self) {
        let count = self.network.layers.len();
        let unstreamed_peak = self.candidates.iter().map(|alone| alone[0].bytes).max().unwrap_or(0);
        let starts = (0..count)
            .flat_map(|first| (WHOLE + 1..self.variants_by_size.len()).map(move |call_size| (first, call_size)));
        let mut growing = Vec::from_iter(starts.map(|(first, call_size)| GrowingStage::new(first, call_size)));
        let mut effort = 0;
        for len in 1..=MAX_STREAMED_LAYERS {
            growing.retain_mut(|stage| stage.first + len <= count && self.extend(stage, stage.first + len - 1));
            effort += growing
                .iter()
                .filter(|stage| !stage.is_duplicate)
                .map(|stage| stage.calls * stage.operands)
                .sum::<usize>();
            if len > 2 && effort > MAX_EFFORT.max(MAX_EFFORT_PER_LAYER * count) {
                break;
            }
            // A stage stops growing once its workspace brings it up to the unstreamed peak, since more layers only add
            // row buffers. A duplicate comes right after the stage that it repeats, and reuses that stage's verdict.
            let mut has_room = true;
            growing.retain(|stage| {
                if !stage.is_duplicate {
                    let workspace = self.add_candidates(stage, stage.first + len - 1);
                    has_room =
                        workspace.is_none_or(|size| self.lifetimes.bytes_before[stage.first] + size < unstreamed_peak);
                }
                has_room
            });
        }
        // Ties go to the first candidate, so this order decides them.
        self.candidates.iter_mut().for_each(|all| all.sort_by_key(|each| (each.choice.call_size, each.first)));
    }

    /// Adds a layer to a stage, and returns whether the stage can still be streamed.
    fn extend(&self, stage: &mut GrowingStage, last: usize) -> bool {
        let (layer, variants) = (&self.network.layers[last], &self.variants_by_size[stage.call_size][last]);
        stage.calls += layer.footprint.calls(variants[0].step_rows);
        stage.operands += layer.inputs.len() + 1;
        stage.most_scratch = stage.most_scratch.max(variants[0].scratch);
        stage.least_scratch = stage.least_scratch.max(variants[variants.len() - 1].scratch);
        stage.is_duplicate &= *variants == self.variants_by_size[stage.call_size - 1][last];
        stage.calls <= MAX_STREAMED_CALLS && !self.network.has_effect(layer)
    }

    /// Adds a stage as a candidate with its fastest variants, and again with the least scratch if that saves enough.
    /// Returns the workspace size of the last one added.
    fn add_candidates(&mut self, stage: &GrowingStage, last: usize) -> Option<usize> {
        let GrowingStage { first, call_size, most_scratch, least_scratch, .. } = *stage;
        // A single layer gains from smaller calls only if it is divided among cores, since such a call cannot overwrite
        // what it reads.
        if last == first && !self.variants_by_size[call_size][last][0].is_divided {
            return None;
        }
        let mut candidate = self.survey(first, last, Choice { call_size, scratch_limit: most_scratch });
        self.candidates[last].push(candidate);
        if most_scratch - least_scratch > candidate.bytes / 32 {
            candidate = self.survey(first, last, Choice { call_size, scratch_limit: least_scratch });
            self.candidates[last].push(candidate);
        }
        Some(candidate.workspace)
    }

    /// The fastest stages that fit or, if none do, the smallest.
    pub fn fastest_within(&self, limit: usize) -> Vec<Stage> {
        self.stages(self.fastest(limit, |_, _| true))
    }

    /// The smallest stages that take at most these cycles or, if none do, the fastest.
    pub fn smallest_within(&self, cycles: f64) -> Vec<Stage> {
        let limits = Vec::from_iter(BTreeSet::from_iter(self.candidates.iter().flatten().map(|each| each.bytes)));
        let total = |limit: usize| self.fastest(limit, |_, _| true).iter().map(|each| each.0.cycles).sum::<f64>();
        let too_slow = limits.partition_point(|&limit| total(limit) > cycles);
        self.fastest_within(limits.get(too_slow).copied().unwrap_or(usize::MAX))
    }

    pub fn smallest_at_fair_speed(&self) -> Vec<Stage> {
        let alone = |layers: &[Vec<Candidate>]| layers.iter().map(|candidates| candidates[0].cycles).sum::<f64>();
        let allowance = FAIR_SHARE_OF_TOTAL * alone(&self.candidates);
        self.stages(self.fastest(0, |candidate, last| {
            candidate.cycles <= (1.0 + FAIR_SLOWDOWN) * alone(&self.candidates[candidate.first..=last]) + allowance
        }))
    }

    fn stages(&self, chosen: Vec<(&Candidate, usize)>) -> Vec<Stage> {
        chosen.into_iter().map(|(candidate, last)| self.stage(candidate.first, last, candidate.choice)).collect()
    }

    /// Gives each chosen candidate with its last layer.
    fn fastest(&self, limit: usize, is_allowed: impl Fn(&Candidate, usize) -> bool) -> Vec<(&Candidate, usize)> {
        let allowed = |last: usize| {
            self.candidates[last].iter().filter(|candidate| is_allowed(candidate, last)).collect::<Vec<_>>()
        };
        let mut peaks = vec![0];
        for last in 0..self.candidates.len() {
            peaks.extend(allowed(last).iter().map(|candidate| candidate.bytes.max(peaks[candidate.first])).min());
        }
        let limit = limit.max(peaks[self.candidates.len()]);

        // `best[n]` has the fewest cycles for the first `n` layers, and the last stage of that solution.
        let mut best: Vec<(f64, Option<&Candidate>)> = vec![(0.0, None)];
        for last in 0..self.candidates.len() {
            let fitting = allowed(last).into_iter().filter(|candidate| candidate.bytes <= limit);
            let totals = fitting.map(|candidate| (best[candidate.first].0 + candidate.cycles, Some(candidate)));
            best.push(totals.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, None)));
        }
        let (mut stages, mut end) = (Vec::new(), self.candidates.len());
        while let Some(candidate) = best[end].1 {
            stages.push((candidate, end - 1));
            end = candidate.first;
        }
        stages.reverse();
        stages
    }
}
