//! Checks an object against what the header promises, and measures it.

use goblin::elf::header::{EM_AARCH64, EM_ARM, EM_RISCV, EM_X86_64, EM_XTENSA, ET_REL, machine_to_str};
use goblin::elf::section_header::{SHN_COMMON, SHN_UNDEF};
use goblin::elf::sym::STB_LOCAL;
use goblin::elf::{Elf, SectionHeader};
use tinsmith_target::{Architecture, Entry, Target};

use crate::{Name, runtime};

const EF_ARM_ABI_MASK: u32 = 0xff00_0000;
const EF_ARM_ABI_VERSION_5: u32 = 0x0500_0000;
const EF_RISCV_FLOAT_ABI_SINGLE: u32 = 0x2;
const EF_RISCV_FLOAT_ABI_DOUBLE: u32 = 0x4;
const EF_RISCV_RVE: u32 = 0x8;

/// An ELF object that has passed [`Object::check`].
#[derive(Clone, Debug)]
pub struct Object {
    bytes: Vec<u8>,
    flash: Flash,
    undefined_symbols: Vec<String>,
}

/// Bytes that the object adds to an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flash {
    pub code: usize,
    pub constants: usize,
    /// An allowance for the routines that it pulls in from libgcc and the C library.
    pub helpers: usize,
}

