//! Two kernels for one layer. Where the faster has no variant for a call's size, or RAM is short, the planner may run
//! the other.

use tinsmith_loops::Builder;

use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

/// A variant's `method` is twice its kernel's own, plus that kernel's index.
pub struct WithFallback(pub [Box<dyn Kernel>; 2]);

impl WithFallback {
    fn chosen(&self, variant: Variant) -> (&dyn Kernel, Variant) {
        (&*self.0[variant.method % 2], Variant { method: variant.method / 2, ..variant })
    }
}

impl Kernel for WithFallback {
    fn kind(&self) -> &'static str {
        self.0[0].kind()
    }

    fn footprint(&self) -> Footprint {
        self.0[0].footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let numbered = |index: usize| {
            let own = self.0[index].variants(machine, step_rows).into_iter();
            own.map(move |variant| Variant { method: 2 * variant.method + index, ..variant })
        };
        let mut all = Vec::from_iter((0..2).flat_map(numbered));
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
