//! The relocations of position-independent RV32 code without linker relaxation, from the RISC-V ELF psABI.

use std::collections::HashMap;

use goblin::elf::reloc::{R_RISCV_ADD32, R_RISCV_CALL_PLT, R_RISCV_PCREL_HI20, R_RISCV_PCREL_LO12_I, R_RISCV_SUB32};

use super::{Fixup, Unfit, change_word};

pub fn apply(block: &mut [u8], fixups: &[Fixup]) -> Result<(), Unfit> {
    let high_parts = fixups.iter().filter(|fixup| fixup.kind == R_RISCV_PCREL_HI20);
    let distances: HashMap<_, _> = high_parts.map(|fixup| (fixup.place as i64, fixup.distance())).collect();
    let mut fixups = fixups.iter().copied();
    while let Some(fixup @ Fixup { kind, place, target }) = fixups.next() {
        match kind {
            R_RISCV_CALL_PLT => {
                set_high_part(block, place, fixup.distance())?;
                set_low_part(block, place + 4, fixup.distance())?;
            }
            R_RISCV_PCREL_HI20 => set_high_part(block, place, fixup.distance())?,
            // Its symbol is the `auipc` that has the high part.
            R_RISCV_PCREL_LO12_I => set_low_part(block, place, *distances.get(&target).ok_or(Unfit::Kind(kind))?)?,
            // A jump table holds differences. Either half alone would depend on the address.
            R_RISCV_ADD32 => {
                let base = fixups.next().filter(|next| next.kind == R_RISCV_SUB32 && next.place == place);
                let difference = target - base.ok_or(Unfit::Kind(kind))?.target;
                change_word(block, place, |word| Ok(word.wrapping_add(difference as u32)))?;
            }
            _ => return Err(Unfit::Kind(kind)),
        }
    }
    Ok(())
}

/// The low part is signed, so the high part is rounded to nearest.
fn set_high_part(block: &mut [u8], place: usize, distance: i64) -> Result<(), Unfit> {
    change_word(block, place, |code| Ok((code & 0xFFF) | ((distance + 0x800) as u32 & !0xFFF)))
}

fn set_low_part(block: &mut [u8], place: usize, distance: i64) -> Result<(), Unfit> {
    change_word(block, place, |code| Ok((code & 0xF_FFFF) | ((distance as u32) << 20)))
}
