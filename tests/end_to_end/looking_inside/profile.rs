use serde_json::{Value, json};

use super::cycles::assert_rows_make_the_cycles;
use super::{additions, floats, integers, json, of_layers, with_fixture, with_module};
use crate::support::{Workspace, fails, succeeds};

/// The steps are counted in one image and the total in another, so they agree only if both counts are accurate.
#[track_caller]
fn assert_steps_make_the_total(profile: &Value) {
    let steps =
        of_layers(profile, "/instructions").iter().sum::<u64>() + profile["moves"]["instructions"].as_u64().unwrap();
    let total = profile["instructions"].as_u64().unwrap();
    assert!((total * 98 / 100..=total + 16).contains(&steps), "{profile:#}");
    assert_rows_make_the_cycles(profile);
}

#[test]
fn streamed_layers_and_moves_add_up_on_each_kind_of_timer() {
    let workspace = Workspace::new();
    for board in ["microbit-large", "virt-rv32imc", "virt-cortex-a53"] {
        let flags = format!("digits.tflite --board {board} --optimize ram --input seven.npy");
        let profile = json(&mut workspace.tinsmith(&format!("profile {flags}")));
        assert_steps_make_the_total(&profile);
        if board == "microbit-large" {
            assert!(of_layers(&profile, "/steps")[0] > 1 && profile["moves"]["steps"] != 0, "{profile:#}");
        }
        if board == "virt-rv32imc" {
            let run = succeeds(&mut workspace.tinsmith(&format!("run {flags}"))).replace(',', "");
            assert!(run.contains(&format!(" {} instructions", profile["instructions"])), "{run}");
        }
    }
}

#[test]
fn layers_that_share_a_kernel_are_counted_apart() {
    let workspace = Workspace::new();
    workspace.write("model.tflite", additions(5));
    let profile = json(&mut workspace.tinsmith("profile model.tflite --board mps2-an385"));
    assert_steps_make_the_total(&profile);
    assert_eq!(of_layers(&profile, "/steps"), [1; 5]);
    // They differ only in how their arguments are set up, and by the odd byte.
    for (pointer, spread) in [("/instructions", 6), ("/flash/code", 1)] {
        let numbers = of_layers(&profile, pointer);
        assert!(numbers[0] > 10 && numbers.iter().all(|number| number.abs_diff(numbers[0]) <= spread), "{profile:#}");
    }
}

#[test]
fn it_prints_a_row_for_each_layer_and_needs_an_emulator() {
    let workspace = with_fixture("network_residual");
    let text = succeeds(&mut workspace.tinsmith("profile model.tflite --board mps2-an386"));
    let rows = ["\nnode 0 (PAD) ", "\nnode 8 (SOFTMAX) ", "\nmoves ", "\ntotal "];
    let method =
        ["counted on QEMU", "a model of the Cortex-M4, not from a chip", "leaves out wait states", "at 25 MHz"];
    for phrase in rows.into_iter().chain(method) {
        assert!(text.contains(phrase), "{text}");
    }
    fails(&mut workspace.tinsmith("profile model.tflite --board host"), 1, &["host cannot count instructions"]);
}

fn find<'a>(layers: &'a Value, name: &str) -> &'a Value {
    let found = layers.as_array().unwrap().iter().find(|layer| layer["name"].as_str().unwrap().contains(name));
    found.unwrap_or_else(|| panic!("no {name} in {layers:#}"))
}

#[test]
fn a_fused_node_and_its_host_name_each_other() {
    let body = "%w = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
        %zero = stablehlo.constant dense<0.0> : tensor<1x2xf32>
        %0 = stablehlo.dot_general %arg0, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
        %1 = stablehlo.maximum %0, %zero : tensor<1x2xf32>
        %2 = stablehlo.sine %1 : tensor<1x2xf32>
        %3 = stablehlo.tanh %2 : tensor<1x2xf32>
        %4 = stablehlo.negate %3 : tensor<1x2xf32>";
    let workspace = with_module(&["1x2xf32"], body, &[("%4", "1x2xf32")]);
    let layers = &json(&mut workspace.tinsmith("report model.mlir --target cortex-m4f"))["layers"];
    let name = |operator| find(layers, operator)["name"].clone();
    assert_eq!(find(layers, "dot_general")["includes"], json!([name("maximum")]));
    assert_eq!(find(layers, "negate")["includes"], json!([name("sine"), name("tanh")]));
    assert_eq!(find(layers, "sine")["fused_into"], json!([name("negate")]));
    assert!(workspace.text("model.html").contains("fused into line"));

    let text = succeeds(&mut with_fixture("network_residual").tinsmith("profile model.tflite --board mps2-an386"));
    assert!(text.contains("includes node 0 (PAD)") && text.contains("fused into node 1 (CONV_2D)"), "{text}");
}

