//! The multiply-accumulates that `inspect`, `profile` and the manifest count.

use serde_json::{Value, json};

use super::{floats, json, module, with_fixture, with_module};
use crate::support::{Workspace, npy, succeeds};

/// A loop that squares the 8 by 8 matrix `%arg1` so many times, as `%0#1`.
pub fn squaring(iterations: &str) -> String {
    format!(
        "%zero = stablehlo.constant dense<0> : tensor<i32>
        %one = stablehlo.constant dense<1> : tensor<i32>
        %seven = stablehlo.constant dense<7> : tensor<i32>
        %0:2 = stablehlo.while(%i = %zero, %x = %arg1) : tensor<i32>, tensor<8x8xf32>
        cond {{
          %goes_on = stablehlo.compare LT, %i, {iterations}, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %goes_on : tensor<i1>
        }} do {{
          %next = stablehlo.add %i, %one : tensor<i32>
          %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
          stablehlo.return %next, %y : tensor<i32>, tensor<8x8xf32>
        }}"
    )
}

/// Gives the total count of multiply-accumulates, and whether it is exact.
fn macs(workspace: &Workspace, command: &str) -> Value {
    let found = json(&mut workspace.tinsmith(command));
    assert_eq!(found["macs"], super::of_layers(&found, "/macs").iter().sum::<u64>());
    json!([found["macs"], found["macs_exact"]])
}

#[test]
fn every_sum_of_products_counts() {
    let convolution = |window: &str, types: [&str; 3], layout: &str| {
        let body = format!(
            "%w = stablehlo.constant dense<0.5> : tensor<{1}>
            %0 = stablehlo.convolution(%arg0, %w) dim_numbers = {layout}, window = {{{window}}}
              {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : (tensor<{0}>, tensor<{1}>) -> tensor<{2}>",
            types[0], types[1], types[2]
        );
        module(&types[..1], &body, &[("%0", types[2])])
    };
    let product = |[a, b, result]: [&str; 3]| {
        let body = format!(
            "%0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [1]
              : (tensor<{a}>, tensor<{b}>) -> tensor<{result}>"
        );
        module(&[a, b], &body, &[("%0", result)])
    };
    let called = "func.func @main(%a: tensor<2x3x4xf32>, %b: tensor<2x4x5xf32>) -> tensor<2x3x5xf32> {
          %0 = call @product(%a, %b) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
          return %0 : tensor<2x3x5xf32>
        }\n";
    let batched = product(["2x3x4xf32", "2x4x5xf32", "2x3x5xf32"]);
    let (cube, line) = ("[b, 0, 1, 2, f]x[0, 1, 2, i, o]->[b, 0, 1, 2, f]", "[b, 0, f]x[0, i, o]->[b, 0, f]");
    let workspace = Workspace::new();
    for (model, expected) in [
        (format!("module {{\n{called}{}}}", batched.replace("@main", "private @product")), 2 * 3 * 4 * 5),
        (batched, 2 * 3 * 4 * 5),
        (product(["2x3x1xf32", "2x1x5xf32", "2x3x5xf32"]), 2 * 3 * 5),
        (convolution("", ["1x3x3x3x2xf32", "2x2x2x2x5xf32", "1x2x2x2x5xf32"], cube), 8 * 5 * 8 * 2),
        // Each of 4 positions of the input meets 3 taps.
        (convolution("pad = [[2, 2]], lhs_dilate = [2]", ["1x4x2xf32", "3x2x5xf32", "1x9x5xf32"], line), 4 * 3 * 2 * 5),
    ] {
        workspace.write("model.mlir", &model);
        assert_eq!(macs(&workspace, "inspect model.mlir"), json!([expected, true]), "{model}");
    }
}

#[test]
fn an_svdf_counts_its_time_weights() {
    let found = json(&mut with_fixture("op_svdf").tinsmith("inspect model.tflite"));
    let is_float = |layer: &&Value| layer["outputs"][0]["dtype"] == "float32";
    for layer in found["layers"].as_array().unwrap().iter().filter(is_float) {
        // Each weight is used once for each row of the batch. The constants also hold a bias, or else none.
        let [batch, units] = [0, 1].map(|axis| layer["outputs"][0]["shape"][axis].as_u64().unwrap());
        let (weights, macs) = (layer["weights"].as_u64().unwrap() / 4, layer["macs"].as_u64().unwrap());
        assert!([weights, weights - units].contains(&(macs / batch)), "{layer:#}");
    }
    assert!(found["layers"].as_array().unwrap().iter().any(|layer| is_float(&layer)));
}

#[test]
fn a_loop_counts_all_its_iterations_or_is_marked() {
    let with_iterations = |iterations| with_module(&["i32", "8x8xf32"], &squaring(iterations), &[("%0#1", "8x8xf32")]);
    let fixed = with_iterations("%seven");
    assert_eq!(macs(&fixed, "inspect model.mlir"), json!([7 * 512, true]));
    assert_eq!(json(&mut fixed.tinsmith("build model.mlir --target cortex-m4f -o out"))["bundles"][0]["macs"], 7 * 512);

    let open = with_iterations("%arg0");
    assert_eq!(macs(&open, "inspect model.mlir"), json!([512, false]));
    assert_eq!(macs(&open, "report model.mlir --target cortex-m4f"), json!([512, false]));
    assert!(succeeds(&mut open.tinsmith("inspect model.mlir")).contains("~512"));
}

#[test]
fn a_profile_counts_the_branch_that_is_taken() {
    let body = r#"%0 = "stablehlo.if"(%arg0) ({
          %y = stablehlo.dot_general %arg1, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
          stablehlo.return %y : tensor<2x2xf32>
        }, {
          stablehlo.return %arg1 : tensor<2x2xf32>
        }) : (tensor<i1>) -> tensor<2x2xf32>"#;
    let workspace = with_module(&["i1", "2x2xf32"], body, &[("%0", "2x2xf32")]);
    assert_eq!(macs(&workspace, "inspect model.mlir"), json!([8, false]));
    workspace.write("no.npy", npy("|b1", false, &[], &[0]));
    workspace.write("x.npy", floats(&[2, 2], &[1.0; 4]));
    assert_eq!(
        macs(&workspace, "profile model.mlir --board mps2-an386 --input no.npy --input x.npy"),
        json!([0, true])
    );
}

#[test]
fn quantized_forms_of_one_network_count_alike() {
    let total = |name: &str| {
        let model = crate::support::repository().join("tests/fixtures/onnx").join(name).join("model.onnx");
        json(Workspace::new().tinsmith("inspect").arg(model))["macs"].clone()
    };
    assert_eq!([total("network_qdq"), total("network_qoperator")], [total("network"), total("network")]);
}
