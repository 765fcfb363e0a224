//! Any function from one byte to another, as a table.

use tinsmith_graph::{Tensor, TensorType};
use tinsmith_loops::{Builder, Expr, Type};

use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;
use crate::lanes::store_lanes;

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
        let (machine, input, output) = (frame.machine, frame.inputs[0], frame.output);
        let (rows, len) = match frame.row_count.as_int() {
            Some(rows) => (1.into(), rows as usize * self.row_len),
            None => (frame.row_count.clone(), self.row_len),
        };
        let lanes = if machine.profile.gathers && len > 2 { machine.profile.word_bytes } else { 1 };
        let straight = |b: &mut Builder, count: usize| {
            let entries = |at: usize| {
                let indices = input.at(at).load(Type::I8.with_lanes(lanes));
                match lanes {
                    1 => b.bind("entry", frame.constants.at(indices.unsigned_to(Type::I32)).load(Type::I8)),
                    _ => b.bind("entries", machine.isa.gather(&frame.constants, &indices, 1, false)),
                }
            };
            let results: Vec<Expr> = (0..count).step_by(lanes).map(entries).collect();
            for (at, result) in (0..count).step_by(lanes).zip(results) {
                store_lanes(machine, b, output.at(at), result, count - at);
            }
            b.advance(input, count);
            b.advance(output, count);
        };
        let pass = if lanes > 1 { lanes } else { machine.unroll(4) };
        b.repeat(rows, |b| {
            b.repeat(len / pass, |b| straight(b, pass));
            straight(b, len % pass);
        });
    }
}
