//! An attribute that can change a result is honoured, or refused by name.

use std::collections::BTreeSet;

use super::Fixture;
use super::text::{attribute, import, model};
use crate::Options;
use crate::onnx::{NEWEST_OPSET, operators, proto, schema};

#[test]
fn the_schema_is_that_of_onnx_and_onnx_runtime() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/onnx/schemas.txt");
    let recorded = std::fs::read_to_string(path).unwrap();
    let lines = Vec::from_iter(recorded.lines().map(|line| Vec::from_iter(line.split(' '))));
    for rule in operators::rules() {
        let versions = Vec::from_iter(lines.iter().filter(|words| words[0] == rule.name));
        assert!(!versions.is_empty(), "{}", rule.name);
        for opset in rule.since..=NEWEST_OPSET {
            let Some(words) = versions.iter().rfind(|words| words[1].parse::<i64>().unwrap() <= opset) else {
                continue;
            };
            let own = schema::definitions(rule.name).filter(|definition| definition.opsets().contains(&opset));
            let own = BTreeSet::from_iter(own.map(|each| format!("{}:{}", each.name, each.kind.spelling().0)));
            assert_eq!(Vec::from_iter(own), words[3..], "{} in opset {opset}", rule.name);
            let most = schema::most_inputs(rule.name, opset).min(i32::MAX as usize);
            assert_eq!(most.to_string(), words[2], "{} in opset {opset}", rule.name);
        }
    }
}

#[test]
fn no_node_of_a_fixture_takes_an_unknown_attribute() {
    for mut fixture in ["network_qdq", "network_qoperator", "spelled_out", "functions"].map(Fixture::named) {
        let whole = fixture.file.clone();
        for index in 0..fixture.model().graph.unwrap().nodes.len() {
            fixture.file.clone_from(&whole);
            let message = fixture.change(|graph| graph.nodes[index].attributes.push(attribute(("odd", "1")))).refusal();
            assert!(message.starts_with(&format!("node {index} ")) && message.contains("`odd`"), "{message}");
        }
    }
}

const OPERANDS: &str = "x: float32 1,1,4; w: float32 1,1,3 = 1,2,3; s: float32 - = 0.5; z: int8 - = 0
    r: float32 1,1,1 = 1; parts: int64 2 = 1,3; scales: float32 3 = 1,1,2; sizes: int64 3 = 1,1,8; d: float64 - = 1";

#[test]
fn a_faulty_attribute_is_refused_by_name() {
    let cases = [
        (21, "y = LeakyRelu x alpha=1", "`alpha` must be a float"),
        (21, "y = Transpose x perm=1", "`perm` must be a list of integers"),
        (21, "y = Conv x w stride=[2]", "`stride` is not supported (the nearest is `strides`)"),
        (21, "y = Softmax x axis=1 axis=2", "`axis` is given twice"),
        (18, "y = ReduceMean x axes=[1]", "`axes` is in opsets 1 to 17, but the model has opset 18"),
        (21, "y = Clip x s min=0.0", "`min` is in opsets 1 to 10"),
        (21, "y = ReduceSum x keepdims=2", "`keepdims` must be the integer 0 or 1"),
        (21, "y = Gelu x approximate=", "`approximate` is \"\", but must be one of"),
        (21, "y = Relu x x", "input 1, \"x\", is more than the 1 that it takes"),
        (21, "y = Concat x x", "`axis` is missing"),
        (21, "y = Elu x alpha=@gain", "`alpha` refers to `gain`"),
        (21, "y = Conv x w kernel_shape=[2]", "`kernel_shape` is [2], which contradicts the weights' shape [1, 1, 3]"),
        (21, "y = Conv x w auto_pad=SAME_UPPER pads=[0,0]", "`pads` is [0, 0], which contradicts the padding [1, 1]"),
        (21, "y = MaxPool x kernel_shape=[2] auto_pad=VALID pads=[1,0]", "`pads` is [1, 0], which contradicts"),
        (21, "y = ConvTranspose x w auto_pad=VALID pads=[1,0]", "`pads` is [1, 0], which contradicts"),
        (21, "y = ConvTranspose x w output_shape=[9]", "`output_shape` is [9], which contradicts"),
        (21, "y = ConvTranspose x w output_shape=[1,7,6]", "`output_shape` is [1, 7, 6], which contradicts"),
        (21, "y = ConvTranspose x w output_padding=[1]", "`output_padding` is [1], which contradicts"),
        (21, "y = RNN r r r hidden_size=2", "`hidden_size` is 2, which contradicts"),
        (21, "y = RNN r r r clip=-1.0", "`clip` is -1"),
        (21, "y,t = Split x axis=2 num_outputs=4", "`num_outputs` is 4, which contradicts the node's 2 outputs"),
        (21, "y,t = Split x parts axis=2 num_outputs=2", "`num_outputs` is 2, which contradicts `split`"),
        (21, "y = Split x parts axis=2", "`split` is [1, 3], which contradicts"),
        (1, "y,t = Split x parts axis=2 split=[2,2]", "`split` is [2, 2], which contradicts input 1"),
        (21, "y = Constant value_int=1 value_float=2.0", "`value_int` is given, which contradicts `value_float`"),
        (21, "y = Resize x - scales sizes", "both `scales` and `sizes`"),
        (21, "y = Resize x - scales keep_aspect_ratio_policy=not_larger", "`keep_aspect_ratio_policy`"),
        (21, "y = Resize x - scales mode=linear nearest_mode=up", "`nearest_mode` is \"up\""),
        (21, "y = QuantizeLinear x s z output_dtype=2", "`output_dtype` is uint8, which contradicts the zero point's"),
        (23, "y = QuantizeLinear x s z precision=11", "in `precision`, float64 is not supported"),
        (23, "y = QuantizeLinear x s z precision=6", "`precision`"),
        (23, "y = DequantizeLinear z s output_dtype=6", "`output_dtype`"),
        (21, "y = LayerNormalization x s stash_type=16", "`stash_type` is bfloat16"),
        (21, "y = Selu d", "(Selu): float64 is supported only in constants"),
        (21, "y = Mul x d", "(Mul): float64 is supported only in constants"),
        (21, "y = CastLike x d", "(CastLike): float64 is supported only in constants"),
        (21, "y = Neg d", "the output \"y\": float64 is supported only in constants"),
    ];
    for (opset, node, phrase) in cases {
        let imported = import(&model(opset, &format!("{OPERANDS}; {node}"), "y"), &Options::default());
        let message = imported.expect_err(node).to_string();
        assert!(message.contains(phrase), "{node}: {message}");
    }
}

