//! Copy elision: removes a copy into or out of a cell where using the cell directly gives the same result.
//!
//! A *cell* is a tensor at a fixed address outside the arena, which may be written many times: a state, or an input or
//! output of a region. Selection copies out of a cell for each read and into it for each write, which is always
//! correct.

use std::collections::BTreeSet;
use std::mem;

use crate::network::{Home, Layer, Network, TensorId, Uses};

pub fn elide_copies(network: &mut Network) {
    let mut index = Index::new(network);
    let mut kept = vec![true; network.layers.len()];
    for reads_cell in [true, false] {
        for (at, is_kept) in kept.iter_mut().enumerate().filter(|(_, is_kept)| **is_kept) {
            if let Some((tensor, cell)) = redundant_copy(network, &index, at, reads_cell) {
                *is_kept = false;
                index.forget(at, &network.layers[at]);
                index.rename(network, tensor, cell);
            }
        }
    }
    let mut kept = kept.into_iter();
    network.layers.retain(|_| kept.next() == Some(true));
}

/// The layers that have not been removed, indexed by the tensors that they use.
struct Index {
    /// The layers that read each tensor. `writers` has those that write it.
    readers: Vec<BTreeSet<usize>>,
    writers: Vec<BTreeSet<usize>>,
    touch_state: BTreeSet<usize>,
    ports: BTreeSet<TensorId>,
}

impl Index {
    fn new(network: &Network) -> Self {
        let sets = |uses: Uses| (BTreeSet::from_iter(uses.readers), BTreeSet::from_iter(uses.writers));
        let (readers, writers) = network.uses().into_iter().map(sets).unzip();
        let touch_state = (0..network.layers.len()).filter(|&at| network.layers[at].kernel.touches_state()).collect();
        let ports = network.outputs.iter().map(|(output, _)| output.tensor).chain(network.inputs.clone()).collect();
        Self { readers, writers, touch_state, ports }
    }

    fn forget(&mut self, at: usize, copy: &Layer) {
        self.readers[copy.inputs[0].tensor.0].remove(&at);
        self.writers[copy.output.tensor.0].remove(&at);
    }

    fn rename(&mut self, network: &mut Network, tensor: TensorId, cell: TensorId) {
        if tensor == cell {
            return;
        }
        network.tensors[tensor.0].bytes = 0;
        for users in [&mut self.readers, &mut self.writers] {
            for at in mem::take(&mut users[tensor.0]) {
                let Layer { inputs, output, .. } = &mut network.layers[at];
                let operands = inputs.iter_mut().chain([output]).filter(|operand| operand.tensor == tensor);
                operands.for_each(|operand| operand.tensor = cell);
                users[cell.0].insert(at);
            }
        }
    }
}

/// If layer `at` is a redundant copy, returns the tensor that can live in the cell, and the cell.
fn redundant_copy(network: &Network, index: &Index, at: usize, reads_cell: bool) -> Option<(TensorId, TensorId)> {
    let layers = &network.layers;
    let copy = Some(&layers[at]).filter(|layer| layer.is_copy)?;
    let [from, to] = [copy.inputs[0], copy.output];
    let [own, cell] = if reads_cell { [to, from] } else { [from, to] };
    let (tensor, cell) = (own.tensor, cell.tensor);
    let [storage, cell_storage] = [tensor, cell].map(|id| &network.tensors[id.0]);
    if !matches!(cell_storage.home, Home::Cell { .. })
        || [from.offset, to.offset] != [0; 2]
        || storage.bytes != cell_storage.bytes
    {
        return None;
    }
    if tensor == cell {
        return Some((tensor, cell));
    }
    if index.ports.contains(&tensor) || !storage.is_in_arena() {
        return None;
    }

    // Finds the first layer, at or after `start`, that may write the cell.
    let next_writer = |start: usize| {
        let writers =
            std::iter::once(&index.writers[cell.0]).chain(cell_storage.is_state().then_some(&index.touch_state));
        writers.filter_map(|writers| writers.range(start..).next()).min().copied()
    };
    let last_reader = index.readers[tensor.0].last().map_or(at, |&reader| reader.max(at));
    // The cell must keep the tensor's value until its last reader has run.
    let overwriter = next_writer(at + 1).filter(|&later| later <= last_reader);
    if overwriter.is_some_and(|later| later < last_reader || !works_in_place(&layers[later], tensor)) {
        return None;
    }
    if reads_cell {
        return Some((tensor, cell));
    }
    // The cell's previous value must also be dead by the time that the tensor's first byte is written.
    let first_writer = *index.writers[tensor.0].first()?;
    let is_in_the_way = |&reader: &usize| reader > first_writer || !works_in_place(&layers[reader], cell);
    let is_read = index.readers[cell.0].range(first_writer..at).any(is_in_the_way);
    (!is_read && next_writer(first_writer).is_none_or(|writer| writer >= at)).then_some((tensor, cell))
}

/// Whether a layer still gives the right result if its output overwrites this input.
fn works_in_place(layer: &Layer, input: TensorId) -> bool {
    let mut own = layer.inputs.iter().zip(&layer.footprint.inputs).filter(|(operand, _)| operand.tensor == input);
    !layer.kernel.touches_state()
        && own.all(|(operand, reads)| reads.in_lockstep && operand.offset >= layer.output.offset)
}
