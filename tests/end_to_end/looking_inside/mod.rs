//! `inspect`, `verify`, `profile` and `report`.

mod accuracy;
mod inspect;
mod macs;
mod profile;
mod random_inputs;
mod report;
mod verify;
#[allow(dead_code)]
#[path = "../../../toolchain/import/tests/tflite/writer.rs"]
mod writer;

use std::process::Command;

use serde_json::Value;

use crate::support::{Workspace, fixture_file, json, npy};

/// A workspace with a fixture's model as `model.tflite`.
fn with_fixture(name: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("model.tflite", fixture_file(name, "model.tflite"));
    workspace
}

/// A StableHLO module whose body ends by returning values of these types, which are given without `tensor<>`.
fn module(inputs: &[&str], body: &str, outputs: &[(&str, &str)]) -> String {
    let list = |items: Vec<String>| items.join(", ");
    let arguments = list(inputs.iter().enumerate().map(|(at, ty)| format!("%arg{at}: tensor<{ty}>")).collect());
    let types = list(outputs.iter().map(|(_, ty)| format!("tensor<{ty}>")).collect());
    let names = list(outputs.iter().map(|(name, _)| (*name).to_owned()).collect());
    format!("func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}\n")
}

/// A workspace with such a module as `model.mlir`.
fn with_module(inputs: &[&str], body: &str, outputs: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("model.mlir", module(inputs, body, outputs));
    workspace
}

fn floats(shape: &[usize], values: &[f32]) -> Vec<u8> {
    npy("<f4", false, shape, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

fn integers(shape: &[usize], values: &[i32]) -> Vec<u8> {
    npy("<i4", false, shape, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

/// The command must report its findings, and exit with 1 and this phrase.
#[track_caller]
fn finds_fault(command: &mut Command, phrase: &str) -> Value {
    let output = command.arg("--json").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains(phrase), "{message}");
    let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(verdict["passed"], false);
    verdict
}

/// A number from each of the document's layers.
fn of_layers(document: &Value, pointer: &str) -> Vec<u64> {
    let layers = document["layers"].as_array().unwrap();
    layers.iter().map(|layer| layer.pointer(pointer).unwrap().as_u64().unwrap()).collect()
}

/// A buffer that lets the addition after it run only on every second sample.
fn with_streaming_model() -> Workspace {
    let tensors = [writer::int8(&[1, 1, 1, 64]), writer::int8(&[1, 2, 1, 64]), writer::int8(&[1, 2, 1, 64])];
    let buffer = writer::Node { custom_name: "CIRCULAR_BUFFER", ..writer::node(writer::CUSTOM, &[0], 1) };
    let workspace = Workspace::new();
    workspace.write("model.tflite", writer::model(&tensors, &[buffer, writer::node(writer::ADD, &[1, 1], 2)]));
    workspace
}

/// A chain of additions, each of the two tensors before it. They can all share one kernel.
fn additions(count: i32) -> Vec<u8> {
    let nodes: Vec<_> = (0..count).map(|at| writer::node(writer::ADD, &[(at - 1).max(0), at], at + 1)).collect();
    writer::model(&vec![writer::int8(&[1, 4, 4, 8]); nodes.len() + 1], &nodes)
}
