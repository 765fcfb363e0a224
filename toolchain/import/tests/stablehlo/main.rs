//! The StableHLO importer.

mod arithmetic;
mod attributes;
mod fixtures;
mod interface;
mod limits;
mod messages;

use std::fs;
use std::path::{Path, PathBuf};

use tinsmith_graph::Tensor;
use tinsmith_import::import;
use tinsmith_reference::Interpreter;

fn fixtures() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/stablehlo")).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders.sort();
    folders
}

/// A module whose lines, from the second on, make `%0` from `%x`. `T` stands for their type.
fn module(lines: &str) -> String {
    format!("func.func @main(%x: T) -> T {{\n{lines}\nreturn %0 : T\n}}")
        .replace(" T", " tensor<2xf32>")
        .replace("(T", "(tensor<2xf32>")
}

/// What the interpreter makes of a [`module`] of these lines.
fn run(lines: &str, input: [f32; 2]) -> Vec<f32> {
    let graph = import(module(lines).as_bytes()).unwrap_or_else(|error| panic!("{lines}: {error}"));
    let input = Tensor::from_floats(graph[graph.body.inputs[0]].ty.clone(), input);
    Interpreter::new(&graph).run(&[input]).unwrap()[0].floats().collect()
}
