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
        ("fz", "i = Cast h to=6; d = Sub i iz; f = Cast d to=1; y = Mul s f; next = Transpose q", [128; 4]),
        ("fz", "k: float32 - = 2; m: float32 - = -128; d = Add m c; y = Div d k; next = Identity q", [128; 4]),
        ("fzs", "d = Sub c fzs; y = Mul d s; next = Identity q", [3, 200, 3, 200]),
        (
            "fz",
            "old = Slice h one two; new = Slice q zero one; next = Concat old new axis=0
             f = Cast next to=1; d = Sub f fz; y = Mul d s",
            [128; 4],
        ),
        ("fz", "d = Sub c fz; y = Mul d s; a = Add y x; b = Div a s; r = Add b fz; next = Cast r to=2", [128; 4]),
        ("fz", "k: float32 -; d = Sub c f7; y = Mul d k; b = Div x k; r = Add b f7; next = Cast r to=2", [7; 4]),
        // A second reader does not outweigh the one that agrees with the writer.
        ("fz", "d = Sub c fz; a = Mul d s; b = Mul d f7; y = Add a b; next = Identity q", [128; 4]),
    ];
    for (zero_point, nodes, expected) in cases {
        assert_eq!(start_of(&spelled(zero_point, nodes)), Ok(expected.into()), "{nodes}");
    }
}

#[test]
fn a_writer_and_a_reader_must_both_spell_it_out() {
    for nodes in [
        "d = Sub c fz; y = Mul d s; next = Identity h",
        "y = MatMul c x; next = Identity q",
        "m = Mul c s; y = Add m least; next = Identity q",
        "free: float32 -; d = Sub c free; y = Mul d s; next = Identity q",
        "t = Transpose c; d = Sub t fzs; y = Mul d s; b = Div x s; r = Add b fzs; next = Cast r to=2",
        // These two sides share neither a scale nor an offset.
        "d = Sub c fz; y = Mul d f7; next = Identity q",
        // These writers scale the stored integers, and not a real number.
        "d = Sub c fz; y = Mul d s; b = Div c s; r = Add b f7; next = Cast r to=2",
        "d = Sub c x; y = Div d s; b = Mul c s; r = Add b x; next = Cast r to=2",
    ] {
        assert_eq!(start_of(&spelled("f7", nodes)), Ok(vec![0; 4]), "{nodes}");
    }
}

#[test]
fn plain_integers_start_at_zero() {
    let cases = [
        // A peak detector.
        ("int32", "next = Max h x; f = Cast next to=1; d = Sub f hundred; y = Mul d half"),
        // An accumulator.
        (
            "int16",
            "a = Cast x to=1; b = Mul a half; i = Cast b to=5; next = Add h i
             f = Cast h to=1; d = Sub f hundred; y = Mul d half",
        ),
        // A gain.
        ("int16", "r: int16 - = 3; a = Add h r; y = Mul a x; next = Identity x"),
        // The previous token.
        (
            "int64",
            "m: float32 - = 21.5; k: float32 - = 4; next = Identity x; f = Cast h to=1; d = Sub f m; y = Div d k",
        ),
        // A ring buffer.
        (
            "int16",
            "a: int64 1 = 1; b: int64 1 = 4; new: int16 1; old = Slice h a b; next = Concat old new axis=0
             y = Sub h new",
        ),
        // A leaky sum.
        ("uint8", "r: uint8 - = 1; k: uint8 - = 2; a = Add h r; b = Div a k; next = Add b x; y = Identity next"),
        // A linear congruential generator.
        (
            "int16",
            "r: int16 - = 7; k: int16 - = 5; m: int16 - = 251; a = Add h r; b = Mul a k; next = Mod b m
             y = Add next x",
        ),
        // The previous frame.
        (
            "uint8",
            "k: float32 - = 127.5; m: float32 - = 1; next = Identity x; f = Cast h to=1; d = Div f k; y = Sub d m",
        ),
    ];
    for (element, nodes) in cases {
        let text = format!("x: {element} 4; h: {element} 4; hundred: float32 - = 100; half: float32 - = 0.5; {nodes}");
        assert_eq!(start_of(&model(21, &text, "y,next")), Ok(vec![0; 4]), "{nodes}");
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
        ("d = Sub c fz; y = Mul d s; next = Identity q", "(Sub) reads it with different zero points"),
        ("d = Sub c f7; y = Div d s; next = Identity q", "(Sub) reads it with different scales"),
        (
            "free: float32 -; d = Sub c free; y = Mul d s; b = Div x s; r = Add b free; next = Cast r to=2",
            "known only at run time",
        ),
    ];
    for (nodes, phrase) in cases {
        let message = start_of(&spelled("f7", nodes)).expect_err(nodes);
        assert!(message.starts_with("--carry next=h: ") && message.contains(phrase), "{message}");
    }
}
