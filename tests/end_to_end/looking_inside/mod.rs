//! `inspect`, `verify`, `profile` and `report`.

mod accuracy;
mod cycles;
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

/// A workspace with `model.onnx`: an `If` named `choice`, whose branches each hold one named `Add`.
fn with_onnx_branches() -> Workspace {
    // A protobuf field of bytes, whose length takes one byte or two.
    let field = |tag: u8, parts: &[&[u8]]| {
        let bytes = parts.concat();
        let (low, high) = (bytes.len() as u8 & 127, (bytes.len() >> 7) as u8);
        [if high == 0 { vec![tag << 3 | 2, low] } else { vec![tag << 3 | 2, low | 128, high] }, bytes].concat()
    };
    let text = |tag, text: &str| field(tag, &[text.as_bytes()]);
    let input = |name, element: u8, len: u8| {
        let shape = field(2, &[&field(1, &[&[8, len]])]);
        field(11, &[&text(1, name), &field(2, &[&field(1, &[&[8, element], &shape])])])
    };
    let branch = |side, name, other| {
        let node = field(1, &[&text(1, "x"), &text(1, other), &text(2, "sum"), &text(3, name), &text(4, "Add")]);
        let is_a_graph = [0xa0, 1, 5];
        field(5, &[&text(1, side), &field(6, &[&node, &field(12, &[&text(1, "sum")])]), &is_a_graph])
    };
    let branches = [branch("then_branch", "double", "x"), branch("else_branch", "shift", "y")].concat();
    let node = field(1, &[&text(1, "c"), &text(2, "z"), &text(3, "choice"), &text(4, "If"), &branches]);
    let inputs = [input("x", 1, 8), input("y", 1, 8), input("c", 9, 1)].concat();
    let (version, opset) = (vec![8, 9], field(8, &[&[16, 18]]));
    let workspace = Workspace::new();
    workspace.write("model.onnx", [version, field(7, &[&node, &inputs, &field(12, &[&text(1, "z")])]), opset].concat());
    workspace
}

/// A chain of additions, each of the two tensors before it. They can all share one kernel.
fn additions(count: i32) -> Vec<u8> {
    let nodes: Vec<_> = (0..count).map(|at| writer::node(writer::ADD, &[(at - 1).max(0), at], at + 1)).collect();
    writer::model(&vec![writer::int8(&[1, 4, 4, 8]); nodes.len() + 1], &nodes)
}
