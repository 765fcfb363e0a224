//! What a TFLite model leaves to its user: open sizes, signatures, custom operators and the state.

use serde_json::{Value, json};
use tinsmith::{Jit, Model, Options, ReadOptions, internal};
use tinsmith_board::RunOptions;
use tinsmith_graph::Tensor;
use tinsmith_testkit::recorded::{Recording, mismatch};

use crate::support::{Workspace, compare, fails, fixture, joined, repository, succeeds};

fn recording(name: &str) -> Recording {
    Recording::read(fixture(name).parent().unwrap(), internal::graph(&Model::read(fixture(name)).unwrap()))
}

#[test]
fn a_batch_gives_what_its_samples_give_alone() {
    for name in ["converted_decoder", "converted_decoder_int8"] {
        let (Recording { inputs, expected, tolerance }, mut options) = (recording(name), ReadOptions::default());
        options.dims.insert("batch".into(), inputs.len());
        let stacked = |samples: Vec<Vec<Tensor>>| {
            let mut ty = samples[0][0].ty.clone();
            ty.shape[0] = samples.len();
            vec![vec![Tensor { ty, data: joined(&samples.concat()).into() }]]
        };
        let batch = Recording { inputs: stacked(inputs), expected: stacked(expected), tolerance };
        let model = Model::read_with(fixture(name), &options).unwrap();
        compare(&model, "mps2-an386", &Options::default(), &RunOptions::default(), &batch).expect(name);
    }
}

#[test]
fn a_signature_picks_its_own_inputs_and_outputs() {
    let workspace = Workspace::new();
    let build = |flags: &str| {
        let mut command = workspace.tinsmith(&format!("build --target host --name m -o out {flags}"));
        command.arg(fixture("converted_signatures"));
        command
    };
    let shapes = |flags: &str| {
        succeeds(&mut build(flags));
        let manifest: Value = serde_json::from_str(&workspace.text("out/m.json")).unwrap();
        json!([manifest["inputs"][0]["shape"], manifest["outputs"][0]["shape"]])
    };
    assert_eq!(shapes("--signature a_double --dim batch=7"), json!([[7, 2, 3], [7, 6]]));
    assert_eq!(shapes("--signature b_total"), json!([[4, 2], [2]]));
    fails(&mut build("--signature total"), 1, &["\"a_double\", \"b_total\""]);
    fails(&mut build("--dim time=3"), 1, &["time", "batch"]);
}

#[test]
fn a_custom_operator_calls_the_users_function() {
    let (workspace, model) = (Workspace::new(), repository().join("tests/fixtures/tflite/custom_operator.tflite"));
    let build = "build --target host --name m -o out";
    fails(workspace.tinsmith(build).arg(&model), 1, &["\"Scale\"", "--custom-op"]);
    fails(workspace.tinsmith(build).arg(&model).args(["--custom-op", "Scale=a;b"]), 1, &["a;b"]);
    fails(workspace.tinsmith(build).arg(&model).args(["--custom-op", "Scale=int"]), 1, &["not a C identifier"]);
    succeeds(workspace.tinsmith(build).arg(&model).args(["--custom-op", "Scale=scale"]));
    let program = r#"#include <stdio.h>
        #include "m.h"
        int scale(const void *const *inputs, void *const *outputs, const int32_t *shapes, const uint8_t *options, int32_t size) {
            for (int i = 0; i < shapes[1] * shapes[2]; i++) ((float *)outputs[0])[i] = ((const float *)inputs[0])[i] * options[0];
            return !(size == 1 && shapes[0] == 2 && shapes[3] == 2 && shapes[6] == -1);
        }
        int main(void) {
            static uint8_t arena[M_ARENA_SIZE] __attribute__((aligned(M_ARENA_ALIGN)));
            for (int i = 0; i < 6; i++) m_input0(arena)[i] = i;
            int status = m_run(arena, NULL);
            for (int i = 0; i < 6; i++) printf("%g ", m_output0(arena)[i]);
            return status;
        }"#;
    workspace.write("main.c", program);
    succeeds(workspace.command("cc").args(["-Wall", "-Wextra", "-Werror", "-Iout", "main.c", "out/libm.a"]));
    assert_eq!(succeeds(&mut workspace.command(workspace.path("a.out"))), "0 3 6 9 12 15 ");
}

#[test]
fn reset_restores_variables_and_recurrent_state() {
    for name in ["converted_variables", "op_svdf", "op_unidirectional_sequence_lstm"] {
        let Recording { inputs, expected, tolerance } = recording(name);
        let mut jit = Jit::new(&Model::read(fixture(name)).unwrap(), &Options::default()).unwrap();
        let first = Vec::from_iter(inputs[0].iter().map(|input| &*input.data));
        let is_as_recorded = |outputs: Vec<&[u8]>| {
            assert_eq!(outputs.concat().len(), joined(&expected[0]).len());
            outputs.iter().zip(&expected[0]).all(|(got, expected)| mismatch(got, expected, tolerance).is_none())
        };
        assert!(is_as_recorded(jit.run(&first).unwrap()) && !is_as_recorded(jit.run(&first).unwrap()), "{name}");
        jit.reset();
        assert!(is_as_recorded(jit.run(&first).unwrap()), "{name}");
    }
}
