//! The loops over a formula's indices: those of its schedule, or else one for each axis, with adjacent axes merged
//! where possible.

use tinsmith_graph::formula::{Loop, LoopKind, Step, Term};
use tinsmith_loops::Expr;

use super::Evaluation;
use super::access::Counter;
use super::flow::Axes;
use crate::kernels::Frame;

/// A loop over one axis, or over several merged axes.
#[derive(Clone)]
pub struct AxisLoop {
    pub axes: Axes,
    /// The innermost of `axes`.
    pub axis: usize,
    /// The number of indices that one iteration covers.
    pub step: usize,
    pub kind: LoopKind,
}

/// Consecutive iterations of a loop that share their code.
pub struct Iterations {
    pub count: Expr,
    /// The unroll factor: how many bodies are emitted one after another in an iteration.
    pub repeats: usize,
    /// The number of the tile's copies that one body computes along this axis.
    pub copies: usize,
    /// The number of indices that one copy covers.
    pub extent: usize,
}

impl Iterations {
    pub fn looped(count: impl Into<Expr>, extent: usize) -> Self {
        Self { count: count.into(), repeats: 1, copies: 1, extent }
    }

    pub fn repeated(repeats: usize, extent: usize) -> Self {
        Self { repeats, ..Self::looped(repeats.min(1), extent) }
    }

    pub fn side_by_side(copies: usize, extent: usize) -> Self {
        Self { copies, ..Self::looped(copies.min(1), extent) }
    }
}

/// The indices of an axis that the inner loops have yet to cover.
#[derive(Clone)]
pub struct AxisRange {
    pub first: Expr,
    /// The number of indices or, for a parallel loop, of iterations.
    pub count: Expr,
}

/// The loops, outermost first, and the range of each axis in this call of the kernel.
pub fn axis_loops(kernel: &Evaluation, frame: &Frame) -> (Vec<AxisLoop>, Vec<AxisRange>) {
    let range = |(axis, &len): (usize, &usize)| match kernel.row_axis {
        Some(rows) if rows == axis => {
            AxisRange { first: &frame.first_row * (len / kernel.footprint.rows), count: frame.row_count.clone() }
        }
        _ => AxisRange { first: 0.into(), count: len.into() },
    };
    let mut ranges: Vec<AxisRange> = kernel.domain.iter().enumerate().map(range).collect();
    let axis_loop = |Loop { axis, step, kind }| AxisLoop { axes: 1 << axis, axis, step, kind };
    if let Some(loops) = &kernel.loops {
        return (loops.iter().copied().map(axis_loop).collect(), ranges);
    }

    let mut axis_loops: Vec<AxisLoop> = Vec::new();
    for (axis, &len) in kernel.domain.iter().enumerate().filter(|(_, len)| **len > 1) {
        let mut inner = axis_loop(Loop { axis, step: 1, kind: LoopKind::Serial });
        let merges = |outer: &mut AxisLoop| {
            ranges[outer.axis].first.as_int() == Some(0) && act_as_one(kernel, [outer.axis, axis])
        };
        if let Some(outer) = axis_loops.pop_if(merges) {
            inner.axes |= outer.axes;
            ranges[axis].count = &ranges[outer.axis].count * len;
        }
        axis_loops.push(inner);
    }
    (axis_loops, ranges)
}

fn act_as_one(kernel: &Evaluation, axes: [usize; 2]) -> bool {
    let is_needed = |(step, &is_live): (&Step, &bool)| {
        is_live && matches!(step, Step::Compute(_, Term::Index(at)) if axes.contains(at))
    };
    let ([outer, inner], len) = (axes.map(Counter::Axis), kernel.domain[axes[1]] as i64);
    !kernel.formula.steps.iter().zip(&kernel.is_live).any(is_needed)
        && kernel.accesses.walks.iter().all(|walk| walk.stride(outer) == walk.stride(inner) * len)
}
