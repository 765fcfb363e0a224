//! Names stay text, and distinct. Each file goes to the tool that it is for.

use std::fs;

use serde_json::Value;
use tinsmith::{Emit, Options, Package, Target, internal};
use tinsmith_graph::Graph;
use tinsmith_testkit::{Activation, Network};

use crate::support::{Workspace, fails, fixture, repository, succeeds};

const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pedantic"];
const COMPILERS: [(&str, [&str; 2]); 2] = [("cc", ["-xc", "-std=c99"]), ("c++", ["-xc++", "-std=c++20"])];

const AWKWARD: [&str; 24] = [
    "*/ #error /*",
    "// \\",
    "??/\n??=error",
    "a\\\nb\r\n",
    "\"'`$(x)${y}$<z>;#%s,{}",
    "-o",
    "@file",
    "a\0b",
    "\u{202e}\u{2066}\u{2028}\u{1b}[2J\u{9b}",
    "</title><script>",
    "é",
    "模型",
    "",
    "x:0",
    "x/0",
    "x_0",
    "X_0",
    "x_0_13",
    "x_0",
    "0",
    "COUNT",
    "int",
    "self",
    "__",
];

/// A sum of one input for each name. The nodes' origins and the outputs have the names too.
fn named(names: &[String]) -> Graph {
    let mut network = Network::new(0);
    let inputs = Vec::from_iter(names.iter().map(|_| network.input([4])));
    let sums = Vec::from_iter(inputs.iter().map(|&input| network.add(inputs[0], input, Activation::Signed)));
    let mut graph = network.finish(sums.clone());
    for (id, name) in inputs.iter().chain(&sums).zip(names.iter().cycle()) {
        graph.values[id.0].name.clone_from(name);
    }
    graph.body.nodes.iter_mut().zip(names).for_each(|(node, name)| node.origin = name.as_str().into());
    graph
}

#[test]
fn tensors_and_nodes() {
    let names = Vec::from_iter(AWKWARD.map(str::to_owned).into_iter().chain(["long".repeat(1000)]));
    let mut options = Options::default();
    options.emit = vec![Emit::Graph, Emit::LlvmIr, Emit::Asm];
    (options.package, options.instrument, options.debug) = (vec![Package::Rust], true, true);
    let bundle =
        tinsmith::compile(&internal::model_from_graph(named(&names)), &Target::find("host").unwrap(), &options);
    let workspace = Workspace::new();
    bundle.unwrap().write(workspace.path(".")).unwrap();

    let manifest: Value = workspace.text("model.json").parse().unwrap();
    assert!(manifest["outputs"].as_array().unwrap().iter().map(|port| &port["name"]).eq(&names));
    let graph: Graph = workspace.text("model.graph").parse().unwrap();
    assert!(graph.body.inputs.iter().map(|&id| &graph[id].name).eq(&names));
    assert!(!workspace.text("model.loops").contains(['\0', '\r', '\u{1b}', '\u{202e}']));
    for form in ["model.ll", "model.s"] {
        succeeds(workspace.command("clang-22").args(["-c", form]));
    }
    succeeds(workspace.command("rustc").args([
        "-Dwarnings",
        "--edition=2021",
        "--crate-type=lib",
        "--emit=metadata",
        "rust/model/src/lib.rs",
    ]));

    let print = |index| {
        format!(
            "fwrite(MODEL_INPUT{index}_NAME, 1, sizeof MODEL_INPUT{index}_NAME, stdout);
            puts(model_descriptor.outputs[{index}].name);\n"
        )
    };
    let program = format!(
        r#"#include <stdio.h>
        #include "model.h"
        #define HOOK(name) void name(int n, const struct tinsmith_span *i, const struct tinsmith_span *o) {{ (void)n, (void)i, (void)o; }}
        HOOK(model_before_layer) HOOK(model_after_layer)
        int main(void) {{ {} }}"#,
        String::from_iter((0..names.len()).map(print))
    );
    workspace.write("main.c", program);
    let expected =
        String::from_iter(names.iter().map(|name| format!("{name}\0{}\n", name.split('\0').next().unwrap())));
    for (compiler, language) in COMPILERS {
        succeeds(workspace.command(compiler).args(language).args(STRICT).args(["main.c", "-L.", "-lmodel"]));
        assert_eq!(succeeds(&mut workspace.command(workspace.path("a.out"))), expected);
    }
    let header = workspace.text("model.h");
    assert_eq!(header.matches(" *model_input_").count(), names.len() - 1, "all but the empty one have an accessor");
}

