//! The fixtures in `tests/fixtures`: models, with the outputs that their own runtimes gave.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_graph::{Graph, Tensor, ValueId};
use tinsmith_reference::Interpreter;

/// A float may differ by `ABSOLUTE`, plus `RELATIVE` times the expected value.
const ABSOLUTE: f32 = 1e-5;
const RELATIVE: f32 = 1e-4;

/// The folders that hold a TFLite model with recorded outputs, in order of name.
pub fn folders() -> Vec<PathBuf> {
    holding("../fixtures/tflite", "model.tflite")
}

/// The folders that hold an ONNX model, each with the sizes that the model leaves open.
pub fn onnx_folders() -> Vec<(PathBuf, BTreeMap<String, usize>)> {
    let with_dims = |folder: PathBuf| (folder.clone(), dims(&folder));
    holding("../fixtures/onnx", "model.onnx").into_iter().map(with_dims).collect()
}

/// The sizes that a fixture's model leaves open.
pub fn dims(folder: &Path) -> BTreeMap<String, usize> {
    let text = fs::read_to_string(folder.join("dims.txt")).unwrap_or_default();
    let dims = text.lines().map(|line| line.split_once('=').unwrap());
    dims.map(|(name, size)| (name.to_owned(), size.parse().unwrap())).collect()
}

fn holding(parent: &str, file: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(parent)).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| folder.join(file).exists());
    assert!(!folders.is_empty());
    folders.sort();
    folders
}

pub struct Recording {
    /// The inputs of each sample, in the order that the samples run after one reset.
    pub inputs: Vec<Vec<Tensor>>,
    pub expected: Vec<Vec<Tensor>>,
    /// Floats may differ by this much more than usual.
    pub tolerance: f32,
}

impl Recording {
    pub fn read(folder: &Path, graph: &Graph) -> Self {
        let samples = |file: &str, ports: &[ValueId]| {
            let bytes = fs::read(folder.join(file)).unwrap();
            let size: usize = ports.iter().map(|&id| graph[id].ty.bytes()).sum();
            assert!(
                !bytes.is_empty() && bytes.len().is_multiple_of(size),
                "{} does not fit its model",
                folder.join(file).display()
            );
            let split = |mut sample: &[u8]| {
                let tensor = |&id: &ValueId| Tensor {
                    ty: graph[id].ty.clone(),
                    data: sample.split_off(..graph[id].ty.bytes()).unwrap().into(),
                };
                ports.iter().map(tensor).collect()
            };
            bytes.chunks(size).map(split).collect::<Vec<_>>()
        };
        let (inputs, mut expected) =
            (samples("inputs.bin", &graph.body.inputs), samples("expected.bin", &graph.body.outputs));
        assert_eq!(inputs.len(), expected.len(), "{}", folder.display());
        if folder.join("greatest.bin").exists() {
            settle(graph, &inputs, &mut expected, &samples("greatest.bin", &graph.body.outputs));
        }
        let tolerance =
            fs::read_to_string(folder.join("tolerance.txt")).map_or(0.0, |text| text.trim().parse().unwrap());
        Self { inputs, expected, tolerance }
    }
}

/// Where the runtime is wrong, a recording has a range: the integers within rounding of the value on real numbers.
///
/// `expected` has the least of each range. The interpreter's result takes its place if it is in the range, so that
/// compiled code is held to exact bits.
fn settle(graph: &Graph, inputs: &[Vec<Tensor>], expected: &mut [Vec<Tensor>], greatest: &[Vec<Tensor>]) {
    let mut interpreter = Interpreter::new(graph);
    for ((inputs, expected), greatest) in inputs.iter().zip(expected).zip(greatest) {
        let Ok(outputs) = interpreter.run(inputs) else { return };
        for ((found, expected), greatest) in outputs.iter().zip(expected).zip(greatest) {
            let ranges = expected.words().zip(greatest.words());
            let settle = |(found, (least, greatest))| if (least..=greatest).contains(&found) { found } else { least };
            *expected =
                Tensor::from_integers(expected.ty.clone(), Vec::from_iter(found.words().zip(ranges).map(settle)));
        }
    }
}

/// Describes how some bytes differ from a tensor, if they do. Integers must be equal, and floats within the tolerances.
pub fn mismatch(got: &[u8], expected: &Tensor, tolerance: f32) -> Option<String> {
    mismatch_within(got, expected, tolerance + ABSOLUTE, RELATIVE)
}

/// As [`mismatch`], with these tolerances in place of the usual ones.
pub fn mismatch_within(got: &[u8], expected: &Tensor, absolute: f32, relative: f32) -> Option<String> {
    let got = Tensor { ty: expected.ty.clone(), data: got.into() };
    if got.data.len() != expected.data.len() {
        return Some(format!("there are {} bytes, not {}", got.data.len(), expected.data.len()));
    }
    let wrong: Vec<String> = if expected.ty.element.is_float() {
        let is_near = |a: f32, b: f32| {
            a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= absolute + relative * b.abs())
        };
        let pairs = got.floats().zip(expected.floats()).enumerate();
        pairs.filter(|&(_, (a, b))| !is_near(a, b)).map(|(at, (a, b))| format!("[{at}] is {a}, not {b}")).collect()
    } else {
        let pairs = got.words().zip(expected.words()).enumerate();
        pairs.filter(|(_, (a, b))| a != b).map(|(at, (a, b))| format!("[{at}] is {a}, not {b}")).collect()
    };
    (!wrong.is_empty()).then(|| {
        format!("{} elements of {} differ: {}", wrong.len(), expected.ty, wrong[..wrong.len().min(4)].join(", "))
    })
}
