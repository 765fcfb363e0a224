//! The inputs that `verify` and `profile` make are valid for what reads them.

use serde_json::json;
use tinsmith::{Model, internal};
use tinsmith_reference::{Demand, input_domains};

use super::writer::{self, FLOAT32, INT32, Tensor, float32, int32_list, node};
use super::{json, with_module};
use crate::support::{Workspace, repository, succeeds};

const GATHER: i32 = 36;
const CAST: i32 = 53;

/// Looks up four rows of a table that holds 0 to 49. Keras gives such a layer float indices, and casts them.
pub fn embedding(element: i32) -> Vec<u8> {
    let table = Tensor { data: (0..50_u8).flat_map(|row| f32::from(row).to_le_bytes()).collect(), ..float32(&[50]) };
    let indices = |element| Tensor { element, ..float32(&[4]) };
    let tensors = [indices(element), table, indices(INT32), float32(&[4])];
    writer::model(&tensors, &[node(CAST, &[0], 2), node(GATHER, &[1, 2], 3)])
}

fn domains(workspace: &Workspace, file: &str) -> Vec<Vec<Demand>> {
    input_domains(internal::graph(&Model::read(workspace.path(file)).unwrap()))
}

#[test]
fn indices_cover_their_table_and_no_more() {
    let workspace = Workspace::new();
    workspace.write("model.tflite", embedding(INT32));
    assert_eq!(domains(&workspace, "model.tflite"), [[Demand::new(0.0, 49.0); 4]]);
    workspace.write("model.tflite", embedding(FLOAT32));
    assert!(
        domains(&workspace, "model.tflite")[0].iter().all(|each| [each.low, each.high].map(f64::trunc) == [0.0, 49.0])
    );
    assert_eq!(json(&mut workspace.tinsmith("verify model.tflite --board host"))["compared_samples"], 8);
    succeeds(&mut workspace.tinsmith("profile model.tflite --board mps2-an386"));

    // Each column has its own offset into the table.
    let table = Tensor { data: vec![0; 4 * 50], ..float32(&[50]) };
    let indices = || Tensor { element: INT32, ..float32(&[2]) };
    let tensors = [indices(), table, int32_list(&[-1000, 40]), indices(), float32(&[2])];
    workspace
        .write("model.tflite", writer::model(&tensors, &[node(writer::ADD, &[0, 2], 3), node(GATHER, &[1, 3], 4)]));
    assert_eq!(domains(&workspace, "model.tflite"), [[Demand::new(1000.0, 1049.0), Demand::new(-40.0, 9.0)]]);
}

#[test]
fn a_start_that_would_only_be_clamped_is_kept_in_range_too() {
    let body = "%two = stablehlo.constant dense<2> : tensor<i32>
        %0 = stablehlo.slice %arg0 [1:2] : (tensor<2xi32>) -> tensor<1xi32>
        %1 = stablehlo.reshape %0 : (tensor<1xi32>) -> tensor<i32>
        %2 = stablehlo.multiply %1, %two : tensor<i32>
        %3 = stablehlo.dynamic_slice %arg1, %2, sizes = [3] : (tensor<10xf32>, tensor<i32>) -> tensor<3xf32>";
    let workspace = with_module(&["2xi32", "10xf32"], body, &[("%3", "3xf32")]);
    assert_eq!(domains(&workspace, "model.mlir"), [vec![Demand::ANY, Demand::new(0.0, 3.0)], vec![]]);
}

#[test]
fn a_loop_takes_a_few_iterations() {
    let workspace = with_module(&["i32", "8x8xf32"], &super::macs::squaring("%arg0"), &[("%0#1", "8x8xf32")]);
    assert_eq!(domains(&workspace, "model.mlir"), [vec![Demand::new(1.0, 8.0)], vec![]]);
    assert_eq!(json(&mut workspace.tinsmith("verify model.mlir --board host"))["compared_samples"], 8);
}

#[test]
fn no_random_sample_of_these_models_has_a_fault() {
    let workspace = Workspace::new();
    for model in ["tflite/op_gather_nd/model.tflite", "tflite/op_floor_div/model.tflite", "onnx/indexing/model.onnx"] {
        let verdict =
            json(workspace.tinsmith("verify --board host").arg(repository().join("tests/fixtures").join(model)));
        assert_eq!(verdict["faults"], json!([]), "{model}");
    }
}

#[test]
fn a_streaming_model_passes_once_it_has_given_an_output() {
    let workspace = super::with_streaming_model();
    let verdict = json(&mut workspace.tinsmith("verify model.tflite --board host"));
    assert_eq!(verdict["faults"], json!([{ "status": 5, "samples": 4 }]));
    super::finds_fault(
        &mut workspace.tinsmith("verify model.tflite --board host --samples 1"),
        "--samples gives it more",
    );
}

#[test]
fn the_interpreter_keeps_to_the_time_limit() {
    let workspace = with_module(&["i32", "8x8xf32"], &super::macs::squaring("%arg0"), &[("%0#1", "8x8xf32")]);
    workspace.write("iterations.npy", super::integers(&[100], &[1_000_000_000; 100]));
    workspace.write("x.npy", super::floats(&[100, 8, 8], &[0.0; 6400]));
    let command = "verify model.mlir --board host --input iterations.npy --input x.npy --time-limit 1";
    crate::support::fails(&mut workspace.tinsmith(command), 1, &["the interpreter was stopped", "--time-limit"]);
}
