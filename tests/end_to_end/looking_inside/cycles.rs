//! The modelled cycles of `profile` and `report`. `tests/bench/test_bench.py` compares their total with the benchmark's.

use std::fs;

use serde_json::{Value, json};

use super::{json, of_layers};
use crate::support::{Workspace, fails, repository, succeeds};

/// The rows come from one image and the total from another, so they agree only if both are right.
#[track_caller]
pub fn assert_rows_make_the_cycles(profile: &Value) {
    let number = |pointer| profile.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("{profile:#}"));
    let (total, other) = (number("/cycles"), number("/other/cycles"));
    assert_eq!(of_layers(profile, "/cycles").iter().sum::<u64>() + number("/moves/cycles") + other, total);
    assert!(other <= total * 3 / 100, "{profile:#}");
}

#[test]
fn the_targets_pipeline_chooses_the_model() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("mine")).unwrap();
    workspace.write("mine/board.toml", "format = 1\nextends = 'mps2-an386'\ntarget = 'chip.toml'");
    let shipped = fs::read_to_string(repository().join("targets/cortex-m4f.toml")).unwrap();
    let profile = |pipeline: &str| {
        workspace.write("mine/chip.toml", format!("pipeline = '{pipeline}'\n{shipped}"));
        json(&mut workspace.tinsmith("profile digits.tflite --board ./mine --weights external"))
    };
    // Only the M7 issues two instructions in a cycle.
    for (pipeline, core, is_dual_issue) in [("cortex-m4", "Cortex-M4", false), ("cortex-m7", "Cortex-M7", true)] {
        let profile = profile(pipeline);
        assert_rows_make_the_cycles(&profile);
        assert_eq!(json!([profile["cycle_model"]["core"], profile["why_no_cycles"]]), json!([core, null]));
        assert_eq!(of_layers(&profile, "/cycles")[1] < of_layers(&profile, "/instructions")[1], is_dual_issue);
    }
    let reason = &profile("cv32e40p")["why_no_cycles"];
    assert_eq!(reason, "the model of the CV32E40P does not know this target's instruction set");
}

#[test]
fn milliseconds_are_at_the_boards_clock_or_the_flags() {
    let workspace = Workspace::new();
    let profile = |board: &str| workspace.tinsmith(&format!("profile digits.tflite --board {board}"));
    // A real board has its own clock, and not its stand-in's.
    for (profile, hertz) in
        [(json(&mut profile("pico")), 125e6), (json(profile("pico").args(["--clock", "80 MHz"])), 80e6)]
    {
        assert_eq!(profile["clock_hz"].as_f64(), Some(hertz));
        for row in [&profile, &profile["layers"][1]] {
            let [cycles, milliseconds] = ["cycles", "milliseconds"].map(|key| row[key].as_f64().unwrap());
            assert!(cycles > 0.0 && (milliseconds * hertz / 1000.0 - cycles).abs() < 1e-6, "{profile:#}");
        }
    }
    let text = succeeds(&mut profile("virt-rv32imc"));
    assert!(text.contains(" cycles ") && !text.contains(" ms ") && text.contains("as in --clock 80MHz"), "{text}");

    for clock in ["0", "80", "-80MHz", "fast"] {
        fails(profile("pico").args(["--clock", clock]), 2, &["--clock", "as in 80MHz"]);
    }
    fails(&mut workspace.tinsmith("report digits.tflite --target cortex-m4f --clock 80MHz"), 2, &["--clock"]);
}

#[test]
fn work_that_cores_share_is_given_in_instructions() {
    let workspace = Workspace::new();
    let command = "report digits.tflite --board virt-rv32imac-dual --clock 1GHz";
    assert_rows_make_the_cycles(&json(&mut workspace.tinsmith(command)));

    let shared = json(workspace.tinsmith(command).args(["--cores", "2"]));
    let absent = ["/cycles", "/milliseconds", "/cycle_model", "/layers/1/cycles", "/other/cycles"];
    assert!(absent.iter().all(|pointer| shared.pointer(pointer) == Some(&Value::Null)), "{shared:#}");
    assert!(of_layers(&shared, "/instructions")[1] > 0);
    assert!(workspace.text("digits.html").contains("no modelled cycles, because several cores share the work"));
}
