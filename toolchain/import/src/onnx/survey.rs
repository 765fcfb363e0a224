//! Finds all of a model's unsupported operators at once, so that a user need not meet them one by one.

use std::collections::HashMap;

use super::importer::UNSUPPORTED;
use super::{operators, proto};
use crate::error::{Error, NodeIndex, Unsupported};

/// Extends the error for one unsupported operator to list them all. Subgraphs are numbered in the order that they are
/// found.
pub(super) fn widen(error: Error, model: &proto::Model, main: &proto::Graph) -> Error {
    if !matches!(&error, Error::Invalid { problem, .. } if problem == UNSUPPORTED) {
        return error;
    }
    let functions = proto::Functions::of(model);
    let mut bodies =
        Vec::from_iter([&main.nodes].into_iter().chain(model.functions.iter().map(|function| &function.nodes)));
    let (mut found, mut positions, mut subgraph) = (Vec::new(), HashMap::new(), 0);
    while let Some(&nodes) = bodies.get(subgraph) {
        for (index, node) in nodes.iter().enumerate() {
            bodies.extend(node.subgraphs().map(|graph| &graph.nodes));
            if operators::find(node).is_none() && functions.called_by(node).is_none() {
                let position = *positions.entry(node.full_name()).or_insert(found.len());
                if position == found.len() {
                    found.push(Unsupported { what: node.full_name().escape_debug().to_string(), nodes: Vec::new() });
                }
                found[position].nodes.push(NodeIndex { subgraph, index });
            }
        }
        subgraph += 1;
    }
    Error::Unsupported { found }
}
