use std::fs;

use serde_json::{Value, json};

use super::{additions, json, of_layers};
use crate::support::{Workspace, fails, succeeds};
use crate::unix;

/// What `browser.html` finds in the workspace's two pages.
fn open_in_browser(workspace: &Workspace) -> [Value; 2] {
    workspace.write("browser.html", include_str!("browser.html"));
    let mut chromium = workspace.command("timeout");
    chromium.args(["120", "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    chromium.arg(format!("--user-data-dir={}", workspace.path("browser").display()));
    // As root, the browser does not start with its sandbox.
    if unix::belongs_to_root(&workspace.path("browser.html")) {
        chromium.arg("--no-sandbox");
    }
    let dump =
        succeeds(chromium.args(["--allow-file-access-from-files", "--dump-dom"]).arg(workspace.path("browser.html")));
    serde_json::from_str(dump.split_once("<body>").unwrap().1.split_once("</body>").unwrap().0).unwrap()
}

#[test]
fn a_browser_draws_a_short_model_and_a_long_one() {
    const MARKUP: &str = "'\"><u>&lt;";
    let workspace = Workspace::new();
    let mut model = fs::read(workspace.path("digits.tflite")).unwrap();
    let name = model.windows(MARKUP.len()).position(|bytes| bytes == b"softmax_13").unwrap();
    model[name..][..MARKUP.len()].copy_from_slice(MARKUP.as_bytes());
    workspace.write("digits.tflite", model);
    workspace.write("model.tflite", additions(300));

    let short = json(&mut workspace.tinsmith("report digits.tflite --board mps2-an386 --optimize ram"));
    let long = json(&mut workspace.tinsmith("report model.tflite --target rv32imc -o long.html"));
    assert_eq!((&short["page"], &long["instructions"]), (&json!("digits.html"), &Value::Null));
    let pages = open_in_browser(&workspace);

    for ((page, figures), (layers, edges)) in pages.iter().zip([&short, &long]).zip([(6, 7), (300, 600)]) {
        let buffers = figures["buffers"].as_array().unwrap().len();
        let keys = ["dots_on_their_rows", "edges", "buffers", "foreign_elements", "requests", "overflows"];
        assert_eq!(json!(keys.map(|key| &page[key])), json!([layers + 2, edges, buffers, 0, 0, false]));
    }
    let text = String::from_utf8(serde_json::from_value(pages[0]["text"].clone()).unwrap()).unwrap();
    assert!(text.contains(&format!("output 0 {MARKUP}")), "{text}");
    assert!(text.contains("not from a chip") && text.contains("at 25 MHz"), "{text}");
    let (instructions, counts) = (of_layers(&short, "/instructions"), of_layers(&short, "/cycles"));
    let bar = |layer: usize| pages[0]["cost_bars"][layer].as_f64().unwrap();
    for (layer, &count) in counts.iter().enumerate() {
        assert!([instructions[layer], count].iter().all(|n| text.replace(',', "").contains(&n.to_string())), "{text}");
        assert!(bar(1) > 50.0 && (bar(layer) - bar(1) * count as f64 / counts[1] as f64).abs() < 1.0);
    }
}

#[test]
fn the_layers_hold_nearly_all_the_flash() {
    let workspace = Workspace::new();
    for target in ["cortex-m0plus", "rv32imc"] {
        let figures = json(&mut workspace.tinsmith(&format!("report digits.tflite --target {target} -o pages/a.html")));
        let (constants, code) = (of_layers(&figures, "/flash/constants"), of_layers(&figures, "/flash/code"));
        // The second convolution's weights, a view, and the routine behind softmax.
        assert!(constants[1] >= 16 * 9 * 8 && constants[3] + code[3] == 0 && code[5] > 200, "{figures:#}");
        assert!(figures["other"]["flash"]["total"].as_u64().unwrap() < 1000, "{figures:#}");
    }
    fails(&mut workspace.tinsmith("report digits.tflite --target rv32imc -o digits.tflite"), 1, &["must end in .html"]);
}
