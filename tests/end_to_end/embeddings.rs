//! A gather and the sum, weighted sum or mean after it run as one loop, and int8 tables stay int8.

use tinsmith::{Model, Options, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::{Element, Op};
use tinsmith_testkit::recorded::Recording;

use crate::support::{compare, repository};

/// As in `tests/generators/make_embedding_fixtures.py`.
const BAGS: usize = 2;
const TABLE: [usize; 2] = [40, 16];

/// The number of outputs that come from a float table. The other outputs' tables are int8.
const FROM_FLOATS: usize = 4;

/// Each output must be one loop, apart from `scale_passes` loops that pick out one scale for each index.
fn check_format(extension: &str, scale_passes: usize) {
    let folder = repository().join("tests/fixtures/embeddings").join(extension);
    let model = Model::read(folder.join(format!("model.{extension}"))).unwrap();

    let graph = tinsmith_optimize::optimize(internal::graph(&model).clone());
    // What is left beside these is arithmetic on the indices, and their check.
    let is_result = |id: &_| !matches!(graph[*id].ty.element, Element::Bool | Element::I32);
    let loops = graph.body.nodes.iter().filter(|node| node.op != Op::Reshape && node.outputs.iter().any(is_result));
    let tables = |node: &tinsmith_graph::Node| {
        let tables = node.inputs.iter().map(|&id| &graph[id].ty).filter(|ty| ty.shape == TABLE);
        tables.map(|ty| ty.element).collect::<Vec<_>>()
    };
    let tables: Vec<_> = loops.map(tables).collect();
    let outputs = graph.body.outputs.len();
    assert_eq!(tables.len(), outputs + scale_passes, "{graph}");
    let count = |element| tables.iter().filter(|own| **own == [element]).count();
    assert_eq!([count(Element::F32), count(Element::I8)], [FROM_FLOATS, outputs - FROM_FLOATS], "{graph}");
    let mut results = graph.body.nodes.iter().flat_map(|node| &node.outputs);
    assert!(results.all(|&id| graph[id].ty.element_count() <= BAGS * TABLE[1]), "rows are stored in {graph}");

    let samples = Recording::read(&folder, internal::graph(&model));
    for board in ["mps2-an386", "mps3-an547"] {
        compare(&model, board, &Options::default(), &RunOptions::default(), &samples).expect(board);
    }
}

#[test]
fn tflite() {
    check_format("tflite", 0);
}

#[test]
fn onnx() {
    check_format("onnx", 0);
}

/// JAX wraps negative indices anew for each gather, so its graph does not show that rows and scales share indices.
#[test]
fn stablehlo() {
    check_format("mlir", 4);
}
