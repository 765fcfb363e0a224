//! A refusal says where, what was found, and what would work.

use super::Fixture;
use super::text::{import, model};
use crate::onnx::proto;
use crate::{Options, outline};

fn first<'a>(graph: &'a mut proto::Graph, operator: &str) -> &'a mut proto::Node {
    graph.nodes.iter_mut().find(|node| node.operator == operator).unwrap()
}

fn flag(name: &str) -> proto::Attribute {
    proto::Attribute { name: name.to_owned(), kind: 2, integer: 1, ..Default::default() }
}

#[test]
fn an_open_size_is_named_with_its_flag() {
    let mut fixture = Fixture::named("open_sizes");
    fixture.options.dims.clear();
    let expected =
        "the input \"v0\": the size \"batch\" is left open; fix the model's sizes with --dim batch=N --dim v0:1=N";
    assert_eq!(fixture.refusal(), expected);
    assert_eq!(outline(&fixture.file, &fixture.options).unwrap().inputs[0].shape, [-1, -1]);

    fixture.options.dims.insert("bacth".to_owned(), 1);
    assert_eq!(fixture.refusal(), "--dim bacth: the model has no such size; its open sizes are batch, v0:1");
}

#[test]
fn a_size_that_cannot_work_is_shown_with_its_flag() {
    let model = model(21, "x: float32 -1; w: float32 3 = 1,2,3; y = Add x w", "y");
    let options = Options { dims: [("x:0".to_owned(), 2)].into(), ..Options::default() };
    let message = import(&model, &options).unwrap_err().to_string();
    assert_eq!(message, "node 0 (Add): shapes [2] and [3] do not broadcast (with --dim x:0=2)");
}

#[test]
fn all_unsupported_operators_are_listed() {
    let mut fixture = Fixture::named("network");
    fixture.change(|graph| {
        [2, 4].into_iter().for_each(|index| graph.nodes[index].operator = "NonZero".to_owned());
        graph.nodes[3].domain = "org.example".to_owned();
    });
    assert!(
        fixture.refusal().contains("\n  NonZero: nodes 2, 4\n  org.example.Conv: node 3\n"),
        "{}",
        fixture.refusal()
    );
    let nodes = outline(&fixture.file, &fixture.options).unwrap().nodes;
    assert_eq!(Vec::from_iter((0..nodes.len()).filter(|&index| !nodes[index].supported)), [2, 3, 4]);
}

#[test]
fn what_cannot_be_compiled_is_refused_by_name() {
    let refused = |name: &str, change: fn(&mut proto::Graph), phrase: &str| {
        let message = Fixture::named(name).change(change).refusal();
        assert!(message.contains(phrase), "{message}");
    };
    refused(
        "network",
        |graph| first(graph, "BatchNormalization").attributes.push(flag("training_mode")),
        "node 1 (BatchNormalization): it is in training mode",
    );
    refused(
        "shape_arithmetic",
        |graph| first(graph, "Reshape").inputs[1] = "v0".to_owned(),
        "(Reshape): input 1 depends on the model's inputs, but must be known at compile time",
    );
    refused(
        "pools",
        |graph| graph.nodes[4].attributes.push(flag("count_include_pad")),
        "node 4 (AveragePool): with `ceil_mode` a window reaches past the padding",
    );
    refused(
        "control_flow",
        |graph| first(graph, "Loop").inputs[0] = "v2".to_owned(),
        "(Loop): it collects an output from each iteration, so their number must be fixed",
    );
    refused(
        "network",
        |graph| graph.inputs[0].ty.as_mut().unwrap().tensor.as_mut().unwrap().element = 11,
        "the input \"v0\": float64 is not supported",
    );
}

#[test]
fn an_opset_of_the_future_is_refused() {
    let message = Fixture::named("network").change_model(|model| model.opsets[0].version = 99).refusal();
    assert_eq!(message, "the model: its opset is 99; export it at 29 or below");
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let recurse = |model: &mut proto::Model| {
        let call = &mut model.functions[0].nodes[0];
        (call.domain, call.operator) = ("own".to_owned(), "Squash".to_owned());
        call.attributes.clear();
    };
    let message = Fixture::named("functions").change_model(recurse).refusal();
    assert!(message.ends_with("(Squash): subgraphs and functions nest more than 32 deep"), "{message}");
}

#[test]
fn subgraphs_too_deep_to_decode_are_not_called_damaged() {
    let nest = |model: &mut proto::Model| {
        for _ in 0..40 {
            let attributes = vec![proto::Attribute { graph: model.graph.take().map(Box::new), ..flag("body") }];
            let nodes = vec![proto::Node { attributes, ..Default::default() }];
            model.graph = Some(proto::Graph { nodes, ..Default::default() });
        }
    };
    assert_eq!(Fixture::named("network").change_model(nest).refusal(), "the file: subgraphs nest more than 32 deep");
}

#[test]
fn a_function_is_counted_for_each_call() {
    let call_often = |model: &mut proto::Model| {
        let unread = proto::Attribute { name: "unread".to_owned(), text: vec![0; 1 << 20], ..Default::default() };
        model.functions[0].defaults.push(unread);
        let nodes = &mut model.graph.as_mut().unwrap().nodes;
        let call = nodes.iter().position(|node| node.operator == "Squash").unwrap();
        nodes.splice(call..call, vec![nodes[call].clone(); 1 << 10]);
    };
    let message = Fixture::named("functions").change_model(call_often).refusal();
    assert!(message.contains("(Squash): the file is over the limit of 1073741824 bytes"), "{message}");
}
