//! Lays out the buffers that live only within a stage: a row buffer for each streamed tensor, and each kernel's
//! scratch.
//!
//! A row buffer, or line buffer, holds the rows of a tensor that are still to be read. When it is full they slide back
//! to its start, so kernels always see contiguous rows. That costs less than a ring buffer, which needs a pointer for
//! each row.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Call;
use crate::kernels::Variant;
use crate::network::TensorId;

pub struct Workspace {
    pub size: usize,
    pub row_buffers: BTreeMap<TensorId, Range<usize>>,
    /// The scratch of each layer.
    pub scratch: Vec<Range<usize>>,
    /// The slides, keyed by the index of the call that each precedes.
    pub slides: BTreeMap<usize, Slide>,
}

/// A slide before a call writes to a row buffer. The buffer then starts at byte `start` of its tensor, and `kept` bytes
/// are moved to its front.
#[derive(Clone, Debug)]
pub struct Slide {
    pub start: usize,
    pub kept: usize,
}

/// The buffer for a streamed tensor's rows, with the ranges of calls during which it is live.
pub struct RowBuffer {
    pub tensor: TensorId,
    pub fills: Vec<Fill>,
    pub busy: Vec<Range<usize>>,
}

/// A row buffer or a scratch that needs a place in the workspace.
struct BufferRequest {
    size: usize,
    /// The ranges of calls during which the buffer is live, in ascending order.
    busy: Vec<Range<usize>>,
}

impl BufferRequest {
    fn meets(&self, other: &Self) -> bool {
        let mut theirs = other.busy.iter().peekable();
        self.busy.iter().any(|own| {
            while theirs.next_if(|calls| calls.end <= own.start).is_some() {}
            theirs.peek().is_some_and(|calls| calls.start < own.end)
        })
    }
}

/// One write to a row buffer: the call's index, the tensor's first byte that is still needed, and the bytes written.
pub struct Fill {
    pub call: usize,
    pub needed_from: usize,
    pub written: Range<usize>,
}

impl Fill {
    /// The first byte that the buffer must hold. It is rounded down to a word, so that rows keep their alignment.
    fn start(&self) -> usize {
        self.needed_from.min(self.written.start) & !3
    }
}

impl Workspace {
    /// `variants` are those of the layers from `first` on.
    pub fn new(calls: &[Call], row_buffers: &[RowBuffer], first: usize, variants: &[Variant], align: usize) -> Self {
        let (mut requests, mut slides) = (Vec::new(), BTreeMap::new());
        for buffer in row_buffers {
            let fullest = buffer.fills.iter().map(|fill| fill.written.end - fill.start()).max();
            let size = fullest.unwrap_or(0).next_multiple_of(align);
            slides.extend(slides_within(&buffer.fills, size));
            requests.push(BufferRequest { size, busy: buffer.busy.clone() });
        }
        let mut own_calls = vec![Vec::new(); variants.len()];
        calls.iter().enumerate().for_each(|(at, call)| own_calls[call.layer - first].push(at..at + 1));
        for (variant, own_calls) in variants.iter().zip(own_calls) {
            let busy = if variant.keeps_scratch { Vec::from_iter(Some(0..calls.len())) } else { own_calls };
            requests.push(BufferRequest { size: variant.scratch.next_multiple_of(align), busy });
        }
        let mut places = pack(&requests, calls.len());
        let size = places.iter().map(|place| place.end).max().unwrap_or(0);
        let scratch = places.split_off(row_buffers.len());
        Self {
            size,
            row_buffers: row_buffers.iter().map(|buffer| buffer.tensor).zip(places).collect(),
            scratch,
            slides,
        }
    }
}

/// Finds the slides of a row buffer of `size` bytes. It slides only when the next rows would not fit.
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

/// Gives each buffer the lowest offset that is free whenever it is live. Buffers that are live for most of the calls go
/// first, and then larger ones before smaller.
fn pack(requests: &[BufferRequest], call_count: usize) -> Vec<Range<usize>> {
    let mut order: Vec<usize> = (0..requests.len()).filter(|&index| requests[index].size > 0).collect();
    order.sort_by_cached_key(|&index| {
        let BufferRequest { size, busy } = &requests[index];
        std::cmp::Reverse((2 * busy.iter().map(Range::len).sum::<usize>() > call_count, *size))
    });
    let mut places = vec![0..0; requests.len()];
    for (done, &index) in order.iter().enumerate() {
        let (size, meets) = (requests[index].size, |other: &&usize| requests[index].meets(&requests[**other]));
        let mut taken: Vec<&Range<usize>> = order[..done].iter().filter(meets).map(|&other| &places[other]).collect();
        taken.sort_by_key(|place| place.start);
        let start =
            taken.iter().fold(0, |start, place| if start + size <= place.start { start } else { start.max(place.end) });
        places[index] = start..start + size;
    }
    places
}
