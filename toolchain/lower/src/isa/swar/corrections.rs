//! Takes out of a group the few weights that could overflow it. Their products are added afterwards, one at a time.
//!
//! A block's list of them lies between its weights and its parameters. An entry is a depth position, counted from 1, as
//! a uint16, then a weight for each channel, padded to a multiple of 4 bytes. A word of 0 ends the list.

use std::collections::BTreeMap;

use tinsmith_loops::{Builder, Expr, Type, Var};

use crate::filter::{Filter, Layout, Section};
use crate::isa::{Job, Tile, TileShape};

/// With inputs from -128 to 127, a group whose weights' magnitudes sum to this stays within an int16.
const MAX_MAGNITUDE: u32 = 255;
/// With a greater share of its weights in the lists, a layer gains too little for their flash.
const MAX_SHARE: f64 = 0.04;

struct Corrected {
    tile: Box<dyn Tile>,
    /// The share of the weights that are in the lists.
    share: f64,
}

/// Makes a tile exact for these rows of weights. Its group is its step. Returns `None` if they are too large for it.
pub fn corrected(tile: Box<dyn Tile>, rows: &[Vec<i8>]) -> Option<Box<dyn Tile>> {
    let (group, depth) = (tile.shape().depth_step, rows[0].len());
    let share = rows.iter().map(|row| outliers(row, group).len()).sum::<usize>() as f64 / (rows.len() * depth) as f64;
    if share == 0.0 {
        return Some(tile);
    }
    (share <= MAX_SHARE && depth <= u16::MAX.into()).then(|| Box::new(Corrected { tile, share }) as _)
}

/// The positions of the fewest weights without which every group is within the bound.
fn outliers(row: &[i8], group: usize) -> Vec<usize> {
    let mut all = Vec::new();
    for (first, weights) in (0..).step_by(group).zip(row.chunks(group)) {
        let mut magnitude: u32 = weights.iter().map(|weight| u32::from(weight.unsigned_abs())).sum();
        let mut positions = Vec::from_iter((first..first + weights.len()).filter(|_| magnitude > MAX_MAGNITUDE));
        positions.sort_by_key(|&position| row[position].unsigned_abs());
        while let Some(largest) = positions.pop().filter(|_| magnitude > MAX_MAGNITUDE) {
            magnitude -= u32::from(row[largest].unsigned_abs());
            all.push(largest);
        }
    }
    all
}

fn entry_bytes(width: usize) -> usize {
    (2 + width).next_multiple_of(4)
}

impl Tile for Corrected {
    fn shape(&self) -> TileShape {
        self.tile.shape()
    }

    fn width(&self, channels: usize) -> usize {
        self.tile.width(channels)
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let entries = self.share * (self.shape().depth_step * width) as f64;
        self.tile.step_cycles(pixels, width) + entries * (10 + 2 * (pixels + width) + 3 * pixels * width) as f64
    }

    fn block_cycles(&self, pixels: usize, width: usize) -> f64 {
        self.tile.block_cycles(pixels, width) + 6.0
    }

    fn scratch(&self, pixels: usize) -> (usize, f64) {
        self.tile.scratch(pixels)
    }

    fn prepare(&self, b: &mut Builder, job: &Job) {
        self.tile.prepare(b, job);
    }

    fn layout(&self) -> Layout {
        self.tile.layout()
    }

    fn pack(&self, filter: &Filter, channels: &[usize]) -> Vec<u8> {
        let (block, mut bytes) = (self.block(filter, channels.len()), self.tile.pack(filter, channels));
        let mut entries: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
        for (lane, &channel) in channels.iter().enumerate() {
            let row = filter.int8_row(channel).expect("the tile was made for constant weights");
            for position in outliers(&row, self.shape().depth_step) {
                let at = block.offset(Section::Weights) + block.lane_index(lane) + block.depth_index(position);
                bytes[at] = bytes[at].wrapping_sub(row[position].cast_unsigned());
                let entry = entries.entry(position).or_insert_with(|| vec![0; entry_bytes(block.width)]);
                entry[..2].copy_from_slice(&(position as u16 + 1).to_le_bytes());
                entry[2 + lane] = row[position].cast_unsigned();
            }
        }
        let end = block.offset(Section::Parameters);
        bytes.splice(end..end, entries.into_values().flatten().chain([0; 4]));
        bytes
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let sums = self.tile.accumulate(b, job);
        let sums: Vec<Vec<Var>> =
            sums.iter().map(|row| row.iter().map(|sum| b.variable("sum", sum)).collect()).collect();
        let read_position = || job.constants.get().load(Type::I16).unsigned_to(Type::I32);
        let position = b.variable("position", read_position());
        b.while_(position.get().differs_from(0), |b| {
            let mut byte = |address: Expr| b.bind("factor", address.load(Type::I8).to(Type::I32));
            let weights = Vec::from_iter((0..job.width).map(|lane| byte(job.constants.at(2 + lane))));
            for (pixel, row) in sums.iter().enumerate() {
                let address = job.inputs.at(position).at((pixel * job.pitch).cast_signed() - 1);
                let input = b.bind("factor", address.load(Type::I8).to(Type::I32));
                row.iter().zip(&weights).for_each(|(&sum, weight)| b.advance(sum, &input * weight));
            }
            b.advance(job.constants, entry_bytes(job.width));
            b.assign(position, read_position());
        });
        b.advance(job.constants, 4);
        sums.iter().map(|row| row.iter().map(|sum| sum.get()).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::outliers;

    #[test]
    fn no_inputs_overflow_a_group_without_its_outliers() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for case in 0..4000 {
            let group = 4 << (case % 4);
            let weight = |_| [-128, 127, 64, -64, 63, 0, 1, random.random()][random.random_range(0..8)];
            let mut row = Vec::from_iter((0..3 * group - case % 3).map(weight));
            outliers(&row.clone(), group).into_iter().for_each(|position| row[position] = 0);
            for weights in row.chunks(group) {
                let products = weights.iter().map(|&weight| [-128, 127].map(|input| input * i32::from(weight)));
                let (least, most) = products.fold((0, 0), |(least, most), [a, b]| (least + a.min(b), most + a.max(b)));
                assert!(i16::try_from(least).is_ok() && i16::try_from(most).is_ok(), "{weights:?}");
            }
        }
        assert_eq!(outliers(&[64, 64, -64, 63, 1, -128, 127, 0], 4), [5]);
    }
}
