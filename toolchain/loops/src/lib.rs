//! The loop IR: functions of loops, loads, stores and scalar or vector expressions, with intrinsics and assembly.
//!
//! It knows no tensor and no operator. Addresses are pointers plus byte offsets, and code is meant as written:
//! tiling, unrolling and vectorising have already been done. Internal to Tinsmith: its API may change in any release.

mod builder;
mod expr;
mod float;
mod listing;
mod module;
mod operators;
mod print;
mod rewrite;
mod scope;
mod types;

pub use builder::Builder;
pub use expr::{BinaryOp, CastOp, CompareOp, Expr, ExprKind, Var};
pub use listing::{Lines, Listing};
pub use module::{Assembly, Callee, Constant, ConstantId, Function, FunctionId, Module, Operand, Stmt};
pub use rewrite::Part;
pub use scope::{Encoding, Scope, Tensor};
pub use types::{Scalar, Type};
