//! Changes a number of a TFLite file in place. Slots are those of the schema.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::{Random, change_word, pick};

pub(super) fn damaged(bytes: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    // Many of the fields that a walk asks for are absent.
    let (at, is_byte) = (0..20).find_map(|_| File(bytes).place(random))?;
    let mut bytes = bytes.to_vec();
    if is_byte {
        *bytes.get_mut(at)? = pick(random, &[3, 15, 127]) & random.random::<u8>();
    } else {
        change_word(bytes.get_mut(at..)?.first_chunk_mut()?, random);
    }
    Some(bytes)
}

#[derive(Clone, Copy)]
struct File<'a>(&'a [u8]);

impl File<'_> {
    /// Where a number lies, and whether it is a single byte.
    fn place(self, random: &mut Random) -> Option<(usize, bool)> {
        let model = self.follow(0)?;
        let subgraph = self.table_among(model, 2, random)?;
        let (tensor, operator) = (self.table_among(subgraph, 0, random)?, self.table_among(subgraph, 3, random)?);
        let word = match random.random_range(0..12) {
            0 => self.element(tensor, 0, random)?,
            // The shape of an input, from which the others follow.
            1 | 2 => {
                let input = self.word(self.element(subgraph, 1, random)?)?;
                self.element(self.follow(self.follow(self.field(subgraph, 0)?)? + 4 + 4 * input)?, 0, random)?
            }
            // A scale or a zero point.
            3 | 4 => self.element(self.follow(self.field(tensor, 4)?)?, pick(random, &[2, 2, 3]), random)?,
            // An operand or a result.
            5 => self.element(operator, pick(random, &[1, 1, 2]), random)?,
            6 | 7 => {
                let at = self.field(self.follow(self.field(operator, 4)?)?, random.random_range(0..7))?;
                return Some((at, at % 4 != 0));
            }
            // The start of a constant, which may be a shape or a list of axes.
            8 | 9 => {
                let data = self.follow(self.field(self.table_among(model, 4, random)?, 0)?)?;
                data + 4 + 4 * random.random_range(0..(self.word(data)? / 4).clamp(1, 8))
            }
            // A custom operator's options.
            10 => {
                let options = self.follow(self.field(operator, 5)?)?;
                return Some((options + 4 + random.random_range(0..=self.word(options)?), true));
            }
            // An element type or an operator.
            _ => {
                let codes = [self.field(tensor, 1), self.field(self.table_among(model, 1, random)?, 0)];
                return Some(((*codes.choose(random)?)?, true));
            }
        };
        Some((word, false))
    }

    fn word(self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.0.get(at..)?.first_chunk()?) as usize)
    }

    fn follow(self, at: usize) -> Option<usize> {
        Some(at + self.word(at)?)
    }

    fn field(self, table: usize, slot: usize) -> Option<usize> {
        let slots = table.checked_sub_signed(self.word(table)? as i32 as isize)?;
        let half = |at: usize| Some(usize::from(u16::from_le_bytes(*self.0.get(at..)?.first_chunk()?)));
        let distance = half(slots + 4 + 2 * slot).filter(|_| half(slots) > Some(4 + 2 * slot))?;
        (distance != 0).then_some(table + distance)
    }

    /// Any word of a vector.
    fn element(self, table: usize, slot: usize, random: &mut Random) -> Option<usize> {
        let vector = self.follow(self.field(table, slot)?)?;
        let len = self.word(vector).filter(|&len| len > 0)?;
        Some(vector + 4 + 4 * random.random_range(0..len))
    }

    fn table_among(self, table: usize, slot: usize, random: &mut Random) -> Option<usize> {
        self.follow(self.element(table, slot, random)?)
    }
}
