//! Compiled fixtures give the outputs that were recorded from their runtimes.

use tinsmith::{Model, Options, internal};
use tinsmith_board::RunOptions;
use tinsmith_testkit::recorded::{Recording, folders};

use crate::support::compare;

/// The boards that share the fixtures among them.
const BOARDS: [&str; 4] = ["microbit-large", "mps3-an547", "virt-rv32imc", "virt-rv32gcv"];

fn check_fixtures(board_of: impl Fn(usize) -> &'static str) {
    let failed = folders().into_iter().enumerate().filter_map(|(index, folder)| {
        let (model, board) = (Model::read(folder.join("model.tflite")).unwrap(), board_of(index));
        let samples = Recording::read(&folder, internal::graph(&model));
        let problem = compare(&model, board, &Options::default(), &RunOptions::default(), &samples).err()?;
        Some(format!("{} on {board}: {problem}", folder.file_name()?.display()))
    });
    let failures: Vec<String> = failed.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn on_the_host() {
    check_fixtures(|_| "host");
}

#[test]
fn on_a_cortex_m4() {
    check_fixtures(|_| "mps2-an386");
}

#[test]
fn on_the_other_instruction_sets_in_turn() {
    check_fixtures(|index| BOARDS[index % BOARDS.len()]);
}
