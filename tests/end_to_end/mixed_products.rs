//! SVDF, hybrid and dynamically quantized layers, and products of computed floats, on the tiles.

use tinsmith::{Model, Optimize, Options, Weights, internal};
use tinsmith_graph::{Element, Graph, Op, Tensor};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::tile_edges;

use crate::support::{GOALS, check, fixture, options, repository};

const BOARDS: [&str; 7] =
    ["host", "microbit-large", "mps2-an386", "mps3-an547", "virt-rv32imc", "virt-rv32gcv", "virt-cortex-a53"];

/// Checks each board with the defaults, and then some with other options.
fn check_everywhere(graph: &Graph) {
    for board in BOARDS {
        check(graph, board, &Options::default());
    }
    let [mut divided, mut small] = [Optimize::Speed, Optimize::Flash].map(options);
    (divided.cores, small.weights) = (Some(3), Weights::External);
    check(graph, "host", &divided);
    check(graph, "mps2-an386", &small);
}

#[test]
fn delay_lines() {
    check_everywhere(&tile_edges::delay_lines());
}

#[test]
fn computed_floats() {
    check_everywhere(&tile_edges::computed_floats());
}

#[test]
fn weights_with_zero_points() {
    check_everywhere(&tile_edges::weights_with_zero_points());
}

#[test]
fn float_weights_beyond_the_cache() {
    let graph = tile_edges::uncached_floats();
    check(&graph, "virt-cortex-a53", &Options::default());
    for (optimize, cores) in GOALS.into_iter().zip([None, Some(2), None]) {
        let mut options = options(optimize);
        options.cores = cores;
        check(&graph, "host", &options);
    }
}

/// The elements of the two factors of each product, once the model is optimized.
fn factors(path: &std::path::Path) -> Vec<[Element; 2]> {
    let graph = tinsmith_optimize::optimize(internal::graph(&Model::read(path).unwrap()).clone());
    let products = graph.body.all_nodes().into_iter().filter(|node| matches!(node.op, Op::Conv(_) | Op::MatMul(_)));
    products.map(|node| [0, 1].map(|side| graph[node.inputs[side]].ty.element)).collect()
}

#[test]
fn hybrid_and_dynamic_layers_multiply_int8() {
    let hybrid = ["op_conv_2d_hybrid", "op_fully_connected_hybrid", "op_transpose_conv_hybrid"].map(fixture);
    for path in hybrid.into_iter().chain([repository().join("tests/fixtures/onnx/network_dynamic/model.onnx")]) {
        let found = factors(&path);
        assert!(found.contains(&[Element::I8; 2]), "{}: {found:?}", path.display());
    }
}

/// The outputs of an optimized model whose first input is 1, 2, 3 and so on, but for a NaN at the start.
fn outputs_after_a_nan(path: &std::path::Path) -> Vec<Tensor> {
    let graph = tinsmith_optimize::optimize(internal::graph(&Model::read(path).unwrap()).clone());
    let mut inputs = tinsmith_testkit::random_inputs(&graph, 0);
    let values = (0..inputs[0].data.len() / size_of::<f32>()).map(|at| if at == 0 { f32::NAN } else { at as f32 });
    inputs[0] = Tensor::from_floats(inputs[0].ty.clone(), values);
    Interpreter::new(&graph).run(&inputs).unwrap()
}

#[test]
fn a_hybrid_layer_does_not_hide_a_nan() {
    let outputs = outputs_after_a_nan(&fixture("op_fully_connected_hybrid"));
    assert!(f32::from_le_bytes(outputs[0].data[..4].try_into().unwrap()).is_nan());
}

#[test]
fn dynamic_quantization_stores_a_nan_as_zero() {
    let outputs = outputs_after_a_nan(&repository().join("tests/fixtures/onnx/conversions/model.onnx"));
    // The fixture ends with the three results of DynamicQuantizeLinear, and one more.
    let stored = &outputs[outputs.len() - 4];
    assert_eq!((stored.ty.element, stored.data[0], stored.data[23]), (Element::U8, 0, 255));
}

#[test]
fn svdf_sums_its_state_in_a_convolution() {
    let model = Model::read(fixture("op_svdf")).unwrap();
    assert!(internal::graph(&model).body.nodes.iter().any(|node| matches!(node.op, Op::Conv(_))));
}
