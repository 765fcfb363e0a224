//! The packer: lays out a block of output channels in the order that a tile reads it.
//!
//! [`Block::pack`] does so at compile time. For computed weights, `kernels::product::packing` emits code that stores
//! them at the same offsets.

use std::ops::{Add, Div, Mul, Range};

use tinsmith_loops::Expr;

use super::{Column, Filter};

/// A part of a packed block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Biases,
    Weights,
    /// The epilogue's columns, one after another.
    Parameters,
    /// Zeros, up to a multiple of this many bytes from the block's start.
    Align(usize),
}

/// How a tile wants a block packed.
///
/// The weights are in the order of five nested loops. From the outermost, these run over steps of `step` depth
/// positions, vectors of `lanes` channels, runs of `run` positions in the step, channels in the vector, and positions
/// in the run.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub sections: &'static [Section],
    pub step: usize,
    pub lanes: usize,
    pub run: usize,
    /// The epilogue's columns are padded to a multiple of this many channels.
    pub parameter_lanes: usize,
    /// Whether every four consecutive depth positions are stored in the order 0, 2, 1, 3.
    pub swaps_middle: bool,
    /// Whether the weights of two int8 channels share a halfword, as `256 * odd + even`. The odd channel's bias is then
    /// combined in the same way.
    pub combines_pairs: bool,
    /// Whether int8 weights are stored as uint8, with [`Self::weight_offset`] added. The padding stays 0.
    pub is_unsigned: bool,
    /// If 4-bit weights share bytes, the length of a stretch of weights that fills the low halves of as many bytes. The
    /// next stretch fills their high halves.
    pub nibble_stretch: Option<usize>,
    /// How far the biases are shifted left, for a tile whose products are too.
    pub bias_shift: u32,
    /// The depth of each pass, if the tile runs in passes. Each pass's weights are then preceded by biases of 0.
    pub pass_depth: Option<usize>,
}

impl Layout {
    /// The layout with the biases first, then every channel's weight for each depth position, then the parameters.
    pub const PLAIN: Self = Self {
        sections: &[Section::Biases, Section::Weights, Section::Align(4), Section::Parameters, Section::Align(4)],
        step: 1,
        lanes: 1,
        run: 1,
        parameter_lanes: 1,
        swaps_middle: false,
        combines_pairs: false,
        is_unsigned: false,
        nibble_stretch: None,
        bias_shift: 0,
        pass_depth: None,
    };

    /// As [`Self::PLAIN`], with `run` neighbouring weights of a channel together.
    pub const fn in_runs(run: usize) -> Self {
        Self { step: run, run, ..Self::PLAIN }
    }

    pub fn weight_offset(&self) -> i32 {
        i32::from(self.is_unsigned) * if self.nibble_stretch.is_some() { 8 } else { 128 }
    }

    /// The number of depth positions after which the order of the weights repeats.
    pub fn period(&self) -> usize {
        if self.swaps_middle { self.step.next_multiple_of(4) } else { self.step }
    }
}

/// The packed form of some of a filter's channels, padded with zeros to `width` channels and to `depth`.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub filter: &'a Filter,
    pub layout: Layout,
    pub width: usize,
    pub depth: usize,
}

