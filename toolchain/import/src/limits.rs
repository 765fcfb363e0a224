//! Limits on the work that importing a file may take. Calls, shared tables and broadcasts would let a small file demand
//! any amount.
//!
//! The limits on a single tensor or node are the [graph's](tinsmith_graph::limits).

use std::cell::Cell;

/// The most operators in a model, each counted once for every call of its function or subgraph.
pub const MAX_OPERATORS: usize = 1 << 18;

/// The most nodes, operands, results and formula steps that those operators may become, in total.
pub const MAX_GRAPH_PARTS: usize = 1 << 23;

/// The most bytes copied and operations done to make a model's constants.
pub const MAX_CONSTANT_STEPS: usize = tinsmith_reference::MAX_FOLDING_COST;

/// The most bytes read from a file, each counted every time that it is read.
pub const MAX_READ_BYTES: usize = 1 << 30;

/// The most points in a Fourier transform.
pub const MAX_TRANSFORM_LEN: usize = 1 << 20;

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

/// The quantities that are summed over a whole import, each against its limit.
#[derive(Clone, Copy)]
pub(crate) enum Total {
    Operators,
    GraphParts,
    ConstantSteps,
    ReadBytes,
}

#[derive(Default)]
pub(crate) struct Totals([Cell<usize>; 4]);

impl Totals {
    /// Adds to a total. If that exceeds its limit, the error names the limit.
    pub fn add(&self, total: Total, amount: usize) -> Result<(), String> {
        let (subject, limit, unit) = match total {
            Total::Operators => ("the model is", MAX_OPERATORS, "operators, with its calls inlined"),
            Total::GraphParts => ("the model is", MAX_GRAPH_PARTS, "nodes, operands and steps of arithmetic"),
            Total::ConstantSteps => {
                ("the model's constants are", MAX_CONSTANT_STEPS, "bytes and operations to work them out")
            }
            Total::ReadBytes => ("the file is", MAX_READ_BYTES, "bytes, with each part counted for every use of it"),
        };
        let sum = &self.0[total as usize];
        sum.update(|sum| sum.saturating_add(amount));
        if sum.get() > limit { Err(format!("{subject} over the limit of {limit} {unit}")) } else { Ok(()) }
    }
}
