//! An attribute that can change a result is honoured or refused by name, and any other is accepted.

use tinsmith_graph::Tensor;
use tinsmith_import::import;
use tinsmith_reference::Interpreter;

use crate::{module, run};

fn algorithm(operands: &str, accumulation: &str, components: usize) -> String {
    format!(
        "<lhs_precision_type = {operands}, rhs_precision_type = {operands}, accumulation_type = {accumulation}, \
         lhs_component_count = {components}, rhs_component_count = {components}, num_primitive_operations = \
         {components}, allow_imprecise_accumulation = false>"
    )
}

/// The square of each element, as a `dot_general` with these attributes.
fn squares(attributes: &str) -> String {
    format!("%0 = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], {attributes} : (T, T) -> T")
}

fn generic_squares(attributes: &str) -> String {
    let axes = "#stablehlo.dot<lhs_batching_dimensions = [0], rhs_batching_dimensions = [0]>";
    format!(r#"%0 = "stablehlo.dot_general"(%x, %x) <{{dot_dimension_numbers = {axes}, {attributes}}}> : (T, T) -> T"#)
}

fn accurate(function: &str, tolerance: &str, mode: &str) -> String {
    let accuracy = format!("#stablehlo.result_accuracy<{tolerance}mode = #stablehlo.result_accuracy_mode<{mode}>>");
    format!("%0 = stablehlo.{function} %x {{result_accuracy = {accuracy}}} : T")
}

fn sort(attributes: &str) -> String {
    format!(
        r#"%0 = "stablehlo.sort"(%x) <{{{attributes}}}> ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %c = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }}) : (T) -> T"#
    )
}

fn convolution(window: &str, attributes: &str) -> String {
    format!(
        "%i = stablehlo.reshape %x : (T) -> tensor<1x2x1xf32>
        %k = stablehlo.constant dense<[[[1.0]], [[10.0]]]> : tensor<2x1x1xf32>
        %c = stablehlo.convolution(%i, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
            window = {{pad = [[0, 1]]{window}}} {{{attributes}}} : (tensor<1x2x1xf32>, tensor<2x1x1xf32>) -> tensor<1x2x1xf32>
        %0 = stablehlo.reshape %c : (tensor<1x2x1xf32>) -> T"
    )
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let line = |text: &str| text.to_owned();
    let cases = [
        (squares(&format!("algorithm = {}", algorithm("f16", "f16", 1))), "`accumulation_type` is f16"),
        (squares(&format!("algorithm = {}", algorithm("f64", "f64", 1))), "`accumulation_type` is f64"),
        (squares(&format!("algorithm = {}", algorithm("bf16", "f32", 3))), "`lhs_component_count` is 3"),
        (squares(&format!("algorithm = {}", algorithm("f8E5M2", "f32", 1))), "`lhs_precision_type` is f8E5M2"),
        (squares("algorithm = <lhs_precision_type = bf16>"), "`accumulation_type` is missing"),
        (squares("precision = [PACKED_NIBBLE, DEFAULT]"), "`precision_config` must be"),
        (generic_squares("algorithm = #alias"), "`algorithm` is not supported"),
        (generic_squares("lhs_batching_dimensions = [0]"), "`lhs_batching_dimensions` is given twice"),
        (generic_squares("numbers = #stablehlo.dot<>"), "`numbers` is not supported"),
        (generic_squares("").replace("[0]>, ", "[0], lhs_ragged = [0]>"), "`lhs_ragged` is not supported"),
        (accurate("tanh", "ulps = 1, ", "TOLERANCE"), "`result_accuracy` is finer than is supported. Allow 4 ulps"),
        (accurate("exponential", "atol = 1.0e-03, ", "TOLERANCE"), "`result_accuracy` is finer"),
        (accurate("cbrt", "ulps = 9, ", "TOLERANCE"), "`result_accuracy` with a tolerance"),
        (accurate("log", "", "EXACT"), "`mode` must be"),
        (sort("dimensions = 0 : i64"), "`dimensions` is not supported (the nearest is `dimension`)"),
        (sort("dimension = 0.0 : f32"), "`dimension` must be an integer"),
        (sort("dimension = false"), "`dimension` must be an integer"),
        (sort("dimension = [0]"), "`dimension` must be an integer"),
        (sort("dimension = 0, dimension = 0"), "`dimension` is given twice"),
        (sort("stablehlo.dimension = 0"), "`stablehlo.dimension` is not supported"),
        (sort("").replace("%b :", "%b {descending} :"), "`descending` is not supported"),
        (sort("").replace("%b :", "%b, UNSIGNED :"), "`compare_type` is UNSIGNED, which contradicts tensor<f32>"),
        (sort("").replace("%b :", "%b, LOOSE :"), "`compare_type` must be"),
        (convolution(", reversed = [true]", ""), "`reversed` is not supported"),
        (convolution(", reverse = [2]", ""), "`window_reversal` must be a list of booleans"),
        (convolution("", "batch_group_count = 0 : i64"), "`batch_group_count` must be 1 or more"),
        (line("%0 = stablehlo.abs %x, saturating : T"), "`saturating` is not supported"),
        (line(r#"%0 = "stablehlo.reverse"(%x) : (T) -> T"#), "`dimensions` is missing"),
        (line("%0 = stablehlo.reverse %x, dimension = [0] : T"), "`dimension` is not supported"),
        (line(r#"%0 = "stablehlo.iota"() : () -> T"#), "`iota_dimension` is missing"),
        (line("%0 = stablehlo.broadcast %x, sizes = [3] : (T) -> T"), "`broadcast_sizes` is [3], which contradicts"),
        (line("%0 = stablehlo.constant {scale = 2.0} dense<1.0> : T"), "`scale` is not supported"),
        (
            line(r#"%0 = "stablehlo.constant"() <{value = dense<0.1> : tensor<2xf64>}> : () -> T"#),
            "`value` is tensor<2xf64>, which contradicts",
        ),
        (
            line(
                "%i = stablehlo.constant dense<0> : tensor<i32>\n%0 = stablehlo.dynamic_slice %x, %i, sizes = [1] : (T, tensor<i32>) -> T",
            ),
            "`slice_sizes` is [1], which contradicts",
        ),
        (
            line("%0 = stablehlo.fft %x, type = RFFT, length = [3] : (T) -> tensor<2xcomplex<f32>>"),
            "`fft_length` is [3], which contradicts",
        ),
        (line("%0 = stablehlo.custom_call @f(%x) {called_computations = [@main]} : (T) -> T"), "`called_computations`"),
        (line("%0 = stablehlo.custom_call @f(%x) {backend_config = 3} : (T) -> T"), "`backend_config` must be"),
        (
            line(r#"%0 = stablehlo.custom_call @f(%x) {backend_config = "a", mhlo.backend_config = {}} : (T) -> T"#),
            "contradicts `mhlo.backend_config`",
        ),
        (
            line("%0 = stablehlo.custom_call @mhlo.erf(%x) {mhlo.attributes = {fast}} : (T) -> T"),
            "`fast` is not supported",
        ),
        (
            line(
                r#"%0 = stablehlo.composite "chlo.erf" %x {composite_attributes = {fast}, decomposition = @main} : (T) -> T"#,
            ),
            "`fast` is not supported",
        ),
    ];
    for (lines, phrase) in cases {
        let error = import(module(&lines).as_bytes()).expect_err(&lines).to_string();
        assert!(error.contains(phrase), "{lines}: {error}");
    }
}

#[test]
fn a_declaration_takes_only_annotations() {
    let declared = |module: &str, argument: &str, result: &str, function: &str| {
        let text = format!(
            "module attributes {{{module}}} {{ func.func @main(%x: T {{{argument}}}) -> (T {{{result}}}) \
             attributes {{{function}}} {{ return %x : T }} }}"
        );
        import(text.replace('T', "tensor<f32>").as_bytes())
    };
    declared(
        "jax.uses_shape_polymorphism = false",
        "tf.aliasing_output = 0",
        r#"mhlo.layout_mode = "default""#,
        "no_inline",
    )
    .unwrap();
    for [a, b, c, d] in [["scale", "", "", ""], ["", "scale", "", ""], ["", "", "scale", ""], ["", "", "", "scale"]] {
        assert!(declared(a, b, c, d).unwrap_err().to_string().ends_with("the attribute `scale` is not supported"));
    }
}

#[test]
fn what_changes_no_result_is_accepted() {
    let notes = r#"mhlo.frontend_attributes = {a = "b"}, mhlo.sharding = "{replicated}", xla_shape = "f32[2]{0}""#;
    assert_eq!(run(&format!("%0 = stablehlo.abs %x {{{notes}}} : T"), [-1.0, 2.0]), [1.0, 2.0]);
    assert_eq!(run(&squares("precision = [HIGH, HIGHEST]"), [-3.0, 2.0]), [9.0, 4.0]);
    assert_eq!(run(&sort("is_stable = false"), [3.0, 2.0]), [2.0, 3.0]);
    for (tolerance, mode) in
        [("", "DEFAULT"), ("", "HIGHEST"), ("ulps = 1, ", "TOLERANCE"), ("rtol = 1.0e-06, ", "TOLERANCE")]
    {
        assert_eq!(run(&accurate("sqrt", tolerance, mode), [9.0, 4.0]), [3.0, 2.0]);
    }
}

#[test]
fn an_algorithm_rounds_the_operands() {
    let x = [1.0 + 2_f32.powi(-9) + 2_f32.powi(-12), 131_072.0];
    let fine = (1.0 + 2_f32.powi(-9)).powi(2);
    let huge = x[1] * x[1];
    for (ty, expected) in
        [("f32", [x[0] * x[0], huge]), ("tf32", [fine, huge]), ("f16", [fine, f32::INFINITY]), ("bf16", [1.0, huge])]
    {
        let algorithm = algorithm(ty, "f32", 1);
        assert_eq!(run(&squares(&format!("algorithm = {algorithm}")), x), expected, "{ty}");
        assert_eq!(run(&generic_squares(&format!("algorithm = #stablehlo.dot_algorithm{algorithm}")), x), expected);
    }
    // Constant weights take another path, to the tuned kernels.
    let layer = format!(
        "%w = stablehlo.constant dense<[[1.001, 0.0], [0.0, 3.001]]> : tensor<2x2xf32>
        %0 = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0], algorithm = {} : (T, tensor<2x2xf32>) -> T",
        algorithm("bf16", "f32", 1)
    );
    assert_eq!(run(&layer, [1.001, 2.001]), [1.0, 6.0]);
}

#[test]
fn a_window_may_be_reversed() {
    assert_eq!(run(&convolution("", ""), [1.0, 2.0]), [21.0, 2.0]);
    assert_eq!(run(&convolution(", reverse = [true]", ""), [1.0, 2.0]), [12.0, 20.0]);
}

#[test]
fn top_k_may_take_the_smallest() {
    let top_k = |largest: bool| {
        let attributes = format!("mhlo.attributes = {{k = 2 : i64, largest = {largest}}}, mhlo.version = 1 : i64");
        run(
            &format!("%0, %i = stablehlo.custom_call @mhlo.topk(%x) {{{attributes}}} : (T) -> (T, tensor<2xi32>)"),
            [1.0, 2.0],
        )
    };
    assert_eq!([top_k(true), top_k(false)], [[2.0, 1.0], [1.0, 2.0]]);
}

#[test]
fn a_composite_is_its_decomposition_whatever_its_name() {
    for (name, version) in [("stablehlo.abs", 1), ("chlo.square", 2), ("my.layer", 1)] {
        let attributes =
            format!("composite_attributes = {{gain = 2.0 : f64}}, decomposition = @f, version = {version} : i32");
        let main = module(&format!(r#"%0 = stablehlo.composite "{name}" %x {{{attributes}}} : (T) -> T"#));
        let text = main + &module("%0 = stablehlo.negate %x : T").replace("@main", "@f");
        let graph = import(text.as_bytes()).unwrap();
        let input = Tensor::from_floats(graph[graph.body.inputs[0]].ty.clone(), [1.0, 2.0]);
        assert!(Interpreter::new(&graph).run(&[input]).unwrap()[0].floats().eq([-1.0, -2.0]), "{name}");
    }
}
