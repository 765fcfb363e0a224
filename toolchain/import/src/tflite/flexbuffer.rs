//! Reads the FlexBuffer map in which a custom operator keeps its options.

use super::attributes::Value;

const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const BOOL: u8 = 26;

/// No operator has more options than this, or longer names for them. The limits bound the work on a damaged file.
const MAX_ENTRIES: usize = 256;
const MAX_KEY_BYTES: usize = 256;

/// The entries that are not null. Gives `None` if the bytes are not a map.
pub(super) fn map(bytes: &[u8]) -> Option<Vec<(String, Value)>> {
    let unsigned = |at: usize, width: usize| {
        let stored = bytes.get(at..)?.get(..width).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(stored.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let size = |at, width| usize::try_from(unsigned(at, width)?).ok().filter(|&size| size <= bytes.len());
    let follow = |at: usize, width| at.checked_sub(size(at, width)?);

    let &[ref rest @ .., root_type, root_width] = bytes else { return None };
    let values = follow(rest.len().checked_sub(root_width.into())?, root_width.into())?;
    let width = Some(1 << (root_type & 3)).filter(|_| root_type >> 2 == MAP)?;
    let header = values.checked_sub(3 * width)?;
    let (keys, key_width) = (follow(header, width)?, size(header + width, width)?);
    let len = size(header + 2 * width, width).filter(|&len| len <= MAX_ENTRIES)?;
    let mut entries = Vec::new();
    for entry in 0..len {
        let key = &bytes[follow(keys + entry * key_width, key_width)?..];
        let key = &key[..key.iter().take(MAX_KEY_BYTES).position(|&byte| byte == 0)?];
        let (bits, spare) = (unsigned(values + entry * width, width)?, 64 - 8 * width);
        let value = match (bytes.get(values + len * width + entry)? >> 2, width) {
            (NULL, _) => continue,
            (INT, _) => Value::Number(((bits << spare).cast_signed() >> spare) as f64),
            (UINT | BOOL, _) => Value::Number(bits as f64),
            (FLOAT, 4) => Value::Number(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Value::Number(f64::from_bits(bits)),
            _ => Value::Other,
        };
        entries.push((String::from_utf8_lossy(key).into_owned(), value));
    }
    Some(entries)
}
