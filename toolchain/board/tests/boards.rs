//! Runs `probe.c` on the boards, to show that the harness measures truly and notices each kind of misbehaviour.

use std::fs;
use std::process::Command;
use std::time::Duration;

use tinsmith_board::{Board, Error, Firmware, Library, Outcome, RunOptions};

/// As in `probe.c`.
#[derive(Clone, Copy)]
enum Probe {
    CountRuns,
    Spin,
    UseStack,
    OverrunArena,
    UnderrunState,
    Fail,
    Trap,
    Hang,
    ShowScratch,
    VectorBytes,
}

fn link(board: &Board) -> Firmware {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("probe.o");
    let mut compiler = Command::new(&board.compiler()[0]);
    compiler.args(&board.compiler()[1..]).args(["-O2", "-ffreestanding", "-Wall", "-Wextra", "-Werror"]);
    assert!(compiler.args(["-c", "tests/probe.c", "-o"]).arg(&object).status().unwrap().success());
    // Linkers go by a file's contents, so an object serves as the archive.
    let archive = &fs::read(object).unwrap();
    let header = include_str!("probe.h");
    let library = Library {
        interface: Default::default(),
        fed_inputs: Vec::new(),
        name: "probe",
        header,
        archive,
        weights: None,
        input_sizes: vec![4, 4],
        output_sizes: vec![4],
    };
    Firmware::link(board, library).unwrap_or_else(|error| panic!("{}: {error}", board.name))
}

fn run(firmware: &mut Firmware, probes: &[(Probe, u32)], options: &RunOptions) -> Result<Vec<Outcome>, Error> {
    let sample = |&(probe, argument): &(Probe, u32)| [probe as u32, argument].map(u32::to_le_bytes).concat();
    firmware.run(&probes.iter().map(sample).collect::<Vec<_>>(), options)
}

fn result(outcome: &Outcome) -> u32 {
    u32::from_le_bytes(outcome.outputs[0][..].try_into().unwrap())
}

#[test]
fn every_board_runs_measures_and_reports_faults() {
    use Probe::*;
    for board in Board::builtins().into_iter().filter(|board| board.stand_in.is_none()) {
        let (name, mut firmware, options) = (&board.name, link(&board), RunOptions::default());
        let probes =
            [(CountRuns, 4), (CountRuns, 4), (ShowScratch, 0), (ShowScratch, 0), (UseStack, 0), (Spin, 500_000)];
        let outcomes = run(&mut firmware, &probes, &options).unwrap_or_else(|error| panic!("{name}: {error}"));
        let [first, second, scratch, scratch_again, deep, long] = &outcomes[..] else { panic!("{outcomes:?}") };
        assert_eq!([result(first), result(second)], [103, 106], "{name}");
        assert_ne!(result(scratch), result(scratch_again), "{name}");
        assert!((600..700).contains(&deep.stack_used) && long.stack_used <= 64, "{name}: {outcomes:?}");
        match long.instructions {
            Some(count) => assert!(count.abs_diff(1_000_000) < 64, "{name}: {count}"),
            None => assert!(board.memory.is_empty(), "{name}"),
        }

        let error = run(&mut firmware, &[(Spin, 1), (Trap, 0)], &options).unwrap_err().to_string();
        let cause = match name.as_str() {
            "host" => "signal",
            _ if board.memory.is_empty() => "qemu: uncaught target signal",
            _ => "the core faulted at 0x",
        };
        assert!(error.starts_with(&format!("the firmware stopped at sample 1: {cause}")), "{name}: {error}");
    }
}

#[test]
fn misbehaviour_is_named() {
    let mut firmware = link(&Board::find("mps2-an386").unwrap());
    for (probe, message) in [
        (Probe::OverrunArena, "the library wrote outside its arena on sample 0"),
        (Probe::UnderrunState, "the library wrote outside its state on sample 0"),
        (Probe::Fail, "the library returned status -7 for sample 0"),
    ] {
        assert_eq!(run(&mut firmware, &[(probe, 0)], &RunOptions::default()).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_hang_is_stopped() {
    let mut firmware = link(&Board::find("mps2-an386").unwrap());
    let options = RunOptions { time_limit: Duration::from_millis(500), ..RunOptions::default() };
    let error = run(&mut firmware, &[(Probe::Hang, 0)], &options).unwrap_err();
    assert_eq!(error.to_string(), "`qemu-system-arm` was stopped at the time limit of 0.5 s");
    // Its temporary folder has a watchdog.
    drop(firmware);
    // This thread started QEMU, and Linux lists its children, the unreaped ones too.
    assert_eq!(fs::read_to_string("/proc/thread-self/children").unwrap_or_default(), "");
}

#[test]
fn the_count_survives_a_wrap_of_systick() {
    let mut firmware = link(&Board::find("mps3-an547").unwrap());
    let outcomes = run(&mut firmware, &[(Probe::Spin, 70_000_000)], &RunOptions::default()).unwrap();
    assert!(outcomes[0].instructions.unwrap().abs_diff(140_000_000) < 100, "{outcomes:?}");
}

#[test]
fn qemu_takes_more_arguments() {
    let mut firmware = link(&Board::find("virt-rv32gcv").unwrap());
    let mut vector_bytes = |arguments: &[&str]| {
        let qemu_arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        let options = RunOptions { qemu_arguments, ..RunOptions::default() };
        result(&run(&mut firmware, &[(Probe::VectorBytes, 0)], &options).unwrap()[0])
    };
    assert_eq!(vector_bytes(&[]), 16);
    assert_eq!(vector_bytes(&["-global", "riscv-cpu.vlen=512"]), 64);
}
