use serde_json::json;

use super::writer::{self, CUSTOM, FULLY_CONNECTED, int8, int8_constant, node};
use super::{json, of_layers};
use crate::support::{Workspace, fails, succeeds};

#[test]
fn it_agrees_with_the_manifest() {
    let workspace = Workspace::new();
    let found = json(&mut workspace.tinsmith("inspect digits.tflite"));
    succeeds(&mut workspace.tinsmith("build digits.tflite --target cortex-m3 -o out"));
    let manifest: serde_json::Value = serde_json::from_str(&workspace.text("out/digits.json")).unwrap();
    for ports in ["inputs", "outputs"] {
        for key in ["name", "dtype", "shape", "quantization"] {
            assert_eq!(found[ports][0][key], manifest[ports][0][key]);
        }
    }
    assert_eq!((&found["macs"], &found["supported"]), (&manifest["macs"], &json!(true)));
    assert_eq!(of_layers(&found, "/macs"), [6 * 6 * 8 * 9, 4 * 4 * 16 * 9 * 8, 0, 0, 64 * 10, 0]);
    assert_eq!(of_layers(&found, "/weights")[..2], [8 * 9 + 8 * 4, 16 * 9 * 8 + 16 * 4]);

    let text = succeeds(&mut workspace.tinsmith("inspect digits.tflite"));
    assert!(text.contains("18,432") && text.ends_with("every layer is supported\n"), "{text}");
}

#[test]
fn a_layer_has_the_name_that_the_model_gives_it() {
    let name = |workspace: Workspace, model: &str| {
        json(&mut workspace.tinsmith(&format!("inspect {model}")))["layers"][0].get("node_name").cloned()
    };
    assert_eq!(name(super::with_onnx_branches(), "model.onnx"), Some(json!("choice")));
    let body = r#"%0 = stablehlo.negate %arg0 : tensor<2xf32> loc("flip")"#;
    assert_eq!(name(super::with_module(&["2xf32"], body, &[("%0", "2xf32")]), "model.mlir"), Some(json!("flip")));
    assert_eq!(name(Workspace::new(), "digits.tflite"), Some(json!(null)));
}

#[test]
fn it_lists_a_model_that_cannot_be_compiled() {
    let workspace = Workspace::new();
    let tensors = [int8(&[1, 3]), int8_constant(&[2, 3], &[1; 6]), int8(&[1, 3]), int8(&[1, 2])];
    let custom = writer::Node { custom_name: "Mine", ..node(CUSTOM, &[0], 2) };
    workspace.write("odd.tflite", writer::model(&tensors, &[custom, node(FULLY_CONNECTED, &[2, 1, -1], 3)]));

    let found = json(&mut workspace.tinsmith("inspect odd.tflite"));
    assert_eq!(
        found["unsupported"],
        json!(["custom operator \"Mine\" (give a C function for it with --custom-op): node 0"])
    );
    let layer = |index: usize| json!(["supported", "macs", "weights", "reads"].map(|key| &found["layers"][index][key]));
    assert_eq!(layer(0), json!([false, null, 0, { "inputs": [0], "layers": [] }]));
    assert_eq!(layer(1), json!([true, 6, 6, { "inputs": [], "layers": [0] }]));
    let text = succeeds(&mut workspace.tinsmith("inspect odd.tflite"));
    assert_eq!(text.lines().filter(|line| line.ends_with("  unsupported")).count(), 1, "{text}");

    fails(&mut workspace.tinsmith("inspect seven.npy"), 1, &["seven.npy", "this is a NumPy array"]);
}
