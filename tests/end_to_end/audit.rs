//! What a manifest records of where its bundle came from.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tinsmith::workflow::settings::Key;

use crate::support::{Workspace, repository, succeeds};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn manifest(workspace: &Workspace, flags: &str) -> Value {
    succeeds(&mut workspace.tinsmith(&format!("build {flags} --target host --name net -o out")));
    workspace.text("out/net.json").parse().unwrap()
}

#[test]
fn a_manifest_has_the_digest_the_options_and_the_version_of_llvm() {
    let workspace = Workspace::new();
    let digest = |name: &str| sha256(&fs::read(workspace.path(name)).unwrap());
    let plain = manifest(&workspace, "digits.tflite");
    assert_eq!(plain["model"], json!({"sha256": digest("digits.tflite"), "external_data": []}));
    assert_eq!(plain["options"], json!({"cores": 1, "optimize": "speed", "weights": "embedded"}));
    assert!(plain["format"] == 1 && plain["llvm_version"].as_str().unwrap().starts_with("22."), "{plain}");

    workspace.write("own.c", "int own;");
    succeeds(workspace.command("cc").args(["-c", "own.c"]));
    let flags = "--optimize ram --ram-limit 2M --weights external --code-section .fast --add-object own.o -g --feed 0";
    let options = &manifest(&workspace, &format!("digits.tflite {flags}"))["options"];
    let expected = json!({
        "add-object": [digest("own.o")],
        "code-section": ".fast",
        "cores": 1,
        "debug": true,
        "feed": ["0"],
        "optimize": "ram",
        "ram-limit": 2 << 20,
        "weights": "external",
    });
    assert_eq!(*options, expected);
    assert!(options.as_object().unwrap().keys().all(|key| Key::find(key).is_some()));
}

#[test]
fn the_files_that_a_model_refers_to_are_recorded_too() {
    let (workspace, folder) = (Workspace::new(), repository().join("tests/fixtures/onnx/external_data"));
    let [_, weights] = ["model.onnx", "weights.bin"].map(|name| {
        fs::copy(folder.join(name), workspace.path(name)).unwrap();
        sha256(&fs::read(folder.join(name)).unwrap())
    });
    assert_eq!(manifest(&workspace, "model.onnx")["model"]["external_data"], json!([weights]));
}

#[test]
fn a_manifest_without_these_keys_is_still_known_as_ours() {
    let workspace = Workspace::new();
    let mut earlier = manifest(&workspace, "digits.tflite");
    earlier.as_object_mut().unwrap().retain(|key, _| !["model", "options", "llvm_version"].contains(&key.as_str()));
    workspace.write("out/net.json", tinsmith_bundle::sealed(earlier.to_string()));
    fs::remove_file(workspace.path("out/.net.stamp")).unwrap();
    assert!(manifest(&workspace, "digits.tflite --optimize flash")["model"].is_object());
    assert!(workspace.files("out").iter().all(|(name, _)| !name.contains("edited")));
}
