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

/// An amount of each term of the cost model.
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
            _ if core.architecture == Architecture::Xtensa => UNFITTED,
            (Pipeline::CortexM0plus, false) => [1.01, 0.79, 39.25, 0.0, 0.0, 12.92, 2.22, 2.11],
            (Pipeline::CortexM3, false) => [0.96, 0.56, 15.43, 0.0, 0.0, 0.0, 1.96, 1.81],
            (Pipeline::CortexM4, false) => [1.06, 0.0, 5.74, 0.0, 5.1, 46.26, 1.28, 0.95],
            (Pipeline::CortexM55, true) => [1.05, 0.0, 10.42, 0.0, 0.0, 25.12, 0.87, 0.55],
            (Pipeline::Cv32e40p, false) => [1.04, 0.27, 12.74, 0.0, 0.0, 27.22, 1.35, 1.58],
            (Pipeline::Cv32e40p, true) => [0.98, 0.0, 31.03, 0.0, 0.0, 0.0, 1.11, 0.84],
            _ => UNFITTED,
        })
    }

    pub fn cycles(self, work: Work) -> f64 {
        self.0.iter().zip(work.0).map(|(weight, amount)| weight * amount).sum()
    }
}

/// For the other cores. On those that are emulated, these pick as well as fitted weights do, whose smaller scale would
/// not suit the other kernels' estimates.
const UNFITTED: [f64; Work::TERMS] = [1.0, 1.0, 10.0, 0.0, 12.0, 12.0, 1.0, 1.0];
