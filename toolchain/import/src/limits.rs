//! How much a file may ask of its import. Calls, shared tables and broadcasts let a small one ask for any amount.
//!
//! The limits on a single tensor or node are the [graph's](tinsmith_graph::limits).

use std::cell::Cell;

/// Of a model's own operators, each counted for every call of its function or subgraph.
pub const MAX_OPERATORS: usize = 1 << 18;

/// Of the nodes, operands, results and formula steps that those operators become.
pub const MAX_GRAPH_PARTS: usize = 1 << 23;

/// Of the bytes copied and the operations done to make a model's constants.
pub const MAX_CONSTANT_STEPS: usize = tinsmith_reference::MAX_FOLDING_COST;

/// Of a file's bytes, each counted for every time that it is read.
pub const MAX_READ_BYTES: usize = 1 << 30;

/// Of the points of a Fourier transform.
pub const MAX_TRANSFORM_LEN: usize = 1 << 20;

/// Of ONNX's operators that take any number. They become one formula.
pub const MAX_VARIADIC_INPUTS: usize = 256;

/// Of ONNX's subgraphs and functions within each other. A function may call itself.
pub const MAX_ONNX_DEPTH: usize = 32;

/// Of StableHLO's calls and regions within each other.
pub const MAX_STABLEHLO_DEPTH: usize = 64;

/// Of a StableHLO region that becomes part of a formula, with its calls inlined.
pub const MAX_REGION_OPERATIONS: usize = 512;

/// Of brackets and regions within each other in StableHLO's text, which the parser follows by recursion.
pub const MAX_BRACKET_DEPTH: usize = 48;

/// What adds up over an import.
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
    /// The error names the limit that this passes.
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
