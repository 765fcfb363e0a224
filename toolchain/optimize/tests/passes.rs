//! Each test is a short graph and a snapshot of what it becomes. `INSTA_UPDATE=always cargo test` refreshes them.

use tinsmith_graph::{Graph, Tensor};
use tinsmith_optimize::optimize;
use tinsmith_reference::Interpreter;

const ABBREVIATIONS: [(&str, &str); 2] = [
    ("HALVE", "multipliers [1073741824:0] clamp [-128, 127]"),
    ("PLUS", "left_shift 20 inputs [1073741824:0, 1073741824:0] output 1073741824:-18 clamp [-128, 127]"),
];

fn optimized(text: &str) -> String {
    let text = ABBREVIATIONS.iter().fold(format!("version 1 {text}"), |text, (short, long)| text.replace(short, long));
    let graph: Graph = text.parse().unwrap();
    ABBREVIATIONS.iter().fold(optimize(graph).to_string(), |text, (short, long)| text.replace(long, short))
}

#[test]
fn dead_code_goes_but_inputs_and_writes_of_state_stay() {
    insta::assert_snapshot!(optimized(
        "state i8[2] = [0, 0]
        const %2: i8[2] = [1, 2]
        graph (%0: i8[2], %1: bool[], %9: i8[7]) {
          %3: i8[2] = add(%0, %2) PLUS
          %4: i8[2] = read_state() state 0
          if(%1, %0) (%5: i8[2]) { %6: i8[2] = add(%5, %5) PLUS write_state(%5) state 0 return () }
            (%7: i8[2]) { return () }
          if(%1) () { return () } () { return () }
          %8: i8[2] = add(%0, %0) PLUS
          return (%8)
        }"
    ));
}

#[test]
fn reshapes_merge_but_keep_zero_points_and_output_names() {
    insta::assert_snapshot!(optimized(
        r#"graph (%0 "in": i8[6]) {
          %1: i8[2, 3] = reshape(%0)
          %2 "same": i8[6] = reshape(%1)
          %3: i8[6]{1.0, 5} = reshape(%2)
          %4 "sum": i8[6] = add(%2, %3) PLUS
          return (%4, %2)
        }"#
    ));
}

#[test]
fn transposes_around_an_update_cancel() {
    let graph: Graph = "version 1 graph (%0: i8[2, 3, 4], %1: i8[4]) {
          %2: i8[3, 4, 2] = transpose(%0) order [1, 2, 0]
          %3: i8[3, 4, 2] = update(%2, %1) over [4] {
            $0: bool = literal 1 $1: i32 = literal 2 $2: i32 = index 0 $3: i32 = literal 1
            $4: i8 = read 0($3, $2, $3) $5: i8 = read 1($2) $6: i8 = add($4, $5)
            yield ($0, $6, $1, $2, $3)
          }
          %4: i8[2, 3, 4] = transpose(%3) order [2, 0, 1]
          return (%4)
        }"
    .parse()
    .unwrap();
    let optimized = optimize(graph.clone());
    assert_eq!(Vec::from_iter(optimized.body.nodes.iter().map(|node| node.op.name())), ["update"]);
    let counting = |&id| Tensor::from_integers(graph[id].ty.clone(), 1..=graph[id].ty.element_count() as i32);
    let inputs = Vec::from_iter(graph.body.inputs.iter().map(counting));
    assert_eq!(Interpreter::new(&optimized).run(&inputs), Interpreter::new(&graph).run(&inputs));
}

#[test]
fn pads_of_rows_and_columns_fold_into_a_convolution() {
    insta::assert_snapshot!(optimized(
        "const %1: i8[1, 2, 2, 1] = [1, 2, 3, 4]
        const %2: i32[1] = [0]
        graph (%0: i8[1, 3, 3, 1]) {
          %3: i8[1, 4, 3, 1] = pad(%0) by [[0, 0], [1, 0], [0, 0], [0, 0]]
          %4: i8[1, 4, 5, 1] = pad(%3) by [[0, 0], [0, 0], [0, 2], [0, 0]]
          %5: i8[1, 4, 4, 1] = conv(%4, %1, %2) rows 2 pad [1, 0] columns 2 groups 1 HALVE
          return (%5)
        }"
    ));
}

#[test]
fn other_pads_stay() {
    insta::assert_snapshot!(optimized(
        "const %1: i8[1, 1, 1, 1] = [1]
        const %2: i32[1] = [0]
        graph (%0: i8[1, 2, 2, 1]) {
          %3: i8[2, 2, 2, 1] = pad(%0) by [[1, 0], [0, 0], [0, 0], [0, 0]]
          %4: i8[2, 2, 2, 1] = conv(%3, %1, %2) rows 1 columns 1 groups 1 HALVE
          %5: i8[1, 3, 2, 1] = pad(%0) by [[0, 0], [1, 0], [0, 0], [0, 0]]
          %6: i8[1, 3, 2, 1]{1.0, 9} = reshape(%5)
          %7: i8[1, 3, 2, 1] = conv(%6, %1, %2) rows 1 columns 1 groups 1 HALVE
          %8: i8[1, 2, 2, 1] = max_pool(%5) rows 2 columns 1 clamp [-128, 127]
          return (%4, %7, %8)
        }"
    ));
}

