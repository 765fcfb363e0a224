//! Whatever the inputs hold, a library gives the interpreter's outputs or its fault, and stays within its arena.

use std::collections::BTreeSet;

use tinsmith::{Model, Options, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::{Fault, Op};
use tinsmith_reference::Interpreter;
use tinsmith_testkit::random_inputs;
use tinsmith_testkit::recorded::{Recording, folders};

use crate::support::{Workspace, fails, fixture, joined, npy, succeeds};

/// One input at a time gets extreme values while the others are as recorded, so that no check hides behind another.
#[test]
fn wild_indices_and_divisors_give_their_status() {
    let (board, mut met) = (Board::find("host").unwrap(), BTreeSet::new());
    for folder in folders() {
        let model = Model::read(folder.join("model.tflite")).unwrap();
        let graph = internal::graph(&model);
        if !graph.states.is_empty() || !graph.body.all_nodes().iter().any(|node| matches!(node.op, Op::Require(_))) {
            continue;
        }
        let bundle = internal::compile_for_board(&model, &board, Options::default()).unwrap();
        let mut firmware = internal::link(&bundle, &board).unwrap();
        let (tame, wild) = (Recording::read(&folder, graph).inputs.remove(0), random_inputs(graph, 0));
        for (position, wild) in wild.into_iter().enumerate().filter(|(_, wild)| wild.ty.element.is_integer()) {
            let zeros = tinsmith_graph::Tensor { data: vec![0; wild.data.len()].into(), ..wild.clone() };
            for replacement in [wild, zeros] {
                let mut inputs = tame.clone();
                inputs[position] = replacement;
                let got = firmware.run(&[joined(&inputs)], &RunOptions::default());
                match (Interpreter::new(graph).run(&inputs), got) {
                    (Ok(_), Ok(_)) => {}
                    (
                        Err(tinsmith_reference::Error::Fault { fault, .. }),
                        Err(tinsmith_board::Error::Status { status, .. }),
                    ) if status == fault.status() => {
                        met.insert(fault);
                    }
                    (expected, got) => {
                        panic!("{}, input {position}: {:?}, not {:?}", folder.display(), got.err(), expected.err())
                    }
                }
            }
        }
    }
    assert_eq!(Vec::from_iter(met), [Fault::IndexOutOfRange, Fault::DivisionByZero, Fault::InvalidValue]);
}

#[test]
fn the_header_names_only_the_faults_that_its_model_can_have() {
    let workspace = Workspace::new();
    succeeds(workspace.tinsmith("build --target cortex-m4f --name pick -o out").arg(fixture("op_gather")));
    let header = workspace.text("out/pick.h");
    assert!(header.contains("#define PICK_INDEX_OUT_OF_RANGE 1") && !header.contains("DIVISION_BY_ZERO"));
}

#[test]
fn a_run_names_its_fault() {
    let workspace = Workspace::new();
    let model = "func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
        %y = stablehlo.custom_call @refuse(%x) : (tensor<2xi32>) -> tensor<2xi32>
        return %y : tensor<2xi32>
    }";
    workspace.write("model.mlir", model);
    workspace.write("refuse.c", "int refuse(void) { return -1; }");
    workspace.write("x.npy", npy("<i4", false, &[2], &[0; 8]));
    succeeds(workspace.command("cc").args(["-c", "refuse.c"]));
    let mut run = workspace.tinsmith("run model.mlir --board host --add-object refuse.o --input x.npy");
    fails(&mut run, 1, &["status 4 for sample 0", &Fault::ExternalFailed.to_string()]);
}
