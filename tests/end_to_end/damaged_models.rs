//! A damaged model builds or is refused with a message, within the promised time and memory.
//!
//! Each test damages a few models, or as many as `TINSMITH_DAMAGED` says.

use std::path::PathBuf;
use std::{env, fs};

use tinsmith_damage::damaged;
use tinsmith_testkit::recorded;

use crate::support::{Workspace, repository};

/// The limit is on processor time, so that a busy machine fails no test.
const WITHIN_CAPS: &str = r#"ulimit -t 30 && ulimit -v 4194304 && exec "$@""#;

/// A crash exits with 1 too, and says one of these.
const FAULTS: [&str; 3] = ["internal error", "LLVM cannot generate", "out of memory"];

const TARGETS: [&str; 5] = ["cortex-m0plus", "cortex-m4f", "cortex-m55", "rv32gcv", "cortex-a76"];

fn check(folders: &[PathBuf], name: &str) {
    let workspace = Workspace::new();
    for seed in 0..env::var("TINSMITH_DAMAGED").map_or(20, |count| count.parse::<u64>().unwrap()) {
        // A prime stride spreads a few seeds over all the folders.
        let (source, target) = (folders[seed as usize * 37 % folders.len()].join(name), TARGETS[seed as usize % 5]);
        workspace.write(name, damaged(&fs::read(&source).unwrap(), seed));
        let build = [env!("CARGO_BIN_EXE_tinsmith"), "build", name, "--target", target];
        let output = workspace.command("sh").args(["-c", WITHIN_CAPS, "sh"]).args(build).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        let is_refusal = output.status.code() == Some(1)
            && message.starts_with(&format!("error: {name}: "))
            && !FAULTS.iter().any(|fault| message.contains(fault));
        assert!(
            output.status.success() || is_refusal,
            "{source:?}, seed {seed}, {target}: {}: {message}",
            output.status
        );
    }
}

#[test]
fn tflite() {
    check(&recorded::folders(), "model.tflite");
}

#[test]
fn onnx() {
    check(&Vec::from_iter(recorded::onnx_folders().into_iter().map(|(folder, _)| folder)), "model.onnx");
}

#[test]
fn stablehlo() {
    let names = ["collectives", "control_flow", "convolutions", "fourier", "products", "reductions", "sorting"];
    check(&names.map(|name| repository().join("tests/fixtures/stablehlo").join(name)), "model.mlir");
}
