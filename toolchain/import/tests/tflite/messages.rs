//! A refusal says where the fault is, what was found and what would work.

use tinsmith_import::{Options, import, import_with};

use crate::writer::*;

#[track_caller]
pub fn refusal(file: &[u8]) -> String {
    import(file).map(drop).unwrap_err().to_string()
}

#[test]
fn other_files_are_named_as_such() {
    assert_eq!(refusal(b""), "the file is empty. Download or export it again");
    assert_eq!(
        refusal(b"Not Found"),
        "this is not a TFLite model, whose bytes 4 to 7 are `TFL3`, nor an ONNX model, nor StableHLO text"
    );
}

#[test]
fn an_index_out_of_range_is_damage() {
    assert_eq!(
        refusal(&model(&[int8(&[4]), int8(&[4])], &[node(ADD, &[0, 7], 1)])),
        "the file is damaged or cut short: it refers to tensor 7, but has 2. Download or export it again"
    );
}

#[test]
fn unsupported_operators_and_types_are_listed_at_once() {
    let nodes = [
        node(UNIQUE, &[0], 2),
        node(ADD, &[0, 0], 2),
        node(ADD, &[0, 1], 1),
        node(COS, &[0], 2),
        node(UNIQUE, &[0], 2),
        Node { custom_name: "Mine\n", ..node(CUSTOM, &[0], 2) },
        Node { custom_name: "FlexErf", ..node(CUSTOM, &[0], 2) },
        Node { custom_name: "ethos-u", ..node(CUSTOM, &[0], 2) },
        node(9999, &[0], 2),
    ];
    let expected = r#"the model uses what is not supported:
  UNIQUE, whose result's size depends on data (use a mask of fixed size, as tf.where(c, a, b) does): nodes 0, 4
  ADD on int8 and float32 to float32 (it takes float32; or int8; or uint8; or int16; or int32; or int64): node 2
  COS on int8 (it takes float32): node 3
  custom operator "Mine\n" (give a C function for it with --custom-op): node 5
  the Flex operator "FlexErf", which needs TensorFlow (convert without SELECT_TF_OPS, and with a fixed batch size): node 6
  a graph that Vela compiled for Ethos-U (give the original model, from before Vela): node 7
  operator number 9999: node 8
The manual's page on operators lists what is."#;
    assert_eq!(refusal(&model(&[int8(&[4]), float32(&[4]), int8(&[4])], &nodes)), expected);
}

#[test]
fn a_shape_must_be_fixed_and_within_the_limit() {
    assert_eq!(
        refusal(&model(&[int8(&[-1, 4])], &[])),
        "input 0: the size of axis 0 is open; give it with --dim batch=N"
    );
    assert_eq!(
        refusal(&model(&[int8(&[1 << 20, 1 << 20])], &[])),
        "input 0: a tensor of shape [1048576, 1048576] is over the limit of 256 MiB"
    );
}

#[test]
fn a_declared_shape_must_follow_from_the_operands() {
    assert_eq!(
        refusal(&model(&[int8(&[4]), int8(&[5])], &[node(ADD, &[0, 0], 1)])),
        r#"node 0 (ADD): tensor 1 ("t1") has shape [5], but the operands give [4]"#
    );
}

#[test]
fn a_tensor_must_be_written_before_it_is_read() {
    assert_eq!(
        refusal(&model(&[int8(&[4]), int8(&[4])], &[node(ADD, &[0, 1], 1)])),
        r#"node 0 (ADD): tensor 1 ("t1") is read, but nothing has written it"#
    );
}

#[test]
fn an_unsupported_activation_is_named() {
    assert_eq!(
        refusal(&model(&[int8(&[4]), int8(&[4])], &[node(ADD, &[0, 0], 1).with_options(ADD_OPTIONS, &[4])])),
        "node 0 (ADD): fused activation TANH is not supported; RELU, RELU6 and RELU_N1_TO_1 are"
    );
}

#[test]
fn weights_must_be_whole_symmetric_constants() {
    let dense =
        |weights| refusal(&model(&[int8(&[1, 2]), weights, int8(&[1, 1])], &[node(FULLY_CONNECTED, &[0, 1], 2)]));
    assert_eq!(
        dense(int8(&[1, 2])),
        r#"node 0 (FULLY_CONNECTED): tensor 1 ("t1") is read, but nothing has written it"#
    );
    assert_eq!(
        dense(int8_constant(&[1, 2], &[1, 2, 3])),
        r#"node 0 (FULLY_CONNECTED): tensor 1 ("t1") is i8[1, 2], which its 3 bytes do not match"#
    );
    assert_eq!(
        dense(Tensor { zero_point: 300, ..int8_constant(&[1, 2], &[1, 2]) }),
        r#"node 0 (FULLY_CONNECTED): the weights, tensor 1 ("t1"), have zero point 300, but must be symmetric, with 0"#
    );
}

#[test]
fn a_default_size_that_cannot_work_shows_its_flag() {
    let image = Tensor { signature: vec![-1, 1, -1, 1], ..int8(&[1, 1, 1, 1]) };
    let tensors = [image, int8_constant(&[1, 1, 3, 1], &[1, 2, 3]), int8(&[])];
    let file = model(&tensors, &[node(CONV_2D, &[0, 1], 2).with_options(CONV_OPTIONS, &[1, 1, 1])]);
    assert_eq!(
        refusal(&file),
        "node 0 (CONV_2D): the window spans 3 columns, but the padded input has 1\n\
         The model leaves sizes open, and this took batch as 1, input0.2 as 1. Give others with --dim batch=N \
         --dim input0.2=N"
    );
    let options = Options { dims: [("input0.2".to_owned(), 3)].into(), ..Options::default() };
    assert!(import_with(&file, &options).is_ok());
}

#[test]
fn a_small_file_cannot_ask_for_endless_folding() {
    let tensors = [int8(&[1]), int8_constant(&[1, 1, 1, 1], &[1]), int32_list(&[0, 0, 0, 511, 0, 511, 0, 0])];
    let tensors = [&tensors[..], &[int8(&[]), int8(&[])]].concat();
    let pool = node(AVERAGE_POOL_2D, &[3], 4).with_options(POOL_OPTIONS, &[0, 1, 1, 512, 512]);
    assert_eq!(
        refusal(&model(&tensors, &[node(PAD, &[1, 2], 3), pool])),
        "node 1 (AVERAGE_POOL_2D): the model's constants are over the limit of 268435456 bytes and operations to work \
         them out"
    );
}

#[test]
fn a_table_is_counted_for_each_use() {
    let long = Tensor { scales: vec![1.0; 1 << 16], ..int8(&[1]) };
    let file = model(&[long, int8(&[1])], &Vec::from_iter((0..1 << 11).map(|_| node(UNIQUE, &[0], 1))));
    assert_eq!(
        tinsmith_import::outline(&file, &Default::default()).unwrap_err().to_string(),
        "its tables: the file is over the limit of 1073741824 bytes, with each part counted for every use of it"
    );
}
