//! What bad input is told.

use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith_import::{Options, import, outline};

use crate::module;

#[test]
fn a_refusal_gives_its_place_and_cause() {
    let cases = [
        (
            "%0 = stablehlo.abs %x ; T",
            "line 2, column 23: syntax error: expected an operand, an attribute or `:`, but found `;`",
        ),
        ("%0 = stablehlo.abs %x", "line 2, column 6: syntax error: stablehlo.abs ends without `:`"),
        ("%0 = stablehlo.abs %y : T", "line 2, column 20: %y is not defined"),
        (
            "%1 = stablehlo.cholesky %x, lower = true : T\n  %0 = chlo.zeta %1, %1 : T, T -> T",
            "line 2, column 6: stablehlo.cholesky is not supported\nline 3, column 8: chlo.zeta is not supported",
        ),
        ("%0 = stablehlo.abs %x : tensor<?xf32>", "line 2, column 6: tensor<?xf32> has a dynamic shape"),
        ("%0 = stablehlo.convert %x : (T) -> tensor<2xf64>", "line 2, column 6: tensor<2xf64> holds 64-bit floats"),
        (
            r#"%0 = "stablehlo.all_gather"(%x) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (T) -> T"#,
            "line 2, column 6: stablehlo.all_gather is a collective over 2 replicas",
        ),
        ("%0 = call @main(%x) : (T) -> T", "line 2, column 6 (call): calls nest more than 64 deep"),
        (
            "%0 = stablehlo.constant dense<[1.0, 2.0, 3.0]> : T",
            "line 2, column 6 (stablehlo.constant): the types () -> (tensor<2xf32>) do not suit 3 numbers",
        ),
        (
            "%0 = stablehlo.constant dense_resource<__elided__> : T",
            "line 2, column 6 (stablehlo.constant): its value must be written out",
        ),
    ];
    for (lines, message) in cases {
        let error = import(module(lines).as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    assert!(import(b"ML\xefR\x0d").unwrap_err().to_string().contains("bytecode"));
    let deep = format!("module attributes {{a = {}", "[".repeat(100_000));
    assert!(import(deep.as_bytes()).unwrap_err().to_string().contains("nest more than"));
}

#[test]
fn a_refused_module_has_an_outline() {
    let text = module("%1 = stablehlo.abs %x : T\n%0 = stablehlo.cholesky %1 : T");
    let outline = outline(text.as_bytes(), &Options::default()).unwrap();
    let nodes = Vec::from_iter(outline.nodes.iter().map(|node| (node.operator.as_str(), node.supported)));
    assert_eq!(nodes, [("stablehlo.abs", true), ("stablehlo.cholesky", false)]);
    assert_eq!((outline.inputs[0].element.as_str(), &outline.nodes[1].source_nodes[..]), ("float32", &[0][..]));
    assert!(outline.refusal.is_some());
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    let text = fs::read_to_string(crate::fixtures()[1].join("model.mlir")).unwrap();
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(import(saved.as_bytes()).unwrap(), import(text.as_bytes()).unwrap());
}

#[test]
fn a_changed_digit_or_a_cut_never_panics() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for folder in crate::fixtures() {
        let text = fs::read(folder.join("model.mlir")).unwrap();
        let digits = Vec::from_iter((0..text.len()).filter(|&at| text[at].is_ascii_digit()));
        for _ in 0..60 {
            let mut changed = text.clone();
            changed[digits[random.random_range(..digits.len())]] = random.random_range(b'0'..=b'9');
            if let Ok(graph) = import(&changed) {
                tinsmith_graph::verify(&graph).unwrap();
            }
        }
        assert!(import(&text[..text.len() / 3]).is_err());
    }
}
