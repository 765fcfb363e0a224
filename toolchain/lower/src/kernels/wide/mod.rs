//! Convolutions and matrix products on floats and int16, and the int8 ones that no tile of an instruction set takes.
//!
//! A tile of some pixels of a row by some channels sums in registers, reading the input where it lies. Pixels whose
//! windows meet the padding go one at a time, and leave out the taps that fall in it.

mod code;
mod filter;

use tinsmith_graph::Axis;
use tinsmith_loops::Builder;

pub use self::filter::WideFilter;
use super::{Frame, Geometry, Kernel, Variant};
use crate::footprint::Footprint;
use crate::isa::{Machine, Registers};

/// Roughly, the cycles to finish and store one sum, and those of a turn of the innermost loop.
const FINISH_CYCLES: f64 = 10.0;
const TURN_CYCLES: f64 = 1.5;

pub struct Wide {
    geometry: Geometry,
    filter: WideFilter,
    /// A depthwise convolution counts as one group, whose every channel has an input of its own.
    groups: usize,
    is_depthwise: bool,
    registers: Registers,
}

#[derive(Clone, Copy)]
struct Tile {
    pixels: usize,
    vectors: usize,
}

impl Tile {
    const MAX_PIXELS: usize = 6;
    const MAX_VECTORS: usize = 8;

    /// Its number as a [`Variant::method`].
    fn method(self) -> usize {
        self.pixels * Self::MAX_VECTORS + self.vectors - 1
    }

    fn of(variant: Variant) -> Self {
        Self { pixels: variant.method / Self::MAX_VECTORS, vectors: variant.method % Self::MAX_VECTORS + 1 }
    }
}

impl Wide {
    pub fn new(machine: &Machine, mut geometry: Geometry, groups: usize, filter: WideFilter) -> Self {
        geometry.join_images();
        let is_depthwise = groups > 1 && [geometry.channels, geometry.output_channels] == [groups; 2];
        let groups = if is_depthwise { 1 } else { groups };
        let registers = filter.registers(machine);
        Self { geometry, filter, groups, is_depthwise, registers }
    }

    fn depth(&self) -> usize {
        if self.is_depthwise { 1 } else { self.geometry.channels / self.groups }
    }

    fn group_outputs(&self) -> usize {
        self.geometry.output_channels / self.groups
    }

    /// Whether all the pixels of a call lie evenly apart, so that they can count as one row.
    fn is_pointwise(&self) -> bool {
        [self.geometry.window.rows, self.geometry.window.columns] == [Axis::POINT; 2]
    }

    fn tiles(&self, machine: &Machine) -> Vec<Tile> {
        let Registers { lanes, count, takes_scalars } = self.registers;
        let most_pixels = if machine.saves_flash() { 1 } else { Tile::MAX_PIXELS };
        let vectors = 1..=self.group_outputs().div_ceil(lanes).min(Tile::MAX_VECTORS);
        let all = (1..=most_pixels).flat_map(|pixels| vectors.clone().map(move |vectors| Tile { pixels, vectors }));
        let inputs = |tile: &Tile| {
            if self.is_depthwise {
                1
            } else if takes_scalars {
                0
            } else {
                tile.pixels
            }
        };
        all.filter(|tile| tile.pixels * tile.vectors == 1 || (tile.pixels + 1) * tile.vectors + inputs(tile) <= count)
            .collect()
    }

    fn cycles(&self, tile: Tile, step_rows: usize) -> f64 {
        let geometry = &self.geometry;
        let (width, steps) = (geometry.output_width(), (geometry.taps() * self.depth()) as f64);
        let block = |pixels: usize, vectors: usize| {
            let (sums, inputs) = (pixels * vectors, if self.is_depthwise { pixels * vectors } else { pixels });
            steps * ((2 * sums + inputs + vectors) as f64 + TURN_CYCLES) + FINISH_CYCLES * (sums + 2) as f64
        };
        let vectors = self.group_outputs().div_ceil(self.registers.lanes);
        let rest = Some(vectors % tile.vectors).filter(|&rest| rest > 0);
        let blocks = |pixels| {
            (vectors / tile.vectors) as f64 * block(pixels, tile.vectors) + rest.map_or(0.0, |rest| block(pixels, rest))
        };
        let (row, interior) = match self.is_pointwise() {
            true => (step_rows * width, step_rows * width),
            false => (width, geometry.window.columns.interior(geometry.width).len()),
        };
        let tiles = interior / tile.pixels;
        let row_cycles = tiles as f64 * blocks(tile.pixels) + (row - tiles * tile.pixels) as f64 * blocks(1);
        row_cycles * (self.groups * geometry.output_pixels()) as f64 / row as f64
    }
}

impl Kernel for Wide {
    fn kind(&self) -> &'static str {
        match self.geometry.taps() {
            _ if self.is_depthwise => "depthwise",
            1 => "matmul",
            _ => "conv",
        }
    }

    fn footprint(&self) -> Footprint {
        self.geometry.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let priced = self.tiles(machine).into_iter().map(|tile| (self.cycles(tile, step_rows), tile));
        let (cycles, tile) = priced.min_by(|a, b| a.0.total_cmp(&b.0)).expect("one sum always fits");
        let lag = if self.is_pointwise() { self.geometry.lag(tile.pixels) } else { 0 };
        vec![Variant { method: tile.method(), lag, ..Variant::new(step_rows, cycles) }]
    }

    fn constants(&self, variant: Variant) -> Vec<u8> {
        let (lanes, mut bytes) = (self.registers.lanes, Vec::new());
        for block in self.geometry.channel_blocks(self.groups, Tile::of(variant).vectors * lanes) {
            self.filter.pack(block.clone(), block.len().next_multiple_of(lanes), &mut bytes);
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_rows(b, frame, Tile::of(frame.variant));
    }
}
