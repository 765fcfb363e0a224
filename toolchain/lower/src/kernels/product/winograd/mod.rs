//! Winograd's F(2x2, 3x3): four outputs of a 3x3 convolution from 16 products for each input channel, in place of 36.
//!
//! A *patch* of 4x4 inputs and each filter are transformed, the 16 positions are multiplied apart, and the sums are
//! transformed back. With twice the usual matrix for the filters, every number is an integer: both factors fit int16,
//! and the result is exactly four times the convolution's sum.

mod loops;
mod transforms;

use tinsmith_graph::{Axis, Element, Tensor, TensorType, Window};
use tinsmith_loops::Builder;

use super::Product;
use super::gather::Gather;
use crate::costs::{Term, Work};
use crate::filter::{Block, Filter, Layout, Numbers};
use crate::footprint::Footprint;
use crate::isa::{Machine, Panel, Tile, TileShape};
use crate::kernels::{Frame, Geometry, Kernel, Variant};

/// The number of positions in a patch.
const POSITIONS: usize = 16;
/// Four times the sum over this many channels fits an int32, with any weights and inputs.
const MAX_CHANNELS: usize = (1 << 31) / (4 * 9 * 128 * 128) - 1;
/// Roughly, the cycles to transform one load's channels of a patch, and those to keep and transform one vector's sums.
const INPUT_CYCLES: f64 = 90.0;
const OUTPUT_CYCLES: f64 = 85.0;

pub struct Winograd {
    product: Product,
    /// The filter for each position.
    filters: Vec<Filter>,
    tile: Box<dyn Tile>,
    gather: Gather,
    /// The number of patches that the tile takes at once. It divides the number in a row.
    patches: usize,
    /// The number of channels whose sums are transformed at once.
    lanes: usize,
    /// The bytes by which its weights exceed the layer's own.
    pub extra_flash: usize,
}

impl Winograd {
    /// Returns `None` unless the layer has the shape for it, its weights fit the spare flash, and the core has a tile
    /// for int16 weights.
    pub fn new(machine: &Machine, product: &Product, spare_flash: usize) -> Option<Self> {
        let Product { geometry, filter } = product;
        let extra_flash = geometry.channels * geometry.output_channels * (2 * POSITIONS - 9);
        let is_plain = |axis: Axis| (axis.size, axis.stride, axis.dilation) == (3, 1, 1);
        let suits = is_plain(geometry.window.rows)
            && is_plain(geometry.window.columns)
            && (geometry.output_height() | geometry.output_width()).is_multiple_of(2)
            && geometry.channels.is_multiple_of(4)
            && geometry.channels <= MAX_CHANNELS
            && extra_flash <= spare_flash
            && (filter.groups, filter.weights.ty().zero_point(), filter.is_4_bit) == (1, 0, false);
        let rows = suits.then(|| filter.int8_rows()).flatten()?;

        // The patches are widened in the way that suits the core's int8 tiles.
        let swaps_middle = machine.tiles(filter)[0].shape().panel == Panel::SwappedHalfwords;
        let panel = if swaps_middle { Panel::SwappedHalfwords } else { Panel::Halfwords };
        let filters = position_filters(&rows, swaps_middle);
        let of_patches = |axis: Axis| Axis { size: 4, stride: 2, ..axis };
        let window = Window { rows: of_patches(geometry.window.rows), columns: of_patches(geometry.window.columns) };
        let with_tile = |tile: Box<dyn Tile>| {
            let TileShape { pixels, channels, .. } = tile.shape();
            let gather =
                Gather::new(machine, Geometry { window, ..*geometry }, 1, TileShape { panel, ..tile.shape() })?;
            let patches = (1..=pixels).rfind(|&count| (geometry.output_width() / 2).is_multiple_of(count))?;
            let (product, filters, lanes) = (product.clone(), filters.clone(), machine.profile.lanes.min(channels));
            let is_even = geometry.output_channels.is_multiple_of(channels);
            is_even.then_some(Self { product, filters, tile, gather, patches, lanes, extra_flash })
        };
        let all = machine.isa.tiles(&filters[0])?.into_iter().filter_map(with_tile);
        all.min_by(|a, b| a.cycles(machine).total_cmp(&b.cycles(machine)))
    }