impl Block<'_> {
    /// The offset of a section from the block's start, in bytes.
    pub fn offset(&self, section: Section) -> usize {
        self.end_of(self.layout.sections.iter().take_while(|&&other| other != section))
    }

    pub fn bytes(&self) -> usize {
        self.end_of(self.layout.sections.iter())
    }

    /// How far a tile advances its pointer into the block. If the parameters follow the weights, it passes the biases
    /// and the weights, and any padding beyond the next multiple of 4 bytes. Otherwise the pointer stays.
    pub fn advance(&self) -> usize {
        let (parameters, weight_bytes) = (self.offset(Section::Parameters), self.weight_bytes());
        if parameters > self.offset(Section::Weights) {
            parameters - (weight_bytes.next_multiple_of(4) - weight_bytes)
        } else {
            0
        }
    }

    pub fn weight_bytes(&self) -> usize {
        let bytes = self.width * self.depth * self.filter.numbers.weights.bytes();
        if self.layout.nibble_stretch.is_some() { bytes / 2 } else { bytes }
    }

    fn end_of<'s>(&self, sections: impl Iterator<Item = &'s Section>) -> usize {
        sections.fold(0, |start, &section| match section {
            Section::Biases => start + self.bias_bytes(),
            Section::Weights => {
                let passes = self.layout.pass_depth.map_or(0, |pass| self.depth.div_ceil(pass));
                start + passes * self.bias_bytes() + self.weight_bytes()
            }
            Section::Parameters => {
                start
                    + self.parameter_width()
                        * self.filter.epilogue.columns.iter().map(Column::element_bytes).sum::<usize>()
            }
            Section::Align(bytes) => start.next_multiple_of(bytes),
        })
    }

    fn bias_bytes(&self) -> usize {
        self.width * self.filter.biases.as_ref().map_or(0, Column::element_bytes)
    }

    fn parameter_width(&self) -> usize {
        self.width.next_multiple_of(self.layout.parameter_lanes)
    }

    /// The initial values of some lanes of the accumulators, given the block's address.
    pub fn initial_sums(&self, block: &Expr, lanes: Range<usize>) -> Expr {
        let accumulator = self.filter.numbers.accumulator;
        match &self.filter.biases {
            Some(biases) => biases.load(&block.at(self.offset(Section::Biases)), &lanes),
            None if accumulator.is_float() => Expr::float(0.0).splat(lanes.len()),
            None => Expr::int(accumulator.with_lanes(lanes.len()), 0),
        }
    }

    /// Loads some lanes of each of the epilogue's columns, given the address of [`Section::Parameters`].
    pub fn parameters(&self, section: &Expr, lanes: Range<usize>) -> Vec<Expr> {
        let mut start = 0;
        let load = |column: &Column| {
            let address = section.at(start);
            start += self.parameter_width() * column.element_bytes();
            column.load(&address, &lanes)
        };
        self.filter.epilogue.columns.iter().map(load).collect()
    }

    /// A weight's index in [`Section::Weights`] is the sum of this for its lane, and of [`Self::depth_index`]. The lane
    /// is a number or an expression.
    pub fn lane_index<T: Clone + Add<Output = T> + Mul<usize, Output = T> + Div<usize, Output = T>>(
        &self,
        lane: T,
    ) -> T {
        let Layout { step, lanes, run, .. } = self.layout;
        lane.clone() * run + lane / lanes * (lanes * (step - run))
    }

    pub fn depth_index(&self, position: usize) -> usize {
        let Layout { step, lanes, run, swaps_middle, .. } = self.layout;
        let place = if swaps_middle { position / 4 * 4 + [0, 2, 1, 3][position % 4] } else { position };
        place / step * step * self.width + place % step / run * lanes * run + place % run
    }

    /// The block with only its biases and parameters, which are constants even if the weights are not.
    pub fn without_weights(self) -> Self {
        Self { layout: Layout { parameter_lanes: self.layout.parameter_lanes, ..Layout::PLAIN }, depth: 0, ..self }
    }

    /// Packs these output channels, of which there are at most `width`.
    pub fn pack(&self, channels: &[usize]) -> Vec<u8> {
        assert!(self.width.is_multiple_of(self.layout.lanes) && self.depth.is_multiple_of(self.layout.period()));
        let mut bytes = Vec::with_capacity(self.bytes());
        for &section in self.layout.sections {
            match (section, self.layout.pass_depth) {
                (Section::Biases, pass_depth) => {
                    // The sums of passes are added to the biases outside the tile.
                    let layout = if pass_depth.is_some() { Layout::PLAIN } else { self.layout };
                    let columns = self.filter.biases.iter();
                    columns.for_each(|biases| pack_column(biases, channels, self.width, layout, &mut bytes));
                }
                (Section::Weights, _) if self.depth == 0 => {}
                (Section::Weights, None) => self.pack_weights(channels, 0..self.depth, &mut bytes),
                (Section::Weights, Some(pass)) => {
                    for start in (0..self.depth).step_by(pass) {
                        bytes.resize(bytes.len() + self.bias_bytes(), 0);
                        self.pack_weights(channels, start..self.depth.min(start + pass), &mut bytes);
                    }
                }
                (Section::Parameters, _) => {
                    let columns = self.filter.epilogue.columns.iter();
                    columns.for_each(|column| {
                        pack_column(column, channels, self.parameter_width(), Layout::PLAIN, &mut bytes)
                    });
                }
                (Section::Align(align), _) => bytes.resize(bytes.len().next_multiple_of(align), 0),
            }
        }
        assert_eq!(bytes.len(), self.bytes());
        bytes
    }

    fn pack_weights(&self, channels: &[usize], depths: Range<usize>, bytes: &mut Vec<u8>) {
        let weights = self.filter.weights.constant().expect("computed weights are packed at run time");
        let (start, size, depth) = (bytes.len(), weights.ty.element.bytes(), self.filter.depth());
        bytes.resize(start + self.width * depths.len() * size, 0);
        for position in depths.start..depths.end.min(depth) {
            let weight = |lane: usize| channels.get(lane).map_or(0, |channel| weights.word(channel * depth + position));
            let depth_index = self.depth_index(position - depths.start);
            for lane in 0..self.width {
                // A negative even weight borrows from the byte above it.
                let borrows = self.layout.combines_pairs && lane % 2 == 1 && weight(lane - 1) < 0;
                let (word, at) =
                    (weight(lane) - i64::from(borrows), start + size * (self.lane_index(lane) + depth_index));
                let word = word + i64::from(self.layout.weight_offset());
                bytes[at..at + size].copy_from_slice(&word.to_le_bytes()[..size]);
            }
        }
        if let Some(stretch) = self.layout.nibble_stretch {
            for both in bytes.split_off(start).chunks(2 * stretch) {
                bytes.extend((0..stretch).map(|at| (both[at] & 0x0F) | (both[stretch + at] << 4)));
            }
        }
    }
}

fn pack_column(column: &Column, channels: &[usize], width: usize, layout: Layout, bytes: &mut Vec<u8>) {
    let word = |lane: usize| channels.get(lane).map_or(0, |&channel| column.word(channel));
    for lane in 0..width {
        let is_combined = layout.combines_pairs && lane % 2 == 1;
        let number = if is_combined { (word(lane) << 8) + word(lane - 1) } else { word(lane) << layout.bias_shift };
        bytes.extend_from_slice(&number.to_le_bytes()[..column.element_bytes()]);
    }
}
