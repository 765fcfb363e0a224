//! The portable tile's loops over a window's rows, its columns and the input's channels.

use tinsmith_loops::{Builder, Expr, Var};

use super::PortableTile;
use crate::isa::{Job, Walk};

/// Roughly, the size of an instruction.
const INSTRUCTION_BYTES: usize = 4;
const MAX_UNROLL: usize = 16;
/// The bytes of weights that Helium's loads reach from one address.
const SHORT_REACH: usize = 512;

/// A distance in bytes within the input, then one within the weights.
pub(super) type Offsets = [usize; 2];

impl PortableTile {
    /// Adds a window's products to the sums, which are indexed by vector and then by pixel. The weights come with the
    /// distance from one depth position to the next.
    pub(super) fn walk_taps(self, b: &mut Builder, job: &Job, sums: &[Vec<Var>], (weights, pitch): (Expr, usize)) {
        let Walk { rows, columns, .. } = job.walk.expect("a direct traversal gives the taps");
        let depth = job.depth / (rows.size * columns.size);
        let step = [self.numbers.input.bytes(), pitch];
        let tap = [columns.stride, depth * step[1]];
        let row = [rows.stride, columns.size * tap[1]];
        let steps = |b: &mut Builder, at: [Expr; 2], offsets: &[Offsets]| self.steps(b, sums, at, job.pitch, offsets);
        let one_step = |b: &mut Builder, at| steps(b, at, &[[0; 2]]);

        let multiply = if self.fuses_floats && self.numbers.accumulator.is_float() { 1 } else { 2 };
        let inputs = if self.is_depthwise && self.pixels == 1 { self.vectors } else { self.pixels };
        let step_instructions = self.vectors + inputs + multiply * self.pixels * self.vectors;
        // Other scalar floats are calls, or are issued beside the loop's own instructions.
        let hides_loop = self.numbers.accumulator.is_float() && self.lanes == 1 && !self.groups_loads;
        let most = job.code_budget / INSTRUCTION_BYTES / step_instructions;
        let reach = if self.has_few_vectors() && !self.is_depthwise { SHORT_REACH / pitch } else { usize::MAX };
        let most = most.min(reach.max(MAX_UNROLL / 4)).clamp(1, if hides_loop { MAX_UNROLL / 4 } else { MAX_UNROLL });

        let any = [rows, columns].iter().fold(Expr::from(true), |any, taps| match taps.count.as_int() {
            Some(1..) => any,
            Some(_) => false.into(),
            None => any & Expr::from(0).less_than(&taps.count),
        });
        b.when(any, |b| {
            let starts = [job.inputs.clone(), weights];
            let first = |side: usize| starts[side].at(&rows.first * row[side]).at(&columns.first * tap[side]);
            let at_row = [0, 1].map(|side| b.variable("cursor", first(side)));
            if let Some(count) = columns.count.as_int().map(|count| count as usize)
                && count * depth <= most
            {
                let offset = |at: usize| [0, 1].map(|side| at / depth * tap[side] + at % depth * step[side]);
                let offsets = Vec::from_iter((0..count * depth).map(offset));
                return unrolled(b, at_row, &rows.count, row, most / offsets.len(), &|b, at| steps(b, at, &offsets));
            }
            b.repeat(&rows.count, |b| {
                let at = at_row.map(|start| b.variable("cursor", start));
                match (tap[0] == depth * step[0], columns.count.as_int()) {
                    (true, Some(_)) => unrolled(b, at, &(&columns.count * depth), step, most, &one_step),
                    _ => b.repeat(&columns.count, |b| {
                        unrolled(b, at, &depth.into(), step, most, &one_step);
                        b.advance(at[0], Expr::from(tap[0]) - depth * step[0]);
                    }),
                }
                advance(b, at_row, row);
            });
        });
    }
}

fn advance(b: &mut Builder, cursors: [Var; 2], by: Offsets) {
    (0..2).for_each(|side| b.advance(cursors[side], by[side]));
}

/// Runs the body `count` times, and moves the cursors on each time. If the count is a literal, the loop and its
/// remainder have up to `most` copies of the body between them.
fn unrolled(
    b: &mut Builder,
    cursors: [Var; 2],
    count: &Expr,
    by: Offsets,
    most: usize,
    body: &dyn Fn(&mut Builder, [Expr; 2]),
) {
    let copies = |b: &mut Builder, copies: usize| {
        (0..copies).for_each(|copy| body(b, [0, 1].map(|side| cursors[side].at(copy * by[side]))));
        advance(b, cursors, by.map(|bytes| copies * bytes));
    };
    let Some(count) = count.as_int().map(|count| count as usize) else { return b.repeat(count, |b| copies(b, 1)) };
    let factors = (1..=most.min(count)).filter(|factor| factor + count % factor <= most);
    let factor = factors.min_by_key(|factor| (count / factor, factor + count % factor)).unwrap_or(1);
    b.repeat(count / factor, |b| copies(b, factor));
    copies(b, count % factor);
}
