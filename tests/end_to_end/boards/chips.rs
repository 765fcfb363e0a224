//! The start-up code of real chips, against models of their registers.

use std::fs;

use tinsmith_board::Board;

use super::boot;
use crate::support::{Workspace, fails, fixture, repository, succeeds};

/// Thumb-1 has only the loads and stores that `bus.h` decodes.
const COMPILE: &str = "-mcpu=cortex-m0 -O1 -Wall -Wextra -Werror -ffreestanding -nostdlib -o model.elf \
                       -Wl,--section-start=.vectors=0,-Ttext=0x100,-Tbss=0x20000000,--entry=start";

fn assert_model_passes(workspace: &Workspace, sources: &[&str], flags: &[&str]) {
    let mut compiler = workspace.command("arm-none-eabi-gcc");
    compiler.args(COMPILE.split_whitespace()).args(flags).args(sources.iter().map(|source| repository().join(source)));
    succeeds(compiler.arg("-lgcc"));
    assert_eq!(boot(workspace, "mps2-an385", "file=model.elf"), "passed\n", "{flags:?}");
}

#[test]
fn the_picos_second_stage_maps_flash_with_continuous_quad_reads() {
    let workspace = Workspace::new();
    succeeds(&mut workspace.tinsmith("firmware digits.tflite --board pico -o ."));
    // The quad-enable bit is clear, set, and set beside a lock bit.
    for status in ["-DFIRST_STATUS_2=0x00", "-DFIRST_STATUS_2=0x02", "-DFIRST_STATUS_2=0x0A"] {
        assert_model_passes(&workspace, &["tests/end_to_end/boards/chips/rp2040.c"], &[status]);
    }
}

#[test]
fn every_revision_of_the_nrf52840_keeps_its_debug_port_open() {
    let workspace = Workspace::new();
    assert_model_passes(
        &workspace,
        &["tests/end_to_end/boards/chips/nrf52840.c", "boards/nrf52840-dk/approtect.c"],
        &[],
    );

    // The linker keeps the function only if the start-up code calls it.
    succeeds(&mut workspace.tinsmith("firmware digits.tflite --board nrf52840-dk -o ."));
    assert!(succeeds(workspace.command("arm-none-eabi-nm").arg("digits.elf")).contains(" T chip_start\n"));
}

/// The board makes every unaligned access fault, as Device memory does.
#[test]
fn strict_alignment_is_a_remedy_for_device_memory() {
    let workspace = Workspace::new();
    let board = fs::read_to_string(repository().join("boards/mps2-an500/board.toml")).unwrap();
    let target = Board::find("mps2-an500").unwrap().target;
    let shipped = fs::read_to_string(repository().join(format!("targets/{target}.toml"))).unwrap();
    let strict = shipped.replace("features = [", "features = [\"+strict-align\", ");
    assert_ne!(strict, shipped);
    fs::create_dir(workspace.path("board")).unwrap();
    workspace.write("board/board.toml", board.replace(&format!("\"{target}\""), "\"chip.toml\""));
    workspace.write("board/trap.c", "void chip_start(void) { *(volatile unsigned *)0xE000ED14 |= 1 << 3; }");

    fs::copy(fixture("conv"), workspace.path("conv.tflite")).unwrap();
    let verify = || workspace.tinsmith("verify conv.tflite --board ./board --samples 1");
    workspace.write("board/chip.toml", shipped);
    fails(&mut verify(), 1, &["with CFSR 0x1000000"]);
    workspace.write("board/chip.toml", strict);
    assert!(succeeds(&mut verify()).contains("passed"));
}
