//! Gives each task some of a call's rows.

use std::rc::Rc;

use tinsmith_loops::Builder;

use super::fork::{Arguments, fork};
use super::{SHARE_ALIGN, divided, unordered};
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

pub struct ByRows {
    kernel: Rc<dyn Kernel>,
    machine: Rc<Machine>,
    footprint: Footprint,
    tasks: usize,
}

impl ByRows {
    /// Returns `None` if there is only one row, or if all the rows are reduced to one result.
    pub fn new(kernel: Rc<dyn Kernel>, machine: Rc<Machine>, tasks: usize) -> Option<Self> {
        let footprint = unordered(kernel.footprint());
        (footprint.rows > 1 && !footprint.output.at_end).then_some(Self { kernel, machine, footprint, tasks })
    }

    /// The variant that each task runs.
    fn share(&self, whole: Variant) -> Variant {
        let mut shares = self.kernel.variants(&self.machine, whole.step_rows.div_ceil(self.tasks));
        shares.swap_remove(whole.method)
    }
}

impl Kernel for ByRows {
    fn kind(&self) -> &'static str {
        self.kernel.kind()
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        // A kernel allows only the last call of an image to be short, so `step_rows` is rounded up to whole tasks.
        let (rows, task_rows) = (self.footprint.rows, step_rows.div_ceil(self.tasks));
        let step_rows = rows.min(task_rows * self.tasks);
        let longest_rows = rows / step_rows * task_rows + task_rows.min(rows % step_rows);
        let whole = |(method, share): (usize, Variant)| Variant {
            method,
            scratch: step_rows.div_ceil(task_rows) * share.scratch.next_multiple_of(SHARE_ALIGN),
            ..divided(&self.footprint, step_rows, share.cycles * longest_rows as f64 / rows as f64)
        };
        self.kernel.variants(machine, task_rows).into_iter().enumerate().map(whole).collect()
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        self.kernel.constants(self.share(variant))
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let share @ Variant { step_rows, scratch, .. } = self.share(frame.variant);
        let count = (&frame.row_count + (step_rows - 1)) / step_rows;
        fork(b, frame, self.kind(), count, |b, library, call, index| {
            let skipped = b.bind("skipped", &index * step_rows);
            let inputs = call.inputs.iter().zip(&self.footprint.inputs);
            let own = Arguments {
                inputs: inputs.map(|(at, reads)| at.at(&skipped * (reads.window.stride * reads.row_bytes))).collect(),
                output: call.output.at(&skipped * self.footprint.output.row_pitch()),
                scratch: call.scratch.at(index * scratch.next_multiple_of(SHARE_ALIGN)),
                constants: call.constants,
                first_row: call.first_row + &skipped,
                row_count: (call.row_count - skipped).min(step_rows),
            };
            own.inline(b, &*self.kernel, &self.machine, library, share);
        });
    }
}
