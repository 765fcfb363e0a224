//! A layer on wide elements has a large panel. Where RAM is short, the planner may run it directly instead.

use tinsmith_loops::Builder;

use super::direct::Direct;
use super::im2col::Im2col;
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

/// A variant's `method` is twice the kernel's own, plus 1 if the kernel is `direct`.
pub struct WithFallback {
    pub im2col: Im2col,
    pub direct: Direct,
}

impl WithFallback {
    fn chosen(&self, variant: Variant) -> (&dyn Kernel, Variant) {
        let kernels: [&dyn Kernel; 2] = [&self.im2col, &self.direct];
        (kernels[variant.method % 2], Variant { method: variant.method / 2, ..variant })
    }
}

impl Kernel for WithFallback {
    fn kind(&self) -> &'static str {
        self.im2col.kind()
    }

    fn footprint(&self) -> Footprint {
        self.im2col.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let numbered = |kernel: &dyn Kernel, number: usize| {
            let own = kernel.variants(machine, step_rows).into_iter();
            own.map(move |variant| Variant { method: 2 * variant.method + number, ..variant })
        };
        let mut all = Vec::from_iter(numbered(&self.im2col, 0).chain(numbered(&self.direct, 1)));
        all.dedup_by(|slower, kept| slower.scratch >= kept.scratch);
        all
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        let (kernel, variant) = self.chosen(variant);
        kernel.constants(variant)
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (kernel, variant) = self.chosen(frame.variant);
        frame.variant = variant;
        kernel.emit(b, frame);
    }
}
