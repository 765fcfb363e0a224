use serde_json::Value;

use super::{additions, json, of_layers, with_fixture};
use crate::support::{Workspace, fails, succeeds};

/// The steps are counted in one image and the total in another, so nothing but accuracy makes them agree.
#[track_caller]
fn assert_steps_make_the_total(profile: &Value) {
    let steps =
        of_layers(profile, "/instructions").iter().sum::<u64>() + profile["moves"]["instructions"].as_u64().unwrap();
    let total = profile["instructions"].as_u64().unwrap();
    assert!((total * 98 / 100..=total + 16).contains(&steps), "{profile:#}");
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
    for row in ["\nnode 0 (PAD) ", "\nnode 8 (SOFTMAX) ", "\nmoves ", "\ntotal ", "counted on QEMU"] {
        assert!(text.contains(row), "{text}");
    }
    fails(&mut workspace.tinsmith("profile model.tflite --board host"), 1, &["host cannot count instructions"]);
}
