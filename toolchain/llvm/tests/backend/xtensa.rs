//! The work-arounds for LLVM's faults on Xtensa.

use std::fs;
use std::process::Command;

use goblin::elf::Elf;
use tinsmith_loops::{Expr, Type};

use crate::support::{compile, module, section};

#[test]
fn each_load_of_a_long_function_finds_its_literal() {
    let values = Vec::from_iter((0..3000).map(|index| 1_000_000 + index));
    let module = module(|_, b, data| {
        values.iter().enumerate().for_each(|(at, &value)| b.store(data.at(4 * at), Expr::int(Type::I32, value)));
    });
    let (object, folder) = (compile("esp32", &module).object, tempfile::tempdir().unwrap());
    // So no linker can move them apart.
    assert!(Elf::parse(&object).unwrap().shdr_relocs.is_empty());

    let path = folder.path().join("m.o");
    fs::write(&path, &object).unwrap();
    let listing =
        Command::new("llvm-objdump-22").args(["--disassemble-symbols=m_run", "--mcpu=esp32"]).arg(path).output();
    let (listing, code) =
        (String::from_utf8(listing.unwrap().stdout).unwrap(), section(&object, ".text.m_run").unwrap());
    let literal = |line: &str| {
        let address = usize::from_str_radix(line.split_once("l32r")?.1.split_once("0x")?.1, 16).ok()?;
        Some(i64::from(i32::from_le_bytes(*code[address..].first_chunk()?)))
    };
    // The smaller literals are offsets.
    let mut loaded = Vec::from_iter(listing.lines().filter_map(literal).filter(|&value| value >= values[0]));
    loaded.sort_unstable();
    assert_eq!(loaded, values);
}

#[test]
fn a_choice_of_two_floats_takes_no_table() {
    let module = module(|_, b, data| {
        let (x, is_less) = (data.load(Type::F32), data.at(4).load(Type::I32).less_than(7));
        b.store(data.at(8), is_less.select(Expr::float(2.5), Expr::float(-3.0)));
        b.store(data.at(12), is_less.unsigned_to(Type::I32).to_float(true));
        b.store(data, Expr::overloaded("copysign", &[&Expr::float(1.0), &x]));
    });
    assert!(!compile("esp32", &module).asm.unwrap().contains(".rodata"));
}
