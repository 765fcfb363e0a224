//! The figures in `docs/limits.md` are those of the code.

use std::collections::BTreeMap;
use std::fs::{self, File};

use tinsmith_graph::limits as graph;
use tinsmith_import::limits as import;

use crate::support::{Workspace, fails, repository};

/// Gives the subject and the figure of each row in the tables of limits.
fn stated() -> BTreeMap<String, String> {
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    let tables = page.split("\n\n").filter_map(|block| block.strip_prefix("| What | At most |\n|---|---|\n"));
    let rows = tables.flat_map(str::lines).map(|row| row.trim_matches(['|', ' ']).split_once(" | ").unwrap());
    rows.map(|(what, figure)| (what.to_owned(), figure.replace(',', ""))).collect()
}

fn number(figure: &str) -> usize {
    let (count, unit) = figure.split_once(' ').unwrap_or((figure, ""));
    count.parse::<usize>().unwrap() << (10 * ["", "KiB", "MiB", "GiB"].iter().position(|&each| each == unit).unwrap())
}

#[test]
fn every_stated_limit_is_true() {
    let mut rows = stated();
    let mut take = |start: &str| rows.extract_if(.., |what, _| what.starts_with(start)).next().expect(start).1;

    for (row, limit) in [
        ("Operators", import::MAX_OPERATORS),
        ("Nodes", import::MAX_GRAPH_PARTS),
        ("Bytes read", import::MAX_READ_BYTES),
        ("Bytes of constants", import::MAX_CONSTANT_STEPS),
        ("Among those", tinsmith_reference::MAX_INVENTED_BYTES),
        ("Axes", graph::MAX_RANK),
        ("A tensor", graph::MAX_TENSOR_BYTES),
        ("Branches", graph::MAX_NESTING),
        ("Elements", graph::MAX_SUMMED_ELEMENTS),
        ("Points", import::MAX_TRANSFORM_LEN),
        ("Images", tinsmith_lower::MAX_IMAGES),
        ("Steps", graph::MAX_FORMULA_STEPS),
        ("ONNX: subgraphs", import::MAX_ONNX_DEPTH),
        ("ONNX: inputs", import::MAX_VARIADIC_INPUTS),
        ("StableHLO: calls", import::MAX_STABLEHLO_DEPTH),
        ("StableHLO: brackets", import::MAX_BRACKET_DEPTH),
        ("StableHLO: operations", import::MAX_REGION_OPERATIONS),
        ("[Rust]", graph::MAX_EXPRESSION_DEPTH),
        ("Rust: a formula's", graph::MAX_COPIED_STEPS),
        ("`verify`", tinsmith_reference::MAX_ITERATIONS),
    ] {
        assert_eq!(number(&take(row)), limit, "{row}");
    }

    // The other limits are private to their readers, so a file exceeds each one and the refusal must name it.
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("board")).unwrap();
    fs::copy(repository().join("tests/fixtures/onnx/network/model.onnx"), workspace.path("float.onnx")).unwrap();
    for (row, file, command) in [
        ("A model's file", "large.onnx", "build large.onnx --target host"),
        ("A file of ranges", "ranges.toml", "build float.onnx --target host --ranges ranges.toml"),
        ("A file of samples", "large.npy", "run digits.tflite --input large.npy"),
        ("The files in a board's", "board/board.toml", "build digits.tflite --board ./board"),
        ("A project file", "large.toml", "build --config large.toml"),
        ("A target file", "chip.toml", "build digits.tflite --target chip.toml"),
    ] {
        let figure = take(row);
        File::create(workspace.path(file)).unwrap().set_len(number(&figure) as u64 + 1).unwrap();
        fails(&mut workspace.tinsmith(command), 1, &[&figure]);
    }

    // The limit on files comes first, and then that on their samples, which is checked before any is read.
    let (decoded, most) = (take("The samples that"), take("Files in a folder"));
    fs::create_dir(workspace.path("many")).unwrap();
    (0..=number(&most)).for_each(|at| workspace.write(&format!("many/{at}.bin"), ""));
    let ty = format!("tensor<{}xi8>", number(&decoded) / number(&most) + 1);
    workspace.write("same.mlir", format!("func.func @main(%0: {ty}) -> {ty} {{ return %0 : {ty} }}"));
    fails(&mut workspace.tinsmith("run same.mlir --input many"), 1, &[&most]);
    fs::remove_file(workspace.path("many/0.bin")).unwrap();
    fails(&mut workspace.tinsmith("run same.mlir --input many"), 1, &[&decoded]);

    let figure = take("Characters");
    for flag in ["name", "code-section"] {
        let long = "a".repeat(number(&figure) + 1);
        fails(&mut workspace.tinsmith(&format!("build digits.tflite --target host --{flag} {long}")), 2, &[&figure]);
    }

    let (arena, ty) = (number(&take("The arena")), format!("tensor<{}xi8>", graph::MAX_TENSOR_BYTES));
    let inputs = Vec::from_iter((0..=arena / graph::MAX_TENSOR_BYTES).map(|at| format!("%{at}: {ty}"))).join(", ");
    workspace.write("wide.mlir", format!("func.func @main({inputs}) -> {ty} {{ return %0 : {ty} }}"));
    fails(&mut workspace.tinsmith("build wide.mlir --target host"), 1, &[&format!("the limit is {arena}")]);

    assert_eq!(rows, BTreeMap::new(), "these rows are not checked");
}