    pub fn cycles(&self, machine: &Machine) -> f64 {
        let (geometry, TileShape { channels: width, depth_step, .. }) = (&self.product.geometry, self.tile.shape());
        // A step over a vector takes as long as the registers that it fills.
        let registers = |bytes: usize| bytes.div_ceil(16) as f64;
        let position = Work::of(Term::Steps, self.tile.step_cycles(self.patches, width))
            * (geometry.channels / depth_step)
            + Work::of(Term::Blocks, 2.0);
        let vectors = self.patches * width / self.lanes;
        let outputs = Work::of(Term::Steps, OUTPUT_CYCLES * registers(4 * self.lanes)) + Work::of(Term::Vectors, 4.0);
        let loaded = machine.isa.halfword_lanes(geometry.channels);
        let inputs = Work::of(Term::Steps, INPUT_CYCLES * registers(2 * loaded)) * (geometry.channels / loaded)
            + Work::of(Term::Windows, self.gather.cycles(machine));
        let work =
            (position * POSITIONS + outputs * vectors) * (geometry.output_channels / width) + inputs * self.patches;
        machine.costs.cycles(work * (geometry.output_pixels() / 4 / self.patches))
    }

    /// The biases and the epilogue's parameters for one vector of channels.
    fn finishing_block(&self) -> Block<'_> {
        Block { filter: &self.product.filter, layout: Layout::PLAIN, width: self.lanes, depth: 0 }
    }

    /// The bytes of one position's sums, which follow the patches in the scratch.
    fn sum_bytes(&self) -> usize {
        4 * self.patches * self.tile.shape().channels
    }
}

/// Transforms each channel's weights, which lie as `[3, 3, inputs]`.
fn position_filters(rows: &[Vec<i8>], swaps_middle: bool) -> Vec<Filter> {
    let inputs = rows[0].len() / 9;
    let transformed = |row: &Vec<i8>, place: usize| {
        let input = if swaps_middle { place / 4 * 4 + [0, 2, 1, 3][place % 4] } else { place };
        transforms::filter(std::array::from_fn(|tap| row[tap * inputs + input].into()))
    };
    let all = Vec::from_iter(rows.iter().flat_map(|row| (0..inputs).map(move |place| transformed(row, place))));
    let ty = TensorType::plain(Element::I16, [rows.len(), inputs]);
    let weights = |position: usize| Tensor::from_integers(ty.clone(), all.iter().map(|each| each[position]));
    (0..POSITIONS).map(|position| Filter::summing(Numbers::HALFWORDS, weights(position))).collect()
}

impl Kernel for Winograd {
    fn kind(&self) -> &'static str {
        self.product.dense_kind()
    }

    fn footprint(&self) -> Footprint {
        self.product.geometry.footprint()
    }

    /// It computes two rows at once, so there is no variant for an odd number.
    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let scratch = self.gather.scratch(self.patches) + POSITIONS * self.sum_bytes();
        let variant = Variant { scratch, lag: 1, ..Variant::new(step_rows, self.cycles(machine)) };
        Vec::from_iter(step_rows.is_multiple_of(2).then_some(variant))
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let mut bytes = Vec::new();
        for channels in self.product.channel_blocks(self.tile.shape().channels).map(Vec::from_iter) {
            bytes.extend(self.filters.iter().flat_map(|filter| self.tile.pack(filter, &channels)));
            bytes.extend(channels.chunks(self.lanes).flat_map(|vector| self.finishing_block().pack(vector)));
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_rows(b, frame);
    }
}
