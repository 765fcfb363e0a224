//! What a stage needs: windows for the tensors that it streams, scratch for its kernels, and room for its outputs.
//!
//! A window holds the rows of a tensor that are still to be read. When it is full they slide back to its start, so
//! kernels always find their rows one after another. That costs less than a ring's pointer for each row would.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Call;
use super::interleave::Progress;
use super::lifetimes::Lifetimes;
use crate::isa::Machine;
use crate::kernels::Demands;
use crate::network::{Network, TensorId};

/// Roughly, the cycles to dispatch a call and to enter and leave its kernel.
const CALL_CYCLES: f64 = 70.0;

/// An output that takes the place of an input's rows as they are consumed.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub output: TensorId,
    pub input: TensorId,
    /// How far below the input the output must start.
    pub lead: usize,
}

/// Before a call writes to a window: the window now starts at this byte of its tensor, and these bytes move there.
#[derive(Clone, Debug)]
pub struct Slide {
    pub start: usize,
    pub kept: usize,
}

/// Offsets are within the stage's workspace.
#[derive(Clone, Debug)]
pub struct Stage {
    pub layers: Range<usize>,
    /// For each layer: the rows in a call, and its scratch.
    pub step_rows: Vec<usize>,
    pub scratch: Vec<Range<usize>>,
    pub calls: Vec<(Call, Option<Slide>)>,
    pub windows: BTreeMap<TensorId, Range<usize>>,
    pub workspace: usize,
    /// The whole tensors that it starts.
    pub outputs: Vec<TensorId>,
    pub overlap: Option<Overlap>,
    /// The arena that it needs, without and with the overlap.
    pub bytes_apart: usize,
    pub bytes: usize,
    pub cycles: f64,
}

/// A window or a scratch, and the calls during which it holds something.
struct Tenant {
    size: usize,
    busy: Vec<bool>,
}

/// What a window holds when a call writes to it.
struct Fill {
    call: usize,
    needed_from: usize,
    written: Range<usize>,
}

impl Fill {
    /// Rows keep their alignment in a window.
    fn start(&self) -> usize {
        self.needed_from.min(self.written.start) & !3
    }
}

impl Stage {
    /// `steps` has each layer's rows in a call, and what it then demands.
    pub fn new(
        network: &Network,
        machine: &Machine,
        lifetimes: &Lifetimes,
        layers: Range<usize>,
        steps: &[(usize, Demands)],
    ) -> Self {
        let step_rows: Vec<usize> = steps.iter().map(|step| step.0).collect();
        let started = layers.clone().map(|layer| (layer, network.layers[layer].output.tensor));
        let (streamed, outputs): (Vec<TensorId>, Vec<TensorId>) = started
            .filter(|&(layer, tensor)| lifetimes.first_writer(tensor) == Some(layer))
            .map(|(_, tensor)| tensor)
            .partition(|&tensor| {
                lifetimes.uses[tensor.0].writers.len() == 1 && lifetimes.last_user(tensor) < layers.end
            });

        let mut survey = Survey::new(network, lifetimes, &layers, streamed, &outputs);
        let mut progress = Progress::new(network, &lifetimes.uses, layers.clone(), &step_rows);
        while let Some(call) = progress.next_call() {
            survey.record(&progress, &call, steps[call.layer - layers.start].1.lag);
            progress.complete(&call);
        }

        let overlap = survey.best_overlap();
        let mut calls: Vec<(Call, Option<Slide>)> = survey.calls.into_iter().map(|call| (call, None)).collect();
        let mut tenants: Vec<Tenant> = Vec::new();
        for (_, fills, busy) in &survey.windows {
            let size = fills.iter().map(|fill| fill.written.end - fill.start()).max().unwrap_or(0);
            let size = size.next_multiple_of(network.align);
            add_slides(&mut calls, fills, size);
            tenants.push(Tenant { size, busy: busy.clone() });
        }
        for (layer, (_, demands)) in layers.clone().zip(steps) {
            let busy = calls.iter().map(|(call, _)| demands.keeps_scratch || call.layer == layer).collect();
            tenants.push(Tenant { size: demands.scratch.next_multiple_of(network.align), busy });
        }
        let mut places = pack(&tenants);
        let workspace = places.iter().map(|place| place.end).max().unwrap_or(0);
        let scratch = places.split_off(survey.windows.len());
        let windows = survey.windows.iter().map(|window| window.0).zip(places).collect();

        let slid = calls.iter().filter_map(|(_, slide)| slide.as_ref()).filter(|slide| slide.kept > 0);
        let cycles = steps.iter().map(|step| step.1.cycles).sum::<f64>()
            + calls.len() as f64 * CALL_CYCLES
            + slid.map(|slide| CALL_CYCLES + 3.0 * slide.kept as f64 / machine.profile.word_bytes as f64).sum::<f64>();
        let bytes_apart = lifetimes.bytes_before[layers.start]
            + workspace
            + outputs.iter().map(|&output| network.size(output)).sum::<usize>();
        let bytes = bytes_apart - overlap.map_or(0, |overlap| network.size(overlap.output) - overlap.lead);
        Self { layers, step_rows, scratch, calls, windows, workspace, outputs, overlap, bytes_apart, bytes, cycles }
    }
}

