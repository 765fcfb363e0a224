//! Asks the program for the rows of an input, so that the input need never exist whole.

use tinsmith_graph::{Fault, TensorType};
use tinsmith_loops::{Builder, Callee, Expr, Type};
use tinsmith_target::{input_rows, reader_symbol};

use super::{Frame, Kernel, Variant};
use crate::footprint::{Footprint, Writes};
use crate::isa::Machine;

/// Under a bound on the steps, the program's function is allowed these cycles for each byte, which a plain loop takes.
const CYCLES_PER_BYTE: u64 = 12;
/// It is then asked for so few rows at once that they take at most this fraction of a step, less these cycles. So a
/// greater bound is never harder to meet.
const STEP_FRACTION: u64 = 4;
const RESERVED_CYCLES: u64 = 2000;

pub struct Feed {
    input: usize,
    rows: usize,
    row_bytes: usize,
    /// The most rows to ask for in one call of the program's function.
    most_rows: usize,
}

impl Feed {
    pub fn new(input: usize, ty: &TensorType, max_step: Option<u64>) -> Self {
        let rows = input_rows(&ty.shape);
        let row_bytes = ty.bytes() / rows;
        let fitting = max_step.map_or(u64::MAX, |cycles| {
            cycles.saturating_sub(RESERVED_CYCLES) / STEP_FRACTION / CYCLES_PER_BYTE / row_bytes as u64
        });
        Self { input, rows, row_bytes, most_rows: fitting.clamp(1, rows as u64) as usize }
    }

    /// The cycles that a step allows for one call of the program's function.
    pub fn allowance(&self) -> u64 {
        CYCLES_PER_BYTE * (self.most_rows * self.row_bytes) as u64
    }

    /// Whether the run goes on, given the address of its status.
    pub fn has_not_failed(status: &Expr) -> Expr {
        status.load(Type::I32).differs_from(Fault::ExternalFailed.status())
    }

    fn read(&self, b: &mut Builder, frame: &Frame, first: Expr, count: Expr) {
        let (context, symbol) = (frame.context(), reader_symbol(&frame.library.module().name, self.input));
        let arguments = vec![context.user.clone(), frame.output.get(), first, count];
        let result = b.call_for("result", Type::I32, Callee::External(symbol), arguments);
        // This replaces any earlier fault, since only this one ends the run.
        b.when(result.differs_from(0), |b| b.store(context.status.clone(), Fault::ExternalFailed.status().into()));
    }
}

impl Kernel for Feed {
    fn kind(&self) -> &'static str {
        "feed"
    }

    fn footprint(&self) -> Footprint {
        Footprint { images: 1, rows: self.rows, inputs: Vec::new(), output: Writes::rows(self.row_bytes) }
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, 4.0 * (self.rows * self.row_bytes / machine.profile.word_bytes) as f64)]
    }

    fn needs_context(&self) -> bool {
        true
    }

    fn has_effect(&self) -> bool {
        false
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        if frame.variant.step_rows <= self.most_rows {
            return self.read(b, frame, frame.first_row.clone(), frame.row_count.clone());
        }
        let (first, end) = (b.variable("first", &frame.first_row), b.bind("end", &frame.first_row + &frame.row_count));
        b.do_while_at_most(frame.variant.step_rows.div_ceil(self.most_rows), |b| {
            self.read(b, frame, first.get(), (&end - first).min(self.most_rows));
            b.advance(first, self.most_rows);
            b.advance(frame.output, self.most_rows * self.row_bytes);
            first.get().less_than(&end) & Self::has_not_failed(&frame.context().status)
        });
    }
}