#[test]
fn a_crop_becomes_less_padding_unless_it_cuts_into_the_image() {
    for (start, len, is_absorbed) in [(0, 4, true), (2, 4, true), (1, 3, true), (3, 2, false), (0, 3, false)] {
        let text = format!(
            "const %1: i8[1, 3, 1, 1] = [2, 4, 6]
            const %2: i32[1] = [0]
            graph (%0: i8[1, 4, 1, 1]) {{
              %3: i8[1, 6, 1, 1] = conv(%0, %1, %2) rows 3 pad [2, 2] columns 1 groups 1 HALVE
              %4: i8[1, 6] = reshape(%3)
              %5: i8[1, {len}] = slice(%4) starts [0, {start}] steps [1, 1]
              return (%5)
            }}"
        );
        let text = optimized(&text).replace("HALVE", ABBREVIATIONS[0].1);
        assert_eq!(!text.contains("slice("), is_absorbed, "{text}");
        let graph: Graph = text.parse().unwrap();
        let input = Tensor::from_integers(graph[graph.body.inputs[0]].ty.clone(), [1, 2, 3, 4]);
        let outputs = Interpreter::new(&graph).run(&[input]).unwrap();
        assert_eq!(Vec::from_iter(outputs[0].integers()), [3, 8, 14, 20, 11, 4][start..][..len]);
    }
}

#[test]
fn a_causal_residual_stack_runs_down_the_rows() {
    insta::assert_snapshot!(optimized(
        "const %1: i8[1, 1, 2, 1] = [1, 2]
        const %2: i32[1] = [0]
        const %3: i8[1, 1, 1] = [7]
        graph (%0: i8[1, 8, 1]) {
          %4: i8[1, 9, 1] = pad(%0) by [[0, 0], [1, 0], [0, 0]]
          %5: i8[1, 1, 9, 1] = reshape(%4)
          %6: i8[1, 1, 8, 1] = conv(%5, %1, %2) rows 1 columns 2 groups 1 HALVE
          %7: i8[1, 8, 1] = reshape(%6)
          %8: i8[1, 8, 1] = add(%7, %3) PLUS
          %9: i8[1, 10, 1] = pad(%8) by [[0, 0], [2, 0], [0, 0]]
          %10: i8[1, 1, 10, 1] = reshape(%9)
          %11: i8[1, 1, 8, 1] = conv(%10, %1, %2) rows 1 columns 2 dilation 2 groups 1 HALVE
          %12: i8[1, 8, 1] = reshape(%11)
          %13: i8[1, 8, 1] = add(%8, %12) PLUS
          %14: i8[1, 1, 8, 1] = reshape(%13)
          %15: i8[1, 1, 4, 1] = max_pool(%14) rows 1 columns 2 stride 2 clamp [-128, 127]
          return (%15)
        }"
    ));
}

#[test]
fn constant_and_unread_channels_go() {
    // Channel 0 is always 127, channel 1 always -128, and nothing reads channel 2.
    insta::assert_snapshot!(optimized(
        "const %1: i8[5, 1]{axis 0 [1.0, 2.0, 3.0, 4.0, 5.0]} = [1, 2, 3, 4, 5]
        const %2: i32[5] = [9000, -9000, 0, 30, 40]
        const %3: i8[1, 5] = [1, 2, 0, 4, 5]
        const %4: i32[1] = [1000]
        graph (%0: i8[1, 1]) {
          %5: i8[1, 5] = matmul(%0, %1, %2)
            multipliers [1073741824:0, 1073741824:-1, 1073741824:-2, 1073741824:-3, 1073741824:-4] clamp [-128, 127]
          %6: i8[1, 1] = matmul(%5, %3, %4) multipliers [1073741824:-3] clamp [-128, 127]
          return (%6)
        }"
    ));
}

#[test]
fn under_padding_only_a_constant_at_the_zero_point_goes() {
    insta::assert_snapshot!(optimized(
        "const %1: i8[3, 1, 1, 1] = [0, 0, 1]
        const %2: i32[3] = [0, 20, 0]
        const %3: i8[1, 2, 1, 3] = [1, 2, 3, 4, 5, 6]
        const %4: i32[1] = [0]
        graph (%0: i8[1, 4, 1, 1]) {
          %5: i8[1, 4, 1, 3]{1.0, 7} = conv(%0, %1, %2) rows 1 columns 1 groups 1
            multipliers [1073741824:0, 1073741824:0, 1073741824:0] clamp [-128, 127]
          %6: i8[1, 4, 1, 1] = conv(%5, %3, %4) rows 2 pad [1, 0] columns 1 groups 1 HALVE
          return (%6)
        }"
    ));
}

