//! Two instances of one model on one core and one stack, the second in a timer's interrupt. See `harness.c`.

use std::fs;

use tinsmith::{Emit, Model, Options, internal};
use tinsmith_graph::Graph;
use tinsmith_testkit::{ConvSpec, Network};

use crate::support::{Workspace, check, fixture, repository};

const SYSTICK: &str = include_str!("systick.h");
const CLINT: &str = include_str!("clint.h");

/// An int8 network with a layer for each kind of tile, a float one, and one with state.
fn graphs() -> [Graph; 3] {
    let mut network = Network::new(1);
    let image = network.input([1, 5, 4, 3]);
    let features = network.conv(image, ConvSpec::square(8, 3, 1).padded_same(5, 4));
    let features = network.conv(features, ConvSpec { groups: 8, ..ConvSpec::square(8, 3, 1) });
    let features = network.reshape(features, [1, 48]);
    let scores = network.matmul(features, 9, Default::default());
    let read = |path| internal::graph(&Model::read(path).unwrap()).clone();
    let floats = read(repository().join("tests/fixtures/onnx/network/model.onnx"));
    let streaming = read(fixture("op_svdf"));
    assert!(!streaming.states.is_empty());
    [network.finish([scores]), floats, streaming]
}

/// Runs a graph on a copy of the board that has this harness. Gives its assembly.
fn interleave(graph: &Graph, board: &str, timer: &str) -> String {
    let workspace = Workspace::new();
    for entry in fs::read_dir(repository().join("boards").join(board)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), workspace.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    workspace.write("harness.c", include_str!("harness.c"));
    workspace.write("timer.h", timer);
    let mut options = Options::default();
    (options.code_section, options.emit) = (Some("model_code".to_owned()), vec![Emit::Asm]);
    let bundle = check(graph, workspace.path(".").to_str().unwrap(), &options).bundle;
    String::from_utf8(internal::emitted(&bundle)[0].contents.clone()).unwrap()
}

/// An interrupt overwrites what is below the stack pointer, wherever that points.
fn only_reads_the_stack_pointer(assembly: &str) {
    let blocks = assembly.split("@APP").skip(1).map(|rest| rest.split("@NO_APP").next().unwrap());
    let lines = Vec::from_iter(blocks.flat_map(str::lines));
    assert!(!lines.is_empty());
    for line in lines {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
        let is_slot =
            line.ends_with("[sp]") || (line.contains("[sp, #") && line.ends_with(']') && !line.contains("#-"));
        assert!(is_slot || !words.any(|word| ["sp", "push", "pop", "vpush", "vpop"].contains(&word)), "{line}");
    }
}

#[test]
fn cortex_m4f_with_assembly_tiles() {
    let [integers, ..] = graphs().map(|graph| interleave(&graph, "mps2-an386", SYSTICK));
    assert!(integers.contains("smlad"));
    only_reads_the_stack_pointer(&integers);
}

#[test]
fn cortex_m0plus_and_m3_with_assembly_tiles() {
    let [integers, ..] = graphs();
    for board in ["microbit-large", "mps2-an385"] {
        only_reads_the_stack_pointer(&interleave(&integers, board, SYSTICK));
    }
}

#[test]
fn helium() {
    let [integers, ..] = graphs().map(|graph| interleave(&graph, "mps3-an547", SYSTICK));
    assert!(integers.contains("vmlava") || integers.contains("vmladava"));
}

#[test]
fn risc_v_with_and_without_vectors() {
    let [integers, floats, _] = graphs();
    interleave(&integers, "virt-rv32imc", CLINT);
    for graph in [integers, floats] {
        assert!(interleave(&graph, "virt-rv32gcv", &format!("#define SAVES_VECTORS\n{CLINT}")).contains("vsetivli"));
    }
}

/// This shows that the test can fail, and that the manual is right that a handler must save the vector registers.
#[test]
#[should_panic = "the firmware stopped"]
fn a_handler_that_forgets_the_vectors_is_caught() {
    interleave(&graphs()[0], "virt-rv32gcv", CLINT);
}
