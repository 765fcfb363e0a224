//! Products of two computed integer tensors go to the tuned operator, however their batches broadcast.

use tinsmith_graph::{Element, Finish, Op, Tensor};
use tinsmith_reference::Interpreter;

use super::text::{import, model};
use crate::Options;

const ROWS: usize = 9;
const DEPTH: usize = 8;
const COLUMNS: usize = 10;

/// Runs a node on `x` and `w`, whose zero points are `a` and `b`. Returns its epilogues, its results, and the exact
/// sums.
fn run(node: &str, batches: [&[usize]; 2]) -> (Vec<Finish>, Vec<i64>, Vec<i64>) {
    let [x, w] = [(batches[0], [ROWS, DEPTH]), (batches[1], [DEPTH, COLUMNS])]
        .map(|(batch, matrix)| Vec::from_iter(batch.iter().chain(&matrix).map(usize::to_string)).join(","));
    let text = format!(
        "x: uint8 {x}; w: uint8 {w}; a: uint8 - = 120; b: uint8 - = 133; one: float32 - = 1; step: float32 - = 256
        y = {node}"
    );
    let graph = import(&model(21, &text, "y"), &Options::default()).unwrap();
    let noise = |&id| {
        let ty = &graph[id].ty;
        assert_eq!(ty.element, Element::U8);
        Tensor::from_integers(ty.clone(), (0..ty.element_count() as i64).map(|at| (at * at * 31 + at * 7) % 251))
    };
    let inputs = Vec::from_iter(graph.body.inputs.iter().map(noise));
    let output = Interpreter::new(&graph).run(&inputs).unwrap().remove(0);

    let batch = &output.ty.shape[..output.ty.shape.len() - 2];
    let matrix = |side: usize, mut index: usize| {
        let (mut own, mut stride) = (0, 1);
        for (len, own_len) in batch.iter().rev().zip(batches[side].iter().rev()) {
            (own, stride, index) = (own + index % len % own_len * stride, stride * own_len, index / len);
        }
        own
    };
    let sum = |at: usize| {
        let (index, row, column) = (at / COLUMNS / ROWS, at / COLUMNS % ROWS, at % COLUMNS);
        let left = |k| inputs[0].word((matrix(0, index) * ROWS + row) * DEPTH + k) - 120;
        (0..DEPTH).map(|k| left(k) * (inputs[1].word((matrix(1, index) * DEPTH + k) * COLUMNS + column) - 133)).sum()
    };
    let finishes = graph.body.nodes.iter().filter_map(|node| match &node.op {
        Op::MatMul(finish) => Some(finish.clone()),
        _ => None,
    });
    (finishes.collect(), output.integers().collect(), (0..output.ty.element_count()).map(sum).collect())
}

const BATCHES: [[&[usize]; 2]; 6] =
    [[&[], &[]], [&[2, 3], &[2, 3]], [&[3], &[]], [&[], &[3]], [&[2, 1], &[3]], [&[3, 1, 2], &[1, 4, 2]]];

#[test]
fn integer_sums_are_exact() {
    for batches in BATCHES {
        let (finishes, results, sums) = run("MatMulInteger x w a b", batches);
        assert_eq!((finishes, results), (vec![Finish::Accumulator], sums), "{batches:?}");
    }
}

#[test]
fn a_quantized_result_is_rounded_once_in_the_epilogue() {
    for batches in BATCHES {
        let (finishes, results, sums) = run("QLinearMatMul x one a w one b step a", batches);
        let expected = sums.into_iter().map(|sum| ((sum as f64 / 256.0).round_ties_even() as i64 + 120).clamp(0, 255));
        assert!(finishes.iter().any(|finish| matches!(finish, Finish::Rescale(_))), "{batches:?}");
        assert_eq!(results, Vec::from_iter(expected), "{batches:?}");
    }
}
