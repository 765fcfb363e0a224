//! Lays out what lives only within a stage: windows for the tensors that it streams, and scratch for its kernels.
//!
//! A window holds the rows of a tensor that are still to be read. When it is full they slide back to its start, so
//! kernels always find their rows one after another. That costs less than a ring's pointer for each row would.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Call;
use crate::kernels::Variant;
use crate::network::TensorId;

pub struct Workspace {
    pub size: usize,
    pub windows: BTreeMap<TensorId, Range<usize>>,
    /// One for each layer.
    pub scratch: Vec<Range<usize>>,
    /// By the index of the call that each comes before.
    pub slides: BTreeMap<usize, Slide>,
}

/// Before a call writes to a window: the window now starts at this byte of its tensor, and these bytes move there.
#[derive(Clone, Debug)]
pub struct Slide {
    pub start: usize,
    pub kept: usize,
}

/// A streamed tensor, and the calls during which its window holds something.
pub struct Window {
    pub tensor: TensorId,
    pub fills: Vec<Fill>,
    pub busy: Vec<Range<usize>>,
}

/// A window or a scratch, and the calls during which it holds something.
struct Tenant {
    size: usize,
    /// In order.
    busy: Vec<Range<usize>>,
}

impl Tenant {
    fn meets(&self, other: &Self) -> bool {
        let mut theirs = other.busy.iter().peekable();
        self.busy.iter().any(|own| {
            while theirs.next_if(|calls| calls.end <= own.start).is_some() {}
            theirs.peek().is_some_and(|calls| calls.start < own.end)
        })
    }
}

/// What a window holds when a call writes to it.
pub struct Fill {
    pub call: usize,
    pub needed_from: usize,
    pub written: Range<usize>,
}

impl Fill {
    /// Rows keep their alignment in a window.
    fn start(&self) -> usize {
        self.needed_from.min(self.written.start) & !3
    }
}

impl Workspace {
    /// `variants` are those of the layers from `first` on.
    pub fn new(calls: &[Call], windows: &[Window], first: usize, variants: &[Variant], align: usize) -> Self {
        let (mut tenants, mut slides) = (Vec::new(), BTreeMap::new());
        for window in windows {
            let fullest = window.fills.iter().map(|fill| fill.written.end - fill.start()).max();
            let size = fullest.unwrap_or(0).next_multiple_of(align);
            slides.extend(slides_within(&window.fills, size));
            tenants.push(Tenant { size, busy: window.busy.clone() });
        }
        let mut turns = vec![Vec::new(); variants.len()];
        calls.iter().enumerate().for_each(|(at, call)| turns[call.layer - first].push(at..at + 1));
        for (variant, turns) in variants.iter().zip(turns) {
            let busy = if variant.keeps_scratch { Vec::from_iter(Some(0..calls.len())) } else { turns };
            tenants.push(Tenant { size: variant.scratch.next_multiple_of(align), busy });
        }
        let mut places = pack(&tenants, calls.len());
        let size = places.iter().map(|place| place.end).max().unwrap_or(0);
        let scratch = places.split_off(windows.len());
        Self { size, windows: windows.iter().map(|window| window.tensor).zip(places).collect(), scratch, slides }
    }
}

/// A window slides only when the next rows would not fit.
fn slides_within(fills: &[Fill], size: usize) -> Vec<(usize, Slide)> {
    let (mut start, mut slides) = (0, Vec::new());
    for fill in fills {
        if fill.written.end - start > size {
            start = fill.start();
            let kept = if fill.needed_from < fill.written.start { fill.written.start - start } else { 0 };
            slides.push((fill.call, Slide { start, kept: kept.next_multiple_of(4) }));
        }
    }
    slides
}

/// Gives each tenant, the busiest first, the lowest place that no other holds at the same time.
fn pack(tenants: &[Tenant], call_count: usize) -> Vec<Range<usize>> {
    let mut order: Vec<usize> = (0..tenants.len()).filter(|&index| tenants[index].size > 0).collect();
    order.sort_by_cached_key(|&index| {
        let Tenant { size, busy } = &tenants[index];
        std::cmp::Reverse((2 * busy.iter().map(Range::len).sum::<usize>() > call_count, *size))
    });
    let mut places = vec![0..0; tenants.len()];
    for (done, &index) in order.iter().enumerate() {
        let (size, meets) = (tenants[index].size, |other: &&usize| tenants[index].meets(&tenants[**other]));
        let mut taken: Vec<&Range<usize>> = order[..done].iter().filter(meets).map(|&other| &places[other]).collect();
        taken.sort_by_key(|place| place.start);
        let start =
            taken.iter().fold(0, |start, place| if start + size <= place.start { start } else { start.max(place.end) });
        places[index] = start..start + size;
    }
    places
}
