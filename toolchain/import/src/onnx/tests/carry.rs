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

/// Nodes with `c` as `h` in floats, and `q` as `x` quantized in arithmetic with the zero point of this name.
fn spelled(zero_point: &str, nodes: &str) -> proto::Model {
    written(&format!(
        "fz: float32 - = 128; f7: float32 - = 7; f0: float32 - = 0; top: float32 - = 255; fzs: float32 2 = 3,200
         least: float32 - = -64; iz: int32 - = 128; step: uint8 - = 1; c = Cast h to=1
         q1 = Div x s; q2 = Round q1; q3 = Add q2 {zero_point}; q4 = Clip q3 f0 top; q = Cast q4 to=2; {nodes}"
    ))
}

#[test]
fn quantization_may_be_spelt_out() {
    let cases = [
        ("fz", "d = Sub c fz; y = Mul d s; next = Identity q", [128; 4]),
        ("fz", "d = Sub c fz; y = Mul s d; next = Identity h", [128; 4]),
        ("fz", "i = Cast h to=6; d = Sub i iz; f = Cast d to=1; y = Div f s; next = Transpose q", [128; 4]),
        ("fz", "d = Sub c fz; y = MatMul d x; next = Identity h", [128; 4]),
        ("f7", "y = MatMul c x; next = Identity q", [7; 4]),
        ("fzs", "d = Sub c fzs; y = Mul d ss; next = Identity q", [3, 200, 3, 200]),
        // The offset after the scale is a bias in the first, and the zero point in the others.
        ("f0", "m = Mul c s; y = Add m least; next = Identity q", [0; 4]),
        ("fz", "m = Mul c s; y = Add m least; next = Identity q", [128; 4]),
        ("f0", "m = Mul c s; y = Add m least; a = Sub x least; b = Div a s; r = Round b; next = Cast r to=2", [128; 4]),
        (
            "fz",
            "new: uint8 1,2; old = Slice h one two; next = Concat old new axis=0
             f = Cast next to=1; d = Sub f fz; y = Mul d s",
            [128; 4],
        ),
        ("fz", "d = Sub c fz; y = Mul d s; a = Add y x; b = Div a s; r = Add b fz; next = Cast r to=2", [128; 4]),
        // These add to their last value, but are no counters.
        ("fz", "d = Sub c fz; y = Mul d s; a = Add c q2; next = Cast a to=2", [128; 4]),
        ("fz", "d = Sub c fz; y = Mul d s; a = Add d x; b = Add a fz; next = Cast b to=2", [128; 4]),
    ];
    for (zero_point, nodes, expected) in cases {
        assert_eq!(start_of(&spelled(zero_point, nodes)), Ok(expected.into()), "{nodes}");
    }
}

#[test]
fn counters_and_indices_start_at_zero() {
    for nodes in [
        "d = Sub c f7; y = Mul d s; next = Add h step",
        "d = Sub c f7; y = Mul d s; a = Add h step; next = Mod a other",
        "d = Sub c f7; y = Mul d s; a = Add c f7; next = Cast a to=2",
        "events: uint8 2,2; d = Sub c f7; y = Mul d s; next = Add h events",
        "i = Cast h to=7; j = Sub i one; k = Mul j two; y = Gather x k; next = Identity q",
        "next = Add h other; f = Cast next to=1; y = Mul f s",
        "events: uint8 2,2; a = Add h step; f = Cast a to=1; y = Mul f s; next = Sub a events",
        "y = Mul c s; next = Identity h",
    ] {
        assert_eq!(start_of(&spelled("f7", nodes)), Ok(vec![0; 4]), "{nodes}");
    }
}

#[test]
fn arithmetic_that_leaves_the_zero_point_in_doubt_is_refused() {
    let cases = [
        (
            "d = Sub c fz; y = Mul d s; next = Identity q",
            "(Mul) reads it as if it had zero point 128, but node 1 (Div)",
        ),
        ("d = Sub c fz; a = Mul d s; b = Mul c s; y = Add a b; next = Identity h", "as if it had zero point 0"),
        ("m = Mul c s; y = Add m least; next = Identity h", "may be a bias"),
        ("free: uint8 -; f = Cast free to=1; d = Sub c f; y = Mul d s; next = Identity h", "known only at run time"),
        ("t = Transpose c; d = Sub t fzs; y = Mul d s; next = Identity h", "its elements move"),
        (
            "i = Cast h to=7; g = Gather x i; d = Sub c f7; m = Mul d s; y = Add g m; next = Identity h",
            "it is an index",
        ),
    ];
    for (nodes, phrase) in cases {
        let message = start_of(&spelled("f7", nodes)).expect_err(nodes);
        assert!(message.starts_with("--carry next=h: ") && message.contains(phrase), "{message}");
    }
}
