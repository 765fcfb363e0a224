//! Files of ranges that an earlier release saved quantize a model as calibrating it again does.

use std::fs;

use tinsmith::{Model, Precision, QuantizeOptions, Quantized, Quantizer, Ranges, Samples, internal};

use crate::support::{Workspace, repository};

/// The release was given this many of each fixture's samples.
const SAMPLE_COUNT: usize = 3;

/// Each node's operator, and its result's scale if it has one.
fn layers(quantized: &Quantized) -> (Vec<&'static str>, Vec<f32>) {
    let graph = internal::graph(&quantized.model);
    let scales = graph.body.nodes.iter().flat_map(|node| &node.outputs).filter_map(|&id| graph[id].ty.scale());
    (graph.body.nodes.iter().map(|node| node.op.name()).collect(), scales.collect())
}

/// The same ranges with only what the release measured: no choices, and nothing inside a loop.
fn as_released(ranges: &Ranges, workspace: &Workspace) -> Ranges {
    let text = ranges.to_string();
    let tensors = text.split("[choices]").next().unwrap().split("[[tensor]]");
    workspace
        .write("fresh.toml", Vec::from_iter(tensors.filter(|entry| !entry.contains(", inside"))).join("[[tensor]]"));
    Ranges::read(workspace.path("fresh.toml")).unwrap()
}

#[test]
fn format_1_gives_the_same_layers_and_scales() {
    let (fixtures, workspace, mut count) = (repository().join("tests/fixtures"), Workspace::new(), 0);
    let mut int8 = QuantizeOptions::default();
    (int8.precision, int8.min_snr) = (Precision::Int8, Some(-100.0));
    for format in ["onnx", "tflite"] {
        for file in fs::read_dir(fixtures.join("ranges/1").join(format)).unwrap() {
            let path = file.unwrap().path();
            let folder = fixtures.join(format).join(path.file_stem().unwrap());
            let model = Model::read(folder.join("model").with_extension(format)).unwrap();
            let (graph, inputs) = (internal::graph(&model), fs::read(folder.join("inputs.bin")).unwrap());
            let size = graph.body.inputs.iter().map(|&id| graph[id].ty.bytes()).sum();
            let samples = inputs.chunks(size).take(SAMPLE_COUNT);

            let quantizer = Quantizer::new(&model).unwrap();
            let fresh = quantizer.calibrate_for(&Samples::new(&model, samples).unwrap(), &int8).unwrap();
            let [saved, fresh] = [Ranges::read(&path).unwrap(), as_released(&fresh, &workspace)]
                .map(|ranges| quantizer.quantize(&ranges, &QuantizeOptions::default()).unwrap());
            let ((operators, scales), (fresh_operators, fresh_scales)) = (layers(&saved), layers(&fresh));
            assert_eq!((operators, &saved.float_layers), (fresh_operators, &fresh.float_layers), "{path:?}");
            // Last digits differ between computers, and can move a range's end to the next of its 200 candidates.
            let agree = scales.iter().zip(&fresh_scales).all(|(a, b)| (a / b - 1.0).abs() < 0.02);
            assert!(agree, "{path:?}: {scales:?} are not {fresh_scales:?}");
            count += 1;
        }
    }
    assert!(count >= 11);
}

#[test]
fn format_1_stays_so_when_it_is_written_again() {
    let (original, workspace) = (repository().join("tests/fixtures/ranges/1/onnx/pools.toml"), Workspace::new());
    Ranges::read(&original).unwrap().write(workspace.path("copy.toml")).unwrap();
    assert!(workspace.text("copy.toml").starts_with(&fs::read_to_string(original).unwrap()));
}
