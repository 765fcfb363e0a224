//! Convolutions and matrix products: one description, and five ways to walk over it.
//!
//! | Traversal | For | Method |
//! |---|---|---|
//! | [`Im2col`] | The tuned tiles | Gathers a few pixels' windows into a panel or a band, or reads them in place, and runs a tile over the whole depth |
//! | [`Winograd`] | A 3x3 int8 layer with many pixels | Transforms patches and filters, and runs an int16 tile over each position |
//! | [`Depthwise`] | An int8 depthwise layer | Runs strips of neighbouring outputs, which share weights and inputs |
//! | [`Direct`] | The portable tiles | Has the tile walk over the taps, where the input lies |
//! | [`Accumulating`] | A dense layer at the end of a streamed stage | Has a portable tile walk over a few rows of the input in each call |
//!
//! All of them pack their constants through [`crate::filter::Block`], and end in [`crate::filter::Epilogue`].
//! Computed weights are packed by a kernel of their own, [`Packing`], whose result is the second input of [`Im2col`].

mod accumulating;
mod band;
mod depthwise;
mod direct;
mod fallback;
mod gather;
mod im2col;
mod packing;
mod panel;
mod side;
mod winograd;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use tinsmith_loops::{Builder, Expr, Var};

pub use self::accumulating::Accumulating;
use self::depthwise::Depthwise;
use self::direct::Direct;
use self::fallback::WithFallback;
use self::im2col::Im2col;
use self::packing::Packing;
pub use self::packing::WeightSource;
use self::side::SideCursor;
pub use self::side::WithSideConstants;
use self::winograd::Winograd;
use super::{Geometry, Kernel};
use crate::filter::{Block, Destination, Filter, Numbers, Section, Sums};
use crate::isa::{Machine, Tile, Traversal};
use crate::{Candidate, Forced};

/// With at least this depth multiplier, a depthwise layer's groups fill a dense tile well enough.
const DENSE_MULTIPLIER: usize = 8;
/// Beyond int8, a tuned tile is about twice as fast as the portable one, but does not skip the padding. It needs at
/// least this share of the taps to be in the image.
const MIN_SHARE_INSIDE: f64 = 2.0 / 3.0;
/// It also needs this many outputs in a group to share the cost of a gather, or else this many inputs to make it cheap.
const MIN_GROUP_OUTPUTS: usize = 4;
const MIN_GROUP_INPUTS: usize = 16;

/// On a scalar core, Winograd's method must save this many cycles for each byte of flash that it adds. A vector core
/// has fewer to save.
const WINOGRAD_CYCLES_PER_BYTE: f64 = 24.0;

/// A convolution. A matrix product is one with a 1x1 window over an image that is one pixel wide.
#[derive(Clone)]
pub struct Product {
    pub geometry: Geometry,
    pub filter: Filter,
}

/// Where a block of output channels has its packed constants, its results and its side constants.
#[derive(Clone, Copy)]
struct BlockCursors {
    constants: Var,
    output: Var,
    side: SideCursor,
}

impl Product {
    /// The kernel for constant weights. It may take some of the spare bytes of flash, to be faster.
    pub fn kernel(mut self, machine: &Machine, saves_ram: bool, spare_flash: &Cell<usize>) -> Rc<dyn Kernel> {
        let suits_strips = self.filter.numbers == Numbers::INT8 && !self.filter.epilogue.gives_accumulators();
        if let Some(multiplier) =
            self.filter.depth_multiplier().filter(|&multiplier| suits_strips && multiplier < DENSE_MULTIPLIER)
        {
            return Rc::new(Depthwise::new(machine, self, multiplier));
        }
        self.geometry.join_images();
        let tiles = machine.tiles(&self.filter);
        match tiles[0].traversal() {
            Traversal::Im2col if self.filter.numbers == Numbers::INT8 => self.int8_kernel(machine, tiles, spare_flash),
            Traversal::Im2col => {
                let direct = Direct::new(self.clone(), machine.portable_tiles(&self.filter));
                // A tuned tile needs a panel in RAM, and pads the weights in flash.
                if saves_ram
                    || machine.saves_flash()
                    || !self.suits_wide_tile()
                    || machine.tiles_outlast_a_step(&self.filter)
                {
                    return Rc::new(direct);
                }
                Rc::new(WithFallback([Box::new(Im2col::new(machine, self, tiles)), Box::new(direct)]))
            }
            Traversal::Direct | Traversal::DirectDepthwise => Rc::new(Direct::new(self, tiles)),
        }
    }

