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
    Activation, Add, Aggregate, Axis, Cell, Clamp, Composite, Conv, External, Fault, Finish, Fourier, Gate, Lstm,
    Multiplier, Neighbours, Op, Pool, PoolKind, Recurrent, Reduce, ReduceKind, Rescale, Resize, Rounding, Slice,
    Softmax, Window,
};
pub use origin::{Branch, Location, ModelNode, Origin};
pub use types::{Element, Quantization, Tensor, TensorType};
pub use verify::{Error, verify};
