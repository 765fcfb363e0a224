//! Looks for an order of the layers that keeps fewer bytes alive at once, by beam search.

use std::collections::BTreeMap;

use crate::network::{Network, TensorId, Uses};

const BEAM_WIDTH: usize = 48;
/// The search is quadratic, so larger networks keep the model's order.
const MAX_LAYERS: usize = 600;

#[derive(Clone)]
struct Prefix {
    order: Vec<usize>,
    done: Vec<bool>,
    live: usize,
    peak: usize,
}

impl Prefix {
    fn is_ready(&self, network: &Network, uses: &[Uses], layer: usize) -> bool {
        // A later writer does not count, since it fills a part of a concatenation that this layer does not read.
        let is_written =
            |tensor: TensorId| uses[tensor.0].writers.iter().all(|&writer| writer >= layer || self.done[writer]);
        !self.done[layer] && network.layers[layer].inputs.iter().all(|input| is_written(input.tensor))
    }

    fn then(&self, network: &Network, uses: &[Uses], layer: usize) -> Self {
        let mut next = self.clone();
        let output = network.layers[layer].output.tensor;
        if !uses[output.0].writers.iter().any(|&writer| self.done[writer]) {
            next.live += network.size(output);
        }
        next.peak = next.peak.max(next.live);
        next.order.push(layer);
        next.done[layer] = true;
        let mut touched: Vec<TensorId> =
            network.layers[layer].inputs.iter().map(|input| input.tensor).chain([output]).collect();
        touched.sort();
        touched.dedup();
        for tensor in touched {
            let Uses { writers, readers, is_output, .. } = &uses[tensor.0];
            if !is_output && readers.iter().chain(writers).all(|&user| next.done[user]) {
                next.live -= network.size(tensor);
            }
        }
        next
    }
}

/// The same network in another order, if the search prefers one. The planner decides whether it is really better.
pub fn reorder(network: &Network) -> Option<Network> {
    let (count, uses) = (network.layers.len(), network.uses());
    if count > MAX_LAYERS || network.layers.iter().any(|layer| network.has_effect(layer)) {
        return None;
    }
    let live = network.inputs.iter().map(|&input| network.size(input)).sum();
    let mut beam = vec![Prefix { order: Vec::new(), done: vec![false; count], live, peak: live }];
    for _ in 0..count {
        let mut reached: BTreeMap<Vec<bool>, Prefix> = BTreeMap::new();
        for prefix in &beam {
            for layer in (0..count).filter(|&layer| prefix.is_ready(network, &uses, layer)).take(BEAM_WIDTH) {
                let next = prefix.then(network, &uses, layer);
                if reached.get(&next.done).is_none_or(|known| (next.peak, &next.order) < (known.peak, &known.order)) {
                    reached.insert(next.done.clone(), next);
                }
            }
        }
        beam = reached.into_values().collect();
        beam.sort_by_key(|prefix| (prefix.peak, prefix.live));
        beam.truncate(BEAM_WIDTH);
    }
    let order = &beam[0].order;
    let layers = order.iter().map(|&layer| network.layers[layer].clone()).collect();
    (!order.is_sorted()).then(|| Network { layers, ..network.clone() })
}