#[test]
fn a_value_in_the_field_of_another_type_is_refused() {
    let mut model = model(21, "x: float32 2; y = LeakyRelu x alpha=3", "y");
    model.graph.as_mut().unwrap().nodes[0].attributes[0].kind = 1;
    assert!(import(&model, &Options::default()).unwrap_err().to_string().ends_with("`alpha` must be a float"));
}

#[test]
fn an_attribute_that_changes_nothing_is_accepted() {
    let cases = [
        (1, "y = Add x x broadcast=1 consumed_inputs=[0,0]"),
        (6, "y = Dropout x is_test=1 ratio=0.5"),
        (6, "y = RNN r r r output_sequence=1 hidden_size=1"),
        (21, "y = Conv x w auto_pad=SAME_UPPER pads=[1,1] __note=any"),
        (21, "y = Conv x w auto_pad= pads=[1,0]"),
        (27, "y = Range s s s stash_type=11; t = Concat y scales axis=0"),
    ];
    for (opset, nodes) in cases {
        let output = if nodes.contains("t =") { "t" } else { "y" };
        import(&model(opset, &format!("{OPERANDS}; {nodes}"), output), &Options::default()).expect(nodes);
    }
}

#[test]
fn a_function_takes_only_what_it_declares() {
    let call = |arguments: &str, reference: &str| {
        let body = model(21, &format!("b = LeakyRelu a alpha=@{reference}"), "b").graph.unwrap().nodes;
        let mut model = model(21, &format!("x: float32 - = -2; y = own.Leak x {arguments}"), "y");
        model.functions.push(proto::Function {
            name: "Leak".to_owned(),
            domain: "own".to_owned(),
            inputs: vec!["a".to_owned()],
            outputs: vec!["b".to_owned()],
            attributes: vec!["optional".to_owned()],
            defaults: vec![attribute(("slope", "0.5"))],
            nodes: body,
            ..Default::default()
        });
        let graph = import(&model, &Options::default()).map_err(|error| error.to_string())?;
        Ok::<f32, String>(graph.constant(graph.body.outputs[0]).unwrap().floats().sum())
    };
    assert_eq!([call("", "slope"), call("slope=2.0", "slope"), call("", "optional")], [Ok(-1.0), Ok(-4.0), Ok(-0.02)]);
    let refusals = [
        ("slop=2.0", "slope", "`slop` is not supported (the nearest is `slope`)"),
        ("slope=2.0 slope=3.0", "slope", "`slope` is given twice"),
        ("slope=2", "slope", "`alpha` must be a float"),
        ("", "slop", "`alpha` refers to `slop`"),
        ("x", "slope", "input 1 is more than the 1 that the function takes"),
    ];
    for (arguments, reference, phrase) in refusals {
        let message = call(arguments, reference).unwrap_err();
        assert!(message.contains(phrase), "{message}");
    }
}
