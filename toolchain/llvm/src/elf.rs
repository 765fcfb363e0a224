//! The one change that an object needs after LLVM has written it.

use goblin::elf::Elf;

use crate::Error;

/// Makes `.note.GNU-stack` an inactive section. LLVM always writes it, and bare-metal GNU ld warns when some objects
/// have it and others do not.
pub fn drop_stack_note(object: &mut [u8]) -> Result<(), Error> {
    let elf = Elf::parse(object).map_err(|error| Error::Llvm(error.to_string()))?;
    let note = elf.section_headers.iter().position(|s| elf.shdr_strtab.get_at(s.sh_name) == Some(".note.GNU-stack"));
    if let Some(index) = note {
        let size = usize::from(elf.header.e_shentsize);
        let start = elf.header.e_shoff as usize + index * size;
        object[start..start + size].fill(0);
    }
    Ok(())
}
