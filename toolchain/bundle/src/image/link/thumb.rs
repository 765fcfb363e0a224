//! The relocations of position-independent Thumb code, from "ELF for the Arm Architecture". Addends are in place.

use goblin::elf::reloc::{R_ARM_REL32, R_ARM_THM_JUMP19, R_ARM_THM_JUMP24, R_ARM_THM_PC22 as R_ARM_THM_CALL};

use super::{Fixup, Unfit, change_word};

/// Where a branch keeps its offset: for each field, its lowest bit in the offset, its lowest bit in the instruction
/// when that is read as one little-endian word, and its width. The last field is the sign.
type Fields = [(u32, u32, u32); 5];

/// `bl` and `b.w`.
const LONG: Fields = [(1, 16, 11), (12, 0, 10), (22, 27, 1), (23, 29, 1), (24, 10, 1)];
const CONDITIONAL: Fields = [(1, 16, 11), (12, 0, 6), (18, 29, 1), (19, 27, 1), (20, 10, 1)];

pub fn apply(block: &mut [u8], fixups: &[Fixup]) -> Result<(), Unfit> {
    fixups.iter().try_for_each(|&fixup| match fixup.kind {
        R_ARM_REL32 => change_word(block, fixup.place, |addend| Ok(addend.wrapping_add(fixup.distance() as u32))),
        R_ARM_THM_CALL | R_ARM_THM_JUMP24 => {
            change_word(block, fixup.place, |code| retarget(flip_high_bits(code), &LONG, fixup).map(flip_high_bits))
        }
        R_ARM_THM_JUMP19 => change_word(block, fixup.place, |code| retarget(code, &CONDITIONAL, fixup)),
        other => Err(Unfit::Kind(other)),
    })
}

/// A long branch holds bits 22 and 23 of its offset inverted, unless it is negative.
fn flip_high_bits(code: u32) -> u32 {
    if code & (1 << 10) == 0 { code ^ ((1 << 27) | (1 << 29)) } else { code }
}

fn retarget(code: u32, fields: &Fields, fixup: Fixup) -> Result<u32, Unfit> {
    let (mask, reach) = (|width: u32| (1 << width) - 1, 1_i64 << fields[4].0);
    let unsigned = fields.iter().fold(0, |all, &(bit, at, width)| all | (((code >> at) & mask(width)) << bit));
    let offset = (i64::from(unsigned) ^ reach) - reach + fixup.distance();
    if !(-reach..reach).contains(&offset) {
        return Err(Unfit::Range(fixup.kind));
    }
    let insert = |code: u32, &(bit, at, width): &(u32, u32, u32)| {
        (code & !(mask(width) << at)) | (((offset as u32 >> bit) & mask(width)) << at)
    };
    Ok(fields.iter().fold(code, insert))
}
