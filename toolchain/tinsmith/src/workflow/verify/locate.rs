//! Finds the layer where a bundle goes wrong, by building the model again with its later layers cut off.
//!
//! Making every value an output would take one build, but would turn off streaming and overlap, which may be what is at
//! fault, and might not fit the board. A search over cuts leaves all that lies before the cut as it was.

use std::collections::HashSet;

use tinsmith_graph::{Graph, ValueId};

use super::compare::{Comparison, answers};
use super::rounding::Rounding;
use crate::pipeline::{Hooks, compile_like};
use crate::workflow::emulation::Emulation;
use crate::workflow::oracle::Oracle;
use crate::{Bundle, Model, Options};

/// The layer before which the board agrees with the interpreter, and after which it does not. There are several only
/// if the cuts between them cannot be run, as when a streamed tensor does not fit the board whole.
pub fn first_wrong_layer(model: &Model, bundle: &Bundle, emulation: &Emulation, samples: &[Vec<u8>]) -> Vec<String> {
    // The cuts are made before any hop, so that each is compiled with one. The inputs are already in their layout.
    let graph = model.over_window.as_deref().unwrap_or(&model.graph);
    let bundle = &Bundle { options: Options { channels_last: Vec::new(), ..bundle.options.clone() }, ..bundle.clone() };
    let agrees = |head: &Graph| -> Option<bool> {
        if head.body.outputs.is_empty() {
            return Some(true);
        }
        let model = Model::from_graph(head.clone()).as_called(&bundle.options).ok()?;
        let head = &model.graph;
        let built = compile_like(&model, &emulation.target, bundle, Hooks::None).ok()?;
        let got = answers(head, &emulation.run_past_faults(&built, samples).ok()?);
        let right = Oracle::new(head, false, emulation.options.time_limit).run_all(samples).ok()?;
        Some(Comparison::with_interpreter(head, &got, &right, &Rounding::of(head)).first_sample().is_none())
    };
    // One node of the file may have become several of the graph.
    let layers: Vec<_> = graph.body.nodes.chunk_by(|a, b| a.origin == b.origin).collect();
    let nodes_before = |layer: usize| layers[..layer].iter().map(|nodes| nodes.len()).sum();
    let suspects = bisect(layers.len(), |count| agrees(&head(graph, nodes_before(count))));
    layers[suspects].iter().map(|nodes| nodes[0].origin.to_string()).collect()
}

/// `agrees(n)` says whether the first `n` layers are right, if it can tell. It is taken to be true for 0, and false for
/// `count`.
fn bisect(count: usize, mut agrees: impl FnMut(usize) -> Option<bool>) -> std::ops::Range<usize> {
    let (mut suspects, mut cuts) = (0..count, Vec::from_iter(1..count));
    while !cuts.is_empty() {
        let cut = cuts.remove(cuts.len() / 2);
        match agrees(cut) {
            Some(true) => suspects.start = cut,
            Some(false) => suspects.end = cut,
            None => {}
        }
        cuts.retain(|cut| suspects.contains(cut));
    }
    suspects
}

/// The first nodes of a graph, with those of their results as outputs that the rest of it needs.
fn head(graph: &Graph, count: usize) -> Graph {
    let mut head = graph.clone();
    let rest = head.body.nodes.split_off(count);
    let needed: HashSet<&ValueId> = rest.iter().flat_map(|node| &node.inputs).chain(&graph.body.outputs).collect();
    let results = head.body.nodes.iter().flat_map(|node| &node.outputs);
    head.body.outputs = results.filter(|id| needed.contains(id)).copied().collect();
    head
}

#[cfg(test)]
mod tests {
    use super::bisect;

    #[test]
    fn the_search_finds_any_layer_and_steps_round_cuts_that_fail() {
        for wrong in 0..9 {
            assert_eq!(bisect(9, |count| Some(count <= wrong)), wrong..wrong + 1);
        }
        assert_eq!(bisect(9, |count| (!(4..=5).contains(&count)).then_some(count <= 4)), 3..6);
        assert_eq!(bisect(9, |count| (!(4..=5).contains(&count)).then_some(count <= 1)), 1..2);
        assert_eq!(bisect(9, |_| None), 0..9);
    }
}
