//! Imported and interpreted, each fixture gives the outputs that were recorded from its runtime.

use std::collections::BTreeSet;
use std::fs;

use tinsmith_graph::{Graph, Tensor};
use tinsmith_import::{import, supported_types, used_types};
use tinsmith_reference::Interpreter;
pub use tinsmith_testkit::recorded::folders;
use tinsmith_testkit::recorded::{Recording, mismatch};

/// Runs one sample, which is taken from the front of `inputs`.
pub fn run_sample(graph: &Graph, inputs: &mut &[u8]) -> Vec<Tensor> {
    let types = graph.body.inputs.iter().map(|&id| &graph[id].ty);
    let sample: Vec<_> =
        types.map(|ty| Tensor { ty: ty.clone(), data: inputs.split_off(..ty.bytes()).unwrap().into() }).collect();
    Interpreter::new(graph).run(&sample).unwrap()
}

#[test]
fn fixtures_give_their_recorded_outputs() {
    let check = |folder: &std::path::Path| -> Result<(), String> {
        let graph = import(&fs::read(folder.join("model.tflite")).unwrap()).map_err(|error| error.to_string())?;
        let (Recording { inputs, expected, tolerance }, mut interpreter) =
            (Recording::read(folder, &graph), Interpreter::new(&graph));
        for (sample, (inputs, expected)) in inputs.iter().zip(expected).enumerate() {
            let outputs = interpreter.run(inputs).map_err(|error| error.to_string())?;
            let problem = |(at, (got, expected)): (usize, (&Tensor, &Tensor))| {
                mismatch(&got.data, expected, tolerance)
                    .map(|problem| format!("sample {sample}, output {at}: {problem}"))
            };
            let problems: Vec<String> = outputs.iter().zip(&expected).enumerate().filter_map(problem).collect();
            if !problems.is_empty() {
                return Err(problems.join("\n  "));
            }
        }
        Ok(())
    };
    let failed = folders()
        .into_iter()
        .filter_map(|folder| Some(format!("{}: {}", folder.file_name()?.display(), check(&folder).err()?)));
    let failures: Vec<String> = failed.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_operator_has_a_fixture_for_each_of_its_types() {
    let used = |folder: std::path::PathBuf| used_types(&fs::read(folder.join("model.tflite")).unwrap()).unwrap();
    let covered: BTreeSet<String> = folders().into_iter().flat_map(used).collect();
    let supported = supported_types();
    assert_eq!(Vec::from_iter(supported.difference(&covered)), [""; 0]);
}
