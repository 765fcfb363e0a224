//! Carried values and hooks.

use tinsmith_graph::{Graph, Op, Tensor};
use tinsmith_import::{Error, Options, import_with};
use tinsmith_reference::Interpreter;

use crate::module;

const RUNNING_SUM: &str = r#"
func.func @main(%arg0: tensor<i32> loc("total"), %arg1: tensor<i32> loc("x"))
    -> (tensor<i32> {jax.result_info = "result[0]"}, tensor<i32>, tensor<f32>) {
  %0 = stablehlo.add %arg0, %arg1 : tensor<i32>
  %1 = stablehlo.convert %0 : (tensor<i32>) -> tensor<f32>
  return %0, %arg0, %1 : tensor<i32>, tensor<i32>, tensor<f32>
}"#;

fn carrying(pairs: &[(&str, &str)]) -> Result<Graph, Error> {
    let carries = pairs.iter().map(|&(output, input)| (output.to_owned(), input.to_owned())).collect();
    let graph = import_with(RUNNING_SUM.as_bytes(), &Options { carries, ..Options::default() })?;
    tinsmith_graph::verify(&graph)?;
    Ok(graph)
}

#[test]
fn a_carried_value_starts_at_zero_and_lasts() {
    for pair in [("result[0]", "total"), ("0", "input0")] {
        let graph = carrying(&[pair]).unwrap();
        let mut interpreter = Interpreter::new(&graph);
        let before = [3, 4, 5].map(|x| {
            let x = Tensor::from_integers(graph[graph.body.inputs[0]].ty.clone(), [x]);
            interpreter.run(&[x]).unwrap()[0].integers().sum::<i64>()
        });
        assert_eq!(before, [0, 3, 7]);
    }
}

/// The number that `%h` starts with, when it takes `%next`. `%y` is `(%h - 100) * 0.5`, and `%r` is `%x` quantized so.
fn start_of(element: &str, lines: &str) -> i64 {
    let text = format!(
        "func.func @main(%h: H, %x: F, %new: H) -> (H, F) {{
          %z = stablehlo.constant dense<100.0> : F
          %s = stablehlo.constant dense<0.5> : F
          %low = stablehlo.constant dense<0.0> : F
          %high = stablehlo.constant dense<[127.0, 120.0]> : F
          %one = stablehlo.constant dense<1> : H
          %c = stablehlo.convert %h : (H) -> F
          %d = stablehlo.subtract %c, %z : F
          %y = stablehlo.multiply %d, %s : F
          %steps = stablehlo.divide %x, %s : F
          %shifted = stablehlo.add %steps, %z : F
          %clamped = stablehlo.clamp %low, %shifted, %high : F
          %r = stablehlo.round_nearest_even %clamped : F
          {lines}
        }}"
    );
    let text = text.replace('H', &format!("tensor<2x{element}>")).replace('F', "tensor<2xf32>");
    let options = Options { carries: vec![("0".to_owned(), "0".to_owned())], ..Options::default() };
    import_with(text.as_bytes(), &options).unwrap_or_else(|error| panic!("{lines}: {error}")).states[0].initial.word(0)
}

#[test]
fn quantization_that_is_spelt_out_gives_the_start() {
    let quantized = "%next = stablehlo.convert %r : (F) -> H\nreturn %next, %y : H, F";
    let counted = "%next = stablehlo.add %h, %one : H\nreturn %next, %y : H, F";
    let summed = "%next = stablehlo.add %h, %new : H\nreturn %next, %y : H, F";
    for element in ["i8", "ui8", "i16", "i32"] {
        let starts = [quantized, "return %new, %y : H, F", counted, summed].map(|lines| start_of(element, lines));
        assert_eq!(starts, [100, 0, 0, 0], "{element}");
    }
    assert_eq!(start_of("i32", "%next = stablehlo.multiply %new, %new : H\nreturn %next, %y : H, F"), 0);
}

#[test]
fn a_wrong_carry_is_refused() {
    let message = |pairs| carrying(pairs).unwrap_err().to_string();
    assert!(
        message(&[("0", "sum")]).ends_with(r#"there is no input "sum". Give a position or a name: 0 "total", 1 "x""#)
    );
    assert!(message(&[("2", "x")]).contains("but the input is"));
    assert!(message(&[("0", "x"), ("1", "x")]).contains("already takes"));
}

#[test]
fn hooks_are_called_in_order_with_their_options() {
    let text = module(
        r#"%t = stablehlo.create_token : !stablehlo.token
        %1:2 = "stablehlo.infeed"(%t) <{infeed_config = "a\0Ab"}> : (!stablehlo.token) -> (T, !stablehlo.token)
        %0 = stablehlo.custom_call @"my.mix"(%x, %1#0) {mhlo.backend_config = {gain = 2 : i32}} : (T, T) -> T
        %u = "stablehlo.outfeed"(%0, %1#1) : (T, !stablehlo.token) -> !stablehlo.token"#,
    );
    let options = Options { custom_ops: [("outfeed".to_owned(), "send".to_owned())].into(), ..Options::default() };
    let graph = import_with(text.as_bytes(), &options).unwrap();
    let calls = graph.body.nodes.iter().filter_map(|node| match &node.op {
        Op::External(hook) => Some((hook.symbol.as_str(), &hook.options[..], node.inputs.len(), node.outputs.len())),
        _ => None,
    });
    let expected: [(_, &[u8], _, _); 3] =
        [("infeed", b"a\nb", 0, 1), ("my_mix", b"{gain = 2 : i32}", 2, 1), ("send", b"", 1, 0)];
    assert_eq!(Vec::from_iter(calls), expected);
}
