//! The soak's quick slice, and the failures that it once found.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.current_dir(repository()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

fn soak(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tinsmith-soak"));
    command.args(["--max-failures", "2"]).args(arguments.split(' '));
    command
}

#[test]
fn graphs_on_this_computer() {
    assert_eq!(succeeds(&mut soak("graphs 0..100")), "count 100 passed on host\n");
}

#[test]
fn graphs_on_every_board() {
    let printed = succeeds(&mut soak("--emulate-every 1 graphs 200..266"));
    for board in tinsmith_board::Board::builtins().iter().filter(|board| board.stand_in.is_none()) {
        assert!(printed.contains(&format!(" passed on {}\n", board.name)), "{}: {printed}", board.name);
    }
}

#[test]
fn quantized_networks_stay_accurate_on_fresh_samples() {
    let printed = succeeds(&mut soak("--emulate-every 4 quantized 10..26"));
    for outcome in ["stayed accurate when quantized", "passed on host"] {
        assert!(printed.contains(outcome), "{printed}");
    }
}

/// The test of TFLite models plants the last kind, since it has the recordings.
#[test]
fn a_planted_fault_of_each_kind_is_caught() {
    let faults = ["rounds once", "padding moves", "a store writes", "buffer overlaps", "last zeros"];
    let printed = succeeds(soak("planted").args(faults));
    assert!(printed.ends_with("count 5 caught\n"), "{printed}");
}

fn random_models(script: &str, seeds: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    // `scripts/setup --linters` has installed the runtimes there.
    let mut python = Command::new(repository().join("target/venv/bin/python"));
    succeeds(python.args([script, "--seeds", seeds]).arg(folder.path()));
    folder
}

#[test]
fn models_against_tflite_micro() {
    let folder = random_models("tests/generators/make_random_models.py", "0..60");
    let printed = succeeds(soak("--emulate-every 5 models").arg(folder.path()));
    assert!(printed.contains("count 60 passed on host\n"), "{printed}");

    let printed = succeeds(soak("planted recording --models").arg(folder.path()));
    assert!(printed.ends_with("count 1 caught\n"), "{printed}");
}

#[test]
fn onnx_graphs_in_the_interpreter() {
    let folder = random_models("tests/generators/make_random_onnx.py", "0..200");
    assert_eq!(succeeds(soak("models --no-compile").arg(folder.path())), "count 200 passed in the interpreter\n");
}

#[test]
fn onnx_graphs_compiled() {
    let folder = random_models("tests/generators/make_random_onnx.py", "200..225");
    let printed = succeeds(soak("--emulate-every 5 models").arg(folder.path()));
    assert!(printed.contains("count 25 passed on host\n"), "{printed}");
}

#[test]
fn text_tests() {
    let files = fs::read_dir(repository().join("tests/shrunk")).unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files);
    assert_eq!(succeeds(soak("replay").args(&files)), format!("count {} passed\n", files.len()));
}
