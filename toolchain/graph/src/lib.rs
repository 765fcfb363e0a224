//! The typed tensor graph: what a network computes, with every shape and multiplier fixed.
//!
//! It knows no file format, no target and no memory layout. Internal to Tinsmith: its API may change in any release.

mod builder;
pub mod formula;
mod graph;
mod inline;
pub mod limits;
mod macs;
mod op;
mod origin;
mod rules;
mod text;
mod types;
mod verify;

pub use builder::Builder;
pub use graph::{Graph, Node, Provenance, Region, State, StateId, Value, ValueId};
pub use op::{
    Add, Axis, Clamp, Conv, External, Fault, Finish, Multiplier, Op, Pool, PoolKind, Reduce, ReduceKind, Rescale,
    Rounding, Slice, Softmax, Window,
};
pub use origin::{Branch, Location, ModelNode, Origin};
pub use types::{Element, Quantization, Tensor, TensorType};
pub use verify::{Error, verify};