/// A model that calls each of these in turn.
fn calling(targets: &[&str]) -> String {
    let call = |(index, target)| {
        format!("%{} = stablehlo.custom_call @\"{target}\"(%{index}) : (tensor<i32>) -> tensor<i32>\n", index + 1)
    };
    let calls = String::from_iter(targets.iter().enumerate().map(call));
    format!("func.func @main(%0: tensor<i32>) -> tensor<i32> {{\n{calls}return %{} : tensor<i32>\n}}", targets.len())
}

#[test]
fn functions_that_a_model_calls() {
    let workspace = Workspace::new();
    let mut build = workspace.tinsmith("build n.mlir --target host -o .");
    workspace.write("n.mlir", calling(&["a.b", "a_b", "a*/b", "a-b", "a.b", "a_b_2", "delete"]));
    succeeds(&mut build);
    let manifest: Value = workspace.text("n.json").parse().unwrap();
    let symbols = manifest["undefined_symbols"].as_array().unwrap();
    assert_eq!(symbols[..], ["a__b", "a_b", "a_b_2", "a_b_3", "a_b_4", "delete"]);
    workspace.write("main.c", "#include \"n.h\"\n");
    for (compiler, language) in COMPILERS {
        succeeds(workspace.command(compiler).args(language).args(STRICT).args(["-c", "main.c"]));
    }
    workspace.write("n.mlir", calling(&["interp_t", "INTERP_MAX", "TINSMITH_scale", "x", "x.y"]));
    succeeds(&mut workspace.tinsmith("build n.mlir --target host -o . --custom-op x=x_y"));
    let manifest: Value = workspace.text("n.json").parse().unwrap();
    let symbols = manifest["undefined_symbols"].as_array().unwrap();
    assert_eq!(symbols[..], ["INTERP_MAX", "TINSMITH_scale", "interp_t", "x_y", "x_y_2"]);
    for target in ["memcpy", "__aeabi_idiv", "main", "int8_t", "INT8_MAX", "_Bool", "TINSMITH_TYPE_INT8", "N_OK"] {
        workspace.write("n.mlir", calling(&[target]));
        fails(&mut build, 1, &["n.mlir", target, "--custom-op"]);
    }
}

#[test]
fn models_of_a_project_whose_names_clean_alike() {
    let workspace = Workspace::new();
    let long = "x".repeat(120);
    let stems = ["-a b", "@a;b", "A$B", "tinsmith models", "tinsmith", "painted", "self", &long, &format!("{long}y")];
    fs::remove_file(workspace.path("digits.tflite")).unwrap();
    for stem in stems {
        fs::copy(fixture("reshape"), workspace.path(&format!("{stem}.tflite"))).unwrap();
    }
    succeeds(&mut workspace.tinsmith("init --target host"));
    succeeds(&mut workspace.tinsmith("build"));
    let program =
        format!("#include \"tinsmith_models.h\"\nchar check[TINSMITH_MODELS_MODEL_COUNT == {} ? 1 : -1];", stems.len());
    workspace.write("main.c", program);
    for (compiler, language) in COMPILERS {
        succeeds(workspace.command(compiler).args(language).args(STRICT).args(["-Ibuild/host", "-c", "main.c"]));
    }
    succeeds(&mut workspace.tinsmith("verify painted --board mps2-an386"));
}

#[test]
fn nothing_printed_commands_the_terminal() {
    const NAME: &str = "\u{1b}[2J\u{9b}\u{202e}\r";
    let workspace = Workspace::new();
    let mut model = fs::read(workspace.path("digits.tflite")).unwrap();
    let at = model.windows(NAME.len()).position(|bytes| bytes == b"softmax_13").unwrap();
    model[at..][..NAME.len()].copy_from_slice(NAME.as_bytes());
    let (file, target) = (format!("{NAME}.tflite"), format!("{NAME}.toml"));
    workspace.write(&file, model);
    fs::copy(repository().join("targets/rv32imc.toml"), workspace.path(&target)).unwrap();

    let json = succeeds(workspace.tinsmith("inspect --json").arg(&file));
    assert_eq!(json.parse::<Value>().unwrap()["outputs"][0]["name"], NAME);
    let summary = succeeds(workspace.tinsmith("report -o page.html --target").args([&target, &file]));
    let message = fails(workspace.tinsmith("build --target host --dim x=1").arg(&file), 1, &[r"\u001b[2J"]);
    for text in [json, summary, message, workspace.text("page.html")] {
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
    }
}

#[test]
fn a_section_may_not_have_the_name_of_a_symbol() {
    let workspace = Workspace::new();
    let mut build = workspace.tinsmith("build digits.tflite --target cortex-m4f --code-section digits_run");
    fails(&mut build, 1, &["digits_run", "section"]);
}
