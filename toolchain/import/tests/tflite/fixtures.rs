//! Imported and interpreted, each fixture gives the outputs that were recorded from TFLite Micro.

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_graph::{Graph, Tensor};
use tinsmith_import::import;
use tinsmith_reference::Interpreter;

pub fn folders() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures")).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders.sort();
    folders
}

/// Runs one sample, which is taken from the front of `inputs`.
pub fn run_sample(graph: &Graph, inputs: &mut &[u8]) -> Vec<Tensor> {
    let types = graph.body.inputs.iter().map(|&id| &graph[id].ty);
    let sample: Vec<_> =
        types.map(|ty| Tensor { ty: ty.clone(), data: inputs.split_off(..ty.bytes()).unwrap().into() }).collect();
    Interpreter::new(graph).run(&sample).unwrap()
}

#[test]
fn fixtures_give_their_recorded_outputs() {
    for folder in folders() {
        let name = folder.file_name().unwrap().display();
        let [model, inputs, expected] =
            ["model.tflite", "inputs.bin", "expected.bin"].map(|file| fs::read(folder.join(file)).unwrap());
        let graph = import(&model).unwrap_or_else(|error| panic!("{name}: {error}"));
        let (mut inputs, mut expected) = (&inputs[..], &expected[..]);
        assert!(!expected.is_empty(), "{name} has no samples");
        while !inputs.is_empty() {
            for (position, output) in run_sample(&graph, &mut inputs).iter().enumerate() {
                assert_eq!(Some(&*output.data), expected.split_off(..output.data.len()), "{name}, output {position}");
            }
        }
        assert!(expected.is_empty(), "{name} has outputs left over");
    }
}
