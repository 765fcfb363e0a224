//! GNU ld is the oracle.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::*;

const ARM: (&str, &str) = ("arm-none-eabi", "-mcpu=cortex-m4");
const RISCV: (&str, &str) = ("riscv64-unknown-elf", "-march=rv32imc -mabi=ilp32 -mno-relax");

fn run(folder: &Path, command: &str) {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

fn assembled(folder: &Path, (prefix, flags): (&str, &str), source: &str) -> Vec<u8> {
    fs::write(folder.join("a.s"), source).unwrap();
    run(folder, &format!("{prefix}-gcc {flags} -c a.s"));
    fs::read(folder.join("a.o")).unwrap()
}

/// `before` and `after` are functions at this distance on either side of the code, and `table` is a constant.
fn source(preamble: &str, gap: usize, code: &str) -> String {
    let function = |name: &str, body: &str| {
        format!(".section .text.{name},\"ax\"\n.globl {name}\n.type {name},%function\n{name}:\n{body}\n")
    };
    let (before, after) = (function("before", &format!("nop\n.space {gap}")), function("after", "nop"));
    let middle = function("middle", &format!("{code}\n.space {gap}"));
    format!("{preamble}\n{before}{middle}{after}.section .rodata\n.balign 64\ntable: .word 1, 2\n")
}

#[track_caller]
fn equals_gnu_ld(tools @ (prefix, flags): (&str, &str), source: &str) {
    let folder = tempfile::tempdir().unwrap();
    let object = assembled(folder.path(), tools, source);
    fs::write(folder.path().join("a.ld"), "SECTIONS { .all 0x20000040 : { *(.text .text.*) *(.rodata) } =0 }").unwrap();
    run(folder.path(), &format!("{prefix}-gcc {flags} -nostdlib -Ta.ld a.o"));
    run(folder.path(), &format!("{prefix}-objcopy -Obinary -j.all a.out a.bin"));
    assert!(link(&[&object], 0).unwrap().bytes == fs::read(folder.path().join("a.bin")).unwrap(), "{source}");
}

const THUMB: &str = ".syntax unified\n.thumb";

#[test]
fn thumb_code_is_linked_as_gnu_ld_links_it() {
    let calls = "bl before\nbl after\nb.w before\nb.w after\n.word table + 4 - .\n.word before - .";
    for gap in [0, 0x5_5554, 0xA_AAA8] {
        equals_gnu_ld(ARM, &source(THUMB, gap, &format!("beq.w before\nbne.w after\n{calls}")));
    }
    for gap in [0x55_5554, 0xAA_AAA8] {
        equals_gnu_ld(ARM, &source(THUMB, gap, calls));
    }
}

#[test]
fn riscv_code_is_linked_as_gnu_ld_links_it() {
    let code = "call before\ntail after\nlla a0, table + 4\nlla a1, before\nlw a2, table\n.word table - before";
    for gap in [0, 0x7F0, 0x800, 0x12_3454] {
        equals_gnu_ld(RISCV, &source("", gap, code));
    }
}

#[test]
fn what_would_not_run_at_any_address_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (tools, source, problem) in [
        (ARM, source(THUMB, 0, ".word table"), "ARM_ABS32"),
        (ARM, source(THUMB, 1 << 20, "beq.w after\nnop"), "too large"),
        (ARM, source(THUMB, 0, "bl puts"), "calls `puts`"),
        (ARM, ".data\n.word 1\n".to_owned(), "`.data` is writable"),
        (ARM, ".balign 128\n.word 1\n".to_owned(), "alignment"),
        (RISCV, source("", 0, "lui a0, %hi(table)"), "RISCV_HI20"),
    ] {
        let error = link(&[&assembled(folder.path(), tools, &source)], 0).err().expect(problem).to_string();
        assert!(error.contains(problem), "{error}");
    }
}
