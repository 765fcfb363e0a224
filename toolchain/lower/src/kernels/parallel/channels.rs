//! Divides a layer among tasks by output channel, for layers whose rows do not divide evenly.

use std::rc::Rc;

use tinsmith_loops::Builder;

use super::fork::{Arguments, fork};
use super::{SHARE_ALIGN, divided, unordered};
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant};

pub struct ByChannels {
    /// The kernel for each task. Each reads the whole input, and writes its own channels of every output pixel.
    kernels: Vec<Rc<dyn Kernel>>,
    machine: Rc<Machine>,
    footprint: Footprint,
}

impl ByChannels {
    pub fn new(whole: &dyn Kernel, kernels: Vec<Rc<dyn Kernel>>, machine: Rc<Machine>) -> Self {
        Self { kernels, machine, footprint: unordered(whole.footprint()) }
    }

    /// For each method `m`, the variant that each task runs: its kernel's variant `m`, or its last if it has fewer.
    fn methods(&self, step_rows: usize) -> Vec<Vec<Variant>> {
        let ranked: Vec<_> = self.kernels.iter().map(|kernel| kernel.variants(&self.machine, step_rows)).collect();
        let ranks = 0..ranked.iter().map(Vec::len).max().unwrap_or(0);
        ranks.map(|rank| ranked.iter().map(|own| own[rank.min(own.len() - 1)]).collect()).collect()
    }

    fn shares(&self, whole: Variant) -> impl Iterator<Item = (&dyn Kernel, Variant)> {
        self.kernels.iter().map(Rc::as_ref).zip(self.methods(whole.step_rows).swap_remove(whole.method))
    }
}

fn padded_constants((kernel, share): (&dyn Kernel, Variant)) -> Vec<u8> {
    let mut bytes = kernel.constants(share);
    bytes.resize(bytes.len().next_multiple_of(SHARE_ALIGN), 0);
    bytes
}

impl Kernel for ByChannels {
    fn kind(&self) -> &'static str {
        self.kernels[0].kind()
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let whole = |(method, shares): (usize, Vec<Variant>)| Variant {
            method,
            scratch: shares.iter().map(|share| share.scratch.next_multiple_of(SHARE_ALIGN)).sum(),
            ..divided(&self.footprint, step_rows, shares.iter().map(|share| share.cycles).fold(0.0, f64::max))
        };
        self.methods(step_rows).into_iter().enumerate().map(whole).collect()
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        self.shares(variant).flat_map(padded_constants).collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let shares: Vec<_> = self.shares(frame.variant).collect();
        fork(b, frame, self.kind(), shares.len().into(), |b, library, mut next, index| {
            b.switch(index, shares.len(), |b, task| {
                let (kernel, share) = shares[task];
                next.clone().call(b, kernel, &self.machine, library, share);
                next = Arguments {
                    output: next.output.at(kernel.footprint().output.pixel_bytes),
                    scratch: next.scratch.at(share.scratch.next_multiple_of(SHARE_ALIGN)),
                    constants: next.constants.at(padded_constants(shares[task]).len()),
                    ..next.clone()
                };
            });
        });
    }
}
