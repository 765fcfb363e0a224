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
