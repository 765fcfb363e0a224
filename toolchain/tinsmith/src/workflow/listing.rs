//! Lists the shipped targets and boards.

use std::collections::BTreeMap;

use serde::Serialize;
use tinsmith_board::Board;

use crate::Target;

#[derive(Serialize)]
pub struct TargetEntry {
    pub name: String,
    pub description: String,
    pub triple: String,
    pub cpu: String,
    pub features: Vec<String>,
    pub abi: String,
}

#[derive(Serialize)]
pub struct BoardEntry {
    pub name: String,
    pub description: String,
    pub target: String,
    /// The emulated board that runs its libraries, if QEMU does not model it.
    pub stand_in: Option<String>,
    pub memory: BTreeMap<String, Region>,
    /// The bytes of RAM that its firmware leaves for a library.
    pub ram_limit: Option<usize>,
    /// The bytes of flash that its firmware leaves for a library.
    pub flash_limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Region {
    pub origin: u64,
    pub size: u64,
}

/// The shipped targets that the installed LLVM can compile for.
pub fn targets() -> Vec<TargetEntry> {
    let entry = |target: Target| {
        let tinsmith_target::Target { name, description, triple, cpu, features, abi, .. } = target.file;
        TargetEntry { name, description, triple, cpu, features, abi }
    };
    Target::builtins().into_iter().map(entry).collect()
}

pub fn boards() -> Vec<BoardEntry> {
    let region =
        |(name, region): (_, tinsmith_board::Region)| (name, Region { origin: region.origin, size: region.size });
    let entry = |board: Board| BoardEntry {
        ram_limit: board.ram_limit(),
        flash_limit: board.flash_limit(),
        name: board.name,
        description: board.description,
        target: board.target,
        stand_in: board.stand_in,
        memory: board.memory.into_iter().map(region).collect(),
    };
    Board::builtins().into_iter().map(entry).collect()
}
