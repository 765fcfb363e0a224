//! Any function from one byte to another, as a table.

use tinsmith_graph::{Tensor, TensorType};
use tinsmith_loops::{Builder, Expr, Type};

use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

pub struct Lookup {
    rows: usize,
    row_len: usize,
    table: Tensor,
}

impl Lookup {
    pub fn new(input: &TensorType, table: Tensor) -> Self {
        let rows = super::rows_of(&input.shape);
        Self { rows, row_len: input.element_count() / rows, table }
    }
}

impl Kernel for Lookup {
    fn kind(&self) -> &'static str {
        "lookup"
    }

    fn footprint(&self) -> Footprint {
        let reads = Reads::lockstep(self.rows, self.row_len);
        Footprint { images: 1, rows: self.rows, inputs: vec![reads], output: Writes::rows(self.row_len) }
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, (5 * self.rows * self.row_len) as f64)]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        self.table.data.to_vec()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (input, output) = (frame.inputs[0], frame.output);
        let unroll = (1..=frame.machine.unroll(4)).rev().find(|count| self.row_len.is_multiple_of(*count)).unwrap_or(1);
        b.repeat(&frame.row_count * (self.row_len / unroll), |b| {
            let index = |at: usize| input.at(at).load(Type::I8).unsigned_to(Type::I32);
            let results: Vec<Expr> =
                (0..unroll).map(|at| b.bind("entry", frame.constants.at(index(at)).load(Type::I8))).collect();
            for (at, result) in results.into_iter().enumerate() {
                b.store(output.at(at), result);
            }
            b.advance(input, unroll);
            b.advance(output, unroll);
        });
    }
}
