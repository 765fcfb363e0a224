//! Each layer's precision when one is forced on the model. It follows from the ranges alone, and needs no target.

use std::collections::HashSet;

use tinsmith_graph::{Element, Node, Op, Origin};

use super::forms::is_float;
use super::reasons::Reason;
use super::survey::{Layer, Survey};
use super::webs::End;
use super::{Precision, fragile};

/// For each layer, why it stays in float when the others have activations of type `element`.
pub(super) fn exceptions(survey: &Survey, element: Element) -> Vec<Option<Reason>> {
    let (graph, fragile) = (survey.graph, fragile::find(survey, element));
    let has_form = |node: &Node| survey.layer_of(node).is_some_and(|at| survey.layers[at].form(element).is_some());
    let formless = graph.body.all_nodes().into_iter().filter(|node| is_float(graph, node) && !has_form(node));
    let formless: HashSet<&Origin> = formless.map(|node| &node.origin).collect();
    let reason = |layer: &Layer| match layer.node {
        node if survey.kept.contains(&node.origin) => Some(Reason::Asked),
        node if !has_form(node) => Some(Reason::NoIntegerForm),
        // Rounding between the steps of one operator, such as a spectrogram, would cost accuracy and gain nothing.
        node if matches!(node.op, Op::Formula(_) | Op::Composite(_)) && formless.contains(&node.origin) => {
            Some(Reason::NoIntegerForm)
        }
        node if survey.ranges.lacks_any_of(node) => Some(Reason::Unmeasured),
        node => fragile.contains(&node.outputs[0]).then_some(Reason::Range),
    };
    let mut reasons = Vec::from_iter(survey.layers.iter().map(reason));
    // Through state and loops, a layer can be its own neighbour, so all start in integers.
    while move_floats_as_floats(survey, &mut reasons) {}
    reasons
}

pub(super) fn precisions(survey: &Survey, element: Element) -> Vec<Precision> {
    let precision = |reason: Option<Reason>| reason.map_or(Precision::of(element), |_| Precision::Float);
    exceptions(survey, element).into_iter().map(precision).collect()
}

/// Leaves a layer that only moves data in float if it has a float reader, or if nothing gives it integers. Tells whether
/// it found any.
fn move_floats_as_floats(survey: &Survey, reasons: &mut [Option<Reason>]) -> bool {
    let mut has_changed = false;
    let positions = 0..reasons.len();
    for at in positions.clone().chain(positions.rev()) {
        let is_integer = |end: End| match end {
            End::Layer(layer) => reasons[layer].is_none(),
            End::Fixed(element) => element != Element::F32,
        };
        let (layer, operands) = (&survey.layers[at], survey.webs_of(&survey.layers[at].node.inputs));
        // A table is worth quantizing for its size alone.
        if reasons[at].is_some() || !layer.only_moves() || operands.is_empty() {
            continue;
        }
        let gets_integers = operands.iter().flat_map(|&web| &survey.webs[web].writers).any(|&end| is_integer(end));
        if !gets_integers || !survey.web_of(layer.node.outputs[0]).readers.iter().all(|&(end, _)| is_integer(end)) {
            (reasons[at], has_changed) = (Some(Reason::Faster), true);
        }
    }
    has_changed
}
