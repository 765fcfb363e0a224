//! Corners of the specification's arithmetic. `tests/end_to_end/stablehlo_zeros.rs` has those that compiled code must keep too.

use crate::run;

#[test]
fn reduce_precision_to_a_floats_own_format_keeps_its_subnormals() {
    let lines = "%h = stablehlo.convert %x : (T) -> tensor<2xf16>
        %r = stablehlo.reduce_precision %h, format = e5m10 : tensor<2xf16>
        %0 = stablehlo.convert %r : (tensor<2xf16>) -> T";
    let x = [2_f32.powi(-24), -3.0 * 2_f32.powi(-20)];
    assert_eq!(run(lines, x), x);
}

#[test]
fn a_reduction_works_in_its_regions_element() {
    let lines = "%b = stablehlo.convert %x : (T) -> tensor<2xi8>
        %z = stablehlo.constant dense<0> : tensor<i8>
        %s = stablehlo.reduce(%b init: %z) across dimensions = [0] : (tensor<2xi8>, tensor<i8>) -> tensor<i32>
            reducer(%p: tensor<i32>, %q: tensor<i32>) {
                %t = stablehlo.add %p, %q : tensor<i32>
                stablehlo.return %t : tensor<i32>
            }
        %f = stablehlo.convert %s : (tensor<i32>) -> tensor<f32>
        %0 = stablehlo.broadcast_in_dim %f, dims = [] : (tensor<f32>) -> T";
    assert_eq!(run(lines, [100.0, 120.0]), [220.0; 2]);
}

#[test]
fn a_running_sum_starts_from_its_padding() {
    let lines = r#"%z = stablehlo.constant dense<0.0> : tensor<f32>
        %0 = "stablehlo.reduce_window"(%x, %z) <{padding = dense<[[1, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 2>}> ({
            ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.add %a, %b : tensor<f32>
            stablehlo.return %c : tensor<f32>
        }) : (T, tensor<f32>) -> T"#;
    assert_eq!(Vec::from_iter(run(lines, [-0.0, 1.0]).into_iter().map(f32::to_bits)), [0, 1_f32.to_bits()]);
}
