//! A small file cannot ask for more than the limits by calling a function many times.

use tinsmith_import::import;
use tinsmith_import::limits::{MAX_GRAPH_PARTS, MAX_OPERATORS, MAX_READ_BYTES};

/// Why a module is refused whose `main` runs these lines 2^40 times.
fn refusal(lines: &str) -> String {
    let function = |name: &str, body: &str| format!("func.func @{name}(%x: T) -> T {{\n{body}\nreturn %x : T\n}}\n");
    let calling = |level: usize| format!("%0 = call @f{level}(%x) : (T) -> T\n").repeat(2);
    let levels: String = (1..40).map(|level| function(&format!("f{level}"), &calling(level - 1))).collect();
    let text = function("main", &calling(39)) + &levels + &function("f0", lines);
    import(text.replace('T', "tensor<1xf32>").as_bytes()).unwrap_err().to_string()
}

#[test]
fn operators_are_counted_for_each_call() {
    assert!(refusal("").contains(&format!("over the limit of {MAX_OPERATORS} operators")));
}

#[test]
fn so_are_their_operands() {
    let [operands, types] = ["%x", "T"].map(|each| [each; 1000].join(", "));
    let message = refusal(&format!("%0 = stablehlo.concatenate {operands}, dim = 0 : ({types}) -> tensor<1000xf32>"));
    assert!(message.contains(&format!("over the limit of {MAX_GRAPH_PARTS} nodes")), "{message}");
}

#[test]
fn so_is_their_text() {
    let message = refusal(&format!(r#"%0 = "stablehlo.abs"(%x) {{jax.note = "{}"}} : (T) -> T"#, "a".repeat(1 << 20)));
    assert!(message.contains(&format!("over the limit of {MAX_READ_BYTES} bytes")), "{message}");
}