#[test]
fn a_block_of_four_channels_stays_whole() {
    let eight = format!("multipliers [{}] clamp [-128, 127]", ["1073741824:0"; 8].join(", "));
    insta::assert_snapshot!(optimized(&format!(
        "const %1: i8[8, 1, 1, 1] = [1, 2, 3, 4, 5, 6, 7, 8]
        const %2: i32[8] = [1, 2, 3, 4, 5, 6, 7, 8]
        const %3: i8[1, 1, 1, 8] = [0, 0, 0, 0, 0, 1, 0, 2]
        const %4: i32[1] = [0]
        graph (%0: i8[1, 2, 2, 1]) {{
          %5: i8[1, 2, 2, 8] = conv(%0, %1, %2) rows 1 columns 1 groups 1 {eight}
          %6: i8[1, 2, 2, 8] = conv(%5, %1, %2) rows 1 columns 1 groups 8 {eight}
          %7: i8[1, 2, 2, 8] = add(%5, %6) PLUS
          %8: i8[1, 2, 2, 1] = conv(%7, %3, %4) rows 1 columns 1 groups 1 HALVE
          return (%8)
        }}"
    )));
}

/// The start of a formula's body that reads its first operand, of four elements, as `$1`.
const READ: &str = "$0: i32 = index 0 $1: f32 = read 0($0)";

#[test]
fn a_chain_of_formulas_is_one_loop_but_a_costly_one_is_not_repeated() {
    insta::assert_snapshot!(optimized(&format!(
        "graph (%0: f32[4]) {{
          %1: f32[4] = formula(%0) {{ {READ} $2: f32 = abs($1) yield ($2) }}
          %2: f32[4] = formula(%1) {{ {READ} $2: f32 = exp($1) yield ($2) }}
          %3: f32[4, 9] = formula(%2) {{ {READ} $2: f32 = negate($1) yield ($2) }}
          return (%3)
        }}"
    )));
}

#[test]
fn a_float_product_absorbs_its_scale_and_its_bound() {
    insta::assert_snapshot!(optimized(
        "const %1: f32[2, 2] = [1.0, 2.0, 3.0, 4.0]
        const %2: f32[2] = [0.5, -0.5]
        const %3: f32[2] = [2.0, 10.0]
        graph (%0: f32[3, 2]) {
          %4: f32[3, 2] = matmul(%0, %1, %2) clamp [-inf, inf]
          %5: f32[3, 2] = formula(%4, %3) {
            $0: i32 = index 0 $1: i32 = index 1 $2: f32 = read 0($0, $1) $3: f32 = read 1($1) $4: f32 = mul($2, $3) yield ($4)
          }
          %6: f32[3, 2] = formula(%5) {
            $0: i32 = index 0 $1: i32 = index 1 $2: f32 = read 0($0, $1) $3: f32 = literal 0.0 $4: f32 = max($2, $3) yield ($4)
          }
          return (%6)
        }"
    ));
}

#[test]
fn transposes_cancel_across_an_elementwise_formula() {
    insta::assert_snapshot!(optimized(
        "graph (%0: f32[2, 3]) {
          %1: f32[3, 2] = transpose(%0) order [1, 0]
          %2: f32[3, 2] = formula(%1) { $0: i32 = index 0 $1: i32 = index 1 $2: f32 = read 0($0, $1) $3: f32 = abs($2) yield ($3) }
          %3: f32[2, 3] = transpose(%2) order [1, 0]
          return (%3)
        }"
    ));
}

#[test]
fn a_transpose_that_changes_the_zero_point_is_not_bypassed() {
    let text = optimized(
        "graph (%0: i8[2, 3]{1.0, 0}) {
          %1: i8[3, 2]{0.5, 7} = transpose(%0) order [1, 0]
          %2: f32[3, 2] = dequantize(%1)
          return (%2)
        }",
    );
    let graph: Graph = text.parse().unwrap();
    let input = Tensor::from_integers(graph[graph.body.inputs[0]].ty.clone(), [7, 9, 11, 13, 15, 17]);
    let outputs = Interpreter::new(&graph).run(&[input]).unwrap();
    assert_eq!(Vec::from_iter(outputs[0].floats()), [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
}

#[test]
fn a_transposed_product_swaps_its_factors_unless_its_channels_differ() {
    insta::assert_snapshot!(optimized(
        "const %2: i32[1] = [7]
        const %3: i32[3] = [1, 2, 3]
        graph (%0: i8[2, 3, 4], %1: i8[2, 1, 4]) {
          %4: i8[2, 3, 1] = matmul(%0, %1, %2) HALVE
          %5: i8[1, 2, 3] = transpose(%4) order [2, 0, 1]
          %6: i32[2, 3, 3] = matmul(%0, %0, %3) accumulator
          %7: i32[2, 3, 3] = transpose(%6) order [0, 2, 1]
          return (%5, %7)
        }"
    ));
}
