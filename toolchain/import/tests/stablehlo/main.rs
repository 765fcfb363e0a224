//! The StableHLO importer.

mod fixtures;
mod interface;
mod limits;
mod messages;

use std::fs;
use std::path::{Path, PathBuf};

fn fixtures() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stablehlo")).unwrap();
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
