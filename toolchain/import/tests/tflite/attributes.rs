//! An attribute that can change a result is honoured, or refused by name.

use crate::messages::refusal;
use crate::quirks::run;
use crate::writer::*;

const INT: u8 = 1;
const KEY: u8 = 4;

fn add(options_kind: i32, options: &[i32]) -> Vec<u8> {
    model(&[int8(&[2]), int8(&[2])], &[node(ADD, &[0, 0], 1).with_options(options_kind, options)])
}

fn delay(node: Node) -> Vec<u8> {
    let samples = Tensor { element: INT16, scales: Vec::new(), ..int8(&[2]) };
    model(&[samples.clone(), samples], &[node])
}

fn delay_with(entries: &[(&str, u8, u8)]) -> Vec<u8> {
    delay(Node { custom_options: flexbuffer(entries), ..custom("SignalDelay", &[0], 1) })
}

#[test]
fn a_field_that_we_do_not_know_is_refused() {
    assert_eq!(run(&add(ADD_OPTIONS, &[1, 0]), &[3, 255]).1, [6, 0]);
    assert_eq!(
        refusal(&add(ADD_OPTIONS, &[1, 0, 7])),
        "node 0 (ADD): the attribute `field 2 of BuiltinOptions 11` is not supported"
    );
    let newer = Node { wide_fields: vec![(14, 1)], ..node(ADD, &[0, 0], 1) };
    assert_eq!(
        refusal(&model(&[int8(&[2]), int8(&[2])], &[newer])),
        "node 0 (ADD): the attribute `field 14 of Operator` is not supported"
    );
}

#[test]
fn the_options_of_another_operator_are_refused_unless_they_are_its_defaults() {
    assert_eq!(run(&add(MUL_OPTIONS, &[0]), &[3, 255]).1, [6, -2]);
    assert!(refusal(&add(MUL_OPTIONS, &[1])).contains("`fused_activation_function of MUL` is not supported"));
}

#[test]
fn an_option_must_agree_with_the_tensors_and_with_the_others() {
    let split = node(SPLIT, &[1, 0], 2).with_options(SPLIT_OPTIONS, &[2]);
    assert_eq!(
        refusal(&model(&[int8(&[2]), int32_list(&[0]), int8(&[2])], &[split])),
        "node 0 (SPLIT): the attribute `num_splits` is 2, which contradicts its 1 outputs"
    );
    let (position, index) = (node(ARG_MAX, &[0, 1], 2), Tensor { element: INT32, ..Tensor::default() });
    assert_eq!(
        refusal(&model(&[int8(&[2]), int32_list(&[0]), index], &[position.with_options(ARG_MAX_OPTIONS, &[4])])),
        "node 0 (ARG_MAX): the attribute `output_type` is int64, which contradicts its output of int32"
    );
    let resize = node(RESIZE_BILINEAR, &[0, 1], 2).with_options(RESIZE_BILINEAR_OPTIONS, &[0, 0, 1, 1]);
    assert_eq!(
        refusal(&model(&[int8(&[1, 2, 2, 1]), int32_list(&[3, 3]), int8(&[])], &[resize])),
        "node 0 (RESIZE_BILINEAR): the attribute `half_pixel_centers` is true, which contradicts `align_corners`"
    );
}

#[test]
fn an_enumeration_must_be_known() {
    let pad = node(MIRROR_PAD, &[0, 1], 2).with_options(MIRROR_PAD_OPTIONS, &[2]);
    assert_eq!(
        refusal(&model(&[int8(&[3]), int32_list(&[1, 1]), int8(&[5])], &[pad])),
        "node 0 (MIRROR_PAD): mode number 2 is neither REFLECT nor SYMMETRIC"
    );
}

#[test]
fn a_custom_option_must_be_known_and_a_number() {
    let with_a_note = delay_with(&[("_output_shapes", KEY, 0), ("delay_length", INT, 1)]);
    assert_eq!(run(&with_a_note, &[5, 0, 6, 0]).1, [0, 5]);
    assert_eq!(
        refusal(&delay_with(&[("delay_length", INT, 1), ("gain", INT, 2)])),
        "node 0 (SignalDelay): the attribute `gain` is not supported"
    );
    assert_eq!(
        refusal(&delay_with(&[("delay_length", KEY, 1)])),
        "node 0 (SignalDelay): the attribute `delay_length` must be a number"
    );
}

#[test]
fn custom_options_may_follow_the_flatbuffer() {
    const OFFSET: usize = 4096;
    let options = flexbuffer(&[("delay_length", INT, 1)]);
    let wide_fields = vec![(9, OFFSET as u64), (10, options.len() as u64)];
    let mut file = delay(Node { wide_fields, ..custom("SignalDelay", &[0], 1) });
    assert!(refusal(&file).starts_with("the file is damaged or cut short"));
    file.resize(OFFSET, 0);
    file.extend(options);
    assert_eq!(run(&file, &[5, 0, 6, 0]).1, [0, 5]);
}

#[test]
fn a_shape_must_agree_with_what_gives_it() {
    let file = model(&[int8(&[8]), int32_list(&[8, 1]), int8(&[4, 2])], &[node(RESHAPE, &[0, 1], 2)]);
    assert!(refusal(&file).contains("the shape operand gives the shape [8, 1], which contradicts [4, 2]"));
    let mean = node(MEAN, &[0, 1], 2).with_options(REDUCER_OPTIONS, &[1]);
    let file = model(&[int8(&[2, 3]), int32_list(&[1]), int8(&[2])], &[mean]);
    assert!(refusal(&file).contains("`keep_dims` gives the shape [2, 1], which contradicts [2]"));
}

#[test]
fn a_bias_has_its_own_scales_and_no_zero_point() {
    let dense = |bias: Tensor| {
        let tensors = [int8(&[1, 1]), int8_constant(&[2, 1], &[1, 1]), bias, int8(&[1, 2])];
        model(&tensors, &[node(FULLY_CONNECTED, &[0, 1, 2], 3)])
    };
    assert_eq!(run(&dense(Tensor { scales: vec![1.0, 3.0], ..int32_list(&[10, 20]) }), &[1]).1, [11, 61]);
    let shifted = Tensor { scales: vec![1.0], zero_point: 5, ..int32_list(&[10, 20]) };
    assert!(refusal(&dense(shifted)).contains("must have a zero point of 0"));
}

#[test]
fn a_range_heeds_its_direction_and_does_not_overflow() {
    let range = |bounds: [i32; 3], len: i32| {
        let [start, limit, step] = bounds.map(|bound| Tensor { shape: Vec::new(), ..int32_list(&[bound]) });
        let result = Tensor { element: INT32, shape: vec![len], ..Tensor::default() };
        model(&[int8(&[1]), start, limit, step, result], &[node(RANGE, &[1, 2, 3], 4)])
    };
    assert_eq!(run(&range([5, 0, -2], 3), &[0]).1, [5, 3, 1]);
    assert_eq!(run(&range([-2_000_000_000, 2_000_000_000, 2_000_000_000], 2), &[0]).1, [-2_000_000_000, 0]);
    assert!(refusal(&range([5, 0, 1], 5)).starts_with("node 0 (RANGE)"));
}
