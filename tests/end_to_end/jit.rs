//! Running in process: `tinsmith run` with no board, and `Jit`.

use tinsmith::{Jit, Options, internal};
use tinsmith_graph::formula::{Formula, Scalar, Source};
use tinsmith_graph::{Builder, Element, External, Fault, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::{random_inputs, random_int8_graph};

use crate::support::{Workspace, digits, succeeds};

#[test]
fn the_command_needs_no_board_and_no_tool() {
    let workspace = Workspace::new();
    let text = succeeds(workspace.tinsmith("run digits.tflite --input seven.npy").env("PATH", ""));
    assert!(text.contains("on this computer") && text.contains("largest  at index 7"), "{text}");
}

#[test]
fn it_agrees_with_the_interpreter() {
    for seed in 0..6 {
        let graph = random_int8_graph(seed);
        let mut jit = Jit::new(&internal::model_from_graph(graph.clone()), &Options::default()).unwrap();
        let inputs = random_inputs(&graph, seed);
        let expected = Interpreter::new(&graph).run(&inputs).unwrap();
        let found = jit.run(&Vec::from_iter(inputs.iter().map(|input| &*input.data))).unwrap();
        assert!(found.into_iter().eq(expected.iter().map(|output| &*output.data)), "seed {seed}");
    }
}

#[test]
fn state_lasts_until_a_reset_and_a_fault_is_an_error() {
    let (mut builder, byte) = (Builder::new(), TensorType::plain(Element::U8, []));
    let read = |id: ValueId| Source::new(id, byte.clone()).read(&[]);
    let compute = |builder: &mut Builder, scalar: Scalar| {
        let (ty, (formula, operands)) = (TensorType::plain(scalar.element(), []), Formula::new(&[scalar], None));
        builder.apply(Op::Formula(formula), &operands, &ty).unwrap()
    };
    let (input, state) =
        (builder.input(byte.clone()).unwrap(), builder.state(Tensor::from_integers(byte.clone(), [10])).unwrap());
    let so_far = builder.node(Op::ReadState(state), &[], vec![byte.clone()]).unwrap()[0];
    let [total, is_valid] =
        [read(so_far) + read(input), read(input).greater_than(0)].map(|each| compute(&mut builder, each));
    builder.node(Op::WriteState(state), &[total], Vec::new()).unwrap();
    builder.node(Op::Require(Fault::InvalidValue), &[is_valid], Vec::new()).unwrap();

    let mut jit =
        Jit::new(&internal::model_from_graph(builder.finish(vec![total]).unwrap()), &Options::default()).unwrap();
    assert_eq!([1, 2].map(|input| jit.run(&[&[input]]).unwrap()[0][0]), [11, 13]);
    assert_eq!(jit.run(&[&[0]]).unwrap_err().to_string(), format!("model_run returned 3: {}", Fault::InvalidValue));
    jit.reset();
    assert_eq!(jit.run(&[&[5]]).unwrap(), [[15]]);
}

#[test]
fn wrong_sizes_and_external_functions_are_refused() {
    let error = Jit::new(&digits(), &Options::default()).unwrap().run(&[&[0; 3]]).unwrap_err();
    assert_eq!(error.to_string(), "digits takes inputs of [64] bytes, but was given [3]");

    let mut builder = Builder::new();
    let call = Op::External(External { symbol: "sense".to_owned(), options: Vec::new() });
    let outputs = builder.node(call, &[], vec![TensorType::plain(Element::U8, [4])]).unwrap();
    let error =
        Jit::new(&internal::model_from_graph(builder.finish(outputs).unwrap()), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("it calls `sense`"), "{error}");
}
