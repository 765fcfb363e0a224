//! Matches the statistics in a file of format 1 to today's tensors.
//!
//! Both formats name a tensor by its origin, and by its position among that origin's tensors. But format 1 saw each
//! composite's expansion, so it lists more of them, and may lack a result that was fused into the next formula.

use std::collections::HashMap;

use tinsmith_graph::{Aggregate, Composite, Graph, Node, Op, Resize, ValueId};
use tinsmith_optimize::channel_count;

use super::calibrate::{Statistics, part_name, tensors};

/// The statistics of each tensor that the file certainly describes.
pub(super) fn matched<'a>(graph: &Graph, all: &'a [Statistics]) -> HashMap<ValueId, &'a Statistics> {
    let by_name: HashMap<&str, &Statistics> = all.iter().map(|each| (each.name.as_str(), each)).collect();
    let mut by_origin: HashMap<String, Vec<Part>> = HashMap::new();
    for (id, origin, node) in tensors(graph) {
        by_origin.entry(origin).or_default().push(Part { id, node });
    }
    let mut found = HashMap::new();
    for (origin, parts) in by_origin {
        let entries = Vec::from_iter((1..).map_while(|part| by_name.get(part_name(&origin, part).as_str()).copied()));
        let deferred = with_slices_after_products(&parts);
        let is_deferred = equal_runs(&deferred, &entries) > equal_runs(&parts, &entries);
        match_origin(graph, if is_deferred { &deferred } else { &parts }, &entries, &mut found);
    }
    for node in &graph.body.nodes {
        let Some((&input, &result)) = node.inputs.first().zip(node.outputs.first()) else { continue };
        let is_same = matches!(node.op, Op::Reshape | Op::Transpose(_));
        if is_same || (!found.contains_key(&result) && stays_within_input(node)) {
            found.extend(found.get(&input).map(|&same| (result, same)));
        }
    }
    found
}

/// A tensor, and the node that makes it unless it is an input.
#[derive(Clone, Copy)]
struct Part<'a> {
    id: ValueId,
    node: Option<&'a Node>,
}

impl Part<'_> {
    fn is(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.node.is_some_and(|node| test(&node.op))
    }

    fn is_product(&self) -> bool {
        self.is(|op| op.finish().is_some())
    }
}

fn has_means(entry: &&Statistics) -> bool {
    !entry.input_means.is_empty()
}

/// Format 1 sliced a direction's initial states out of a bidirectional layer's only after that direction's first product.
fn with_slices_after_products<'a>(parts: &[Part<'a>]) -> Vec<Part<'a>> {
    let mut parts = parts.to_vec();
    for at in (1..parts.len()).rev() {
        if parts[at].is_product() && parts[at - 1].is(|op| matches!(op, Op::Slice(_))) {
            parts.swap(at - 1, at);
        }
    }
    parts
}

/// How many runs between products are as long in both lists.
fn equal_runs(parts: &[Part], entries: &[&Statistics]) -> usize {
    parts.split(Part::is_product).zip(entries.split(has_means)).filter(|(a, b)| a.len() == b.len()).count()
}

/// Products are the same in both lists, and only they have input means. So they split the lists into matching runs.
fn match_origin<'a>(
    graph: &Graph,
    parts: &[Part],
    entries: &[&'a Statistics],
    found: &mut HashMap<ValueId, &'a Statistics>,
) {
    let products = Vec::from_iter(parts.iter().filter(|part| part.is_product()));
    let channels = products.iter().flat_map(|part| part.node).map(|node| channel_count(graph, node.inputs[0]));
    let of_products = entries.iter().copied().filter(has_means);
    if !channels.eq(of_products.clone().map(|entry| entry.input_means.len())) {
        return;
    }
    found.extend(products.iter().map(|part| part.id).zip(of_products));
    for (parts, entries) in parts.split(Part::is_product).zip(entries.split(has_means)) {
        if parts.len() == entries.len() && !parts.iter().any(|part| part.is(|op| matches!(op, Op::Composite(_)))) {
            found.extend(parts.iter().map(|part| part.id).zip(entries.iter().copied()));
        } else {
            // The last entry is the run's result, or a transpose of it.
            let last = parts.iter().rfind(|part| !part.is(|op| matches!(op, Op::Transpose(_))));
            if let (Some(part), Some(&entry)) = (last, entries.last())
                && is_result(graph, part, entry)
            {
                found.insert(part.id, entry);
            }
        }
    }
}

/// Whether the last entry for a composite is certainly its result. If the last step of its expansion was fused into the
/// reader, that entry is an earlier step.
fn is_result(graph: &Graph, part: &Part, entry: &Statistics) -> bool {
    match part.node.map(|node| &node.op) {
        // The step before, an inverse deviation or the logarithm of a sum of at least 1, is never negative.
        Some(Op::Composite(Composite::Normalize { .. } | Composite::LogSoftmax { .. })) => entry.extremes[0] < 0.0,
        Some(Op::Composite(Composite::Fourier(_))) => must_be_stored(graph, part.id),
        _ => true,
    }
}

/// Whether no formula could be fused into the readers of a tensor.
fn must_be_stored(graph: &Graph, id: ValueId) -> bool {
    let readers = Vec::from_iter(graph.body.nodes.iter().filter(|node| node.inputs.contains(&id)));
    match readers[..] {
        _ if graph.body.outputs.contains(&id) => true,
        [only] if matches!(only.op, Op::Reshape | Op::Transpose(_)) => must_be_stored(graph, only.outputs[0]),
        [only] => matches!(only.op, Op::Conv(_) | Op::MatMul(_) | Op::Concat(_) | Op::Pad(_)),
        _ => true,
    }
}

/// Whether the range of a node's input covers its result.
fn stays_within_input(node: &Node) -> bool {
    match &node.op {
        Op::Composite(Composite::Reduce { aggregate, .. } | Composite::Pool { aggregate, .. }) => {
            !matches!(aggregate, Aggregate::Sum { .. })
        }
        op => matches!(
            op,
            Op::Slice(_) | Op::Pad(_) | Op::Composite(Composite::Resize(Resize::Nearest(_) | Resize::Repeat(_)))
        ),
    }
}
