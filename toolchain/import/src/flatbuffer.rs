//! Reads FlatBuffers tables, checking every access and assuming no alignment.
//!
//! The `flatbuffers` crate reads a field without generated code only through `unsafe`, and its verifier refuses the
//! misaligned vectors that real models have.

use std::marker::PhantomData;

use crate::error::{Error, Result};
use crate::limits::{Total, Totals};

/// The bytes that reading a table counts against the limit, since callers allocate about this much for each.
const TABLE_BYTES: usize = 64;

/// A file's bytes. Many offsets may point to the same bytes, so every read is counted against a limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct File<'a> {
    bytes: &'a [u8],
    totals: Option<&'a Totals>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8], totals: &'a Totals) -> Self {
        Self { bytes, totals: Some(totals) }
    }

    pub fn slice(self, at: usize, len: usize) -> Result<&'a [u8]> {
        let (bytes, end) = (self.bytes.get(at..).and_then(|rest| rest.get(..len)), self.bytes.len());
        bytes.ok_or_else(|| Error::Damaged(format!("it refers to {len} bytes at {at}, but ends at {end}")))
    }

    fn count(self, bytes: usize) -> Result<()> {
        let counted = self.totals.map_or(Ok(()), |totals| totals.add(Total::ReadBytes, bytes));
        counted.map_err(|problem| Error::Invalid { place: "its tables".into(), problem })
    }
}

/// What a table's field or a vector's element can be.
pub(crate) trait Field<'a>: Sized {
    /// The field's inline size. For a table or a vector, that is the size of the offset to it.
    const BYTES: usize;

    fn read(file: File<'a>, at: usize) -> Result<Self>;
}

macro_rules! scalar_fields {
    ($($ty:ty),*) => {$(
        impl Field<'_> for $ty {
            const BYTES: usize = size_of::<Self>();

            fn read(file: File, at: usize) -> Result<Self> {
                let mut bytes = [0; Self::BYTES];
                bytes.copy_from_slice(file.slice(at, Self::BYTES)?);
                Ok(Self::from_le_bytes(bytes))
            }
        }
    )*};
}
scalar_fields!(i8, u8, u16, i32, u32, i64, u64, f32);

fn follow(file: File, at: usize) -> Result<usize> {
    Ok(at.saturating_add(u32::read(file, at)? as usize))
}

/// A FlatBuffers table. The default one has no fields.
#[derive(Clone, Copy, Default)]
pub(crate) struct Table<'a> {
    file: File<'a>,
    at: usize,
    /// Each field's distance from `at`, or 0 if it is absent.
    slots: &'a [[u8; 2]],
}

impl<'a> Field<'a> for Table<'a> {
    const BYTES: usize = 4;

    fn read(file: File<'a>, at: usize) -> Result<Self> {
        file.count(TABLE_BYTES)?;
        let at = follow(file, at)?;
        let damaged = || Error::Damaged(format!("the table at {at} has no list of fields"));
        let vtable = at.checked_sub_signed(i32::read(file, at)? as isize).ok_or_else(damaged)?;
        let slots = file.slice(vtable, u16::read(file, vtable)?.into())?.get(4..).ok_or_else(damaged)?;
        Ok(Self { file, at, slots: slots.as_chunks().0 })
    }
}

impl<'a> Table<'a> {
    pub fn root(file: File<'a>) -> Result<Self> {
        Self::read(file, 0)
    }

    pub fn optional<T: Field<'a>>(&self, slot: usize) -> Result<Option<T>> {
        let distance = self.slots.get(slot).map_or(0, |&bytes| usize::from(u16::from_le_bytes(bytes)));
        (distance != 0).then(|| T::read(self.file, self.at + distance)).transpose()
    }

    /// The slots of the fields that the table stores.
    pub fn present_slots(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.slots.iter().enumerate().filter(|(_, distance)| **distance != [0; 2]).map(|(slot, _)| slot)
    }

    /// A field that is 0 or empty when absent.
    pub fn get<T: Field<'a> + Default>(&self, slot: usize) -> Result<T> {
        Ok(self.optional(slot)?.unwrap_or_default())
    }

    pub fn list<T: Field<'a> + Default>(&self, slot: usize) -> Result<Vec<T>> {
        let vector: Vector<T> = self.get(slot)?;
        self.file.count(vector.len * size_of::<u64>())?;
        vector.iter().collect()
    }

    pub fn bytes(&self, slot: usize) -> Result<&'a [u8]> {
        let vector: Vector<u8> = self.get(slot)?;
        vector.file.slice(vector.at, vector.len)
    }

    pub fn string(&self, slot: usize) -> Result<String> {
        let bytes = self.bytes(slot)?;
        self.file.count(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Vector<'a, T> {
    file: File<'a>,
    at: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<'a, T: Field<'a>> Field<'a> for Vector<'a, T> {
    const BYTES: usize = 4;

    fn read(file: File<'a>, at: usize) -> Result<Self> {
        let at = follow(file, at)?;
        let len = u32::read(file, at)? as usize;
        file.slice(at + 4, len.saturating_mul(T::BYTES))?;
        Ok(Self { file, at: at + 4, len, element: PhantomData })
    }
}

impl<'a, T: Field<'a>> Vector<'a, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The element at `index`, which comes from the file. `what` names the kind of element in the error.
    pub fn get(&self, what: &str, index: i64) -> Result<T> {
        match usize::try_from(index) {
            Ok(index) if index < self.len => T::read(self.file, self.at + index * T::BYTES),
            _ => Err(Error::Damaged(format!("it refers to {what} {index}, but has {}", self.len))),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Result<T>> {
        (0..self.len).map(move |index| T::read(self.file, self.at + index * T::BYTES))
    }
}
