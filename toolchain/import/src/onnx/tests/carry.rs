//! A carried value that the model's nodes treat as quantized starts at a real 0.

use super::text::{import, model};
use crate::Options;
use crate::onnx::proto;

const OPERANDS: &str = "x: float32 2,2; h: uint8 2,2; s: float32 - = 0.5; z: uint8 - = 128; other: uint8 - = 7
    flat: int64 1 = 4; zero: int64 1 = 0; one: int64 1 = 1; two: int64 1 = 2; w: uint8 2,2 = 1,2,3,4
    ss: float32 2 = 0.5,0.25; zs: uint8 2 = 3,200";

fn written(nodes: &str) -> proto::Model {
    model(21, &format!("{OPERANDS}; {nodes}"), "y,next")
}

/// The stored numbers that `h` starts with, when it takes the output `next`.
fn start_of(model: &proto::Model) -> Result<Vec<i64>, String> {
    let options = Options { carries: vec![("next".to_owned(), "h".to_owned())], ..Options::default() };
    let graph = import(model, &options).map_err(|error| error.to_string())?;
    Ok(graph.states[0].initial.words().collect())
}

#[test]
fn it_starts_at_the_zero_point_of_its_readers_or_else_of_its_writers() {
    let cases = [
        ("y = DequantizeLinear h s z; next = QuantizeLinear x s z", [128; 4]),
        ("r = Reshape h flat; y = DequantizeLinear r s z; next = Identity h", [128; 4]),
        (
            "t = Transpose h; g = Gather t one; y = com.microsoft.QLinearSigmoid g s other s z; next = Identity h",
            [7; 4],
        ),
        ("y = MatMulInteger h w z; next = QuantizeLinear x s z", [128; 4]),
        ("y = QLinearMatMul h s z w s other s other; next = QuantizeLinear x s z", [128; 4]),
        ("y = Identity h; q = QuantizeLinear x s other; next = Transpose q", [7; 4]),
        ("y = DequantizeLinear h ss zs; next = QuantizeLinear x ss zs", [3, 200, 3, 200]),
        (
            "old = Slice h one two; row = Slice x zero one; new = QuantizeLinear row s z
             next = Concat old new axis=0; y = DequantizeLinear next s z",
            [128; 4],
        ),
        // Here `h` is a plain count: it is added to quantized numbers, but is not one itself.
        ("sum = Add h w; y = DequantizeLinear sum s z; next = Identity h", [0; 4]),
    ];
    for (nodes, expected) in cases {
        assert_eq!(start_of(&written(nodes)), Ok(expected.into()), "{nodes}");
    }
}

#[test]
fn a_reader_within_a_branch_counts() {
    let mut model = written("c: bool -; y = If c; next = Identity h");
    let branch = |name: &str| proto::Attribute {
        name: name.to_owned(),
        kind: 5,
        graph: super::text::model(21, "real = DequantizeLinear h s z", "real").graph.map(Box::new),
        ..Default::default()
    };
    model.graph.as_mut().unwrap().nodes[0].attributes = vec![branch("then_branch"), branch("else_branch")];
    assert_eq!(start_of(&model), Ok(vec![128; 4]));
}

#[test]
fn it_is_refused_where_its_meaning_is_in_doubt() {
    let cases = [
        (
            "y = DequantizeLinear h s z; next = QuantizeLinear x s other",
            "--carry next=h: node 1 (QuantizeLinear) writes it with scale 0.5 and zero point 7, but node 0 \
             (DequantizeLinear) reads it with scale 0.5 and zero point 128; the two must agree",
        ),
        ("k: float32 - = 2; y = DequantizeLinear h k z; next = QuantizeLinear x s z", "the two must agree"),
        ("y = DequantizeLinear h s z; next,k,l = DynamicQuantizeLinear x", "the two must agree"),
        ("a = DequantizeLinear h s z; b = DequantizeLinear h s other; y = Add a b; next = Identity h", "no one value"),
        ("free: uint8 -; y = DequantizeLinear h s free; next = Identity h", "known only at run time"),
        ("t = Transpose h; y = DequantizeLinear t ss zs; next = Identity h", "its elements move"),
    ];
    for (nodes, phrase) in cases {
        let message = start_of(&written(nodes)).expect_err(nodes);
        assert!(message.contains(phrase), "{message}");
    }
}
