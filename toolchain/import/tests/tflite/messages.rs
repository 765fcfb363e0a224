//! A refusal says where the fault is, what was found and what would work.

use tinsmith_import::import;

use crate::writer::*;

#[track_caller]
fn refusal(file: &[u8]) -> String {
    import(file).map(drop).unwrap_err().to_string()
}

#[test]
fn other_files_are_named_as_such() {
    assert_eq!(refusal(b""), "the file is empty");
    assert_eq!(refusal(b"<!DOCTYPE html>"), "this is not a TFLite model: bytes 4 to 7 of one are `TFL3`");
}

#[test]
fn an_index_out_of_range_is_damage() {
    assert_eq!(
        refusal(&model(&[int8(&[4]), int8(&[4])], &[node(ADD, &[0, 7], 1)])),
        "the file is damaged or cut short: it refers to tensor 7, but has 2"
    );
}

#[test]
fn unsupported_operators_and_types_are_listed_at_once() {
    let nodes = [
        node(TANH, &[0], 2),
        node(ADD, &[0, 0], 2),
        node(ADD, &[1, 1], 1),
        node(FULLY_CONNECTED, &[1, 0], 1),
        node(TANH, &[0], 2),
        node(GELU, &[0], 2),
        Node { custom_name: "Mfcc\n", ..node(CUSTOM, &[0], 2) },
        node(9999, &[0], 2),
    ];
    let message = refusal(&model(&[int8(&[4]), float32(&[4]), int8(&[4])], &nodes));
    let (found, advice) = message.rsplit_once('\n').unwrap();
    let expected = r#"the model uses what is not supported:
  TANH: nodes 0, 4
  ADD on float32 (it takes int8): node 2
  FULLY_CONNECTED on float32 and int8 (it takes int8): node 3
  GELU: node 5
  custom operator "Mfcc\n": node 6
  operator number 9999: node 7"#;
    assert_eq!(found, expected);
    assert!(advice.starts_with("The supported operators are ADD, AVERAGE_POOL_2D, "), "{advice}");
    assert!(advice.ends_with("full integer quantization to int8."), "{advice}");
}

#[test]
fn the_manual_lists_every_supported_operator() {
    let Err(tinsmith_import::Error::Unsupported { supported, .. }) =
        import(&model(&[int8(&[4])], &[node(CUSTOM, &[0], 0)]))
    else {
        panic!("a custom operator must be unsupported");
    };
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/operators.md")).unwrap();
    for name in supported {
        assert!(manual.contains(&format!("`{name}`")), "docs/operators.md lacks {name}");
    }
}

#[test]
fn a_shape_must_be_fixed_and_within_the_limit() {
    assert_eq!(
        refusal(&model(&[int8(&[-1, 4])], &[])),
        r#"input 0: tensor 0 ("t0") has shape [-1, 4], but every size must be at least 1"#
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
    assert_eq!(dense(int8(&[1, 2])), r#"node 0 (FULLY_CONNECTED): tensor 1 ("t1") must be a constant"#);
    assert_eq!(
        dense(int8_constant(&[1, 2], &[1, 2, 3])),
        r#"node 0 (FULLY_CONNECTED): tensor 1 ("t1") is i8[1, 2], which its 3 bytes do not match"#
    );
    assert_eq!(
        dense(Tensor { zero_point: 3, ..int8_constant(&[1, 2], &[1, 2]) }),
        r#"node 0 (FULLY_CONNECTED): the weights, tensor 1 ("t1"), have zero point 3, but must be symmetric, with 0"#
    );
}

#[test]
fn a_pool_cannot_rescale() {
    let tensors = [int8(&[1, 2, 2, 1]), Tensor { scales: vec![0.5], ..int8(&[1, 1, 1, 1]) }];
    assert_eq!(
        refusal(&model(&tensors, &[node(AVERAGE_POOL_2D, &[0], 1).with_options(POOL_OPTIONS, &[1, 1, 1, 2, 2])])),
        "node 0 (AVERAGE_POOL_2D): the input has scale 1 and zero point 0, and the output 0.5 and 0, but they must agree"
    );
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
