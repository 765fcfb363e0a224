//! The function that checks every byte of a file of external weights.

use tinsmith_loops::{Builder, Constant, ConstantId, Expr, FunctionId, Module, Type};

use super::{HEADER_BYTES, WRONG_WEIGHTS};

/// A module that exports `int NAME_check_weights(const void *weights, uint32_t size)`. That returns 0 only for this
/// file, at an address with this alignment.
pub fn weights_checker(name: &str, file: &[u8], align: usize) -> Module {
    let mut b = Builder::default();
    let (weights, size) = (b.parameter("weights", Type::POINTER).get(), b.parameter("size", Type::I32).get());
    let arguments = [&weights, &size, &file.len().into(), &align.into(), &ConstantId(0).into()];
    let are_intact = Expr::libjit("weights_are_intact", Type::I32, &arguments);
    let function = b.finish(Some(are_intact.equals(0).select(WRONG_WEIGHTS, 0)));
    Module {
        name: name.to_owned(),
        functions: vec![("check_weights".to_owned(), function)],
        constants: vec![Constant {
            name: "expected_header".to_owned(),
            align: 1,
            bytes: file[..HEADER_BYTES].to_vec(),
        }],
        weights: Vec::new(),
        exports: vec![FunctionId(0)],
    }
}
