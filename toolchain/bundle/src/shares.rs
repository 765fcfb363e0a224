//! Divides an object's flash among its layers. Each function and constant has a section of its own.

use std::collections::{BTreeSet, HashMap};

use goblin::elf::Elf;

use crate::Object;

/// Bytes of flash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub code: usize,
    pub constants: usize,
}

impl Object {
    /// For each list of symbols, the size of the sections that hold them or that they reach through relocations. A
    /// section that several lists reach is divided evenly among them, so no byte counts twice.
    pub fn shares(&self, users: &[Vec<&str>]) -> Vec<Share> {
        let elf = Elf::parse(self.bytes()).expect("the object was checked");
        let homes: HashMap<&str, usize> =
            elf.syms.iter().filter_map(|symbol| Some((elf.strtab.get_at(symbol.st_name)?, symbol.st_shndx))).collect();
        let references = references(&elf);

        let mut users_of = vec![Vec::new(); elf.section_headers.len()];
        for (user, symbols) in users.iter().enumerate() {
            // A symbol may be missing, since LLVM drops the constants that nothing reads.
            let mut pending: Vec<usize> = symbols.iter().filter_map(|symbol| homes.get(symbol).copied()).collect();
            let mut seen = BTreeSet::new();
            while let Some(section) = pending.pop() {
                if section < users_of.len() && seen.insert(section) {
                    users_of[section].push(user);
                    pending.extend(references.get(&section).into_iter().flatten());
                }
            }
        }

        let mut shares = vec![Share::default(); users.len()];
        for (section, users) in elf.section_headers.iter().zip(users_of).filter(|(section, _)| section.is_alloc()) {
            let size = section.sh_size as usize;
            for (rank, &user) in users.iter().enumerate() {
                let Share { code, constants } = &mut shares[user];
                *(if section.is_executable() { code } else { constants }) += (size + rank) / users.len();
            }
        }
        shares
    }
}

/// The sections that each section's relocations point into.
fn references(elf: &Elf) -> HashMap<usize, Vec<usize>> {
    let tables = elf.shdr_relocs.iter().map(|(table, relocations)| {
        let targets = relocations.iter().filter_map(|relocation| elf.syms.get(relocation.r_sym));
        (elf.section_headers[*table].sh_info as usize, targets.map(|symbol| symbol.st_shndx).collect())
    });
    tables.collect()
}
