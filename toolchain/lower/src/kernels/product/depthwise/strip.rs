//! The tile of a depthwise convolution: a strip of neighbouring outputs, which share their weights and most inputs.

use std::collections::BTreeMap;
use std::ops::Range;

use tinsmith_loops::{Builder, Expr, Var};

use crate::isa::{DepthwiseInput, DepthwiseStep, Machine};

/// The most multiplies in a loop's body that still fit the instruction cache.
pub fn max_unrolled(machine: &Machine) -> usize {
    machine.cache_budget(80)
}

/// Where a strip's inputs lie within one segment, which is a row of the window or a single tap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    /// For each tap, then each output: the bytes from the segment's address, or `None` in the padding.
    offsets: Vec<Vec<Option<isize>>>,
}

impl Strip {
    pub fn new(taps: usize, outputs: usize, offset: impl Fn(usize, usize) -> Option<usize>) -> Self {
        let tap = |tap| (0..outputs).map(|output| offset(tap, output).map(usize::cast_signed)).collect();
        Self { offsets: (0..taps).map(tap).collect() }
    }

    pub fn taps(&self) -> usize {
        self.offsets.len()
    }

    pub fn outputs(&self) -> usize {
        self.offsets[0].len()
    }

    /// The distance between taps, if they need a loop: there are too many to unroll, and none is in the padding.
    fn loop_step(&self, machine: &Machine) -> Option<isize> {
        let loops =
            self.taps() * self.outputs() > max_unrolled(machine) && self.offsets.iter().flatten().all(Option::is_some);
        loops.then(|| Some(self.offsets[1][0]? - self.offsets[0][0]?))?
    }

    /// The number of multiplies in the code for one segment.
    pub fn code_size(&self, machine: &Machine) -> usize {
        if self.loop_step(machine).is_some() { max_unrolled(machine) } else { self.taps() * self.outputs() }
    }

    /// Adds one segment's products to the sums. Its weights are one vector for each tap, and `weights` moves past them.
    pub fn accumulate(
        &self,
        machine: &Machine,
        b: &mut Builder,
        sums: &[Var],
        segment: Expr,
        weights: Var,
        (padding, pairs_fit): (i8, bool),
    ) {
        let (taps, segment) = (self.taps(), b.variable("segment", segment));
        let run = |b: &mut Builder, taps: usize| {
            let at_once = taps.div_ceil(taps.div_ceil(machine.profile.depthwise.weights).max(1)).max(1);
            for first in (0..taps).step_by(at_once) {
                let (each, weight_count) = (self.inputs(first..taps.min(first + at_once)), at_once.min(taps - first));
                let step = DepthwiseStep {
                    sums,
                    weights: weights.get(),
                    weight_count,
                    inputs: segment.get(),
                    each,
                    padding,
                    pairs_fit,
                };
                machine.isa.depthwise_step(b, &step);
                b.advance(weights, weight_count * sums[0].ty.lanes);
            }
        };
        let Some(step) = self.loop_step(machine) else { return run(b, taps) };
        let pass =
            (max_unrolled(machine) / 2 / self.outputs()).next_multiple_of(machine.profile.depthwise.weights).min(taps);
        b.sweep(weights, pass * sums[0].ty.lanes, taps / pass, |b| {
            run(b, pass);
            b.advance(segment, step * pass.cast_signed());
        });
        run(b, taps % pass);
    }

    /// The distinct inputs of some taps.
    fn inputs(&self, taps: Range<usize>) -> Vec<DepthwiseInput> {
        let mut uses: BTreeMap<Option<isize>, Vec<(usize, usize)>> = BTreeMap::new();
        for (weight, offsets) in self.offsets[taps].iter().enumerate() {
            offsets.iter().enumerate().for_each(|(sum, &offset)| uses.entry(offset).or_default().push((sum, weight)));
        }
        uses.into_iter().map(|(offset, uses)| DepthwiseInput { offset, uses }).collect()
    }
}
