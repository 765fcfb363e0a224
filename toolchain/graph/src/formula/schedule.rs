//! Loop schedules that a formula's author chooses. A schedule changes the order of the work, but never a result.

use super::{Formula, Step};
use crate::limits::MAX_COPIED_STEPS;
use crate::verify::{Check, ensure};

/// A formula with its loops. No pass looks inside one, so it is compiled as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scheduled {
    pub formula: Formula,
    /// The loop nest, outermost first. The first loop on an axis covers the whole axis, each later one covers one
    /// iteration of the one before, and the last has a step of 1.
    pub loops: Vec<Loop>,
    /// The unroll factor of each innermost reduction.
    pub reduction_unroll: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub axis: usize,
    /// The number of positions that one iteration covers. The last iteration covers the remainder.
    pub step: usize,
    pub kind: LoopKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    Serial,
    /// The loop is fully unrolled.
    Unrolled,
    /// The iterations are the lanes of vectors. It must be the innermost loop.
    Vector,
    /// The iterations may run on different cores. It must be the outermost loop, and each iteration writes one
    /// contiguous range of bytes.
    Parallel,
}

impl LoopKind {
    pub const ALL: [Self; 4] = [Self::Serial, Self::Unrolled, Self::Vector, Self::Parallel];

    pub fn name(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::Unrolled => "unrolled",
            Self::Vector => "vector",
            Self::Parallel => "parallel",
        }
    }
}

impl Scheduled {
    /// Checks that the loop nest is valid for a result of this shape.
    pub(super) fn check(&self, shape: &[usize]) -> Check {
        ensure!(self.reduction_unroll > 0, "a reduction cannot be unrolled 0 times");
        let mut extents = shape.to_vec();
        let mut copies = self.reduction_copies();
        for (depth, &Loop { axis, step, kind }) in self.loops.iter().enumerate() {
            ensure!(axis < shape.len(), "there is no axis {axis} to loop over");
            ensure!(step > 0, "a loop cannot have a step of 0");
            let extent = extents[axis];
            extents[axis] = step.min(extent);
            let is_last = depth + 1 == self.loops.len();
            ensure!(kind != LoopKind::Vector || is_last, "only the innermost loop can be vectorised");
            if kind == LoopKind::Parallel {
                ensure!(depth == 0, "only the outermost loop can be parallel");
                ensure!(shape[..axis].iter().all(|&len| len == 1), "a parallel loop must run over the first long axis");
                ensure!(
                    extent.is_multiple_of(step),
                    "parallel iterations must be equal, but {step} does not divide {extent}"
                );
            }
            // An enclosing loop's last iteration may be short, and then this loop needs a copy for the remainder.
            let is_even = [shape[axis], extent].iter().all(|len| len.is_multiple_of(extents[axis].max(1)));
            let iterations = if matches!(kind, LoopKind::Unrolled | LoopKind::Vector) { extent / step } else { 1 };
            copies = copies.saturating_mul(iterations.max(1) + usize::from(!is_even));
        }
        if let Some(axis) = extents.iter().position(|&extent| extent > 1) {
            return Err(format!("no loop takes axis {axis} a position at a time"));
        }
        let steps = self.formula.steps.len();
        ensure!(
            steps.saturating_mul(copies) <= MAX_COPIED_STEPS,
            "the schedule makes {copies} copies of {steps} steps, over the limit of {MAX_COPIED_STEPS} in all; split a \
             long loop, and unroll or vectorise its inner part"
        );
        Ok(())
    }

    fn reduction_copies(&self) -> usize {
        let copies = |step: &Step| match *step {
            Step::Loop { count, .. } => count.min(self.reduction_unroll.saturating_add(count % self.reduction_unroll)),
            Step::Compute(..) | Step::Carry { .. } => 1,
        };
        self.formula.steps.iter().map(copies).max().unwrap_or(1)
    }
}