    fn int8_kernel(self, machine: &Machine, tiles: Vec<Box<dyn Tile>>, spare_flash: &Cell<usize>) -> Rc<dyn Kernel> {
        let winograd = Winograd::new(machine, &self, if machine.saves_flash() { 0 } else { spare_flash.get() });
        let (rows, im2col) = (self.geometry.output_height(), Im2col::new(machine, self, tiles));
        let pays = |winograd: &Winograd| {
            let saved = im2col.variants(machine, rows)[0].cycles - winograd.cycles(machine);
            let price = WINOGRAD_CYCLES_PER_BYTE * winograd.extra_flash as f64 / (machine.profile.lanes as f64).sqrt();
            machine.forced.map_or(saved > price, |forced| forced == Forced::Winograd)
        };
        let Some(winograd) = winograd.filter(pays) else { return Rc::new(im2col) };
        spare_flash.update(|spare| spare - winograd.extra_flash);
        Rc::new(WithFallback([Box::new(winograd), Box::new(im2col)]))
    }

    /// The candidates of a layer that takes the im2col traversal.
    pub fn candidates(mut self, machine: &Machine) -> Vec<Candidate> {
        self.geometry.join_images();
        let tiles = machine.tiles(&self.filter);
        Im2col::new(machine, self, tiles).estimates(machine)
    }

    /// Whether a layer that is not int8 is faster in a tuned tile. A depthwise or a narrow one leaves most of it idle.
    fn suits_wide_tile(&self) -> bool {
        let is_narrow = self.filter.group_outputs() < MIN_GROUP_OUTPUTS
            && self.geometry.channels / self.filter.groups < MIN_GROUP_INPUTS;
        !is_narrow && self.filter.depth_multiplier().is_none() && self.geometry.share_inside() >= MIN_SHARE_INSIDE
    }

    /// The kernel that packs computed weights, and the kernel that multiplies by them. Each image has its own weights.
    pub fn packing_and_kernel(self, machine: &Machine, source: WeightSource) -> [Rc<dyn Kernel>; 2] {
        let tiles = machine.tiles(&self.filter);
        assert_eq!(tiles[0].traversal(), Traversal::Im2col, "every instruction set has int8 tiles");
        let kernel = Rc::new(Im2col::new(machine, self, tiles).with_one_tile(machine));
        [Rc::new(Packing::new(Rc::clone(&kernel), source)), kernel]
    }

    /// The kernel for computed float weights. Each image has its own, as `[depth, channels]`.
    pub fn kernel_for_matrices(self, machine: &Machine) -> Rc<dyn Kernel> {
        let tiles = machine.portable_tiles(&self.filter);
        Rc::new(Direct::new(self, tiles))
    }

    /// The output channels in blocks of at most `most`, none of which crosses from one group to the next.
    fn channel_blocks(&self, most: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let outputs = self.filter.group_outputs();
        let group =
            move |first: usize| (0..outputs).step_by(most).map(move |at| first + at..first + outputs.min(at + most));
        (0..self.geometry.output_channels).step_by(outputs).flat_map(group)
    }

    /// Packs every block of channels for a tile.
    fn pack(&self, tile: &dyn Tile) -> Vec<u8> {
        let blocks = self.channel_blocks(tile.shape().channels);
        blocks.flat_map(|channels| tile.pack(&self.filter, &Vec::from_iter(channels))).collect()
    }

    /// Describes the accumulators that a tile gave for a block of `channels` channels.
    fn sums(&self, block: Block, accumulators: &[Vec<Expr>], at: BlockCursors, channels: usize) -> Vec<Sums> {
        let section = at.constants.at(block.offset(Section::Parameters) - block.advance());
        let (mut all, mut first) = (Vec::new(), 0);
        while first < channels {
            let pixels = Vec::from_iter(accumulators.iter().map(|sums| sums[all.len()].clone()));
            let to = Destination {
                address: at.output.at(first * self.geometry.element_bytes[1]),
                pixel_pitch: self.geometry.output_pitch,
                lane_stride: 1,
                channels: channels - first,
                side: at.side.at(first),
            };
            let lanes = first..first + pixels[0].ty().lanes;
            first = lanes.end;
            all.push(Sums { pixels, packed: block.parameters(&section, lanes), to });
        }
        all
    }

    /// Runs the epilogue on a block's accumulators, and moves the cursors on to the next block.
    fn finish_block(
        &self,
        b: &mut Builder,
        machine: &Machine,
        block: Block,
        accumulators: &[Vec<Expr>],
        at: BlockCursors,
        channels: usize,
    ) {
        let sums = self.sums(block, accumulators, at, channels);
        sums.into_iter().for_each(|sums| self.filter.epilogue.emit(machine, b, sums));
        self.next_block(b, block, at, channels);
    }

    fn next_block(&self, b: &mut Builder, block: Block, at: BlockCursors, channels: usize) {
        b.advance(at.constants, block.bytes() - block.advance());
        at.side.advance(b, channels);
        b.advance(at.output, channels * self.geometry.element_bytes[1]);
    }

    /// The name of a kernel that does not treat the layer as depthwise.
    fn dense_kind(&self) -> &'static str {
        if self.geometry.taps() == 1 { "matmul" } else { "conv" }
    }
}
