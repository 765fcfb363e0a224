//! The options of a custom operator: a FlexBuffer map, of which only numbers and booleans are read.

use std::ops::RangeInclusive;

use super::node::Node;
use crate::error::Result;

const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const BOOL: u8 = 26;

impl Node<'_, '_> {
    pub fn optional_attribute(&self, name: &str) -> Result<Option<f64>> {
        let bytes = self.operator.custom_options()?;
        let found = if bytes.is_empty() { Some(None) } else { look_up(bytes, name) };
        found.ok_or_else(|| self.error(format!("the options must be a FlexBuffer map in which {name} is a number")))
    }

    pub fn attribute(&self, name: &str) -> Result<f64> {
        self.optional_attribute(name)?.ok_or_else(|| self.error(format!("the option {name} is missing")))
    }

    /// One that is missing is false.
    pub fn flag_attribute(&self, name: &str) -> Result<bool> {
        Ok(self.optional_attribute(name)?.is_some_and(|flag| flag != 0.0))
    }

    /// A whole number in a range, and within an int32.
    pub fn count_attribute(&self, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        let (number, least, most) = (self.attribute(name)?, *range.start(), (*range.end()).min(i32::MAX as usize));
        if (least as f64..=most as f64).contains(&number) {
            return Ok(number as usize);
        }
        Err(self.error(format!("{name} is {number}, but must be from {least} to {most}")))
    }
}

/// The number under a key, if it has one. Gives nothing at all for bytes that are damaged, or a value of another kind.
fn look_up(bytes: &[u8], key: &str) -> Option<Option<f64>> {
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
    let (keys, key_width, len) =
        (follow(header, width)?, size(header + width, width)?, size(header + 2 * width, width)?);
    for entry in 0..len {
        let name = &bytes[follow(keys + entry * key_width, key_width)?..];
        if name.strip_prefix(key.as_bytes()).is_some_and(|after| after.first() == Some(&0)) {
            let (bits, spare) = (unsigned(values + entry * width, width)?, 64 - 8 * width);
            return Some(Some(match (bytes.get(values + len * width + entry)? >> 2, width) {
                (NULL, _) => return Some(None),
                (INT, _) => ((bits << spare).cast_signed() >> spare) as f64,
                (UINT | BOOL, _) => bits as f64,
                (FLOAT, 4) => f32::from_bits(bits as u32).into(),
                (FLOAT, 8) => f64::from_bits(bits),
                _ => return None,
            }));
        }
    }
    Some(None)
}
