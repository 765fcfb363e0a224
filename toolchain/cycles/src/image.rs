//! The code and the functions of a linked program.

use goblin::elf::Elf;
use goblin::elf::section_header::SHT_NOBITS;

use crate::Error;

/// An ELF executable.
pub struct Image<'a> {
    file: &'a [u8],
    elf: Elf<'a>,
}

impl<'a> Image<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        Ok(Self { file, elf: Elf::parse(file)? })
    }

    /// The address and the name of each function.
    pub fn functions(&self) -> impl Iterator<Item = (u64, &'a str)> {
        let functions = self.elf.syms.iter().filter(|symbol| symbol.is_function());
        // The low bit of an address only marks Thumb code.
        functions.filter_map(|symbol| Some((symbol.st_value & !1, self.elf.strtab.get_at(symbol.st_name)?)))
    }

    pub(crate) fn address_of(&self, function: &str) -> Result<u64, Error> {
        let found = self.functions().find(|&(_, name)| name == function);
        found.map(|(address, _)| address).ok_or_else(|| Error::NoFunction(function.to_owned()))
    }

    /// The bytes from an address to the end of its section.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let mut loaded = self.elf.section_headers.iter().filter(|each| each.is_alloc() && each.sh_type != SHT_NOBITS);
        let section = loaded.find(|each| address.checked_sub(each.sh_addr).is_some_and(|at| at < each.sh_size))?;
        self.file.get(section.file_range()?)?.get((address - section.sh_addr) as usize..)
    }
}
