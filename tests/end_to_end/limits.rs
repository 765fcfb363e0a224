//! `--ram-limit` and `--flash-limit`, on real builds.

use tinsmith::{Optimize, Options, Target, internal};
use tinsmith_testkit::random_int8_graph;

use crate::support::{Workspace, check, fails, options, succeeds};

const BUILD: &str = "build digits.tflite --target cortex-m4f";

/// The figure in "needs at least N bytes".
fn least(message: &str) -> usize {
    message.split("at least ").nth(1).and_then(|rest| rest.split(' ').next()?.parse().ok()).expect(message)
}

#[test]
fn limits_that_are_met_change_nothing() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith(&format!("{BUILD} -o free")));
    let manifest: serde_json::Value = workspace.text("free/digits.json").parse().unwrap();
    let (ram, flash) = (&manifest["ram"]["total"], &manifest["flash"]["total"]);
    for limits in ["--ram-limit 28K --flash-limit 1M", &format!("--ram-limit {ram} --flash-limit {flash}")] {
        succeeds(&mut workspace.tinsmith(&format!("{BUILD} -o limited {limits}")));
        assert!(workspace.bundle_but_options("limited") == workspace.bundle_but_options("free"), "{limits}");
    }
}

#[test]
fn a_refusal_gives_a_figure_that_builds() {
    let workspace = Workspace::new();
    for (memory, phrase) in [("ram", "the peak is at "), ("flash", "bytes of flash")] {
        let build = |limit| workspace.tinsmith(&format!("{BUILD} -o {memory} --{memory}-limit {limit}"));
        let least = least(&fails(&mut build(16), 1, &["digits.tflite", "the limit is 16", phrase]));
        assert!(!workspace.path(memory).exists());

        succeeds(&mut build(least));
        let manifest: serde_json::Value = workspace.text(&format!("{memory}/digits.json")).parse().unwrap();
        assert!(manifest[memory]["total"].as_u64().unwrap() <= least as u64);
    }
}

#[test]
fn the_tightest_builds_are_still_exact() {
    let target = Target::find("cortex-m4f").unwrap();
    for seed in 2000..2004 {
        let graph = random_int8_graph(seed);
        let model = internal::model_from_graph(graph.clone());
        let refusal = |options: &Options| tinsmith::compile(&model, &target, options).unwrap_err().to_string();

        let mut tight = options(Optimize::Speed);
        tight.ram_limit = Some(0);
        tight.ram_limit = Some(least(&refusal(&tight)));
        assert!(Some(check(&graph, "mps2-an386", &tight).bundle.ram_size()) <= tight.ram_limit);

        tight.flash_limit = Some(0);
        tight.flash_limit = Some(least(&refusal(&tight)));
        let bundle = check(&graph, "mps2-an386", &tight).bundle;
        assert!(Some(bundle.ram_size()) <= tight.ram_limit && Some(bundle.flash_size()) <= tight.flash_limit);
    }
}
