//! Arm's DSP extension: `smlad` adds two products of halfwords.
//!
//! A word holds four weights: those of two channels for two inputs. Where the weights allow it they are *combined*, so
//! that each halfword holds `256 * odd + even`. The word is then an operand of `smlad` without unpacking, and one
//! `sxtb16` extracts the even channel's weights. The odd channel's sum is the difference of the two sums divided by
//! 256, so it must fit in 24 bits.
//!
//! A word of 4-bit weights holds those of four channels. Each is used at the top of its halfword, so the sums are 4,096
//! times too large, and must fit in 20 bits.

use std::slice;

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Assembler;
use super::thumb2::{MAX_OFFSET, TileRegisters};
use crate::filter::{Filter, Layout, Numbers};
use crate::isa::passes::InPasses;
use crate::isa::{Job, Panel, Tile, TileShape};

/// A sum of this many int8 products always fits in 24 bits, or in 20 with 4-bit weights.
const SAFE_DEPTH: usize = 508;
const NIBBLE_SHIFT: u32 = 12;
/// The multiplies of two pairs of halfwords, with and without an addend.
const DUAL: [&str; 2] = ["smlad", "smuad"];

pub fn tiles(filter: &Filter) -> Option<Vec<Box<dyn Tile>>> {
    match filter.numbers {
        Numbers::INT8 => Some(int8_tiles(filter)),
        Numbers::INT16 | Numbers::HALFWORDS => {
            let word = if filter.numbers == Numbers::INT16 { Word::Bytes } else { Word::Halfwords };
            let tile = |(pixels, channels)| {
                Box::new(DualProducts { pixels, channels, panel: Panel::Stored, unpacks: false, word }) as _
            };
            Some([(2, 4), (1, 8)].map(tile).into())
        }
        _ => None,
    }
}

fn int8_tiles(filter: &Filter) -> Vec<Box<dyn Tile>> {
    // If a group has an odd number of channels, any two consecutive channels can form a pair, so all are checked.
    let combines = |[even, odd]: &[Vec<i8>; 2]| even.iter().zip(odd).all(|(&even, &odd)| odd > -128 || even >= 0);
    let (word, sum_bits) = match filter.int8_rows() {
        _ if filter.is_4_bit => (Word::Nibbles, Some(32 - NIBBLE_SHIFT)),
        Some(rows) if rows.array_windows().all(combines) => (Word::Combined, Some(24)),
        _ => (Word::Bytes, None),
    };
    let overflows = sum_bits.is_some_and(|bits| !filter.sums_stay_within(&(-1 << (bits - 1)..=(1 << (bits - 1)) - 1)));
    let tile = |pixels, channels, panel| {
        let tile = Box::new(DualProducts { pixels, channels, panel, unpacks: panel == Panel::Stored, word });
        if overflows { Box::new(InPasses { tile, depth: SAFE_DEPTH }) as Box<dyn Tile> } else { tile }
    };
    let mut tiles = vec![tile(2, 4, Panel::SwappedHalfwords), tile(2, 4, Panel::Halfwords), tile(1, 8, Panel::Stored)];
    // With few channels, the padding would take more flash than 4-bit weights save.
    if word != Word::Nibbles || filter.group_outputs() < 3 {
        tiles.push(Box::new(OneChannel));
    }
    tiles
}

/// What a word of weights holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Bytes,
    Combined,
    Nibbles,
    Halfwords,
}

impl Word {
    fn channels(self) -> usize {
        match self {
            Self::Halfwords => 1,
            Self::Bytes | Self::Combined => 2,
            Self::Nibbles => 4,
        }
    }

    /// For each of its channels, the lines that make an operand of `smlad` from the word, and that operand.
    fn unpack<'a>(self, word: &'a str, spare: &'a str) -> Vec<(usize, Vec<String>, &'a str)> {
        let even = (0, vec![format!("sxtb16 {word}, {word}")], word);
        match self {
            Self::Bytes => vec![(1, vec![format!("sxtb16 {spare}, {word}, ror #8")], spare), even],
            Self::Halfwords => vec![(0, Vec::new(), word)],
            Self::Combined => vec![(1, Vec::new(), word), even],
            Self::Nibbles => {
                let top = |(index, channel)| {
                    let raise = (index > 0).then(|| format!("lsl {word}, {word}, #4"));
                    (channel, raise.into_iter().chain([format!("and {spare}, {word}, #0xF000F000")]).collect(), spare)
                };
                [3, 1, 2, 0].into_iter().enumerate().map(top).collect()
            }
        }
    }
}

struct DualProducts {
    pixels: usize,
    channels: usize,
    panel: Panel,
    /// Whether the inputs are bytes, which the tile widens itself. It then has one pixel.
    unpacks: bool,
    word: Word,
}

impl DualProducts {
    /// The number of temporary registers that hold inputs.
    fn input_registers(&self, pixels: usize) -> usize {
        if self.unpacks { 2 } else { pixels }
    }

    /// The number of words of weights that can be loaded together.
    fn batch(&self, pixels: usize) -> usize {
        4 - self.input_registers(pixels) - usize::from(matches!(self.word, Word::Bytes | Word::Nibbles))
    }
}

impl Tile for DualProducts {
    fn shape(&self) -> TileShape {
        let Self { pixels, channels, panel, .. } = *self;
        let (depth_step, max_pitch) =
            (if self.unpacks { 4 } else { 2 }, if pixels == 1 { usize::MAX } else { MAX_OFFSET });
        TileShape { pixels, channels, depth_step, panel, max_pitch }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(self.word.channels())
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let (words, inputs) = (width / self.word.channels(), pixels);
        let (words, inputs) = if self.unpacks { (2 * words, 3) } else { (words, inputs) };
        let per_word = 1 + self.word.unpack("", "").iter().map(|(_, lines, _)| lines.len() + pixels).sum::<usize>();
        (inputs + words * per_word + words.div_ceil(self.batch(pixels))) as f64
    }

