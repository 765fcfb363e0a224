//! The same input gives the same bytes. Each process, and each map within one, orders its hashes in its own way.

use std::fs;
use std::thread;

use tinsmith::{Emit, Model, Options, Target, internal};

use super::{ALL_FORMS, tree};
use crate::support::{Workspace, fixture, npy, repository, succeeds};

/// Makes a workspace with a model of each format, and samples for the last.
fn models() -> Workspace {
    let workspace = Workspace::new();
    fs::copy(fixture("network_float_ends"), workspace.path("a.tflite")).unwrap();
    fs::copy(repository().join("tests/fixtures/onnx/network/model.onnx"), workspace.path("b.onnx")).unwrap();
    let module = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %y = stablehlo.tanh %x : tensor<4xf32>
        %z = stablehlo.add %x, %y : tensor<4xf32>
        return %z : tensor<4xf32>
    }";
    workspace.write("c.mlir", module);
    let samples = [0.5_f32, -1.0, 0.25, 2.0, -0.5, 1.0, 0.75, 1.5].map(f32::to_le_bytes);
    workspace.write("c.npy", npy("<f4", false, &[2, 4], samples.as_flattened()));
    let project = "target = 'rv32imc'
        out = 'out'
        models.a = { path = 'a.tflite', weights = 'external' }
        models.b = { path = 'b.onnx', instrument = true }
        models.c = { path = 'c.mlir', calibrate = 'c.npy', min-snr = 0, save-ranges = 'out/c.toml' }";
    workspace.write("tinsmith.toml", project);
    workspace
}

#[test]
fn whatever_the_path_the_time_zone_the_locale_and_the_threads() {
    let (first, second) = (models(), models());
    let commands = [
        &*format!("build -g {ALL_FORMS}"),
        "firmware c --board virt-rv32imc -g -o out/image",
        "firmware c --board host -g -o out/program",
        "report c --board virt-rv32imc -o out/c.html",
        "run c --input c.npy --dump-layers out/layers",
    ];
    fs::create_dir(second.path("tmp, 2")).unwrap();
    for command in commands {
        let jobs = command.starts_with("build");
        succeeds(first.tinsmith(command).args(jobs.then_some("-j1")).env("LC_ALL", "C"));
        let mut other = second.tinsmith(command);
        other.args(jobs.then_some("-j3")).arg("--config").arg(second.path("tinsmith.toml"));
        other.envs([("TZ", "Asia/Tokyo"), ("LC_ALL", "de_DE.UTF-8"), ("SOURCE_DATE_EPOCH", "1")]);
        succeeds(other.env("TMPDIR", second.path("tmp, 2")));
    }
    let [first, second] = [first, second].map(|workspace| tree(&workspace.path("out")));
    assert!(first.keys().eq(second.keys()));
    let differing = first.iter().filter(|&(path, contents)| second[path] != *contents).map(|(path, _)| path);
    assert!(differing.clone().eq(["rv32imc/a.d", "rv32imc/b.d", "rv32imc/c.d"]), "{:?}", Vec::from_iter(differing));
}

/// Reductions take their numbers from a counter that all threads share.
#[test]
fn whatever_else_the_process_compiles() {
    let compile = || {
        let model = Model::read(repository().join("tests/fixtures/onnx/normalisation/model.onnx")).unwrap();
        let mut options = Options::default();
        options.emit = vec![Emit::Graph, Emit::Loops];
        internal::files(&tinsmith::compile(&model, &Target::find("rv32imc").unwrap(), &options).unwrap())
    };
    let [first, second] =
        thread::scope(|scope| [(); 2].map(|()| scope.spawn(compile)).map(|other| other.join().unwrap()));
    assert!(first == second);
}
