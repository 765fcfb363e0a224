//! The description of a compiled model.

use std::io::Cursor;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use serde::Serialize;
use tinsmith_graph::{Element, TensorType};
use tinsmith_target::Target;

use crate::{File, Name, Object};

#[derive(Clone, Debug)]
pub struct Bundle {
    pub name: Name,
    pub target: Target,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub memory: Memory,
    /// Multiply-accumulates in one run of the model.
    pub macs: u64,
    pub object: Object,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    /// As the model spells it, or empty.
    pub name: String,
    pub ty: TensorType,
    /// Into the arena.
    pub offset: usize,
}

/// Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    pub arena_size: usize,
    pub arena_align: usize,
    pub state_size: usize,
    /// A bound.
    pub stack_size: usize,
    /// The layer during which the most of the arena is live.
    pub peak_layer: String,
    pub buffers: Vec<Buffer>,
}

impl Memory {
    pub fn total(&self) -> usize {
        self.arena_size + self.state_size + self.stack_size
    }
}

/// A part of the arena, live from its first stage to its last, inclusive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Buffer {
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub first_stage: usize,
    pub last_stage: usize,
}

impl Bundle {
    /// A GNU archive with a symbol index, and with no time or owner in it.
    pub fn archive(&self) -> Vec<u8> {
        let members = [NewArchiveMember::new(self.object.bytes(), &DEFAULT_OBJECT_READER, format!("{}.o", self.name))];
        let mut archive = Cursor::new(Vec::new());
        write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)
            .expect("a checked object can be archived in memory");
        archive.into_inner()
    }

    pub fn files(&self) -> Vec<File> {
        vec![
            File { name: format!("lib{}.a", self.name), contents: self.archive() },
            File { name: format!("{}.h", self.name), contents: self.header().into_bytes() },
            File { name: format!("{}.json", self.name), contents: self.manifest().into_bytes() },
        ]
    }
}

/// The name that users know an element type by, which is NumPy's.
pub fn element_name(element: Element) -> &'static str {
    match element {
        Element::Bool => "bool",
        Element::I8 => "int8",
        Element::U8 => "uint8",
        Element::I16 => "int16",
        Element::I32 => "int32",
        Element::I64 => "int64",
        Element::F32 => "float32",
    }
}
