//! Joins our own objects into one block of code and constants, which runs at any multiple of [`ALIGN`].
//!
//! It applies only relocations that give a distance within the block, and refuses any other.

mod riscv;
mod thumb;

use std::collections::BTreeMap;

use goblin::elf::header::EM_ARM;
use goblin::elf::reloc::r_to_str;
use goblin::elf::section_header::{SHN_UNDEF, SHT_NOBITS};
use goblin::elf::sym::STB_LOCAL;
use goblin::elf::{Elf, Sym};

/// An image's address is a multiple of this.
pub const ALIGN: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("an object is not valid ELF: {0}")]
    Malformed(#[from] goblin::error::Error),
    #[error("its code calls `{0}`, which an image cannot hold")]
    Undefined(String),
    #[error("its section `{0}` is writable, or needs an alignment of over {ALIGN}")]
    Section(String),
    #[error("its code has the relocation {0}, which an image cannot have")]
    Relocation(&'static str),
    #[error("its code is too large for the relocation {0} to span")]
    OutOfRange(&'static str),
}

pub struct Linked {
    pub bytes: Vec<u8>,
    /// The offset of each global symbol. A Thumb function's is odd, as a pointer to it is.
    pub symbols: BTreeMap<String, usize>,
}

/// A relocation whose symbol has been found. Both places are offsets into the block.
#[derive(Clone, Copy)]
struct Fixup {
    kind: u32,
    place: usize,
    /// The symbol's offset, plus the addend if the relocation has its own.
    target: i64,
}

impl Fixup {
    fn distance(self) -> i64 {
        self.target - self.place as i64
    }
}

/// Why the relocation of this kind cannot be applied.
enum Unfit {
    Kind(u32),
    Range(u32),
}

/// An object, with the offset of each section that the block holds.
struct Input<'a> {
    file: &'a [u8],
    elf: Elf<'a>,
    offsets: BTreeMap<usize, usize>,
}

impl Input<'_> {
    fn name(&self, symbol: &Sym) -> &str {
        self.elf.strtab.get_at(symbol.st_name).unwrap_or_default()
    }

    fn offset(&self, symbol: &Sym) -> Option<usize> {
        Some(self.offsets.get(&symbol.st_shndx)? + symbol.st_value as usize)
    }

    /// Appends the sections of code, or those of constants.
    fn place(&mut self, block: &mut Vec<u8>, takes_code: bool) -> Result<(), LinkError> {
        let sections = self.elf.section_headers.iter().enumerate();
        for (index, section) in sections.filter(|(_, it)| it.is_alloc() && it.is_executable() == takes_code) {
            let align = section.sh_addralign.max(1) as usize;
            if align > ALIGN || (section.sh_size > 0 && (section.is_writable() || section.sh_type == SHT_NOBITS)) {
                return Err(LinkError::Section(self.elf.shdr_strtab[section.sh_name].to_owned()));
            }
            block.resize(block.len().next_multiple_of(align), 0);
            self.offsets.insert(index, block.len());
            block.extend_from_slice(&self.file[section.file_range().unwrap_or_default()]);
        }
        Ok(())
    }

    fn relocate(&self, block: &mut [u8], globals: &BTreeMap<String, usize>) -> Result<(), LinkError> {
        let mut fixups = Vec::new();
        for (index, relocations) in &self.elf.shdr_relocs {
            let Some(start) = self.offsets.get(&(self.elf.section_headers[*index].sh_info as usize)) else { continue };
            for relocation in relocations {
                let symbol = self.elf.syms.get(relocation.r_sym).unwrap_or_default();
                let is_undefined = symbol.st_shndx == SHN_UNDEF as usize;
                let offset = if is_undefined { globals.get(self.name(&symbol)).copied() } else { self.offset(&symbol) };
                let offset = offset.ok_or_else(|| LinkError::Undefined(self.name(&symbol).to_owned()))?;
                let (place, addend) = (start + relocation.r_offset as usize, relocation.r_addend.unwrap_or(0));
                fixups.push(Fixup { kind: relocation.r_type, place, target: offset as i64 + addend });
            }
        }
        let machine = self.elf.header.e_machine;
        let applied = if machine == EM_ARM { thumb::apply(block, &fixups) } else { riscv::apply(block, &fixups) };
        applied.map_err(|unfit| match unfit {
            Unfit::Kind(kind) => LinkError::Relocation(r_to_str(kind, machine)),
            Unfit::Range(kind) => LinkError::OutOfRange(r_to_str(kind, machine)),
        })
    }
}

/// Links objects for Thumb or for RV32, after this many bytes of zeros.
pub fn link(objects: &[&[u8]], reserved: usize) -> Result<Linked, LinkError> {
    let parse = |&file| Ok(Input { file, elf: Elf::parse(file)?, offsets: BTreeMap::new() });
    let mut inputs = objects.iter().map(parse).collect::<Result<Vec<_>, LinkError>>()?;
    let mut bytes = vec![0; reserved];
    // All the code comes first, so that no weights lie between a call and its target.
    for takes_code in [true, false] {
        inputs.iter_mut().try_for_each(|input| input.place(&mut bytes, takes_code))?;
    }
    let mut symbols = BTreeMap::new();
    for input in &inputs {
        let globals = input.elf.syms.iter().filter(|symbol| symbol.st_bind() != STB_LOCAL);
        symbols.extend(globals.filter_map(|symbol| Some((input.name(&symbol).to_owned(), input.offset(&symbol)?))));
    }
    inputs.iter().try_for_each(|input| input.relocate(&mut bytes, &symbols))?;
    Ok(Linked { bytes, symbols })
}

/// Replaces the little-endian word at this offset with a function of it.
fn change_word(block: &mut [u8], place: usize, change: impl FnOnce(u32) -> Result<u32, Unfit>) -> Result<(), Unfit> {
    let word = block[place..].first_chunk_mut().expect("a relocation lies within its section");
    *word = change(u32::from_le_bytes(*word))?.to_le_bytes();
    Ok(())
}

#[cfg(test)]
mod tests;
