//! How the graph's elements and its float arithmetic are written in loop IR.

use tinsmith_graph::Element::{self, F32};
use tinsmith_graph::formula::BinaryOp;
use tinsmith_loops::{Expr, Type};

/// The type that an element has in memory. A 16-bit float is held as its bits.
pub fn stored_type(element: Element) -> Type {
    match element.bytes() {
        _ if element == F32 => Type::F32,
        1 => Type::I8,
        2 => Type::I16,
        4 => Type::I32,
        _ => Type::I64,
    }
}

pub fn float_binary(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => Expr::libjit("float_remainder", Type::F32, &[a, b]),
        BinaryOp::Pow => Expr::libjit("float_pow", Type::F32, &[a, b]),
        BinaryOp::Min => b.less_than(a).select(b, a),
        BinaryOp::Max => a.less_than(b).select(b, a),
        BinaryOp::Equal => a.equals(b),
        BinaryOp::Less => a.less_than(b),
        BinaryOp::AtMost => a.at_most(b),
        _ => unreachable!("the verifier keeps {} to integers", op.name()),
    }
}
