//! The cost model of the im2col traversal. Its cycles are a weighted sum of the work that a tiling does.
//!
//! `scripts/fit-costs` measures every tile on each emulated core, and prints the weights.

use std::array;
use std::ops::{Add, Mul};

use tinsmith_target::{Architecture, Core, Pipeline};

#[derive(Clone, Copy)]
pub enum Term {
    /// The cycles of the tile's steps, as it counts them itself.
    Steps,
    /// Those of its own preparations.
    Preparation,
    /// The number of scalars or vectors that are requantized.
    Vectors,
    /// The number of sums in them.
    Sums,
    /// The number of times that the tile runs.
    Blocks,
    /// The number of times that inputs are fetched for it.
    Fetches,
    /// The cycles of gathering windows, and of filling bands, as those count them.
    Windows,
    Bands,
}

/// An amount of each [`Term`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Work(pub [f64; Self::TERMS]);

impl Work {
    pub const TERMS: usize = Term::Bands as usize + 1;

    pub(crate) fn of(term: Term, amount: f64) -> Self {
        Self(array::from_fn(|at| if at == term as usize { amount } else { 0.0 }))
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|at| self.0[at] + other.0[at]))
    }
}

impl Mul<usize> for Work {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self(self.0.map(|amount| amount * times as f64))
    }
}

/// The cycles for one unit of each [`Term`].
#[derive(Clone, Copy)]
pub struct Costs([f64; Work::TERMS]);

impl Costs {
    pub fn new(core: &Core, has_vectors: bool) -> Self {
        Self(match (core.pipeline, has_vectors) {
            _ if core.architecture == Architecture::X86_64 => UNFITTED,
            _ => UNFITTED,
        })
    }

    pub fn cycles(self, work: Work) -> f64 {
        self.0.iter().zip(work.0).map(|(weight, amount)| weight * amount).sum()
    }
}

/// For a core that has no cycle model.
const UNFITTED: [f64; Work::TERMS] = [1.0, 1.0, 10.0, 0.0, 12.0, 12.0, 1.0, 1.0];
