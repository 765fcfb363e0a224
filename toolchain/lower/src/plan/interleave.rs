//! Orders the calls of a stage's layers, which are interleaved.

use std::ops::Range;

use super::Call;
use crate::kernels::Variant;
use crate::network::{Layer, Network, TensorId, Uses};

/// How far each layer of a stage has got.
pub struct Progress<'a> {
    network: &'a Network,
    uses: &'a [Uses],
    layers: Range<usize>,
    variants: &'a [Variant],
    /// The next image and row of each layer.
    next: Vec<(usize, usize)>,
    /// Whether each layer reads a tensor that this stage produces, and has all the rows that its next call needs.
    ready: Vec<bool>,
}

impl<'a> Progress<'a> {
    pub fn new(network: &'a Network, uses: &'a [Uses], layers: Range<usize>, variants: &'a [Variant]) -> Self {
        let (next, ready) = (vec![(0, 0); layers.len()], vec![false; layers.len()]);
        let mut progress = Self { network, uses, layers: layers.clone(), variants, next, ready };
        layers.for_each(|layer| progress.refresh(layer));
        progress
    }

    fn layer(&self, index: usize) -> &'a Layer {
        &self.network.layers[index]
    }

    /// A layer's next call, unless it has finished or is in another stage.
    fn pending(&self, layer: usize) -> Option<Call> {
        let at = layer.checked_sub(self.layers.start).filter(|_| layer < self.layers.end)?;
        let ((image, row), footprint) = (self.next[at], &self.layer(layer).footprint);
        (image < footprint.images).then(|| Call {
            layer,
            image,
            rows: row..footprint.rows.min(row + self.variants[at].step_rows),
        })
    }

    pub fn complete(&mut self, call: &Call) {
        let is_last = call.rows.end == self.layer(call.layer).footprint.rows;
        self.next[call.layer - self.layers.start] =
            if is_last { (call.image + 1, 0) } else { (call.image, call.rows.end) };
        let readers = self.uses[self.layer(call.layer).output.tensor.0].readers_in(call.layer + 1..self.layers.end);
        readers.iter().chain([&call.layer]).for_each(|&layer| self.refresh(layer));
    }

    fn refresh(&mut self, layer: usize) {
        self.ready[layer - self.layers.start] =
            self.pending(layer).is_some_and(|call| self.is_fed(layer) && self.blocker(&call).is_none());
    }

    /// The bytes of a tensor that a call reads, for each operand that is in it.
    pub fn reads(&self, call: &Call, tensor: TensorId) -> impl Iterator<Item = Range<usize>> {
        let layer = self.layer(call.layer);
        self.uses[tensor.0].positions(call.layer).map(|position| {
            let (offset, bytes) =
                (layer.inputs[position].offset, layer.footprint.inputs[position].bytes(call.image, &call.rows));
            offset + bytes.start..offset + bytes.end
        })
    }

    /// The first byte of a tensor that a layer of this stage, other than `except`, has yet to read.
    pub fn needed_from(&self, tensor: TensorId, except: Option<usize>) -> usize {
        let readers =
            self.uses[tensor.0].readers_in(self.layers.clone()).iter().filter(|&&reader| Some(reader) != except);
        let first_read = |call: Call| self.reads(&call, tensor).map(|bytes| bytes.start).min();
        readers.filter_map(|&reader| first_read(self.pending(reader)?)).min().unwrap_or(usize::MAX)
    }

    /// The earlier layers of this stage that write a tensor.
    fn feeders(&self, layer: usize, tensor: TensorId) -> &'a [usize] {
        self.uses[tensor.0].writers_in(self.layers.start..layer)
    }

    /// An earlier layer's call that must come before this one.
    fn blocker(&self, call: &Call) -> Option<Call> {
        self.layer(call.layer).inputs.iter().find_map(|input| {
            self.feeders(call.layer, input.tensor).iter().filter_map(|&writer| self.pending(writer)).find(|next| {
                let writer = self.layer(next.layer);
                let written = writer.output.offset + writer.footprint.written(next.image, &next.rows).start;
                self.reads(call, input.tensor).any(|bytes| bytes.end > written)
            })
        })
    }

    fn is_fed(&self, layer: usize) -> bool {
        self.layer(layer).inputs.iter().any(|input| !self.feeders(layer, input.tensor).is_empty())
    }

    /// Picks the next call. Rows are consumed as early as possible, by the latest layer first. New rows are produced
    /// only when the last unfinished layer needs them.
    pub fn next_call(&self) -> Option<Call> {
        if let Some(at) = self.ready.iter().rposition(|&ready| ready) {
            return self.pending(self.layers.start + at);
        }
        let last = self.layers.clone().rev().find_map(|layer| self.pending(layer));
        std::iter::successors(last, |call| self.blocker(call)).last()
    }
}
