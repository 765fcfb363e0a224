//! Standalone images, which need no files at run time: their file formats, and flashing them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use goblin::elf::{Elf, program_header::PT_LOAD, section_header::SHT_NOBITS};
use ihex::Record;

use crate::firmware::{IMAGE, Program, link};
use crate::process::supervise;
use crate::{Board, Error, Library};

const HEX_RECORD_BYTES: u64 = 16;

/// Firmware that runs the samples inside it, and prints their outputs.
#[derive(Clone, Debug)]
pub struct Image {
    pub elf: Vec<u8>,
    /// The image's contents in each memory region that it loads into, from the first address that it sets.
    pub regions: BTreeMap<String, Span>,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Image {
    /// Each sample holds the bytes of all the inputs, in order.
    pub fn link(board: &Board, library: &Library, samples: &[Vec<u8>]) -> Result<Self, Error> {
        let folder = link(board, library, Program::Standalone { samples })?;
        let elf = fs::read(folder.path().join(IMAGE))?;
        let regions = if board.memory.is_empty() { BTreeMap::new() } else { load(board, &elf)? };
        Ok(Self { elf, regions })
    }

    /// All the regions, as Intel HEX.
    pub fn hex(&self) -> Result<String, Error> {
        let (mut records, mut page) = (Vec::new(), None);
        for Span { address, bytes } in self.regions.values() {
            let (mut address, mut rest) = (*address, &bytes[..]);
            while !rest.is_empty() {
                let upper = u16::try_from(address >> 16)
                    .map_err(|_| Error::Layout(format!("Intel HEX cannot hold the address {address:#x}")))?;
                if page.replace(upper) != Some(upper) {
                    records.push(Record::ExtendedLinearAddress(upper));
                }
                // An aligned record cannot cross into the next page.
                let length = rest.len().min((HEX_RECORD_BYTES - address % HEX_RECORD_BYTES) as usize);
                records.push(Record::Data { offset: address as u16, value: rest[..length].to_vec() });
                (address, rest) = (address + length as u64, &rest[length..]);
            }
        }
        records.push(Record::EndOfFile);
        Ok(ihex::create_object_file_representation(&records).expect("the records are short, and the last is the end"))
    }
}

/// The bytes to load, sorted by load address. It uses sections, since a segment may also hold the file's own headers.
pub(crate) fn sections(file: &[u8]) -> Result<Vec<(u64, &[u8])>, Error> {
    let elf = Elf::parse(file).map_err(|cause| Error::Layout(format!("it is not an ELF file: {cause}")))?;
    let mut sections = Vec::new();
    for section in elf.section_headers.iter().filter(|s| s.is_alloc() && s.sh_type != SHT_NOBITS && s.sh_size != 0) {
        let mut segments = elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD);
        let segment = segments.find(|segment| segment.file_range().contains(&(section.sh_offset as usize)));
        let address = segment.map_or(section.sh_addr, |s| s.p_paddr.wrapping_add(section.sh_offset - s.p_offset));
        let bytes = section.file_range().and_then(|range| file.get(range));
        sections.push((address, bytes.ok_or_else(|| Error::Layout("the ELF file is cut short".to_owned()))?));
    }
    sections.sort();
    Ok(sections)
}

fn load(board: &Board, file: &[u8]) -> Result<BTreeMap<String, Span>, Error> {
    let mut regions = BTreeMap::new();
    for (address, bytes) in sections(file)? {
        let region = board.memory.iter().find(|(_, r)| (r.origin..r.origin + r.size).contains(&address));
        let (name, _) = region.ok_or_else(|| Error::Layout(format!("it loads at {address:#x}, outside `memory`")))?;
        let span = regions.entry(name.clone()).or_insert(Span { address, bytes: Vec::new() });
        span.bytes.resize((address - span.address) as usize, 0);
        span.bytes.extend_from_slice(bytes);
    }
    Ok(regions)
}

impl Board {
    /// probe-rs's name for the chip, if the board can be flashed.
    pub fn chip(&self) -> Result<&str, Error> {
        self.probe_rs.as_ref().map(|probe_rs| &*probe_rs.chip).ok_or_else(|| {
            let flashable = Self::builtins().into_iter().filter(|board| board.probe_rs.is_some());
            Error::NoChip { flashable: flashable.map(|board| board.name).collect() }
        })
    }

    /// Has probe-rs write an ELF file to the board and run it to its end. The board's console is this process's.
    pub fn flash(&self, elf: &Path, time_limit: Duration) -> Result<(), Error> {
        let mut command = Command::new("probe-rs");
        // The `./` keeps a relative path from being read as a flag.
        command.args(["run", "--chip", self.chip()?]).arg(Path::new(".").join(elf));
        let status = supervise(&mut command, time_limit)?;
        if status.success() { Ok(()) } else { Err(Error::Flash { status }) }
    }
}
