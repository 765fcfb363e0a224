//! Limits on the total work that building a model's graph may take. Calls, shared tables and broadcasts would let a
//! small file demand any amount.

use std::cell::Cell;

/// The most operators in a model, each counted once for every call of its function or subgraph.
pub const MAX_OPERATORS: usize = 1 << 18;

/// The most nodes, operands, results and formula steps that those operators may become, in total.
pub const MAX_GRAPH_PARTS: usize = 1 << 23;

/// The most bytes copied and operations done to make a model's constants.
pub const MAX_CONSTANT_STEPS: usize = 1 << 28;

/// The most bytes read from a file, each counted every time that it is read.
pub const MAX_READ_BYTES: usize = 1 << 30;

/// The most points in a Fourier transform.
pub const MAX_TRANSFORM_LEN: usize = 1 << 20;

/// The quantities that are summed over a whole import, each against its limit.
#[derive(Clone, Copy)]
pub enum Total {
    Operators,
    GraphParts,
    ConstantSteps,
    ReadBytes,
}

#[derive(Default)]
pub struct Totals([Cell<usize>; 4]);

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
