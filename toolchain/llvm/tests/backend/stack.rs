//! The bound on the stack.

use tinsmith_loops::{Builder, Callee, Module, Operand, Type};

use crate::support::{add_function, assembly, compile, module, run_program};

/// `run` calls `shallow` and `middle`, and `middle` calls `deep`. Each fills a frame of its own.
fn tree() -> Module {
    module(|module, b, _| {
        let mut function = |name, words: usize, callee: Option<Callee>| {
            let mut b = Builder::default();
            let space = b.reserve("space", Type::I32, words);
            b.count("i", words, |b, i| b.store(space.at(i * 4), 0.into()));
            callee.into_iter().for_each(|callee| b.call(callee, Vec::new()));
            b.assembly(assembly(&[], vec![Operand::In("r".into(), space)], &["memory"]));
            Callee::Function(add_function(module, name, b.finish(None)))
        };
        let deep = function("deep", 100, None);
        b.call(function("shallow", 150, None), Vec::new());
        b.call(function("middle", 100, Some(deep)), Vec::new());
    })
}

#[test]
fn it_follows_the_deepest_path() {
    let large = "triple = 'aarch64-none-elf'\ncpu = 'generic'\ncode-model = 'large'";
    for target in ["cortex-m0plus", "cortex-m4f", "rv32imc", "cortex-a53", "esp32", large] {
        let bound = compile(target, &tree()).stack_bytes;
        assert!((800..1000).contains(&bound), "{target}: {bound}");
    }
}

#[test]
fn it_allows_for_helpers_only_where_they_are_called() {
    let divide = module(|_, b, data| b.store(data.clone(), data.load(Type::I64) / data.at(8).load(Type::I64)));
    assert_eq!(compile("cortex-a53", &divide).stack_bytes, 0);
    assert!(compile("cortex-m0plus", &divide).stack_bytes > 108);
}

#[test]
fn it_covers_the_register_windows_of_xtensa() {
    let compiled = compile(
        "esp32",
        &module(|_, b, data| {
            let space = b.reserve("space", Type::I32, 100);
            b.assembly(assembly(&[], vec![Operand::In("r".into(), space), Operand::In("r".into(), data)], &["memory"]));
        }),
    );
    // Four registers are spilled below the frame, and eight at its top.
    assert!(compiled.asm.unwrap().contains("entry\ta1, 432"));
    assert_eq!(compiled.stack_bytes, 432 + 16);
}

#[test]
fn it_covers_spilled_vector_registers_of_1024_bits() {
    let module = module(|module, b, data| {
        let mut nothing = Builder::default();
        nothing.assembly(assembly(&[], Vec::new(), &["memory"]));
        let lanes = b.bind("lanes", data.load(Type::I32.with_lanes(4)));
        b.call(Callee::Function(add_function(module, "nothing", nothing.finish(None))), Vec::new());
        b.store(data, &lanes * &lanes);
    });
    let compiled = compile("rv32gcv", &module);
    assert!(compiled.asm.unwrap().contains("vlenb"));
    // The scalars take 32 bytes and the vector register 128, which alignment may double.
    assert!((160..320).contains(&compiled.stack_bytes), "{}", compiled.stack_bytes);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn it_covers_what_a_run_really_uses() {
    const PROGRAM: &str = r#"
        #include <stdio.h>
        int m_run(void *);
        int main(void) {
            volatile unsigned char *top;
            __asm__ volatile("mov %%rsp, %0" : "=r"(top));
            int used = 4000;
            for (int at = 1; at <= used; at++) top[-at] = 0xa5;
            m_run(0);
            while (top[-used] == 0xa5) used--;
            printf("%d", used);
        }"#;
    let compiled = compile("host", &tree());
    let used: usize = String::from_utf8(run_program(PROGRAM, &compiled.object, &[])).unwrap().parse().unwrap();
    assert!((used..used + 32).contains(&compiled.stack_bytes), "{used} used, {} allowed", compiled.stack_bytes);
}
