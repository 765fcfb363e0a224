//! The meaning of each operator: a plain interpreter, and what is built on it: the constant folder, the count of a
//! run's multiply-accumulates, and the search for valid inputs.
//!
//! Integer results equal those of TFLite Micro's reference kernels. Where C++ leaves an overflow undefined, they are
//! what two's complement gives: accumulators wrap in 32 bits, and so does the addition of a zero point.
//!
//! It knows no file format and no target, and makes no attempt to be fast. Internal to Tinsmith: its API may change in
//! any release.

mod domain;
mod elementwise;
pub mod fixed;
mod fold;
mod formula;
mod index;
mod interpreter;
mod linear;
mod macs;
mod movement;
mod reduce;
mod scalar;
pub mod scales;
mod softmax;

pub use domain::{Demand, input_domains};
pub use elementwise::add_element;
pub use fold::{FOLDER, MAX_FOLDING_COST, MAX_INVENTED_BYTES, expanded, fold_constants, folding_cost};
pub use interpreter::{Error, Interpreter, MAX_ITERATIONS, evaluate};
pub use macs::{Macs, NodeMacs, iterations, likely_runs};
pub use softmax::softmax_exp;
