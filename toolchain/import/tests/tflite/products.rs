//! Products of two computed int8 tensors go to the tuned operator where that pays, with the same bits.

use tinsmith_graph::{Op, Rounding};
use tinsmith_import::import;
use tinsmith_reference::fixed;

use crate::quirks::run;
use crate::writer::*;

const BATCH_MATMUL: i32 = 126;
const BATCH_MATMUL_OPTIONS: i32 = 101;
const ZERO_POINT: i64 = -7;

fn factor(shape: &[i32]) -> Tensor {
    Tensor { zero_point: ZERO_POINT, ..int8(shape) }
}

fn result(shape: &[i32], scale: f32) -> Tensor {
    Tensor { scales: vec![scale], zero_point: 5, ..int8(shape) }
}

fn noise(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at * at * 31 + at * 7) as u8).collect()
}

fn is_tuned(file: &[u8]) -> bool {
    import(file).unwrap().body.nodes.iter().any(|node| matches!(node.op, Op::MatMul(_)))
}

#[test]
fn batch_matmul_takes_either_adjoint_and_saturates_where_32_bits_would_wrap() {
    let input = noise(2 * 8 * 8);
    for (adj_x, adj_y, scale) in [(0, 0, 384.0), (0, 1, 256.0), (1, 0, 300.0), (1, 1, 512.0), (0, 1, 1e-6)] {
        let product = node(BATCH_MATMUL, &[0, 0], 1).with_options(BATCH_MATMUL_OPTIONS, &[adj_x, adj_y]);
        let file = model(&[factor(&[2, 8, 8]), result(&[2, 8, 8], scale)], &[product]);
        let element = |matrix: usize, [row, column]: [usize; 2], is_adjoint: i32| {
            let at = if is_adjoint == 1 { column * 8 + row } else { row * 8 + column };
            i64::from(input[matrix * 64 + at].cast_signed()) - ZERO_POINT
        };
        let expected = (0..128).map(|at| {
            let products =
                (0..8).map(|k| element(at / 64, [at / 8 % 8, k], adj_x) * element(at / 64, [k, at % 8], adj_y));
            let (sum, multiplier) = (products.sum::<i64>(), fixed::multiplier(1.0 / f64::from(scale)).unwrap());
            let steps = if scale < 1.0 { sum << 19 } else { fixed::rescale(sum, multiplier, Rounding::Twice).into() };
            (steps + 5).clamp(-128, 127)
        });
        assert!(is_tuned(&file));
        assert_eq!(run(&file, &input).1, Vec::from_iter(expected), "{adj_x} {adj_y} {scale}");
    }
}

#[test]
fn a_dense_layer_gives_the_same_with_computed_weights_as_with_constant_ones() {
    for (rows, depth, scale, tuned) in
        [(8, 9, 400.0, true), (8, 9, 1e-6, false), (3, 80, 900.0, false), (4, 4, 200.0, false)]
    {
        let input = noise((rows * depth) as usize);
        let tensors = [
            factor(&[rows, depth]),
            Tensor { data: input.clone(), ..factor(&[rows, depth]) },
            int32_list(&Vec::from_iter((0..rows).map(|row| 900 * row - 3000))),
            result(&[rows, rows], scale),
        ];
        let [computed, constant] = [0, 1].map(|weights| model(&tensors, &[node(FULLY_CONNECTED, &[0, weights, 2], 3)]));
        assert_eq!(is_tuned(&computed), tuned, "{rows} {depth} {scale}");
        assert_eq!(run(&computed, &input), run(&constant, &input), "{rows} {depth} {scale}");
    }
}
