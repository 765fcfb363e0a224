//! Legal files that a graph cannot hold as they are written, and what real converters leave in theirs.

use tinsmith_import::import;

use crate::fixtures::run_sample;
use crate::writer::*;

/// The shape and the elements of the output.
#[track_caller]
pub fn run(file: &[u8], mut input: &[u8]) -> (Vec<usize>, Vec<i64>) {
    let output = run_sample(&import(file).unwrap(), &mut input).remove(0);
    (output.ty.shape.clone(), output.integers().collect())
}

#[test]
fn a_stride_or_a_dilation_may_exceed_the_input() {
    let tensors = [int8(&[1, 2, 2, 1]), int8_constant(&[1, 1, 1, 1], &[2]), int8(&[1, 1, 1, 1])];
    let conv = node(CONV_2D, &[0, 1], 2).with_options(CONV_OPTIONS, &[0, 1000, 1000, 0, 1000, 1000]);
    assert_eq!(run(&model(&tensors, &[conv]), &[5, 6, 7, 8]), (vec![1, 1, 1, 1], vec![10]));
}

#[test]
fn a_pool_window_may_dwarf_the_input() {
    let pool = node(AVERAGE_POOL_2D, &[0], 1).with_options(POOL_OPTIONS, &[0, 1, 1, 30_000, 30_000]);
    let file = model(&[int8(&[1, 2, 2, 1]), int8(&[1, 2, 2, 1])], &[pool]);
    assert_eq!(run(&file, &[1, 2, 3, 14]), (vec![1, 2, 2, 1], vec![5; 4]));
}

#[test]
fn the_tail_of_a_long_softmax_counts() {
    let logits = Tensor { scales: vec![0.1], ..int8(&[1, 32_000]) };
    let shares = Tensor { scales: vec![1.0 / 256.0], zero_point: -128, ..int8(&[1, 32_000]) };
    let softmax = node(SOFTMAX, &[0], 1).with_options(SOFTMAX_OPTIONS, &[1_f32.to_bits().cast_signed()]);
    let row = [vec![100], vec![(-40_i8).cast_unsigned(); 31_999]].concat();
    // The peak's share is 1 / (1 + 31,999 e^-14), which is 249.4 steps. The runtimes drop the tail, and give 255.
    assert_eq!(run(&model(&[logits, shares], &[softmax]), &row).1[0], 249 - 128);
}

#[test]
fn a_slice_step_may_exceed_the_axis() {
    let tensors = [int8(&[4]), int32_list(&[-2]), int32_list(&[i32::MIN]), int32_list(&[-100]), int8(&[1])];
    assert_eq!(run(&model(&tensors, &[node(STRIDED_SLICE, &[0, 1, 2, 3], 4)]), &[5, 6, 7, 8]), (vec![1], vec![7]));
}

#[test]
fn an_output_may_have_no_shape() {
    let file = model(&[int8(&[4]), int32_list(&[-1, 2]), int8(&[])], &[node(RESHAPE, &[0, 1], 2)]);
    assert_eq!(run(&file, &[5, 6, 7, 8]), (vec![2, 2], vec![5, 6, 7, 8]));
}

#[test]
fn a_bias_may_be_omitted_or_quantized_on_an_axis_that_it_lacks() {
    let bias = Tensor { scales: vec![1.0, 1.0], quantized_axis: 3, ..int32_list(&[10, 20]) };
    let tensors = [int8(&[1, 1]), int8_constant(&[2, 1], &[2, -128]), bias, int8(&[1, 2])];
    assert_eq!(run(&model(&tensors, &[node(FULLY_CONNECTED, &[0, 1, 2], 3)]), &[1]).1, [12, -108]);
    assert_eq!(run(&model(&tensors, &[node(FULLY_CONNECTED, &[0, 1, -1], 3)]), &[1]).1, [2, -128]);
}

#[test]
fn an_archive_may_follow_the_model() {
    let file = model(&[int8(&[4]), int8(&[4])], &[node(ADD, &[0, 0], 1)]);
    assert_eq!(import(&[&file[..], b"PK\x03\x04 labels.txt"].concat()).unwrap(), import(&file).unwrap());
}

#[test]
fn nodes_of_constants_are_folded() {
    let tensors = [int8(&[2]), int8_constant(&[2], &[3, -4]), int8(&[2]), int8(&[2])];
    let file = model(&tensors, &[node(ADD, &[1, 1], 2), node(ADD, &[0, 2], 3)]);
    let origins: Vec<_> = import(&file).unwrap().body.nodes.into_iter().map(|node| node.origin.to_string()).collect();
    assert_eq!(origins, ["node 1 (ADD)"]);
    assert_eq!(run(&file, &[1, 1]).1, [7, -7]);
}
