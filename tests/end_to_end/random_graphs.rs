//! The tuned int8 kernels give the interpreter's bytes on every board, under every goal. The soak tries all the rest.

use std::ops::Range;

use tinsmith_board::{Board, RunOptions};
use tinsmith_testkit::random_int8_graph;

use crate::support::{GOALS, check_with, options};

fn check_seeds(board: &str, seeds: Range<u64>, qemu_arguments: &[&str]) {
    let qemu_arguments = qemu_arguments.iter().map(|&argument| argument.to_owned()).collect();
    let run = RunOptions { qemu_arguments, ..RunOptions::default() };
    for seed in seeds {
        println!("seed {seed}");
        let graph = random_int8_graph(seed);
        for goal in GOALS {
            check_with(&graph, board, &options(goal), &run);
        }
    }
}

macro_rules! test_boards {
    ($($test:ident: $board:literal, $seeds:expr;)*) => {
        $(#[test]
        fn $test() {
            check_seeds($board, $seeds, &[]);
        })*

        #[test]
        fn no_board_is_left_out() {
            for board in Board::builtins().into_iter().filter(|board| board.stand_in.is_none()) {
                assert!([$($board),*].contains(&board.name.as_str()), "{}", board.name);
            }
        }
    };
}

test_boards! {
    host: "host", 0..16;
    cortex_m0plus: "microbit-large", 100..104;
    cortex_m3: "mps2-an385", 200..204;
    cortex_m4f: "mps2-an386", 300..316;
    cortex_m7: "mps2-an500", 400..404;
    cortex_m33: "mps2-an505", 500..504;
    cortex_m55: "mps3-an547", 600..604;
    rv32imc: "virt-rv32imc", 700..704;
    rv32gcv: "virt-rv32gcv", 800..804;
    cortex_a53: "virt-cortex-a53", 900..904;
    cortex_a76: "virt-cortex-a76", 1000..1004;
    cortex_m0: "microbit", 1200..1202;
    stm32f405: "netduinoplus2", 1300..1302;
    cortex_m4: "mps2-an386-nofpu", 1400..1402;
    cortex_m7_dp: "mps2-an500-dp", 1500..1502;
    cortex_m23: "mps2-an505-m23", 1600..1602;
    cortex_m33_nodsp: "mps2-an505-nodsp", 1700..1702;
    cortex_m85: "mps3-an547-m85", 1800..1802;
    rv32imac: "virt-rv32imac", 1900..1902;
    rv32imac_dual: "virt-rv32imac-dual", 2500..2502;
    rv32imafc: "virt-rv32imafc", 2000..2002;
    hazard3: "virt-hazard3", 2100..2102;
    rv64gc: "virt-rv64gc", 2200..2202;
    armv7_linux: "linux-armv7", 2300..2302;
    aarch64_linux: "linux-aarch64", 2400..2402;
    esp32: "sim-esp32", 2600..2603;
    esp32s3: "sim-esp32s3", 2700..2701;
    cortex_a7: "virt-cortex-a7", 2800..2802;
    armv7_neon_linux: "linux-armv7-neon", 2900..2901;
    aarch64_i8mm: "virt-aarch64-i8mm", 3000..3002;
    rv32ec: "virt-rv32ec", 3100..3101;
    rv32emc: "virt-rv32emc", 3200..3202;
}

#[test]
fn rv32gcv_with_longer_vectors() {
    check_seeds("virt-rv32gcv", 1100..1104, &["-global", "riscv-cpu.vlen=512"]);
}

#[test]
fn every_target_has_a_board() {
    let boards = Board::builtins();
    for target in tinsmith_target::Target::builtins() {
        assert!(boards.iter().any(|board| board.target == target.name && board.stand_in.is_none()), "{}", target.name);
    }
}
