//! A loop over vectors that needs no remainder.

use tinsmith_loops::{Builder, Expr, Var};

/// Covers `len` positions with vectors, of which the second may overlap the first. The positions in both are computed
/// twice, which is harmless unless a pass works in place.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub len: usize,
    /// This is at most `len`.
    pub lanes: usize,
}

impl Sweep {
    pub fn count(self) -> usize {
        self.len.div_ceil(self.lanes)
    }

    pub fn overlaps(self) -> bool {
        !self.len.is_multiple_of(self.lanes)
    }

    fn first_step(self) -> usize {
        self.len - (self.count() - 1) * self.lanes
    }

    /// The positions of each vector.
    pub fn vectors(self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let starts = [0].into_iter().chain((self.first_step()..self.len).step_by(self.lanes));
        starts.map(move |start| start..start + self.lanes)
    }

    /// Emits the loop. Each cursor comes with its bytes for one position, and ends `len` positions on.
    pub fn emit(self, b: &mut Builder, cursors: &[(Var, isize)], body: impl FnOnce(&mut Builder)) {
        let step = self.overlaps().then(|| b.variable("step", self.first_step()));
        b.repeat(self.count(), |b| {
            body(b);
            let positions = step.map_or(self.lanes.into(), Expr::from);
            cursors.iter().for_each(|&(cursor, bytes)| b.advance(cursor, &positions * bytes));
            step.into_iter().for_each(|step| b.assign(step, self.lanes));
        });
    }
}
