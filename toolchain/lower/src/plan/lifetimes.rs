//! Which tensors must exist between one layer and the next.

use crate::network::{Network, TensorId, Uses};

pub struct Lifetimes {
    pub uses: Vec<Uses>,
    /// The total size of the live tensors just before each layer, and then at the end.
    pub bytes_before: Vec<usize>,
}

impl Lifetimes {
    pub fn new(network: &Network) -> Self {
        let count = network.layers.len();
        let mut lifetimes = Self { uses: network.uses(), bytes_before: Vec::new() };
        let (mut born, mut gone) = (vec![0; count + 2], vec![0; count + 2]);
        for tensor in (0..network.tensors.len()).map(TensorId) {
            let first = lifetimes.first_writer(tensor).map_or(0, |layer| layer + 1);
            born[first] += network.size(tensor);
            gone[lifetimes.last_user(tensor).min(count) + 1] += network.size(tensor);
        }
        let mut bytes = 0;
        for (born, gone) in born.iter().zip(gone).take(count + 1) {
            bytes = bytes + born - gone;
            lifetimes.bytes_before.push(bytes);
        }
        lifetimes
    }

    /// The first layer that writes a tensor, or `None` for an input or a constant.
    pub fn first_writer(&self, tensor: TensorId) -> Option<usize> {
        self.uses[tensor.0].writers.first().copied()
    }

    /// The layer after which a tensor's space is free. For an output of the network, it is `usize::MAX`.
    pub fn last_user(&self, tensor: TensorId) -> usize {
        let uses = &self.uses[tensor.0];
        if uses.is_output { usize::MAX } else { uses.readers.last().max(uses.writers.last()).copied().unwrap_or(0) }
    }
}
