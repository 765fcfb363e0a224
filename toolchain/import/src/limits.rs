//! Limits on what a file may ask of an import.
//!
//! The limits on a single tensor or node are the [graph's](tinsmith_graph::limits).

pub use tinsmith_compose::limits::{
    MAX_CONSTANT_STEPS, MAX_GRAPH_PARTS, MAX_OPERATORS, MAX_READ_BYTES, MAX_TRANSFORM_LEN,
};
pub(crate) use tinsmith_compose::limits::{Total, Totals};

/// The most inputs of a variadic ONNX operator. They all go into one formula.
pub const MAX_VARIADIC_INPUTS: usize = 256;

/// The deepest nesting of ONNX's subgraphs and functions. It also stops a function that calls itself.
pub const MAX_ONNX_DEPTH: usize = 32;

/// The deepest nesting of StableHLO's calls and regions.
pub const MAX_STABLEHLO_DEPTH: usize = 64;

/// The most operations in a StableHLO region that becomes part of a formula, with its calls inlined.
pub const MAX_REGION_OPERATIONS: usize = 512;

/// The deepest nesting of brackets and regions in StableHLO's text, which the parser follows by recursion.
pub const MAX_BRACKET_DEPTH: usize = 48;
