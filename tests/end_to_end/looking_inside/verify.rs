use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::{finds_fault, fixture_file, floats, integers, json, with_fixture, with_module};
use crate::support::{Workspace, fails, npy, succeeds};
use crate::unix;

/// Stands in for the board's compiler. It keeps a copy of the library, then zeroes the weights of one layer.
const FAULTY_COMPILER: &str = r#"#!/bin/sh
set -e
PATH=${PATH#*:}
cp bundle.a "$(dirname "$0")/linked.a"
section=$(arm-none-eabi-objdump -h bundle.a | grep -o '\.rodata\.model\.weights\.[0-9]*' | sed -n "${FAULTY_WEIGHTS}p")
if [ -n "$section" ]; then
    arm-none-eabi-ar x bundle.a model.o
    arm-none-eabi-objcopy --dump-section "$section=weights" model.o
    head -c "$(wc -c <weights)" /dev/zero >zeros
    arm-none-eabi-objcopy --update-section "$section=zeros" model.o
    arm-none-eabi-ar rs bundle.a model.o
fi
exec arm-none-eabi-gcc "$@"
"#;

/// `weights` picks a layer, counting from 1 among those that have weights.
fn with_fault(workspace: &Workspace, weights: usize, arguments: &str) -> Command {
    workspace.write("arm-none-eabi-gcc", FAULTY_COMPILER);
    unix::make_executable(&workspace.path("arm-none-eabi-gcc"));
    let mut command = workspace.tinsmith(arguments);
    command.env("PATH", format!("{}:{}", workspace.path("").display(), env::var("PATH").unwrap()));
    command.env("FAULTY_WEIGHTS", weights.to_string());
    command
}

#[test]
fn it_runs_the_library_that_build_makes() {
    let workspace = with_fixture("network_float_ends");
    let flags = "model.tflite --board pico --optimize ram";
    let verdict = json(&mut with_fault(&workspace, 99, &format!("verify {flags} --samples 5 --seed 3")));
    assert_eq!(
        json!(["passed", "stand_in", "samples", "seed"].map(|key| &verdict[key])),
        json!([true, "microbit-large", 5, 3])
    );
    succeeds(&mut workspace.tinsmith(&format!("build {flags} -o out")));
    assert!(fs::read(workspace.path("linked.a")).unwrap() == fs::read(workspace.path("out/libmodel.a")).unwrap());
}

#[test]
fn it_names_the_layer_with_a_planted_fault() {
    let workspace = with_fixture("network_residual");
    for (weights, goal, layer) in [(3, "ram", "node 3 (DEPTHWISE_CONV_2D)"), (5, "speed", "node 7 (FULLY_CONNECTED)")] {
        let arguments = format!("verify model.tflite --board mps2-an385 --optimize {goal}");
        let verdict = finds_fault(&mut with_fault(&workspace, weights, &arguments), &format!("first at {layer}"));
        assert_eq!(verdict["suspect_layers"], json!([layer]));
    }
}

#[test]
fn it_compares_with_the_users_outputs() {
    let workspace = with_fixture("network_float_ends");
    let [inputs, mut expected] = ["inputs.bin", "expected.bin"].map(|file| fixture_file("network_float_ends", file));
    workspace.write("x.npy", npy("<f4", false, &[5, 8, 7, 2], &inputs));
    let verify = |expected: &[u8], flags: &str| {
        workspace.write("y.npy", npy("<f4", false, &[expected.len() / 20, 5], expected));
        workspace.tinsmith(&format!("verify model.tflite --board host --input x.npy --expect y.npy {flags}"))
    };
    assert!(succeeds(&mut verify(&expected, "")).ends_with("passed\n"));

    let element = &mut expected.as_chunks_mut().0[2 * 5 + 3];
    *element = (f32::from_le_bytes(*element) + 0.25).to_le_bytes();
    let verdict = finds_fault(&mut verify(&expected, "--tolerance 0.2"), "differs from --expect");
    let first = &verdict["expected"]["first"];
    assert_eq!(json!(["sample", "element", "differing_elements"].map(|key| &first[key])), json!([2, 3, 1]));
    assert_eq!(json(&mut verify(&expected, "--tolerance 0.25"))["expected"]["largest_distance"], 0.25);
    fails(&mut verify(&expected[..40], ""), 1, &["y.npy", "2 samples, but the input has 5"]);
    fails(&mut workspace.tinsmith("verify model.tflite --board host --expect y.npy"), 2, &["--input"]);
}

#[test]
fn labels_give_the_accuracy() {
    let workspace = Workspace::new();
    let seven = fs::read(workspace.path("seven.npy")).unwrap();
    workspace.write("x.npy", npy("|i1", false, &[4, 8, 8], &seven[seven.len() - 64..].repeat(4)));
    let verify = |shape: &[usize], labels: &[u8], flags: &str| {
        workspace.write("labels.npy", npy("|u1", false, shape, labels));
        workspace.tinsmith(&format!("verify digits.tflite --board host --input x.npy --labels labels.npy {flags}"))
    };
    let labels = [7, 7, 1, 7];
    assert!(succeeds(&mut verify(&[4], &labels, "--min-accuracy 75")).contains("75.00% (3 of 4)"));
    let one_hot: Vec<u8> =
        labels.iter().flat_map(|&label| (0..10).map(move |class| u8::from(class == label))).collect();
    let verdict = finds_fault(&mut verify(&[4, 10], &one_hot, "--min-accuracy 76"), "below 76%");
    assert_eq!(verdict["accuracy"]["correct"], 3);
    fails(&mut verify(&[3], &labels[..3], ""), 1, &["labels.npy", "each of 4 samples"]);
    fails(&mut verify(&[4], &[7, 10, 7, 7], ""), 1, &["label 1 is 10", "0 to 9"]);
}

#[test]
fn floats_need_only_be_near() {
    let workspace = Workspace::new();
    let printed =
        succeeds(workspace.tinsmith("verify --board mps2-an386").arg(crate::support::fixture("converted_attention")));
    assert!(printed.contains("every output is within") && printed.ends_with("passed\n"), "{printed}");
}

#[test]
fn expected_floats_may_differ_by_rounding_and_no_more() {
    let workspace = with_module(&["2xf32"], "%0 = stablehlo.sine %arg0 : tensor<2xf32>", &[("%0", "2xf32")]);
    for scale in [1.0, 1e-8] {
        let inputs = [0.5 * scale, -0.9 * scale];
        workspace.write("x.npy", floats(&[2], &inputs));
        let verify = |error: f32, flags: &str| {
            workspace.write("y.npy", floats(&[2], &inputs.map(|x| x.sin() * (1.0 + error))));
            workspace.tinsmith(&format!("verify model.mlir --board host --input x.npy --expect y.npy {flags}"))
        };
        assert!(json(&mut verify(2e-6, ""))["expected"]["largest_distance"].as_f64().unwrap() > 0.0);
        finds_fault(&mut verify(2e-3, ""), "differs from --expect");
        finds_fault(&mut verify(2e-6, "--tolerance 0"), "differs from --expect");
    }
}

#[test]
fn an_output_that_is_never_finite_does_not_pass() {
    let body = "%0 = stablehlo.sqrt %arg0 : tensor<2xf32>";
    let workspace = with_module(&["2xf32"], body, &[("%0", "2xf32")]);
    let verify = |inputs: [f32; 2], flags: &str| {
        workspace.write("x.npy", floats(&[2], &inputs));
        workspace.tinsmith(&format!("verify model.mlir --board host --input x.npy {flags}"))
    };
    workspace.write("nan.npy", floats(&[2], &[f32::NAN; 2]));
    let verdict = finds_fault(&mut verify([-1.0, f32::INFINITY], ""), "NaN or infinite in every element");
    assert_eq!(verdict["outputs_never_finite"], json!([0]));
    finds_fault(&mut verify([-1.0, -2.0], "--expect nan.npy"), "nothing of it was compared");
    assert_eq!(json(&mut verify([-1.0, 4.0], ""))["passed"], true);

    // Beside an output that is finite, the user can vouch for it.
    workspace.write("model.mlir", super::module(&["2xf32"], body, &[("%arg0", "2xf32"), ("%0", "2xf32")]));
    finds_fault(&mut verify([-1.0, -2.0], ""), "confirm that it is meant to be with --expect");
    assert_eq!(json(&mut verify([-1.0, -2.0], "--expect x.npy --expect nan.npy"))["passed"], true);
}

#[test]
fn the_share_of_an_output_that_is_not_finite_is_reported() {
    let workspace = with_module(&["4xf32"], "%0 = stablehlo.sqrt %arg0 : tensor<4xf32>", &[("%0", "4xf32")]);
    workspace.write("x.npy", floats(&[4], &[-1.0, -2.0, -3.0, 4.0]));
    let command = "verify model.mlir --board host --input x.npy";
    let found = json!([{ "output": 0, "percent": 75.0, "derived": false }]);
    assert_eq!(json(&mut workspace.tinsmith(command))["not_finite"], found);
    assert!(succeeds(&mut workspace.tinsmith(command)).contains("not finite    75.0% of output 0"));
}

#[test]
fn an_index_among_nans_does_not_pass() {
    let body = "%roots = stablehlo.sqrt %arg0 : tensor<2xf32>
        %places = stablehlo.iota dim = 0 : tensor<2xi32>
        %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
        %zero = stablehlo.constant dense<0> : tensor<i32>
        %0:2 = stablehlo.reduce(%roots init: %least), (%places init: %zero) across dimensions = [0]
          : (tensor<2xf32>, tensor<2xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
        reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
          %stays = stablehlo.compare GE, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
          %value = stablehlo.select %stays, %a, %b : tensor<i1>, tensor<f32>
          %index = stablehlo.select %stays, %i, %j : tensor<i1>, tensor<i32>
          stablehlo.return %value, %index : tensor<f32>, tensor<i32>
        }
        %1 = stablehlo.convert %0#1 : (tensor<i32>) -> tensor<f32>";
    for output in [("%0#1", "i32"), ("%1", "f32")] {
        let workspace = with_module(&["2xf32"], body, &[output]);
        let verify = |inputs: [f32; 2]| {
            workspace.write("x.npy", floats(&[2], &inputs));
            workspace.tinsmith("verify model.mlir --board host --input x.npy")
        };
        finds_fault(&mut verify([-1.0, -2.0]), "is derived from floats that are NaN or infinite");
        let found = json!([{ "output": 0, "percent": 50.0, "derived": true }]);
        assert_eq!(json(&mut verify([-1.0, 4.0]))["not_finite"], found);
        assert_eq!(json(&mut verify([1.0, 4.0]))["not_finite"], json!([]));
        // Random samples are drawn again until at least half is finite.
        let random = json(&mut workspace.tinsmith("verify model.mlir --board host"));
        assert!(random["not_finite"][0]["percent"].as_f64().unwrap_or(0.0) <= 50.0, "{random:#}");
    }
}

#[test]
fn a_fault_that_both_sides_report_is_no_mismatch_and_no_pass() {
    let workspace = Workspace::new();
    workspace.write("model.tflite", super::random_inputs::embedding(super::writer::INT32));
    let verify = |indices: &[i32], flags: &str| {
        workspace.write("x.npy", integers(&[indices.len() / 4, 4], indices));
        workspace.tinsmith(&format!("verify model.tflite --board host --input x.npy {flags}"))
    };
    let verdict = json(&mut verify(&[0, 1, 2, 50, 3, 2, 1, 49], ""));
    assert_eq!(verdict["compared_samples"], 1);
    assert_eq!(verdict["faults"], json!([{ "status": 1, "samples": 1 }]));
    finds_fault(&mut verify(&[0, 1, 2, 50], ""), "no sample gave outputs (status 1: an index is outside its axis)");

    workspace.write("y.npy", floats(&[2, 4], &[0.0, 1.0, 2.0, 49.0, 3.0, 2.0, 1.0, 49.0]));
    let verdict = finds_fault(&mut verify(&[0, 1, 2, 50, 3, 2, 1, 49], "--expect y.npy"), "differs from --expect");
    assert_eq!(verdict["expected"]["first_status"], json!({ "sample": 0, "got": 1, "expected": 0 }));
}
