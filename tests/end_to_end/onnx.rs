//! ONNX models, from the command line to compiled code.

use std::fs;

use tinsmith::{Model, Options, ReadOptions, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::{Graph, Op};
use tinsmith_testkit::recorded::{Recording, onnx_folders};

use crate::support::{Workspace, compare, fails, repository, succeeds};

fn check_fixtures(board: &str, is_wanted: impl Fn(&str) -> bool) {
    for (folder, dims) in onnx_folders() {
        let name = folder.file_name().unwrap().display().to_string();
        if !is_wanted(&name) {
            continue;
        }
        let mut reading = ReadOptions::default();
        reading.dims = dims;
        let model = Model::read_with(folder.join("model.onnx"), &reading).unwrap();
        let samples = Recording::read(&folder, internal::graph(&model));
        compare(&model, board, &Options::default(), &RunOptions::default(), &samples).expect(&name);
    }
}

#[test]
fn fixtures_on_the_host() {
    check_fixtures("host", |_| true);
}

#[test]
fn networks_on_a_cortex_m4() {
    check_fixtures("mps2-an386", |name| name.starts_with("network"));
}

/// The operators of a fixture's optimised graph, other than reshapes.
fn kernels(name: &str) -> (Vec<&'static str>, Graph) {
    let model = Model::read(repository().join("tests/fixtures/onnx").join(name).join("model.onnx")).unwrap();
    let graph = tinsmith_optimize::optimize(internal::graph(&model).clone());
    (graph.body.nodes.iter().filter(|node| node.op != Op::Reshape).map(|node| node.op.name()).collect(), graph)
}

#[test]
fn transposes_cancel_and_convolutions_take_over_what_follows_them() {
    let (kernels, graph) = kernels("network");
    assert_eq!(kernels[..3], ["transpose", "conv", "conv"], "{graph}");
    assert!(!kernels[3..].contains(&"transpose"), "{graph}");
}

#[test]
fn what_exporters_spell_out_is_not_stored_between_its_steps() {
    let (_, graph) = kernels("spelled_out");
    let results = graph.body.nodes.iter().filter(|node| node.op != Op::Reshape).map(|node| &graph[node.outputs[0]].ty);
    let whole = results.filter(|ty| ty.shape == graph[graph.body.inputs[0]].ty.shape);
    assert_eq!(whole.count(), graph.body.outputs.len(), "{graph}");
}

fn workspace_with(name: &str, files: &[&str]) -> Workspace {
    let (workspace, folder) = (Workspace::new(), repository().join("tests/fixtures/onnx").join(name));
    files.iter().for_each(|file| workspace.write(file, fs::read(folder.join(file)).unwrap()));
    workspace
}

#[test]
fn open_sizes_are_fixed_by_flags() {
    let (workspace, build) =
        (workspace_with("open_sizes", &["model.onnx"]), "build model.onnx --target cortex-m4f -o out");
    fails(&mut workspace.tinsmith(build), 1, &["model.onnx", "--dim batch=N --dim v0:1=N"]);
    succeeds(&mut workspace.tinsmith(&format!("{build} --dim batch=2 --dim v0:1=5")));
}

#[test]
fn a_project_is_built_again_when_external_data_changes() {
    let workspace = workspace_with("external_data", &["model.onnx", "weights.bin"]);
    workspace.write("tinsmith.toml", "targets = [\"cortex-m4f\"]\n[models.dense]\npath = \"model.onnx\"\n");
    let build = || {
        succeeds(&mut workspace.tinsmith("build"));
        fs::read(workspace.path("build/cortex-m4f/libdense.a")).unwrap()
    };
    let before = build();
    assert!(workspace.text("build/cortex-m4f/dense.d").contains("weights.bin"));
    workspace.write("weights.bin", [0x3f; 64]);
    assert_ne!(build(), before);
}
