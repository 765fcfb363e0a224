//! Chooses the fastest way to divide a layer, for each call size. A small call may be fastest undivided.

use std::rc::Rc;

use tinsmith_loops::Builder;

use super::unordered;
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

/// Alternative kernels for one layer. A variant's `method` encodes both the chosen kernel and that kernel's own method.
pub struct Fastest(pub Vec<Rc<dyn Kernel>>);

impl Fastest {
    fn chosen(&self, variant: Variant) -> (&dyn Kernel, Variant) {
        let count = self.0.len();
        (&*self.0[variant.method % count], Variant { method: variant.method / count, ..variant })
    }
}

impl Kernel for Fastest {
    fn kind(&self) -> &'static str {
        self.0[0].kind()
    }

    fn footprint(&self) -> Footprint {
        unordered(self.0[0].footprint())
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let offers = self.0.iter().map(|kernel| kernel.variants(machine, step_rows)).enumerate();
        let (choice, own) = offers.min_by(|a, b| a.1[0].cycles.total_cmp(&b.1[0].cycles)).expect("one at least");
        own.into_iter().map(|variant| Variant { method: variant.method * self.0.len() + choice, ..variant }).collect()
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
