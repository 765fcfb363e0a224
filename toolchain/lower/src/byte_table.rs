//! A function from one byte to another, which may differ from channel to channel.

use tinsmith_graph::{Element, Tensor, TensorType};

/// The number of entries for each channel. They are indexed by the bits of a byte.
pub const ENTRIES: usize = 256;

#[derive(Clone)]
pub struct ByteTable(Vec<u8>);

impl ByteTable {
    /// `entries` has those of each channel in turn. If all channels agree, the table has only one.
    pub fn new(entries: &[u8]) -> Self {
        let first = &entries[..ENTRIES];
        Self(if entries.chunks(ENTRIES).all(|own| own == first) { first } else { entries }.to_vec())
    }

    pub fn channels(&self) -> usize {
        self.0.len() / ENTRIES
    }

    pub fn entries(&self) -> &[u8] {
        &self.0
    }

    /// The entries of a channel, of any number of channels if the table has only one.
    fn of(&self, channel: usize) -> &[u8] {
        &self.0[channel % self.channels() * ENTRIES..][..ENTRIES]
    }

    /// The table that applies this one and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let both = |channel| self.of(channel).iter().map(move |&byte| next.of(channel)[usize::from(byte)]);
        Self::new(&Vec::from_iter((0..self.channels().max(next.channels())).flat_map(both)))
    }

    /// The entries with each channel's in the order of int8, from -128 on.
    pub fn signed_entries(&self) -> impl Iterator<Item = u8> {
        self.0.chunks(ENTRIES).flat_map(|own| own[ENTRIES / 2..].iter().chain(&own[..ENTRIES / 2])).copied()
    }

    pub fn to_tensor(&self) -> Tensor {
        Tensor { ty: TensorType::plain(Element::U8, [self.0.len()]), data: self.entries().into() }
    }
}
