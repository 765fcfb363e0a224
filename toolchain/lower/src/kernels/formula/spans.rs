//! The loops over a formula's indices: those of its schedule, or else one for each run of axes that can act as one.

use tinsmith_graph::formula::{Loop, LoopKind, Step, Term};
use tinsmith_loops::Expr;

use super::Evaluation;
use super::access::Counter;
use super::flow::Axes;
use crate::kernels::Frame;

/// A loop over one axis, or over several that act as one.
#[derive(Clone)]
pub struct Span {
    pub axes: Axes,
    /// The innermost of them.
    pub axis: usize,
    /// The positions in a turn.
    pub step: usize,
    pub kind: LoopKind,
}

/// Equal turns of a loop.
pub struct Run {
    pub turns: Expr,
    /// The bodies that are written one after another in a turn.
    pub repeats: usize,
    /// The copies that a body computes side by side.
    pub copies: usize,
    /// The positions in a copy.
    pub extent: usize,
}

impl Run {
    pub fn looped(turns: impl Into<Expr>, extent: usize) -> Self {
        Self { turns: turns.into(), repeats: 1, copies: 1, extent }
    }

    pub fn repeated(repeats: usize, extent: usize) -> Self {
        Self { repeats, ..Self::looped(repeats.min(1), extent) }
    }

    pub fn side_by_side(copies: usize, extent: usize) -> Self {
        Self { copies, ..Self::looped(copies.min(1), extent) }
    }
}

/// The positions on an axis that are left to the loops within.
#[derive(Clone)]
pub struct Range {
    pub first: Expr,
    /// For a parallel loop, of its turns.
    pub count: Expr,
}

/// The loops, outermost first, and the range of each axis in this call of the kernel.
pub fn spans(kernel: &Evaluation, frame: &Frame, is_live: &[bool]) -> (Vec<Span>, Vec<Range>) {
    let range = |(axis, &len): (usize, &usize)| match kernel.row_axis {
        Some(rows) if rows == axis => {
            Range { first: &frame.first_row * (len / kernel.footprint.rows), count: frame.row_count.clone() }
        }
        _ => Range { first: 0.into(), count: len.into() },
    };
    let mut ranges: Vec<Range> = kernel.domain.iter().enumerate().map(range).collect();
    let span = |Loop { axis, step, kind }| Span { axes: 1 << axis, axis, step, kind };
    if let Some(loops) = &kernel.loops {
        return (loops.iter().copied().map(span).collect(), ranges);
    }

    let mut spans: Vec<Span> = Vec::new();
    for (axis, &len) in kernel.domain.iter().enumerate().filter(|(_, len)| **len > 1) {
        let mut inner = span(Loop { axis, step: 1, kind: LoopKind::Serial });
        let merges = |outer: &mut Span| {
            ranges[outer.axis].first.as_int() == Some(0) && act_as_one(kernel, is_live, [outer.axis, axis])
        };
        if let Some(outer) = spans.pop_if(merges) {
            inner.axes |= outer.axes;
            ranges[axis].count = &ranges[outer.axis].count * len;
        }
        spans.push(inner);
    }
    (spans, ranges)
}

fn act_as_one(kernel: &Evaluation, is_live: &[bool], axes: [usize; 2]) -> bool {
    let is_needed = |(step, &is_live): (&Step, &bool)| {
        is_live && matches!(step, Step::Compute(_, Term::Index(at)) if axes.contains(at))
    };
    let ([outer, inner], len) = (axes.map(Counter::Axis), kernel.domain[axes[1]] as i64);
    !kernel.formula.steps.iter().zip(is_live).any(is_needed)
        && kernel.accesses.walks.iter().all(|walk| walk.stride(outer) == walk.stride(inner) * len)
}
