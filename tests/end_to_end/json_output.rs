//! `--json` on `build`, `run`, `targets` and `boards`.

use serde_json::{Value, json};

use crate::support::{Workspace, json, succeeds};

#[test]
fn build_gives_the_manifests_figures_and_the_files() {
    let workspace = Workspace::new();
    let bundle = &json(&mut workspace.tinsmith("build digits.tflite --target cortex-m4f -o out"))["bundles"][0];
    let manifest: Value = serde_json::from_str(&workspace.text("out/digits.json")).unwrap();
    for key in ["name", "target", "ram", "flash", "macs", "inputs", "outputs"] {
        assert!(!bundle[key].is_null() && bundle[key] == manifest[key], "{key}");
    }
    assert_eq!(bundle["folder"], "out");
    let mut listed: Vec<String> = serde_json::from_value(bundle["files"].clone()).unwrap();
    listed.sort();
    assert_eq!(listed, workspace.files("out").into_iter().map(|(name, _)| name).collect::<Vec<_>>());
}

#[test]
fn run_gives_each_samples_outputs() {
    let run = json(&mut Workspace::new().tinsmith("run digits.tflite --board mps2-an386 --input seven.npy"));
    assert_eq!((&run["board"], &run["bundle"]["name"]), (&json!("mps2-an386"), &json!("digits")));
    assert!(run["samples"][0]["instructions"].as_u64().unwrap() > 1000);
    let output = &run["samples"][0]["outputs"][0];
    assert_eq!((&output["dtype"], &output["shape"]), (&json!("int8"), &json!([1, 10])));
    assert!(output["stored"][7].as_i64().unwrap() > 100 && output["real"][7].as_f64().unwrap() > 0.9, "{output}");
}

#[test]
fn targets_and_boards_give_what_their_lists_do() {
    let workspace = Workspace::new();
    for (command, name, key, value) in
        [("targets", "cortex-m4f", "cpu", "cortex-m4"), ("boards", "mps2-an386", "target", "cortex-m4f")]
    {
        let report = json(&mut workspace.tinsmith(command));
        let entries = report[command].as_array().unwrap();
        assert_eq!(entries.len(), succeeds(&mut workspace.tinsmith(command)).lines().count());
        assert_eq!(entries.iter().find(|entry| entry["name"] == name).unwrap()[key], value);
    }
}
