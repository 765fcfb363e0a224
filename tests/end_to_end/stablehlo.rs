//! Compiled StableHLO gives the outputs that were recorded from JAX.

use std::fs;

use tinsmith::{Model, Options, Target, internal};
use tinsmith_board::{Board, RunOptions};
use tinsmith_graph::Element;
use tinsmith_testkit::recorded::{Recording, mismatch_within};

use crate::support::{Workspace, joined, repository, succeeds};

#[test]
fn fixtures_match_jax_on_a_cortex_m4() {
    let board = Board::find("mps2-an386").unwrap();
    let folders =
        fs::read_dir(repository().join("tests/fixtures/stablehlo")).unwrap().map(|entry| entry.unwrap().path());
    let mut problems = Vec::new();
    for folder in folders.filter(|folder| folder.is_dir()) {
        let model = Model::read(folder.join("model.mlir")).unwrap();
        let Recording { inputs, expected, .. } = Recording::read(&folder, internal::graph(&model));
        let samples = Vec::from_iter(inputs.iter().map(|sample| joined(sample)));
        let bundle = tinsmith::compile(&model, &Target::find(&board.target).unwrap(), &Options::default()).unwrap();
        let outcomes = internal::link(&bundle, &board).unwrap().run(&samples, &RunOptions::default()).unwrap();
        for (outcome, expected) in outcomes.iter().zip(&expected) {
            for (index, (got, expected)) in outcome.outputs.iter().zip(expected).enumerate() {
                let tolerance = if expected.ty.element == Element::F32 { 2e-5 } else { 1e-3 };
                let problem = mismatch_within(got, expected, tolerance, tolerance);
                problems.extend(problem.map(|problem| format!("{}, output {index}: {problem}", folder.display())));
            }
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
}

#[test]
fn feeds_call_their_hooks_in_order() {
    let workspace = Workspace::new();
    let infeed = r#""stablehlo.infeed"(%token) : (!stablehlo.token) -> (tensor<i32>, !stablehlo.token)"#;
    let module = format!(
        r#"func.func @main(%x: tensor<i32>) -> tensor<i32> {{
          %token = stablehlo.create_token : !stablehlo.token
          %first:2 = {infeed}
          %second:2 = {infeed}
          %rise = stablehlo.subtract %second#0, %first#0 : tensor<i32>
          %done = "stablehlo.outfeed"(%rise, %token) : (tensor<i32>, !stablehlo.token) -> !stablehlo.token
          return %x : tensor<i32>
        }}"#
    );
    let program = r#"#include <stdio.h>
        #include "feeds.h"
        #define HOOK(name) int name(const void *const *in, void *const *out, const int32_t *s, const uint8_t *o, int32_t n)
        static int32_t level = 1;
        HOOK(infeed) { *(int32_t *)out[0] = level *= 10; return 0; }
        HOOK(outfeed) { printf("%d", *(const int32_t *)in[0]); return 0; }
        int main(void) {
            static uint8_t arena[FEEDS_ARENA_SIZE] __attribute__((aligned(FEEDS_ARENA_ALIGN)));
            return feeds_run(arena, NULL);
        }"#;
    workspace.write("feeds.mlir", module);
    workspace.write("main.c", program);
    succeeds(&mut workspace.tinsmith("build feeds.mlir --target host -o out"));
    succeeds(workspace.command("cc").args(["-Iout", "main.c", "out/libfeeds.a"]));
    assert_eq!(succeeds(&mut workspace.command(workspace.path("a.out"))), "90");
}
