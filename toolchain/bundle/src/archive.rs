//! The archive, and its members beside the model's own object. A linker takes a member only if the program uses it.

use std::io::{self, Cursor};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use goblin::elf::Elf;
use goblin::elf::section_header::{SHN_COMMON, SHN_UNDEF};
use goblin::elf::sym::STB_GLOBAL;

use crate::object::{check_abi, check_machine, global_symbols};
use crate::{Bundle, ObjectError};

#[derive(Clone, Debug)]
pub struct Member {
    name: String,
    bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum MemberError {
    #[error("this is not an ELF object; give what a C compiler's -c writes, without -flto")]
    NotElf,
    #[error(transparent)]
    Unfit(#[from] ObjectError),
    #[error("the object is damaged: {0}")]
    Damaged(#[from] io::Error),
    #[error("it defines `{symbol}`, and so does {other} in the archive")]
    Clash { symbol: String, other: String },
}

impl Bundle {
    /// Adds an object that was compiled for the same target. The member's name is made from `stem`, and is unique.
    ///
    /// The object is sealed with this build's fingerprint, since it can only have been compiled with an earlier header.
    pub fn add_member(&mut self, stem: &str, mut bytes: Vec<u8>) -> Result<(), MemberError> {
        if !bytes.starts_with(goblin::elf::header::ELFMAG) {
            return Err(MemberError::NotElf);
        }
        let elf = Elf::parse(&bytes).map_err(ObjectError::from)?;
        check_machine(&elf, self.target.architecture)?;
        check_abi(elf.header.e_flags, &self.target)?;
        write(&[(stem.to_owned(), &bytes)])?;
        // Given two definitions of a symbol, a linker would silently take the first.
        let (mut own, pairing) = (strong_definitions(&elf), self.pairing());
        let conflict_symbol = pairing.conflict_symbol();
        own.retain(|&symbol| symbol != conflict_symbol);
        for (other, bytes) in self.objects() {
            if let Some(symbol) = strong_definitions(&parse(bytes)).into_iter().find(|symbol| own.contains(symbol)) {
                return Err(MemberError::Clash { symbol: symbol.to_owned(), other });
            }
        }
        pairing.seal_object(&mut bytes);
        let mut stem = crate::Name::from_text(stem).to_string();
        while self.objects().iter().any(|(name, _)| *name == format!("{stem}.o")) {
            stem.push('_');
        }
        self.members.push(Member { name: format!("{stem}.o"), bytes });
        Ok(())
    }

    /// A GNU archive with a symbol index. It records no timestamps or owners.
    pub fn archive(&self) -> Vec<u8> {
        write(&self.objects()).expect("checked objects can be archived in memory")
    }

    /// The symbols that the archive refers to and does not define, sorted by name.
    pub fn undefined_symbols(&self) -> Vec<String> {
        let (defined, needed): (Vec<_>, Vec<_>) =
            self.objects().iter().map(|(_, bytes)| global_symbols(&parse(bytes))).unzip();
        let (defined, mut needed) = (defined.concat(), needed.concat());
        needed.retain(|symbol| !defined.contains(symbol));
        needed.sort();
        needed.dedup();
        needed
    }

    fn objects(&self) -> Vec<(String, &[u8])> {
        let members = self.members.iter().map(|member| (member.name.clone(), &member.bytes[..]));
        [(format!("{}.o", self.name), self.object.bytes())].into_iter().chain(members).collect()
    }
}

fn write(objects: &[(String, &[u8])]) -> io::Result<Vec<u8>> {
    let members =
        objects.iter().map(|(name, bytes)| NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name.clone()));
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &Vec::from_iter(members), ArchiveKind::Gnu, false, None)?;
    Ok(archive.into_inner())
}

fn parse(bytes: &[u8]) -> Elf<'_> {
    Elf::parse(bytes).expect("the object was checked")
}

fn strong_definitions<'a>(elf: &Elf<'a>) -> Vec<&'a str> {
    let symbols = elf.syms.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL);
    let defined =
        symbols.filter(|symbol| ![SHN_UNDEF, SHN_COMMON].map(|index| index as usize).contains(&symbol.st_shndx));
    defined.filter_map(|symbol| elf.strtab.get_at(symbol.st_name)).collect()
}
