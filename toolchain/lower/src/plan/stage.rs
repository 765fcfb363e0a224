//! What a stage needs: a workspace, and room for its outputs, part of which may be where an input was.

use std::ops::Range;

use super::Call;
use super::interleave::Progress;
use super::lifetimes::Lifetimes;
use super::workspace::{Fill, Slide, Window, Workspace};
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Network, TensorId};

/// Roughly, the cycles to dispatch a call and to enter and leave its kernel.
const CALL_CYCLES: f64 = 70.0;
/// To load and store one word.
const MOVE_CYCLES: f64 = 3.0;

/// An output that takes the place of an input's rows as they are consumed.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub output: TensorId,
    pub input: TensorId,
    /// How far below the input the output must start.
    pub lead: usize,
}

pub struct Stage {
    pub layers: Range<usize>,
    /// One for each layer.
    pub variants: Vec<Variant>,
    pub calls: Vec<Call>,
    pub workspace: Workspace,
    /// The whole tensors that it starts.
    pub outputs: Vec<TensorId>,
    pub overlap: Option<Overlap>,
    /// The arena that it needs, without and with the overlap.
    pub bytes_apart: usize,
    pub bytes: usize,
    pub cycles: f64,
}

impl Stage {
    pub fn new(
        network: &Network,
        machine: &Machine,
        lifetimes: &Lifetimes,
        first: usize,
        variants: Vec<Variant>,
    ) -> Self {
        let layers = first..first + variants.len();
        let started = layers.clone().map(|layer| (layer, network.layers[layer].output.tensor));
        let (streamed, outputs): (Vec<TensorId>, Vec<TensorId>) = started
            .filter(|&(layer, tensor)| {
                lifetimes.first_writer(tensor) == Some(layer) && network.tensors[tensor.0].is_in_arena()
            })
            .map(|(_, tensor)| tensor)
            .partition(|&tensor| {
                lifetimes.uses[tensor.0].writers.len() == 1 && lifetimes.last_user(tensor) < layers.end
            });

        let mut survey = Survey::new(network, lifetimes, &layers, streamed, &outputs);
        let mut progress = Progress::new(network, &lifetimes.uses, layers.clone(), &variants);
        while let Some(call) = progress.next_call() {
            survey.record(&progress, &call, variants[call.layer - first].lag);
            progress.complete(&call);
        }
        let overlap = survey.best_overlap();
        let workspace = Workspace::new(&survey.calls, &survey.windows, first, &variants, network.align);

        let slide_cycles =
            |slide: &Slide| CALL_CYCLES + MOVE_CYCLES * slide.kept as f64 / machine.profile.word_bytes as f64;
        let cycles = variants.iter().map(|variant| variant.cycles).sum::<f64>()
            + survey.calls.len() as f64 * CALL_CYCLES
            + workspace.slides.values().filter(|slide| slide.kept > 0).map(slide_cycles).sum::<f64>();
        let output_bytes: usize = outputs.iter().map(|&output| network.size(output)).sum();
        let bytes_apart = lifetimes.bytes_before[first] + workspace.size + output_bytes;
        let bytes = bytes_apart - overlap.map_or(0, |overlap| network.size(overlap.output) - overlap.lead);
        Self { layers, variants, calls: survey.calls, workspace, outputs, overlap, bytes_apart, bytes, cycles }
    }
}

/// Watches a stage's calls go by.
struct Survey<'a> {
    network: &'a Network,
    calls: Vec<Call>,
    windows: Vec<Window>,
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
        let windows =
            streamed.into_iter().map(|tensor| Window { tensor, fills: Vec::new(), busy: Vec::new() }).collect();
        Self { network, calls: Vec::new(), windows, overlaps }
    }

    fn record(&mut self, progress: &Progress, call: &Call, lag: usize) {
        let layer = &self.network.layers[call.layer];
        for Window { tensor, fills, busy } in &mut self.windows {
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
