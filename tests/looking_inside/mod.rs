//! `inspect`, `verify`, `profile` and `report`.

mod inspect;
mod profile;
mod report;
mod verify;
#[allow(dead_code)]
#[path = "../../toolchain/import/tests/tflite/writer.rs"]
mod writer;

use serde_json::Value;

use crate::support::{Workspace, fixture_file, json};

/// A workspace with a fixture's model as `model.tflite`.
fn with_fixture(name: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("model.tflite", fixture_file(name, "model.tflite"));
    workspace
}

/// A number from each of the document's layers.
fn of_layers(document: &Value, pointer: &str) -> Vec<u64> {
    let layers = document["layers"].as_array().unwrap();
    layers.iter().map(|layer| layer.pointer(pointer).unwrap().as_u64().unwrap()).collect()
}

/// A chain of additions, each of the two tensors before it. They can all share one kernel.
fn additions(count: i32) -> Vec<u8> {
    let nodes: Vec<_> = (0..count).map(|at| writer::node(writer::ADD, &[(at - 1).max(0), at], at + 1)).collect();
    writer::model(&vec![writer::int8(&[1, 4, 4, 8]); nodes.len() + 1], &nodes)
}
