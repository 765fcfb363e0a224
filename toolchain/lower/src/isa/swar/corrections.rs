//! Takes out of a group the few weights that could overflow it. Their products are added afterwards, one at a time.
//!
//! A block's list of them lies between its weights and its parameters. An entry is a depth position, counted from 1, as
//! a uint16, then a weight for each channel, padded to a multiple of 4 bytes. A word of 0 ends the list.

use std::collections::BTreeMap;

use tinsmith_loops::{Builder, Expr, Type};

use crate::filter::{Block, Section};
use crate::isa::Job;

/// With inputs from -128 to 127, a group whose weights' magnitudes sum to this stays within an int16.
const MAX_MAGNITUDE: u32 = 255;
/// With a greater share of its weights in the lists, a layer gains too little for their flash.
const MAX_SHARE: f64 = 0.04;

#[derive(Clone, Copy)]
pub struct Corrections {
    /// The number of weights in a group.
    pub group: usize,
    /// The share of the weights that are in the lists. If it is 0, the blocks have none.
    share: f64,
    /// The most that one channel has in them.
    most_in_a_row: usize,
}

impl Corrections {
    /// Returns `None` if these rows of weights are too large for groups of this length.
    pub fn new(rows: &[Vec<i8>], group: usize) -> Option<Self> {
        let (counts, depth) = (Vec::from_iter(rows.iter().map(|row| outliers(row, group).len())), rows[0].len());
        let share = counts.iter().sum::<usize>() as f64 / (rows.len() * depth) as f64;
        let most_in_a_row = counts.into_iter().max()?;
        (share <= MAX_SHARE && depth <= u16::MAX.into()).then_some(Self { group, share, most_in_a_row })
    }

    pub fn are_needed(self) -> bool {
        self.share > 0.0
    }

    /// The most entries in the list of one of this job's blocks, if they have lists.
    pub fn most_entries(self, job: &Job) -> Option<usize> {
        self.are_needed().then(|| job.depth.min(self.most_in_a_row * job.width))
    }

    /// The average number of entries for one group of this many channels.
    pub fn entries(self, width: usize) -> f64 {
        self.share * (self.group * width) as f64
    }

    /// Moves the outliers of a packed block of these channels into its list.
    pub fn apply(self, block: Block, channels: &[usize], bytes: &mut Vec<u8>) {
        let mut entries: BTreeMap<usize, Vec<u8>> = BTreeMap::new();
        for (lane, &channel) in channels.iter().enumerate() {
            let row = block.filter.int8_row(channel).expect("the tile was made for constant weights");
            for position in outliers(&row, self.group) {
                bytes[block.offset(Section::Weights) + block.lane_index(lane) + block.depth_index(position)] = 0;
                let entry = entries.entry(position).or_insert_with(|| vec![0; entry_bytes(block.width)]);
                entry[..2].copy_from_slice(&(position as u16 + 1).to_le_bytes());
                entry[2 + lane] = row[position].cast_unsigned();
            }
        }
        let end = block.offset(Section::Parameters);
        bytes.splice(end..end, entries.into_values().flatten().chain([0; 4]).filter(|_| self.are_needed()));
    }
}

/// Emits a loop over a block's list, which gives the body each entry's depth position and weights.
pub fn for_each_entry(b: &mut Builder, job: &Job, most: usize, body: impl FnOnce(&mut Builder, Expr, &[Expr])) {
    let read_count = || job.constants.get().load(Type::I16).unsigned_to(Type::I32);
    let count = b.variable("count", read_count());
    let has_entry = count.get().differs_from(0);
    b.when(has_entry.clone(), |b| {
        b.do_while_at_most(most, |b| {
            let weight = |lane: usize| b.bind("weight", job.constants.at(2 + lane).load(Type::I8).to(Type::I32));
            let weights = Vec::from_iter((0..job.width).map(weight));
            body(b, count - 1, &weights);
            b.advance(job.constants, entry_bytes(job.width));
            b.assign(count, read_count());
            has_entry
        });
    });
    b.advance(job.constants, 4);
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
