//! The memory that a stage needs: a workspace, and room for its outputs, one of which may overlap an input.

use std::ops::Range;

use super::Call;
use super::interleave::Progress;
use super::lifetimes::Lifetimes;
use super::workspace::{Fill, RowBuffer, Slide, Workspace};
use crate::isa::Machine;
use crate::kernels::Variant;
use crate::network::{Layer, Network, TensorId};

/// Roughly, the cycles to dispatch a call and to enter and leave its kernel.
const CALL_CYCLES: f64 = 70.0;
/// Roughly, the cycles to load and store one word.
pub const MOVE_CYCLES: f64 = 3.0;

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
    /// The variant of each layer.
    pub variants: Vec<Variant>,
    pub calls: Vec<Call>,
    pub workspace: Workspace,
    /// The tensors that the stage is the first to write, other than those that it streams.
    pub outputs: Vec<TensorId>,
    pub overlap: Option<Overlap>,
    /// The size of the arena that the stage needs without the overlap. `bytes` is the size with it.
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
            survey.release_row_buffers(&progress, &call);
        }
        let overlap = survey.best_overlap();
        let workspace = Workspace::new(&survey.calls, &survey.row_buffers, first, &variants, network.align);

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

/// How far below one of its inputs a layer's output must start, for a call not to overwrite what it has yet to read.
fn own_lead(layer: &Layer, position: usize, call: &Call, lag: usize) -> usize {
    let (reads, Range { start, end }) = (&layer.footprint.inputs[position], call.rows.clone());
    // The writes catch up with the reads until the oldest window starts to move. After that the distance changes
    // linearly, so its maximum is at that row or at the last.
    let last_still =
        start.max(reads.window.pad_before.checked_div(reads.window.stride).unwrap_or(0)).saturating_add(lag);
    let lead = |row: usize| {
        let written = Some(layer.footprint.written(call.image, &(row..row + 1))).filter(|bytes| !bytes.is_empty())?;
        let oldest = row.saturating_sub(lag).max(start);
        let needed = layer.inputs[position].offset + reads.bytes(call.image, &(oldest..row + 1)).start;
        (layer.output.offset + if reads.in_lockstep { written.start } else { written.end }).checked_sub(needed)
    };
    [last_still, last_still.saturating_add(1), end]
        .into_iter()
        .filter_map(|row| lead(row.min(end - 1)))
        .max()
        .unwrap_or(0)
}

/// The end of a range in `busy`, while the row buffer still holds live rows.
const OPEN: usize = usize::MAX;

/// Records a stage's calls, to find the sizes of its row buffers and how far its outputs can overlap its inputs.
struct Survey<'a> {
    network: &'a Network,
    lifetimes: &'a Lifetimes,
    calls: Vec<Call>,
    row_buffers: Vec<RowBuffer>,
    /// For each output, its possible overlap with each input that the stage is the last to read.
    overlaps: Vec<(TensorId, Vec<Overlap>)>,
}

impl<'a> Survey<'a> {
    fn new(
        network: &'a Network,
        lifetimes: &'a Lifetimes,
        layers: &Range<usize>,
        streamed: Vec<TensorId>,
        outputs: &[TensorId],
    ) -> Self {
        let is_spent = |&tensor: &TensorId| {
            lifetimes.last_user(tensor) < layers.end
                && lifetimes.uses[tensor.0].writers.last().is_none_or(|&writer| writer < layers.start)
        };
        let read = network.layers[layers.clone()].iter().flat_map(|layer| &layer.inputs).map(|input| input.tensor);
        let mut spent: Vec<TensorId> = read.filter(is_spent).collect();
        spent.sort();
        spent.dedup();
        let overlap =
            |output, input| Overlap { output, input, lead: network.size(output).saturating_sub(network.size(input)) };
        let overlaps = outputs
            .iter()
            .map(|&output| (output, spent.iter().map(|&input| overlap(output, input)).collect()))
            .collect();
        let row_buffers =
            streamed.into_iter().map(|tensor| RowBuffer { tensor, fills: Vec::new(), busy: Vec::new() }).collect();
        Self { network, lifetimes, calls: Vec::new(), row_buffers, overlaps }
    }

    fn record(&mut self, progress: &Progress, call: &Call, lag: usize) {
        let (layer, at) = (&self.network.layers[call.layer], self.calls.len());
        if let Some(RowBuffer { tensor, fills, busy }) =
            self.row_buffers.iter_mut().find(|own| own.tensor == layer.output.tensor)
        {
            let written = layer.footprint.written(call.image, &call.rows);
            fills.push(Fill { call: at, needed_from: progress.needed_from(*tensor, None), written });
            if busy.last().is_none_or(|calls| calls.end != OPEN) {
                busy.push(at..OPEN);
            }
        }
        let own = self.overlaps.iter_mut().filter(|(output, _)| *output == layer.output.tensor);
        for overlap in own.flat_map(|(_, overlaps)| overlaps) {
            let written = layer.footprint.written(call.image, &call.rows);
            if !written.is_empty() {
                let others_need = progress.needed_from(overlap.input, Some(call.layer));
                let positions = self.lifetimes.uses[overlap.input.0].positions(call.layer);
                let leads = positions.map(|position| own_lead(layer, position, call, lag));
                overlap.lead = leads
                    .chain([(layer.output.offset + written.end).saturating_sub(others_need)])
                    .fold(overlap.lead, usize::max);
            }
        }
        self.calls.push(call.clone());
    }

    /// Marks a row buffer as idle if a completed call has left it with nothing to be read.
    fn release_row_buffers(&mut self, progress: &Progress, call: &Call) {
        let layer = &self.network.layers[call.layer];
        let is_touched =
            |buffer: &&mut RowBuffer| layer.inputs.iter().chain([&layer.output]).any(|own| own.tensor == buffer.tensor);
        for RowBuffer { tensor, fills, busy } in self.row_buffers.iter_mut().filter(is_touched) {
            if let Some((calls, fill)) = busy.last_mut().filter(|calls| calls.end == OPEN).zip(fills.last())
                && progress.needed_from(*tensor, None) >= fill.written.end
            {
                calls.end = self.calls.len();
            }
        }
    }

    fn best_overlap(&self) -> Option<Overlap> {
        let aligned =
            |overlap: &Overlap| Overlap { lead: overlap.lead.next_multiple_of(self.network.align), ..*overlap };
        let saved = |overlap: &Overlap| self.network.size(overlap.output).saturating_sub(overlap.lead);
        self.overlaps
            .iter()
            .flat_map(|(_, overlaps)| overlaps)
            .map(aligned)
            .filter(|overlap| saved(overlap) > 0)
            .max_by_key(saved)
    }
}
