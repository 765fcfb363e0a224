//! The order in which the layers of a stage take their turns.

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
}

impl<'a> Progress<'a> {
    pub fn new(network: &'a Network, uses: &'a [Uses], layers: Range<usize>, variants: &'a [Variant]) -> Self {
        Self { network, uses, next: vec![(0, 0); layers.len()], layers, variants }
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
    }

    /// The bytes of a tensor that a call reads, for each operand that is in it.
    pub fn reads(&self, call: &Call, tensor: TensorId) -> impl Iterator<Item = Range<usize>> {
        let layer = self.layer(call.layer);
        let operands =
            layer.inputs.iter().zip(&layer.footprint.inputs).filter(move |(input, _)| input.tensor == tensor);
        operands.map(|(input, reads)| {
            let bytes = reads.bytes(call.image, &call.rows);
            input.offset + bytes.start..input.offset + bytes.end
        })
    }

    /// The first byte of a tensor that a layer of this stage, other than `except`, has yet to read.
    pub fn needed_from(&self, tensor: TensorId, except: Option<usize>) -> usize {
        let readers = self.uses[tensor.0].readers.iter().filter(|&&reader| Some(reader) != except);
        let first_read = |call: Call| self.reads(&call, tensor).map(|bytes| bytes.start).min();
        readers.filter_map(|&reader| first_read(self.pending(reader)?)).min().unwrap_or(usize::MAX)
    }

    /// An earlier layer's call that must come before this one.
    fn blocker(&self, call: &Call) -> Option<Call> {
        self.layer(call.layer).inputs.iter().find_map(|input| {
            let writers = &self.uses[input.tensor.0].writers;
            let mut pending =
                writers.iter().filter(|&&writer| writer < call.layer).filter_map(|&writer| self.pending(writer));
            pending.find(|next| {
                let writer = self.layer(next.layer);
                let written = writer.output.offset + writer.footprint.written(next.image, &next.rows).start;
                self.reads(call, input.tensor).any(|bytes| bytes.end > written)
            })
        })
    }

    /// Whether a layer reads something that this stage makes.
    fn is_fed(&self, layer: usize) -> bool {
        let made_here = |writer: &usize| (self.layers.start..layer).contains(writer);
        self.layer(layer).inputs.iter().any(|input| self.uses[input.tensor.0].writers.iter().any(made_here))
    }

    /// Rows are consumed as soon as they can be, by the latest layer first. New ones are made only when the last
    /// unfinished layer waits for them.
    pub fn next_call(&self) -> Option<Call> {
        let pending = || self.layers.clone().rev().filter_map(|layer| self.pending(layer));
        pending()
            .find(|call| self.is_fed(call.layer) && self.blocker(call).is_none())
            .or_else(|| std::iter::successors(pending().next(), |call| self.blocker(call)).last())
    }
}