#[test]
fn the_layers_inside_a_loop_have_rows_that_add_up() {
    let workspace = with_module(&["i32", "8x8xf32"], &super::macs::squaring("%arg0"), &[("%0#1", "8x8xf32")]);
    workspace.write("iterations.npy", integers(&[], &[5]));
    workspace.write("x.npy", floats(&[8, 8], &[0.1; 64]));
    let command = "profile model.mlir --board mps2-an386 --input iterations.npy --input x.npy";
    let profile = json(&mut workspace.tinsmith(&format!("{command} --trace trace.json")));
    assert_steps_make_the_total(&profile);
    let (whole, number) = (find(&profile["layers"], "while"), |value: &Value| value.as_u64().unwrap());
    let product = find(&whole["inside"], "dot_general");
    assert_eq!(
        json!([product["steps"], product["macs"], profile["macs"], profile["macs_exact"]]),
        json!([5, 2560, 2560, true])
    );
    let inside: u64 = whole["inside"].as_array().unwrap().iter().map(|each| number(&each["instructions"])).sum();
    assert!(
        inside <= number(&whole["instructions"]) && number(&product["instructions"]) > inside * 8 / 10,
        "{whole:#}"
    );
    let trace: Value = serde_json::from_str(&workspace.text("trace.json")).unwrap();
    assert_eq!(
        trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == product["name"]).count(),
        5
    );

    // In the table, each row leaves out those inside it.
    let text = succeeds(&mut workspace.tinsmith(command));
    // The milliseconds and the share follow these two columns.
    for (column, figure, slack) in [(3, "instructions", 16), (2, "cycles", 0)] {
        let count =
            |line: &str| line.split_once('%')?.0.split_whitespace().nth_back(column)?.replace(',', "").parse().ok();
        let mut counts: Vec<u64> = text.lines().filter_map(count).collect();
        let total = counts.pop().unwrap();
        assert_eq!(total, profile[figure]);
        assert!(counts.len() > 4 && counts.iter().sum::<u64>().abs_diff(total) <= slack, "{text}");
    }
}

#[test]
fn a_nested_loop_has_its_own_cost() {
    let nested = super::macs::squaring("%arg0").replace("%arg1", "%m").replace("%0", "%inner");
    let body = format!(
        "%first = stablehlo.constant dense<0> : tensor<i32>
        %0:2 = stablehlo.while(%j = %first, %m = %arg1) : tensor<i32>, tensor<8x8xf32>
        cond {{
          %again = stablehlo.compare LT, %j, %arg0, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %again : tensor<i1>
        }} do {{
          {nested}
          %later = stablehlo.add %j, %one : tensor<i32>
          stablehlo.return %later, %inner#1 : tensor<i32>, tensor<8x8xf32>
        }}"
    );
    let workspace = with_module(&["i32", "8x8xf32"], &body, &[("%0#1", "8x8xf32")]);
    workspace.write("iterations.npy", integers(&[], &[3]));
    workspace.write("x.npy", floats(&[8, 8], &[0.1; 64]));
    let profile =
        json(&mut workspace.tinsmith("profile model.mlir --board mps2-an386 --input iterations.npy --input x.npy"));
    assert_steps_make_the_total(&profile);
    let outer = find(&profile["layers"], "while");
    let inner = outer["inside"].as_array().unwrap().iter().find(|layer| layer["kernels"] == json!(["while"])).unwrap();
    assert_eq!(json!([inner["steps"], find(&inner["inside"], "dot_general")["steps"]]), json!([3, 9]), "{outer:#}");
    let own = |layer: &Value, figure: &str| {
        let number = |layer: &Value| layer.pointer(figure).unwrap().as_u64().unwrap();
        number(layer) - layer["inside"].as_array().unwrap().iter().map(number).sum::<u64>()
    };
    // Both loops copy the matrix in and then iterate three times, but the inner one is run three times.
    assert!(own(inner, "/instructions") > 2 * own(outer, "/instructions"), "{outer:#}");
    assert!(own(inner, "/flash/code") > 0, "{outer:#}");
}

#[test]
fn each_branch_has_its_own_rows() {
    let profile = json(&mut super::with_onnx_branches().tinsmith("report model.onnx --target cortex-m4f"));
    let inside = find(&profile["layers"], "If")["inside"].as_array().unwrap();
    let sums = inside.iter().filter(|layer| layer["name"] == "node 0 (If) > node 0 (Add)");
    let mut names = Vec::from_iter(sums.map(|layer| layer["node_name"].as_str().unwrap()));
    names.sort_unstable();
    assert_eq!(names, ["double", "shift"], "{profile:#}");
}

#[test]
fn a_recurrent_layer_has_a_row_for_each_kernel() {
    let profile =
        json(&mut with_fixture("op_unidirectional_sequence_lstm").tinsmith("report model.tflite --target cortex-m4f"));
    let layer = profile["layers"].as_array().unwrap().iter().find(|layer| layer["inside"] != json!([])).unwrap();
    let macs = layer["inside"].as_array().unwrap().iter().map(|part| part["macs"].as_u64().unwrap());
    let products = Vec::from_iter(macs.filter(|&macs| macs > 0));
    assert_eq!(json!([products.len(), products.iter().sum::<u64>()]), json!([2, layer["macs"]]), "{layer:#}");
}

#[test]
fn a_recognised_layer_keeps_its_macs_beside_the_kernels_that_do_them() {
    let report = |fixture| json(&mut with_fixture(fixture).tinsmith("report model.tflite --target cortex-m4f"));
    let gru = report("converted_gru");
    let parts =
        Vec::from_iter(gru["layers"].as_array().unwrap().iter().flat_map(|layer| layer["inside"].as_array().unwrap()));
    assert!(parts.iter().all(|part| part["kernels"] != json!([])), "{gru:#}");
    // The input's product is done before the loop, so only the hidden state's is a part. Each has 5 steps of 9 sums.
    let macs = Vec::from_iter(parts.iter().map(|part| &part["macs"]).filter(|macs| **macs != 0));
    assert_eq!(json!([macs, gru["layers"][1]["macs"]]), json!([[5 * 9 * 3], 5 * 9 * (2 + 3)]), "{gru:#}");

    let attention = report("converted_attention");
    assert_eq!(attention["layers"][6]["fused_into"], json!(["node 7 (MUL)"]), "{attention:#}");
}

#[test]
fn a_streaming_model_is_profiled_on_a_run_that_gives_an_output() {
    let profile = json(&mut super::with_streaming_model().tinsmith("profile model.tflite --board mps2-an386"));
    assert_steps_make_the_total(&profile);
    assert!(of_layers(&profile, "/instructions")[1] > 128, "{profile:#}");
}
