//! Folds constant channels: clears the weights whose input channel or output channel is the same for every input.

use tinsmith_graph::Graph;

use super::channel_count;
use super::filters::Filters;
use super::intervals::Intervals;
use crate::rewrite::each_region;

/// This changes no tensor's value, so the intervals stay valid throughout.
pub(super) fn fold(graph: &mut Graph) {
    each_region(graph, |graph, region| {
        let intervals = Intervals::of(graph, region);
        for node in &mut region.nodes {
            let Some(mut filters) = Filters::of(graph, node) else { continue };
            let input = node.inputs[0];
            let constants: Vec<_> =
                (0..channel_count(graph, input)).map(|at| intervals.centred(graph, input, at).single()).collect();
            for (filter, sums) in intervals.accumulators(graph, input, &filters).into_iter().enumerate() {
                if intervals.channel(node.outputs[0], filter).single().is_some() {
                    // Every sum in the interval gives the same result, and the one nearest 0 needs the fewest bits.
                    filters.clear(filter, 0.clamp(sums.min, sums.max) as i32);
                } else {
                    fold_inputs(&mut filters, filter, &constants);
                }
            }
            filters.store(graph, node);
        }
    });
}

/// Folds a filter's products with constant input channels into its bias. `constants` have their zero point subtracted.
fn fold_inputs(filters: &mut Filters, filter: usize, constants: &[Option<i64>]) {
    // Padding counts as 0. Any other constant adds less at the border than in the interior, which no bias can express.
    let foldable: Vec<_> = filters
        .terms(filter)
        .filter_map(|term| {
            Some((term.index, constants[term.input_channel].filter(|&x| x == 0 || !term.meets_padding)?))
        })
        .collect();
    for (index, constant) in foldable {
        let product = constant as i32 * i32::from(filters.weights[index]);
        // Sums that wrap in 32 bits come out the same in any order.
        filters.biases[filter] = filters.biases[filter].wrapping_add(product);
        filters.weights[index] = 0;
    }
}
