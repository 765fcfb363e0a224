//! The name of a section that a user's linker script places.

use std::str::FromStr;

const MAX_LEN: usize = 100;

/// Assemblers and linkers give these, and the names that start with one and a `.` or `_`, a meaning of their own.
const RESERVED: &[&str] = &[
    ".ARM",
    ".bss",
    ".comment",
    ".ctors",
    ".debug",
    ".dtors",
    ".eh_frame",
    ".fini",
    ".gnu",
    ".got",
    ".group",
    ".init",
    ".llvm",
    ".note",
    ".plt",
    ".preinit",
    ".rel",
    ".rela",
    ".riscv",
    ".sbss",
    ".shstrtab",
    ".strtab",
    ".symtab",
    ".tbss",
    ".tdata",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section(String);

#[derive(Debug, thiserror::Error)]
pub enum SectionError {
    #[error("{0:?} cannot name a section: use letters, digits, `.` and `_`, up to {MAX_LEN} in all, as in `.qspi`")]
    Spelling(String),
    #[error("`{0}` cannot hold code or weights, since linkers give it another meaning; use a name such as `.qspi`")]
    Reserved(String),
}

impl FromStr for Section {
    type Err = SectionError;

    fn from_str(text: &str) -> Result<Self, SectionError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._".contains(c);
        if text.len() > MAX_LEN || !text.chars().all(is_plain) || !text.contains(|c: char| c.is_ascii_alphabetic()) {
            return Err(SectionError::Spelling(text.to_owned()));
        }
        let mut rests = RESERVED.iter().filter_map(|reserved| text.strip_prefix(reserved));
        if rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '_'])) || crate::runtime::is_routine(text) {
            return Err(SectionError::Reserved(text.to_owned()));
        }
        Ok(Self(text.to_owned()))
    }
}

impl From<Section> for String {
    fn from(section: Section) -> Self {
        section.0
    }
}
