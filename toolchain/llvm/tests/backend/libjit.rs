//! Linking libjit. `tests/end_to_end/float_functions.rs` checks what its functions compute.

use tinsmith_loops::{Expr, Module, Type};

use crate::support::{add_constant, compile, module, run, to_bytes, to_words, try_compile};

/// Applies each function in turn to the data's first float.
fn calling(functions: &[&'static str]) -> Module {
    module(|_, b, data| {
        let apply = |x: Expr, &name: &&'static str| Expr::libjit(name, Type::F32, &[&x]);
        b.store(data.clone(), functions.iter().fold(data.load(Type::F32), apply));
    })
}

/// Reads a table, and calls functions that multiply, divide and loop.
pub fn with_calls() -> Module {
    module(|module, b, data| {
        let entry = add_constant(module, "table", &[1, 2, 3]).at(data.load(Type::I32)).load(Type::F32);
        let power = Expr::libjit("float_pow", Type::F32, &[&entry, &data.load(Type::F32)]);
        b.store(data, Expr::libjit("float_sqrt", Type::F32, &[&power]));
    })
}

#[test]
fn calls_share_a_function_whose_helpers_are_inlined() {
    let module = calling(&["float_sqrt", "float_floor", "float_sqrt"]);
    let [argument, result] = [90_f32, 3.0].map(|x| x.to_bits().cast_signed());
    assert_eq!(to_words(&run(&module, &to_bytes(&[argument]))), [result]);
    let ir = compile("rv32imc", &module).llvm_ir.unwrap();
    assert_eq!(ir.matches("define internal").count(), 2, "{ir}");
}

#[test]
fn misuse_is_an_error() {
    for name in ["sort", "float_sort", "float_pow"] {
        let message = try_compile("cortex-m3", &calling(&[name])).unwrap_err().to_string();
        assert!(message.contains(&format!("libjit has no function `{name}` of this type")), "{message}");
    }
}
