//! Removes the copies into and out of cells that nothing could tell from using the cell itself.
//!
//! A *cell* is a tensor outside the arena that keeps its place and may be written many times: a state, or what a region
//! takes and gives. Selection copies from one where it is read, and to one where it is written, which is always right.

use crate::network::{Home, Layer, Network, Operand, TensorId};

pub fn elide_copies(network: &mut Network) {
    for reads_cell in [true, false] {
        let mut at = 0;
        while at < network.layers.len() {
            match redundant_copy(network, at, reads_cell) {
                Some((tensor, cell)) => {
                    network.layers.remove(at);
                    rename(network, tensor, cell);
                }
                None => at += 1,
            }
        }
    }
}

/// If a layer is such a copy: the tensor that can live in the cell, and the cell.
fn redundant_copy(network: &Network, at: usize, reads_cell: bool) -> Option<(TensorId, TensorId)> {
    let copy = Some(&network.layers[at]).filter(|layer| layer.is_copy)?;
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
    let is_port = network.inputs.contains(&tensor) || network.outputs.iter().any(|(output, _)| output.tensor == tensor);
    if is_port || !storage.is_in_arena() {
        return None;
    }

    let layers = &network.layers;
    let reads = |layer: &Layer, id: TensorId| layer.inputs.iter().any(|input| input.tensor == id);
    let may_write_cell =
        |layer: &Layer| layer.output.tensor == cell || (layer.kernel.touches_state() && cell_storage.is_state());
    let last_reader = layers.iter().rposition(|layer| reads(layer, tensor)).unwrap_or(at).max(at);
    // The cell must hold the tensor for as long as that is read.
    let overwriter = (at + 1..=last_reader).find(|&later| may_write_cell(&layers[later]));
    if overwriter.is_some_and(|later| later < last_reader || !works_in_place(&layers[later], tensor)) {
        return None;
    }
    if reads_cell {
        return Some((tensor, cell));
    }
    // And what it held before must be of no more use once the tensor's first byte is written.
    let first_writer = layers.iter().position(|layer| layer.output.tensor == tensor)?;
    let is_in_the_way = |(index, layer): (usize, &Layer)| {
        may_write_cell(layer) || (reads(layer, cell) && !(index == 0 && works_in_place(layer, cell)))
    };
    (!layers[first_writer..at].iter().enumerate().any(is_in_the_way)).then_some((tensor, cell))
}

/// Whether a layer would be right with its output where one of its inputs is.
fn works_in_place(layer: &Layer, input: TensorId) -> bool {
    let mut own = layer.inputs.iter().zip(&layer.footprint.inputs).filter(|(operand, _)| operand.tensor == input);
    !layer.kernel.touches_state()
        && own.all(|(operand, reads)| reads.in_lockstep && operand.offset >= layer.output.offset)
}

fn rename(network: &mut Network, tensor: TensorId, cell: TensorId) {
    let operands = network.layers.iter_mut().flat_map(|layer| layer.inputs.iter_mut().chain([&mut layer.output]));
    operands
        .filter(|operand| operand.tensor == tensor)
        .for_each(|operand| *operand = Operand { tensor: cell, ..*operand });
    if tensor != cell {
        network.tensors[tensor.0].bytes = 0;
    }
}
