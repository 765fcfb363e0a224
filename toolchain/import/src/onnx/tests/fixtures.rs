//! Imported and interpreted, each fixture gives the outputs that were recorded from ONNX Runtime.

use std::collections::BTreeSet;

use tinsmith_graph::{Element, Finish, Op, Rescale, Rounding};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::recorded::{Recording, mismatch};

use super::Fixture;
use super::text::{import, model};
use crate::onnx::operators;
use crate::{Options, outline};

#[test]
fn fixtures_give_their_recorded_outputs() {
    let mut failures = Vec::new();
    for fixture in Fixture::all() {
        let graph = fixture.import().unwrap_or_else(|error| panic!("{}: {error}", fixture.name));
        let Recording { inputs, expected, tolerance } =
            Recording::read(fixture.options.folder.as_ref().unwrap(), &graph);
        for (inputs, expected) in inputs.iter().zip(expected) {
            let outputs = Interpreter::new(&graph).run(inputs).unwrap();
            for (at, (got, expected)) in outputs.iter().zip(&expected).enumerate() {
                let problem = mismatch(&got.data, expected, tolerance);
                failures.extend(problem.map(|problem| format!("{}, output {at}: {problem}", fixture.name)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// These cases have no fixture, since ONNX Runtime cannot run them, or rounds an intermediate value.
#[test]
fn constants_keep_all_their_bits() {
    let cases: [(&str, &[i64]); 5] = [
        (
            "a: int64 - = 1152921504606846977; b: int64 - = 1152921504606846979; c: int64 - = 1; y = Range a b c",
            &[(1 << 60) + 1, (1 << 60) + 2],
        ),
        ("a: int64 1 = 9223372036854775807; i: int64 1 = 0; y = ScatterElements a i a reduction=mean", &[i64::MAX]),
        ("a: int32 2 = -16777217,-16777217; y = ReduceLogSumExp a", &[-16_777_216]),
        ("a: float64 - = 1.00048828125001; y = Cast a to=10", &[0x3c01]),
        ("a: float32 2 = 4,-4; b: float32 2 = -2,2; y = Mod a b", &[1 << 31, 0]),
    ];
    for (text, expected) in cases {
        let graph = import(&model(29, text, "y"), &Options::default()).unwrap();
        assert_eq!(Vec::from_iter(graph.constant(graph.body.outputs[0]).unwrap().words()), expected, "{text}");
    }
}

#[test]
fn every_operator_has_a_fixture() {
    let nodes = Fixture::all().flat_map(|fixture| fixture.model().graph.unwrap().nodes);
    let used: BTreeSet<String> = nodes.map(|node| node.full_name()).collect();
    let unused = operators::rules().map(|rule| rule.name).filter(|&name| !used.contains(name));
    // ONNX Runtime defines this one, but cannot run it.
    assert_eq!(Vec::from_iter(unused), ["com.microsoft.QLinearReduceMean"]);
}

#[test]
fn quantized_layers_are_integer_kernels_that_round_once() {
    for name in ["network_qdq", "network_qoperator"] {
        let graph = Fixture::named(name).import().unwrap();
        let finishes = Vec::from_iter(graph.body.nodes.iter().filter_map(|node| node.op.finish()));
        assert_eq!(finishes.len(), 5, "{name}");
        let rounds_once =
            |finish: &&Finish| matches!(finish, Finish::Rescale(Rescale { rounding: Rounding::Once, .. }));
        assert!(finishes.iter().all(rounds_once), "{graph}");
        assert!(graph.body.nodes.iter().any(|node| matches!(node.op, Op::Add(_))), "{graph}");
    }
    for name in ["qdq_layers", "network_dynamic"] {
        let graph = Fixture::named(name).import().unwrap();
        let layers = graph.body.nodes.iter().filter(|node| node.op.finish().is_some());
        let weights = Vec::from_iter(layers.map(|node| graph[node.inputs[1]].ty.element));
        assert_eq!(weights, [Element::I8; 5], "{graph}");
    }
}

#[test]
fn an_outline_has_shapes_and_costs() {
    let fixture = Fixture::named("network");
    let outline = outline(&fixture.file, &fixture.options).unwrap();
    let first = &outline.nodes[0];
    assert_eq!((&*first.origin.to_string(), &first.outputs[0].shape[..]), ("node 0 (Conv)", &[1, 4, 8, 8][..]));
    assert_eq!((first.macs, first.weight_bytes, &first.source_inputs[..]), (Some(256 * 27), 4 * 27 * 4, &[0][..]));
    assert_eq!(outline.nodes[1].source_nodes, [0]);
    assert_eq!((&*outline.outputs[0].element, &outline.outputs[0].shape[..]), ("float32", &[1, 5][..]));
    assert_eq!((outline.output_nodes, outline.refusal), (vec![Some(outline.nodes.len() - 1)], None));
}

#[test]
fn outputs_keep_their_names_when_they_share_a_value() {
    let mut fixture = Fixture::named("open_sizes");
    fixture.change(|graph| graph.nodes[0].operator = "Identity".to_owned());
    let graph = fixture.import().unwrap();
    assert_eq!([graph.body.inputs[0], graph.body.outputs[0]].map(|id| &*graph[id].name), ["v0", "v1"]);
}
