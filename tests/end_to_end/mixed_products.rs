//! SVDF, hybrid and dynamically quantized layers, and products of computed floats, on the tiles.

use tinsmith::{Model, Optimize, Options, Weights, internal};
use tinsmith_graph::{Element, Graph, Op};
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

#[test]
fn svdf_sums_its_state_in_a_convolution() {
    let model = Model::read(fixture("op_svdf")).unwrap();
    assert!(internal::graph(&model).body.nodes.iter().any(|node| matches!(node.op, Op::Conv(_))));
}
