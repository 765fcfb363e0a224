//! The free parts of an arena.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// No gap is empty, and no two touch.
#[derive(Default)]
pub struct Gaps {
    /// Maps each gap's end to its start.
    starts: BTreeMap<usize, usize>,
    /// Each gap's length and end, for finding the best fit.
    by_len: BTreeSet<(usize, Reverse<usize>)>,
}

impl Gaps {
    fn insert(&mut self, gap: Range<usize>) {
        if !gap.is_empty() {
            self.starts.insert(gap.end, gap.start);
            self.by_len.insert((gap.len(), Reverse(gap.end)));
        }
    }

    fn remove(&mut self, gap: &Range<usize>) {
        self.starts.remove(&gap.end);
        self.by_len.remove(&(gap.len(), Reverse(gap.end)));
    }

    /// The gap that holds a byte.
    fn around(&self, address: usize) -> Option<Range<usize>> {
        self.starts.range(address + 1..).next().map(|(&end, &start)| start..end).filter(|gap| gap.start <= address)
    }

    /// The free bytes just below an address that is taken.
    pub fn below(&self, address: usize) -> Range<usize> {
        self.starts.get(&address).copied().unwrap_or(address)..address
    }

    fn with_room(&self, size: usize) -> impl Iterator<Item = Range<usize>> {
        self.by_len.range((size, Reverse(usize::MAX))..).map(|&(len, Reverse(end))| end - len..end)
    }

    /// The best fit: the shortest gap of at least `size` bytes, and the highest one if there is a tie.
    pub fn tightest(&self, size: usize) -> Option<Range<usize>> {
        self.with_room(size).next()
    }

    pub fn highest(&self, size: usize) -> Option<Range<usize>> {
        self.with_room(size).max_by_key(|gap| gap.end)
    }

    pub fn take(&mut self, place: Range<usize>) {
        if !place.is_empty() {
            let gap = self.around(place.start).filter(|gap| place.end <= gap.end).expect("the place is free");
            self.remove(&gap);
            self.insert(gap.start..place.start);
            self.insert(place.end..gap.end);
        }
    }

    pub fn free(&mut self, place: Range<usize>) {
        if !place.is_empty() {
            let (below, above) = (self.below(place.start), self.around(place.end).unwrap_or(place.end..place.end));
            self.remove(&below);
            self.remove(&above);
            self.insert(below.start..above.end);
        }
    }
}