/// Watches a stage's calls go by.
struct Survey<'a> {
    network: &'a Network,
    calls: Vec<Call>,
    /// Each streamed tensor, its fills, and the calls during which its window holds something.
    windows: Vec<(TensorId, Vec<Fill>, Vec<bool>)>,
    /// Each output with each input that the stage is the last to read.
    overlaps: Vec<Overlap>,
}

impl<'a> Survey<'a> {
    fn new(
        network: &'a Network,
        lifetimes: &Lifetimes,
        layers: &Range<usize>,
        streamed: Vec<TensorId>,
        outputs: &[TensorId],
    ) -> Self {
        let is_spent = |&tensor: &TensorId| {
            lifetimes.last_user(tensor) < layers.end
                && lifetimes.uses[tensor.0].writers.iter().all(|&writer| writer < layers.start)
        };
        let read = network.layers[layers.clone()].iter().flat_map(|layer| &layer.inputs).map(|input| input.tensor);
        let mut spent: Vec<TensorId> = read.filter(is_spent).collect();
        spent.sort();
        spent.dedup();
        let pairs = outputs.iter().flat_map(|&output| spent.iter().map(move |&input| (output, input)));
        let overlaps = pairs
            .map(|(output, input)| Overlap {
                output,
                input,
                lead: network.size(output).saturating_sub(network.size(input)),
            })
            .collect();
        let windows = streamed.into_iter().map(|tensor| (tensor, Vec::new(), Vec::new())).collect();
        Self { network, calls: Vec::new(), windows, overlaps }
    }

    fn record(&mut self, progress: &Progress, call: &Call, lag: usize) {
        let layer = &self.network.layers[call.layer];
        for (tensor, fills, busy) in &mut self.windows {
            let needed_from = progress.needed_from(*tensor, None);
            let writes = layer.output.tensor == *tensor;
            busy.push(writes || fills.last().is_some_and(|fill| needed_from < fill.written.end));
            if writes {
                fills.push(Fill {
                    call: self.calls.len(),
                    needed_from,
                    written: layer.footprint.written(call.image, &call.rows),
                });
            }
        }

        for overlap in self.overlaps.iter_mut().filter(|overlap| overlap.output == layer.output.tensor) {
            let others_need = progress.needed_from(overlap.input, Some(call.layer));
            for row in call.rows.clone() {
                let written = layer.footprint.written(call.image, &(row..row + 1));
                if written.is_empty() {
                    continue;
                }
                let mut stay_below = |own: usize, needed: usize| {
                    overlap.lead = overlap.lead.max((layer.output.offset + own).saturating_sub(needed));
                };
                stay_below(written.end, others_need);
                for (input, reads) in
                    layer.inputs.iter().zip(&layer.footprint.inputs).filter(|(input, _)| input.tensor == overlap.input)
                {
                    let oldest = row.saturating_sub(lag).max(call.rows.start);
                    let needed = input.offset + reads.bytes(call.image, &(oldest..row + 1)).start;
                    stay_below(if reads.in_lockstep { written.start } else { written.end }, needed);
                }
            }
        }
        self.calls.push(call.clone());
    }

    fn best_overlap(&self) -> Option<Overlap> {
        let aligned =
            |overlap: &Overlap| Overlap { lead: overlap.lead.next_multiple_of(self.network.align), ..*overlap };
        let saved = |overlap: &Overlap| self.network.size(overlap.output).saturating_sub(overlap.lead);
        self.overlaps.iter().map(aligned).filter(|overlap| saved(overlap) > 0).max_by_key(saved)
    }
}

/// Slides a window only when the next rows would not fit.
fn add_slides(calls: &mut [(Call, Option<Slide>)], fills: &[Fill], size: usize) {
    let mut start = 0;
    for fill in fills {
        if fill.written.end - start > size {
            start = fill.start();
            let kept = if fill.needed_from < fill.written.start {
                (fill.written.start - start).next_multiple_of(4)
            } else {
                0
            };
            calls[fill.call].1 = Some(Slide { start, kept });
        }
    }
}

/// Gives each tenant, the busiest first, the lowest place that no other holds at the same time.
fn pack(tenants: &[Tenant]) -> Vec<Range<usize>> {
    let mut order: Vec<usize> = (0..tenants.len()).filter(|&index| tenants[index].size > 0).collect();
    order.sort_by_cached_key(|&index| {
        let Tenant { size, busy } = &tenants[index];
        std::cmp::Reverse((2 * busy.iter().filter(|&&busy| busy).count() > busy.len(), *size))
    });
    let mut places = vec![0..0; tenants.len()];
    for (done, &index) in order.iter().enumerate() {
        let Tenant { size, busy } = &tenants[index];
        let meets = |other: &&usize| busy.iter().zip(&tenants[**other].busy).any(|(&own, &theirs)| own && theirs);
        let mut taken: Vec<&Range<usize>> = order[..done].iter().filter(meets).map(|&other| &places[other]).collect();
        taken.sort_by_key(|place| place.start);
        let start =
            taken.iter().fold(0, |start, place| if start + size <= place.start { start } else { start.max(place.end) });
        places[index] = start..start + size;
    }
    places
}
