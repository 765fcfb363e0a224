//! The tile of a depthwise convolution: a strip of neighbouring outputs, which share their weights and most inputs.

use std::collections::BTreeMap;

use tinsmith_loops::{Builder, Expr, Var};

use crate::isa::{Input, Machine, Products};

/// Where a strip's inputs lie within one segment, which is a row of the window or a single tap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    /// For each tap, then each output: the bytes from the segment's address, or `None` in the padding.
    pub offsets: Vec<Vec<Option<isize>>>,
}

impl Strip {
    pub fn new(taps: usize, outputs: usize, offset: impl Fn(usize, usize) -> Option<isize>) -> Self {
        Self { offsets: (0..taps).map(|tap| (0..outputs).map(|output| offset(tap, output)).collect()).collect() }
    }

    pub fn outputs(&self) -> usize {
        self.offsets[0].len()
    }

    /// Adds one segment's products to the sums. Its weights are one vector for each tap, from `weights` on.
    pub fn accumulate(
        &self,
        machine: &Machine,
        b: &mut Builder,
        sums: &[Var],
        segment: &Expr,
        weights: &Expr,
        padding: i32,
    ) {
        let taps = self.offsets.len();
        let taps_at_once = taps.div_ceil(taps.div_ceil(machine.profile.depthwise.weights));
        for (chunk, offsets) in self.offsets.chunks(taps_at_once).enumerate() {
            let mut uses: BTreeMap<Option<isize>, Vec<(usize, usize)>> = BTreeMap::new();
            for (weight, offsets) in offsets.iter().enumerate() {
                offsets
                    .iter()
                    .enumerate()
                    .for_each(|(sum, &offset)| uses.entry(offset).or_default().push((sum, weight)));
            }
            let products = Products {
                sums,
                weights: weights.at(chunk * taps_at_once * sums[0].ty.lanes),
                weight_count: offsets.len(),
                inputs: segment.clone(),
                each: uses.into_iter().map(|(offset, uses)| Input { offset, uses }).collect(),
                padding: padding as i8,
            };
            machine.isa.products(b, &products);
        }
    }
}
