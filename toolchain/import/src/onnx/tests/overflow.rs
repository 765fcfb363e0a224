//! A quantized product whose sum overflows an int32 still gives its real value.

use tinsmith_graph::Tensor;
use tinsmith_reference::Interpreter;

use super::text::{import, model};
use crate::Options;

#[test]
fn a_long_sum_does_not_wrap() {
    const DEPTH: usize = 34_000;
    let constant = format!("w: uint8 {DEPTH},1 = {}", vec!["255"; DEPTH].join(","));
    for weights in [constant, format!("w: uint8 {DEPTH},1")] {
        let text = format!(
            "x: uint8 1,{DEPTH}; {weights}; one: float32 - = 1; step: float32 - = 17000000; zero: uint8 - = 0
            y = QLinearMatMul x one zero w one zero step zero"
        );
        let graph = import(&model(21, &text, "y"), &Options::default()).unwrap();
        let full = |&id| Tensor::from_integers(graph[id].ty.clone(), [255; DEPTH]);
        let outputs = Interpreter::new(&graph).run(&Vec::from_iter(graph.body.inputs.iter().map(full))).unwrap();
        assert_eq!(Vec::from_iter(outputs[0].integers()), [130]);
    }
}
