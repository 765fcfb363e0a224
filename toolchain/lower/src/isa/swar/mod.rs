//! Two products in each 32-bit multiply, for cores with no SIMD. This is known as SWAR: SIMD within a register.
//!
//! One factor is `a + (b << 16)`, so the product holds two, one in each half. A *group* of such products is summed while
//! each half stays within an int16, which holds for any inputs if the magnitudes of the group's weights sum to at most
//! 255. The group is then added to a [`SplitSum`]. Weights that would break that bound are [corrected](corrections) for.

mod channel_quads;
mod corrections;
mod pixel_pairs;
mod portable;

use tinsmith_loops::{Builder, Expr, Type, Var};

use self::channel_quads::ChannelQuads;
use self::corrections::Corrections;
use self::pixel_pairs::PixelPairs;
pub use self::portable::PortableLoops;
use super::{Job, Tile};
use crate::filter::{Filter, Numbers};

/// Added to a group's sum, it makes the low half positive, so that nothing is borrowed from the high half.
pub const HALF_RANGE: i32 = 0x8000;
/// It masks bytes 1 and 3 of a word, once that has been shifted right by 8.
pub const ODD_BYTES: i32 = 0x00FF_00FF;
/// The number of products in a group of [`PixelPairs`].
pub const PAIR_GROUP: usize = 4;
/// Those in a group of [`ChannelQuads`]. The smaller the weights, the longer a group can be.
const QUAD_GROUPS: [usize; 4] = [4, 8, 16, 32];

/// Two sums, to which a group is added by `both += group` and `high += (group + HALF_RANGE) >> 16`. They start as
/// `low + (high << 16)` and `high`.
#[derive(Clone, Copy)]
pub struct SplitSum {
    pub both: Var,
    pub high: Var,
}

impl SplitSum {
    pub fn declare(b: &mut Builder) -> Self {
        Self { both: b.declare("both", Type::I32), high: b.declare("high", Type::I32) }
    }

    fn halves(self) -> [Expr; 2] {
        [self.both - (self.high.get() << 16), self.high.get()]
    }
}

/// An instruction set's loops over the whole depth. Each starts from the block's biases, and moves [`Job::constants`]
/// past what it reads.
pub trait Loops {
    /// The numbers of pixels that a tile of pairs can have.
    fn pair_pixels(&self) -> &'static [usize];

    /// Roughly, the cycles for one group of this many pairs and two channels.
    fn pair_cycles(&self, pairs: usize) -> f64;

    /// Gives the sums by pair and then by channel. The scratch has a word for each pair at each depth position, and a
    /// group's weights lie channel by channel. If the blocks have [`Corrections`], it goes through those too.
    fn pixel_pairs(&self, b: &mut Builder, job: &Job, most_corrections: Option<usize>) -> Vec<[SplitSum; 2]>;

    /// The number of words of weights in a tile of quads.
    fn quads(&self) -> usize;

    /// The longest group of quads whose code fits in the cache beside an epilogue.
    fn longest_group(&self) -> usize {
        usize::MAX
    }

    /// Roughly, the cycles for a group of this length and this many words.
    fn quad_cycles(&self, group: usize, quads: usize) -> f64;

    /// Each word's sums are for its bytes 0 and 2, then for 1 and 3. See [`ChannelQuads`].
    fn channel_quads(&self, b: &mut Builder, job: &Job, group: usize) -> Vec<[SplitSum; 2]>;
}

/// The tiles that suit a filter's weights.
pub fn tiles(loops: &'static dyn Loops, filter: &Filter) -> Vec<Box<dyn Tile>> {
    let suits = filter.numbers == Numbers::INT8 && !filter.is_4_bit;
    let Some(rows) = suits.then(|| filter.int8_rows()).flatten() else { return Vec::new() };
    let mut tiles: Vec<Box<dyn Tile>> = Vec::new();
    if let Some(corrections) = Corrections::new(&rows, PAIR_GROUP) {
        tiles
            .extend(loops.pair_pixels().iter().map(|&pixels| Box::new(PixelPairs { loops, pixels, corrections }) as _));
    }
    let groups =
        QUAD_GROUPS.into_iter().filter(|&group| group <= loops.longest_group() && filter.depth().is_multiple_of(group));
    let quads = groups.filter_map(|group| Some(ChannelQuads { loops, corrections: Corrections::new(&rows, group)? }));
    tiles.extend(quads.map(|tile| Box::new(tile) as _));
    tiles
}
