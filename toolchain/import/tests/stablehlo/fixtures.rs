//! The interpreter gives the outputs that were recorded from JAX.

use std::fs;

use tinsmith_graph::{Element, Tensor, ValueId};
use tinsmith_reference::Interpreter;

fn is_close(got: f32, expected: f32, element: Element) -> bool {
    let tolerance = if element == Element::F32 { 1e-5 } else { 1e-3 };
    let is_near = expected.is_finite() && (got - expected).abs() <= tolerance * (1.0 + expected.abs());
    is_near || got == expected || (got.is_nan() && expected.is_nan())
}

#[test]
fn match_jax() {
    let mut problems = Vec::new();
    for folder in crate::fixtures() {
        let [model, inputs, outputs] =
            ["model.mlir", "inputs.bin", "expected.bin"].map(|file| fs::read(folder.join(file)).unwrap());
        let graph = tinsmith_import::import(&model).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
        let take = |bytes: &mut &[u8], ports: &[ValueId]| -> Vec<Tensor> {
            let types = ports.iter().map(|&port| graph[port].ty.clone());
            types.map(|ty| Tensor { data: bytes.split_off(..ty.bytes()).unwrap().into(), ty }).collect()
        };
        let (mut inputs, mut outputs) = (&inputs[..], &outputs[..]);
        while !outputs.is_empty() {
            let results = Interpreter::new(&graph).run(&take(&mut inputs, &graph.body.inputs)).unwrap();
            for (index, (got, expected)) in results.iter().zip(take(&mut outputs, &graph.body.outputs)).enumerate() {
                let agrees = match got.ty.element {
                    element if element.is_float() => {
                        got.floats().zip(expected.floats()).all(|(a, b)| is_close(a, b, element))
                    }
                    _ => *got == expected,
                };
                problems.extend((!agrees).then(|| format!("{}: output {index}", folder.display())));
            }
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
}
