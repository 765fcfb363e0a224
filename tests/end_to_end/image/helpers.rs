//! An image's own helper routines give what libgcc's and the C library's do.

use tinsmith_board::Board;
use tinsmith_llvm::Backend;
use tinsmith_target::Target;

use super::firmware;
use crate::support::{Workspace, repository, succeeds};

/// The routines of `helpers.c`, but for those of memory, which the boards' firmware defines too.
fn routines() -> Vec<String> {
    let source = std::fs::read_to_string(repository().join("libjit-src/helpers.c")).unwrap();
    let words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("__") && !word.contains("mem")).map(str::to_owned).collect()
}

#[test]
fn arithmetic_equals_libgccs() {
    for board in ["microbit-large", "mps2-an386", "virt-rv32imc", "virt-rv32imafc"] {
        let backend = Backend::new(&Target::find(&Board::find(board).unwrap().target).unwrap()).unwrap();
        let ours = backend.compile_helpers(&routines(), &[]).unwrap().object;
        let [found, expected] = [Some(&ours[..]), None].map(|object| {
            let mut firmware = firmware(board, include_str!("helpers.c"), object, [4, 128]);
            firmware.run(&[vec![1, 2, 3, 4]], &Default::default()).unwrap().remove(0).outputs.remove(0)
        });
        let wrong =
            Vec::from_iter((0..32).filter(|operator| found[4 * operator..][..4] != expected[4 * operator..][..4]));
        assert!(wrong.is_empty(), "on {board}, the operators {wrong:?} differ");
    }
}

/// LLVM could turn a routine's arithmetic into a call of that routine, which is an error.
#[test]
fn no_routine_calls_itself_on_a_core_with_no_multiplier() {
    let target = Target::parse("rv32i", "triple = 'riscv32-unknown-none-elf'\ncpu = 'generic-rv32'\nabi = 'ilp32'");
    let helpers = Backend::new(&target.unwrap()).unwrap().compile_helpers(&routines(), &[]).unwrap();
    assert!(helpers.object.windows(8).any(|name| name == b"__mulsi3"));
}

#[test]
fn copies_equal_the_c_librarys() {
    let workspace = Workspace::new();
    workspace.write("main.c", include_str!("copies.c"));
    let mut compile = workspace.command("clang-22");
    succeeds(
        compile.args("-Wall -Wextra -Werror -fno-builtin main.c -I".split(' ')).arg(repository().join("libjit-src")),
    );
    succeeds(&mut workspace.command(workspace.path("a.out")));
}
