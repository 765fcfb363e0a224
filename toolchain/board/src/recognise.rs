//! Distinguishes the files of an [`Image`] from other firmware.

use ihex::{Reader, Record};

use crate::Image;
use crate::image::sections;

/// `standalone.c` prints this.
const MESSAGE: &[u8] = b": the library returned status ";

impl Image {
    /// Whether this is an image of the named bundle, in any file format. If its board has a `standalone.c` of its own,
    /// only the ELF file can be recognised.
    pub fn has_mark(file: &[u8], name: &str) -> bool {
        let has_own_main = file.starts_with(goblin::elf::header::ELFMAG)
            && contains(file, b"standalone.c\0")
            && contains(file, format!("{name}_run").as_bytes());
        let decoded = || Vec::from_iter(hex_records(file).unwrap_or_default().into_iter().flat_map(|(_, bytes)| bytes));
        has_own_main || contains(file, MESSAGE) || contains(&decoded(), MESSAGE)
    }

    /// Whether `file` was derived from `elf`: as a raw binary of one region, or as Intel HEX of all regions.
    pub fn is_form_of(file: &[u8], elf: &[u8]) -> bool {
        let Ok(sections) = sections(elf) else { return false };
        let is_loaded_at = |address: u64, bytes: &[u8]| {
            let mut loaded = vec![0; bytes.len()];
            for &(start, section) in &sections {
                let (from, to) = (address.saturating_sub(start) as usize, start.saturating_sub(address) as usize);
                let pairs = loaded.iter_mut().skip(to).zip(section.iter().skip(from));
                pairs.for_each(|(to, from)| *to = *from);
            }
            loaded == bytes
        };
        let ends_a_section =
            |end: u64| sections.iter().any(|(start, section)| start.saturating_add(section.len() as u64) == end);
        match hex_records(file) {
            Some(records) => {
                let size: usize = records.iter().map(|(_, bytes)| bytes.len()).sum();
                size >= sections.iter().map(|(_, section)| section.len()).sum()
                    && records.iter().all(|(address, bytes)| is_loaded_at(*address, bytes))
            }
            None => sections.iter().any(|&(start, _)| {
                ends_a_section(start.saturating_add(file.len() as u64)) && is_loaded_at(start, file)
            }),
        }
    }
}

fn contains(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|bytes| bytes == part)
}

/// The address and the bytes of each record of data.
fn hex_records(file: &[u8]) -> Option<Vec<(u64, Vec<u8>)>> {
    let (mut records, mut page) = (Vec::new(), 0);
    for record in Reader::new(str::from_utf8(file).ok().filter(|text| text.is_ascii())?) {
        match record.ok()? {
            Record::ExtendedLinearAddress(upper) => page = u64::from(upper) << 16,
            Record::Data { offset, value } => records.push((page + u64::from(offset), value)),
            Record::EndOfFile => return Some(records),
            _ => return None,
        }
    }
    None
}
