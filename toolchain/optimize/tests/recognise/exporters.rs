//! What TensorFlow's converter, JAX and PyTorch really write is recognised, and still gives their outputs.

use std::fs;
use std::path::Path;

use tinsmith_graph::Op;
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::{Recording, mismatch};

use crate::support::recognised_on;

/// Checks the sorted names of a fixture's composites, loops and PReLUs after recognition. Any reduction that is left
/// belongs to a spelling that was missed.
#[track_caller]
fn check(model: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(model);
    let before = tinsmith_import::import(&fs::read(&path).unwrap()).unwrap();
    let recording = Recording::read(path.parent().unwrap(), &before);
    let after = recognised_on(&before, &recording.inputs);
    for (inputs, expected) in recording.inputs.iter().zip(&recording.expected) {
        for (found, expected) in Interpreter::new(&after).run(inputs).unwrap().iter().zip(expected) {
            assert_eq!(mismatch(&found.data, expected, recording.tolerance), None);
        }
    }
    let names = after.body.nodes.iter().filter_map(|node| match &node.op {
        Op::Composite(_) | Op::While { .. } => node.op.name().rsplit('.').next(),
        Op::Formula(_) if !node.provenance.fused.is_empty() => Some("prelu"),
        _ => None,
    });
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    assert_eq!(names.join(" "), expected, "{after}");
}

#[test]
fn keras() {
    check("tflite/converted_attention/model.tflite", "attention normalize");
    check(
        "tflite/converted_spellings/model.tflite",
        "attention normalize normalize normalize prelu resize resize resize",
    );
    check("tflite/converted_simple_rnn/model.tflite", "recurrent");
    check("tflite/converted_gru/model.tflite", "recurrent");
    check("tflite/converted_lstm/model.tflite", "recurrent recurrent");
    check("tflite/converted_bidirectional/model.tflite", "recurrent recurrent");
    check("tflite/converted_cells/model.tflite", "recurrent recurrent recurrent");
}

#[test]
fn integer_arithmetic_and_other_loops_are_left_alone() {
    check("tflite/converted_attention_int8/model.tflite", "");
    check("tflite/converted_halving/model.tflite", "while");
}

#[test]
fn jax() {
    let expected =
        "attention attention log_softmax normalize normalize normalize normalize prelu prelu resize softmax softmax";
    check("stablehlo/spellings/model.mlir", expected);
}

#[test]
fn pytorch() {
    for model in ["pytorch/torchscript/model.onnx", "pytorch/dynamo/model.onnx"] {
        check(model, "attention attention attention normalize normalize normalize");
    }
}
