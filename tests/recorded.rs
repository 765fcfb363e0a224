//! Compiled fixtures give the outputs that were recorded from TFLite Micro.

use std::fs;

use tinsmith::{Model, Options, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::ValueId;

use crate::support::{Sample, compare, fixtures};

fn check_fixtures(board: &str) {
    for folder in fixtures() {
        let model = Model::read(folder.join("model.tflite")).unwrap();
        let graph = internal::graph(&model);
        let split = |file: &str, ports: &[ValueId]| {
            let size = ports.iter().map(|&id| graph[id].ty.bytes()).sum();
            fs::read(folder.join(file)).unwrap().chunks(size).map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        let (inputs, expected) = (split("inputs.bin", &graph.body.inputs), split("expected.bin", &graph.body.outputs));
        assert!(!inputs.is_empty() && inputs.len() == expected.len(), "{}", folder.display());

        let samples: Vec<_> =
            inputs.into_iter().zip(expected).map(|(inputs, expected)| Sample { inputs, expected }).collect();
        if let Err(problem) = compare(&model, board, &Options::default(), &RunOptions::default(), &samples) {
            panic!("{}: {problem}", folder.display());
        }
    }
}

#[test]
fn on_the_host() {
    check_fixtures("host");
}

#[test]
fn on_a_cortex_m4() {
    check_fixtures("mps2-an386");
}
