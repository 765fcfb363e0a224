//! The tile for any numbers on any core: plain multiply-adds, on vectors where the core has them.

mod steps;
mod walk;

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::{Job, Machine, Panel, Registers, Tile, TileShape, Traversal};
use crate::filter::{Block, Filter, Layout, Numbers, Section};

/// Roughly, the cycles that an iteration of the innermost loop adds to its step.
const LOOP_CYCLES: f64 = 1.5;
/// Every vector unit has registers of this many 32-bit lanes.
const MIN_LANES: usize = 4;

/// A tile that accumulates `pixels` by `vectors` vectors of channels in registers.
#[derive(Clone, Copy)]
pub struct PortableTile {
    pixels: usize,
    vectors: usize,
    lanes: usize,
    /// The number of registers for sums and operands together.
    registers: usize,
    /// Whether each channel has an input of its own. Otherwise a pixel's one input goes to every lane.
    is_depthwise: bool,
    numbers: Numbers,
    fuses_floats: bool,
    /// Whether a step's loads are kept together. See [`super::machine::Arithmetic::overlaps_loads`].
    groups_loads: bool,
    /// Whether one load fetches the int16 operands of two channels.
    pairs_channels: bool,
}

impl PortableTile {
    /// Lists every tile that fits the registers and has no more vectors than the filter needs.
    pub fn all(machine: &Machine, filter: &Filter) -> Vec<Box<dyn Tile>> {
        // A vector of inputs lines up with one of outputs only if each input has one output.
        let (numbers, is_depthwise) = (filter.numbers, filter.depth_multiplier() == Some(1));
        let channels = if is_depthwise { filter.groups } else { filter.group_outputs() };
        let arithmetic = machine.arithmetic;
        let (Registers { lanes, count, takes_scalars }, loads_operands) = match numbers.accumulator {
            Type::F32 => (arithmetic.floats, arithmetic.has_fpu && numbers.weights == Element::F32),
            Type::I64 => (arithmetic.long_integers, false),
            _ => (arithmetic.integers, true),
        };
        let groups_loads = arithmetic.overlaps_loads && loads_operands && lanes == 1;
        let are_halfwords =
            [numbers.input, numbers.weights] == [Element::I16; 2] && numbers.zero_points == Some([0; 2]);
        let smallest = Self {
            pixels: 1,
            vectors: 1,
            lanes: lanes.min(channels.next_power_of_two().max(MIN_LANES)),
            registers: count,
            is_depthwise,
            numbers,
            fuses_floats: arithmetic.fuses_floats,
            groups_loads,
            pairs_channels: groups_loads && is_depthwise && are_halfwords && arithmetic.multiplies_halfwords,
        };
        let most_pixels = machine.unroll(if lanes >= 16 { 8 } else { 6 });
        let most_vectors = channels.div_ceil(smallest.lanes).min(if groups_loads && !is_depthwise { 12 } else { 8 });
        let with_pixels = |pixels| (1..=most_vectors).map(move |vectors| Self { pixels, vectors, ..smallest });
        let tiles = (1..=most_pixels).flat_map(with_pixels).filter(|tile| tile.fits(takes_scalars));
        tiles.map(|tile| Box::new(tile) as _).collect()
    }

    /// Whether each vector of weights is used up before the next is loaded, which then overlaps the multiplies.
    fn streams_weights(self) -> bool {
        self.has_few_vectors() && self.pixels > 1
    }

    /// Whether the core has few vector registers, takes inputs from scalar ones, and has short offsets in its loads.
    fn has_few_vectors(self) -> bool {
        self.lanes > 1 && self.registers <= 8
    }

    fn fits(self, takes_scalars: bool) -> bool {
        let Self { pixels, vectors, .. } = self;
        let operands = match (self.is_depthwise, pixels) {
            (false, _) if self.streams_weights() => vectors.min(2),
            (false, _) => vectors + if takes_scalars { 0 } else { pixels },
            // Neighbouring pixels share the weights and the inputs of a row of three taps.
            (true, 2..) if self.groups_loads && self.numbers.accumulator == Type::F32 => pixels + 6,
            (true, 2..) if self.lanes > 1 => 4,
            (true, 1) if self.lanes > 1 => 2,
            (true, _) => vectors + 1,
        };
        pixels * vectors == 1 || pixels * vectors + operands <= self.registers
    }
}

impl Tile for PortableTile {
    fn shape(&self) -> TileShape {
        let channels = self.vectors * self.lanes;
        TileShape { pixels: self.pixels, channels, depth_step: 1, panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn traversal(&self) -> Traversal {
        if self.is_depthwise { Traversal::DirectDepthwise } else { Traversal::Direct }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(self.lanes)
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let vectors = width / self.lanes;
        let sums = pixels * vectors;
        (2 * sums + if self.is_depthwise { sums } else { pixels } + vectors) as f64 + LOOP_CYCLES
    }

    /// The parameters come before the weights, where a short offset reaches them.
    fn layout(&self) -> Layout {
        let sections = &[Section::Biases, Section::Parameters, Section::Align(4), Section::Weights, Section::Align(4)];
        Layout { sections, ..Layout::PLAIN }
    }

    /// Computed weights are read where they lie, so their block has only the biases.
    fn block<'a>(&self, filter: &'a Filter, channels: usize) -> Block<'a> {
        let depth = if filter.weights.constant().is_some() { filter.depth() } else { 0 };
        Block { filter, layout: self.layout(), width: self.width(channels), depth }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let (tile, block) =
            (Self { pixels: job.pixels, vectors: job.width / self.lanes, ..*self }, self.block(job.filter, job.width));
        let start = |first: usize| {
            let initial = b.bind("bias", block.initial_sums(&job.constants.get(), first..first + self.lanes));
            (0..job.pixels).map(|_| b.variable("sum", &initial)).collect()
        };
        let sums: Vec<Vec<Var>> = (0..job.width).step_by(self.lanes).map(start).collect();
        let packed = (job.constants.at(block.offset(Section::Weights)), job.width * self.numbers.weights.bytes());
        tile.walk_taps(b, job, &sums, job.walk.and_then(|walk| walk.matrix.clone()).unwrap_or(packed));
        (0..job.pixels).map(|pixel| sums.iter().map(|vector| vector[pixel].get()).collect()).collect()
    }
}
