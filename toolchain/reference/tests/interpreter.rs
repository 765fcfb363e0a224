//! What recorded TFLite outputs cannot anchor: control flow, state, folding, and results that C++ leaves undefined.

use tinsmith_graph::{Element, Graph, Tensor, TensorType, verify};
use tinsmith_reference::{Error, Interpreter, MAX_FOLDING_COST, fold_constants};

/// The attributes of a plain integer addition.
const PLUS: &str = "left_shift 20 inputs [1073741824:0, 1073741824:0] output 1073741824:-18 clamp [-128, 127]";

fn parse(text: &str) -> Graph {
    format!("version 1 {text}").parse().unwrap()
}

fn run(interpreter: &mut Interpreter, shape: &[usize], input: &[i8]) -> Vec<i64> {
    let input = Tensor::from_integers(TensorType::plain(Element::I8, shape), input.iter().copied());
    interpreter.run(&[input]).unwrap()[0].integers().collect()
}

/// The table of `x < 10`.
fn below_ten() -> String {
    format!("bool[256] = {:?}", (0..=255u8).map(|bits| u8::from(bits.cast_signed() < 10)).collect::<Vec<_>>())
}

#[test]
fn state_carries_over_and_is_written_only_on_the_branch_taken() {
    let graph = parse(&format!(
        "state i8[] = [100]
        const %1: {}
        graph (%0: i8[]) {{
          %2: bool[] = lookup(%0, %1)
          if(%2, %0) (%3: i8[]) {{
            %4: i8[] = read_state() state 0
            %5: i8[] = add(%3, %4) {PLUS}
            write_state(%5) state 0
            return ()
          }} (%6: i8[]) {{ return () }}
          %7: i8[] = read_state() state 0
          return (%7)
        }}",
        below_ten()
    ));
    let mut interpreter = Interpreter::new(&graph);
    assert_eq!([3, 50, -7].map(|x| run(&mut interpreter, &[], &[x])[0]), [103, 103, 96]);
}

#[test]
fn a_loop_turns_until_its_condition_fails() {
    let graph = parse(&format!(
        "const %1: {}
        graph (%0: i8[]) {{
          %2: i8[] = while(%0) (%3: i8[]) {{ %4: bool[] = lookup(%3, %1) return (%4) }}
            (%5: i8[]) {{ %6: i8[] = add(%5, %5) {PLUS} return (%6) }} from \"doubling\"
          return (%2)
        }}",
        below_ten()
    ));
    let mut interpreter = Interpreter::new(&graph);
    assert_eq!([1, 3, 11].map(|x| run(&mut interpreter, &[], &[x])[0]), [16, 12, 11]);
    let zero = Tensor::from_integers(TensorType::plain(Element::I8, []), [0]);
    assert_eq!(interpreter.run(&[zero]), Err(Error::EndlessLoop { origin: "doubling".to_owned() }));
}

#[test]
fn an_accumulator_wraps() {
    let graph = parse(
        "const %1: i8[1, 1] = [1] const %2: i32[1] = [2147483647]
        graph (%0: i8[2, 1]) { %3: i8[2, 1] = matmul(%0, %1, %2) multipliers [1073741824:-24] clamp [-128, 127] return (%3) }",
    );
    assert_eq!(run(&mut Interpreter::new(&graph), &[2, 1], &[0, 1]), [64, -64]);
}

#[test]
fn a_long_flat_softmax_gives_the_minimum() {
    for len in [512, 5000] {
        let graph = parse(&format!(
            "graph (%0: i8[{len}]) {{
              %1: i8[{len}]{{0.00390625, -128}} = softmax(%0) multiplier 1073741824:23 radius 248
              return (%1)
            }}"
        ));
        assert_eq!(run(&mut Interpreter::new(&graph), &[len], &vec![5; len]), vec![-128; len]);
    }
}

#[test]
fn quantize_saturates_and_takes_nan_to_the_zero_point() {
    let graph = parse("graph (%0: f32[6]) { %1: i8[6]{0.5, 3} = quantize(%0) return (%1) }");
    let reals = [0.25, -0.25, 1e30, f32::NEG_INFINITY, f32::NAN, 0.24];
    let outputs = Interpreter::new(&graph).run(&[Tensor::from_floats(TensorType::plain(Element::F32, [6]), reals)]);
    assert_eq!(outputs.unwrap()[0].integers().collect::<Vec<_>>(), [4, 2, 127, -128, 3, 3]);
}

#[test]
fn wrong_inputs_are_refused() {
    let graph = parse("graph (%0: i8[2]) { return (%0) }");
    let error = |inputs: &[Tensor]| Interpreter::new(&graph).run(inputs).unwrap_err().to_string();
    assert_eq!(error(&[]), "the model takes 1 inputs, but was given 0");
    let unsigned = Tensor::from_integers(TensorType::plain(Element::U8, [2]), [1, 2]);
    assert_eq!(error(&[unsigned]), "input 0 must be i8[2], but is u8[2] with 2 bytes");
}

#[test]
fn folding_leaves_only_what_depends_on_an_input() {
    let mut graph = parse(&format!(
        "const %1: i8[2] = [1, 2]
        graph (%0: i8[3]) {{
          %2: i8[3]{{1.0, 9}} = pad(%1) by [[1, 0]]
          %3: i8[3] = slice(%2) starts [2] steps [-1]
          %4: i8[3] = add(%0, %3) {PLUS}
          return (%4)
        }}"
    ));
    fold_constants(&mut graph, MAX_FOLDING_COST);
    verify(&graph).unwrap();
    assert_eq!(graph.body.nodes.len(), 1);
    assert_eq!(run(&mut Interpreter::new(&graph), &[3], &[10, 20, 30]), [12, 21, 39]);
}

#[test]
fn folding_leaves_what_would_cost_too_much() {
    let mut graph = parse(
        "const %0: i8[1] = [7]
        graph () {
          %1: i8[100] = pad(%0) by [[0, 99]]
          %2: i8[100000000] = pad(%0) by [[0, 99999999]]
          return (%1, %2)
        }",
    );
    fold_constants(&mut graph, MAX_FOLDING_COST);
    assert_eq!(Vec::from_iter(graph.values.iter().map(|value| value.constant.is_some())), [true, true, false]);
}