impl Flash {
    pub fn total(&self) -> usize {
        self.code + self.constants + self.helpers
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("the object is not valid ELF: {0}")]
    Malformed(#[from] goblin::error::Error),
    #[error("the object is {found}, but the target needs {expected}")]
    Machine { found: String, expected: String },
    #[error("the object's ABI flags are {flags:#x}, which do not mean `{abi}`")]
    Abi { flags: u32, abi: String },
    #[error("the object calls {}, which firmware need not provide", .0.join(", "))]
    Undefined(Vec<String>),
    #[error("the object has writable data in `{0}`")]
    Writable(String),
    #[error("the object does not define `{0}`")]
    Missing(String),
    #[error("the object exports `{0}`, which does not start with the library's name")]
    Unprefixed(String),
}

impl Object {
    /// Checks and measures an object. Besides runtime routines, it may call the `provided` functions, which the program
    /// defines.
    pub fn check(bytes: Vec<u8>, name: &Name, target: &Target, provided: &[String]) -> Result<Self, ObjectError> {
        let elf = Elf::parse(&bytes)?;
        check_machine(&elf, target.architecture)?;
        check_abi(elf.header.e_flags, target)?;
        check_read_only(&elf)?;
        let (exports, undefined_symbols) = global_symbols(&elf);
        check_exports(&exports, name)?;
        let routines: Vec<String> =
            undefined_symbols.iter().filter(|symbol| !provided.contains(symbol)).cloned().collect();
        let helpers = runtime::flash_bound(target, &routines).map_err(ObjectError::Undefined)?;

        let loaded = || elf.section_headers.iter().filter(|section| section.is_alloc());
        let code = linked_size(loaded().filter(|section| section.is_executable()));
        let constants = linked_size(loaded().filter(|section| !section.is_executable()));
        Ok(Self { bytes, flash: Flash { code, constants, helpers }, undefined_symbols })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub fn flash(&self) -> Flash {
        self.flash
    }

    /// The symbols that the object refers to and does not define, sorted by name.
    pub fn undefined_symbols(&self) -> &[String] {
        &self.undefined_symbols
    }
}

pub(crate) fn check_machine(elf: &Elf, architecture: Architecture) -> Result<(), ObjectError> {
    let machine = match architecture {
        Architecture::Thumb | Architecture::Arm => EM_ARM,
        Architecture::AArch64 => EM_AARCH64,
        Architecture::RiscV32 | Architecture::RiscV64 => EM_RISCV,
        Architecture::X86_64 => EM_X86_64,
        Architecture::Xtensa => EM_XTENSA,
    };
    let describe = |relocatable, little_endian, is_64, machine| {
        let kind = if relocatable { "relocatable" } else { "linked" };
        let order = if little_endian { "little" } else { "big" };
        format!("{kind} {order}-endian {}-bit {}", if is_64 { 64 } else { 32 }, machine_to_str(machine))
    };
    let found = describe(elf.header.e_type == ET_REL, elf.little_endian, elf.is_64, elf.header.e_machine);
    let expected = describe(true, true, architecture.pointer_bytes() == 8, machine);
    if found == expected { Ok(()) } else { Err(ObjectError::Machine { found, expected }) }
}

pub(crate) fn check_abi(flags: u32, target: &Target) -> Result<(), ObjectError> {
    let (mask, expected) = match target.architecture {
        Architecture::Thumb | Architecture::Arm => (EF_ARM_ABI_MASK, EF_ARM_ABI_VERSION_5),
        Architecture::RiscV32 | Architecture::RiscV64 => (
            EF_RISCV_FLOAT_ABI_SINGLE | EF_RISCV_FLOAT_ABI_DOUBLE | EF_RISCV_RVE,
            match target.abi.chars().last() {
                Some('f') => EF_RISCV_FLOAT_ABI_SINGLE,
                Some('d') => EF_RISCV_FLOAT_ABI_DOUBLE,
                Some('e') => EF_RISCV_RVE,
                _ => 0,
            },
        ),
        Architecture::AArch64 | Architecture::X86_64 | Architecture::Xtensa => (u32::MAX, 0),
    };
    if flags & mask == expected { Ok(()) } else { Err(ObjectError::Abi { flags, abi: target.abi.clone() }) }
}

fn check_read_only(elf: &Elf) -> Result<(), ObjectError> {
    let sections = elf.section_headers.iter().filter(|section| section.is_writable() && section.sh_size > 0);
    let sections = sections.map(|section| elf.shdr_strtab.get_at(section.sh_name).unwrap_or_default());
    let common = elf.syms.iter().filter(|symbol| symbol.st_shndx == SHN_COMMON as usize);
    let common = common.map(|symbol| elf.strtab.get_at(symbol.st_name).unwrap_or_default());
    // Only the loader writes to `.data.rel.ro`, which holds position-independent code's constant pointers.
    let writable = sections.filter(|name| !name.starts_with(".data.rel.ro")).chain(common).next();
    writable.map_or(Ok(()), |name| Err(ObjectError::Writable(name.to_owned())))
}

/// The global symbols that an object defines, and those that it leaves undefined. Both lists are sorted.
pub(crate) fn global_symbols(elf: &Elf) -> (Vec<String>, Vec<String>) {
    let (mut defined, mut undefined) = (Vec::new(), Vec::new());
    for symbol in elf.syms.iter().filter(|symbol| symbol.st_bind() != STB_LOCAL) {
        let names = if symbol.st_shndx == SHN_UNDEF as usize { &mut undefined } else { &mut defined };
        names.push(elf.strtab.get_at(symbol.st_name).unwrap_or_default().to_owned());
    }
    defined.sort();
    undefined.sort();
    (defined, undefined)
}

fn check_exports(exports: &[String], name: &Name) -> Result<(), ObjectError> {
    let prefix = format!("{name}_");
    if let Some(stray) = exports.iter().find(|symbol| !symbol.starts_with(&prefix)) {
        return Err(ObjectError::Unprefixed(stray.clone()));
    }
    let has = |entry: Entry| exports.contains(&entry.symbol(name.as_str()));
    let missing = [Entry::Reset, Entry::RunIn].into_iter().find(|&entry| !has(entry));
    missing.map_or(Ok(()), |entry| Err(ObjectError::Missing(entry.symbol(name.as_str()))))
}

/// An upper bound on the size of these sections when laid end to end with their alignment, wherever they start.
fn linked_size<'a>(sections: impl Iterator<Item = &'a SectionHeader>) -> usize {
    let (mut end, mut greatest_align) = (0_u64, 1);
    for section in sections.filter(|section| section.sh_size > 0) {
        let align = section.sh_addralign.max(1);
        end = end.next_multiple_of(align) + section.sh_size;
        greatest_align = greatest_align.max(align);
    }
    (end + greatest_align - 1) as usize
}