    fn layout(&self) -> Layout {
        let swaps_middle = self.unpacks || self.panel == Panel::SwappedHalfwords;
        let pairs = Layout { step: 2, lanes: 2, swaps_middle, ..Layout::PLAIN };
        match self.word {
            Word::Bytes => pairs,
            Word::Halfwords => Layout::in_runs(2),
            Word::Combined => Layout { combines_pairs: true, ..pairs },
            Word::Nibbles => Layout { nibble_stretch: Some(4), bias_shift: NIBBLE_SHIFT, ..pairs },
        }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let registers = TileRegisters::new(b, job);
        let (inputs, rows) = registers.temporaries.split_at(self.input_registers(job.pixels));
        // For each word of weights: its first channel, and the registers with the pixels' inputs for it.
        let operands: Vec<&[String]> = inputs.chunks(job.pixels).collect();
        let firsts = || (0..job.width).step_by(self.word.channels());
        let words = Vec::from_iter(operands.iter().flat_map(|&inputs| firsts().map(move |first| (first, inputs))));

        let step = |is_first: bool| {
            let mut step = registers.load_inputs(job, "ldr", 4);
            for (index, group) in words.chunks(self.batch(job.pixels)).enumerate() {
                // Loads are grouped, since a load that follows another takes one cycle instead of two.
                step.extend(
                    rows.iter().take(group.len()).map(|word| format!("ldr {word}, [{}], #4", registers.weights)),
                );
                if index == 0 && self.unpacks {
                    step.push(format!("sxtb16 {}, {}, ror #8", inputs[1], inputs[0]));
                    step.push(format!("sxtb16 {0}, {0}", inputs[0]));
                }
                for (&(first, inputs), word) in group.iter().zip(rows) {
                    for (channel, lines, weights) in self.word.unpack(word, &registers.temporaries[3]) {
                        step.extend(lines);
                        step.extend(registers.multiply(
                            DUAL,
                            first + channel,
                            (inputs, weights),
                            is_first && inputs == operands[0],
                        ));
                    }
                }
            }
            step
        };

        let (steps, count) = ([true, false].map(step), job.depth / self.shape().depth_step);
        let mut sums = registers.run(b, job, steps, count, 4 * count);
        for pair in sums.iter_mut().flat_map(|row| row.chunks_exact_mut(2)) {
            match self.word {
                Word::Bytes | Word::Halfwords => {}
                Word::Combined => pair[1] = b.bind("odd", (&pair[1] - &pair[0]) >> 8),
                Word::Nibbles => pair.iter_mut().for_each(|sum| *sum = &*sum >> NIBBLE_SHIFT as i32),
            }
        }
        sums
    }
}

/// A single dot product, for a layer that has no second channel to share a word of weights.
struct OneChannel;

impl Tile for OneChannel {
    fn shape(&self) -> TileShape {
        TileShape { pixels: 1, channels: 1, depth_step: 4, panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        channels
    }

    fn step_cycles(&self, _: usize, _: usize) -> f64 {
        9.0
    }

    fn layout(&self) -> Layout {
        Layout::in_runs(4)
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let registers = TileRegisters::new(b, job);
        let [inputs, weights, odd_inputs, odd_weights] = &registers.temporaries;
        let step = |is_first: bool| {
            let mut step = registers.load_inputs(job, "ldr", 4);
            step.push(format!("ldr {weights}, [{}], #4", registers.weights));
            for (word, odd) in [(inputs, odd_inputs), (weights, odd_weights)] {
                step.extend([format!("sxtb16 {odd}, {word}, ror #8"), format!("sxtb16 {word}, {word}")]);
            }
            step.extend(registers.multiply(DUAL, 0, (slice::from_ref(inputs), weights), is_first));
            step.extend(registers.multiply(DUAL, 0, (slice::from_ref(odd_inputs), odd_weights), false));
            step
        };
        let steps = [true, false].map(step);
        registers.run(b, job, steps, job.depth / 4, job.depth)
    }
}

/// Writes `words` words of int8 as [`Panel::SwappedHalfwords`], with all the loads first.
pub fn widen_swapped(b: &mut Builder, target: Expr, source: Expr, words: usize) {
    let mut assembler = Assembler::default();
    let [(target, target_offset), (source, source_offset)] = [target, source].map(|address| {
        let (base, offset) = address.split_offset();
        (assembler.input("r", base), offset)
    });
    let spare = assembler.temporary(b, "r", Type::I32);
    let quads: Vec<String> = (0..words).map(|_| assembler.temporary(b, "r", Type::I32)).collect();
    let offsets = || quads.iter().zip((0..).step_by(4));
    assembler.extend(offsets().map(|(quad, at)| format!("ldr {quad}, [{source}, #{}]", source_offset + at)));
    for (quad, at) in offsets() {
        for (rotation, half) in [("", 0), (", ror #8", 4)] {
            let store = format!("str {spare}, [{target}, #{}]", target_offset + 2 * at + half);
            assembler.extend([format!("sxtb16 {spare}, {quad}{rotation}"), store]);
        }
    }
    assembler.finish(b);
}

/// `ssub8` sets a flag for each byte, and `sel` picks by them.
pub fn packed_max(b: &mut Builder, word: Var, other: Expr) {
    let mut assembler = Assembler::default();
    let (word, other, spare) =
        (assembler.in_out("r", word), assembler.input("r", other), assembler.temporary(b, "r", Type::I32));
    assembler.extend([format!("ssub8 {spare}, {word}, {other}"), format!("sel {word}, {word}, {other}")]);
    assembler.finish(b);
}
