//! Copies runs of an input's elements into the layout that a tile reads.

use tinsmith_loops::{Builder, Expr, Type};

use crate::isa::{Machine, Panel};
use crate::kernels::bytes;

#[derive(Clone, Copy)]
pub struct PanelWriter {
    pub panel: Panel,
    /// The size of an element in the tensor.
    pub element_bytes: usize,
    /// Every run is a multiple of this many elements, and starts at one.
    pub channels: usize,
}

impl PanelWriter {
    /// The size of `len` elements in the panel.
    pub fn bytes(self, len: usize) -> usize {
        len * self.panel.element_bytes(self.element_bytes)
    }

    /// The size of the widest load that a copy can use.
    fn widest(self, machine: &Machine) -> usize {
        match self.panel {
            Panel::Stored => bytes::widest_chunk(machine, self.alignment()),
            Panel::Halfwords if machine.profile.lanes > 1 => 2 * machine.profile.lanes,
            Panel::Halfwords => 1,
            Panel::SwappedHalfwords => 4,
        }
    }

    fn alignment(self) -> usize {
        bytes::alignment([self.channels * self.element_bytes])
    }

    /// The number of loads that copy a run.
    pub fn loads(self, machine: &Machine, len: usize) -> usize {
        let (bytes, widest) = (len * self.element_bytes, self.widest(machine));
        let pieces = (bytes % widest).count_ones() as usize;
        bytes / widest + if machine.profile.any_length { pieces.min(1) } else { pieces }
    }

    /// The size of the code that copies a run, in loads and their stores.
    pub fn code_size(self, machine: &Machine, len: usize) -> usize {
        self.loads(machine, len) * if self.panel == Panel::SwappedHalfwords { 3 } else { 1 }
    }

    /// Roughly, the cycles to copy a run.
    pub fn cycles(self, machine: &Machine, len: usize) -> f64 {
        let each = match self.panel {
            Panel::SwappedHalfwords => 5.5,
            _ if self.widest(machine).min(len * self.element_bytes) > 4 => 4.0,
            _ => 2.5,
        };
        each * self.loads(machine, len) as f64
    }

    pub fn copy(self, machine: &Machine, b: &mut Builder, target: Expr, source: Expr, len: usize) {
        let sizes = (len, self.widest(machine), 2);
        match self.panel {
            Panel::Stored => bytes::copy(machine, b, target, source, self.bytes(len), self.alignment()),
            Panel::Halfwords => bytes::in_chunks(machine, b, [target, source], sizes, |b, [target, source], chunks| {
                let places = chunks.iter().map(|&(at, size)| (target.at(2 * at), source.at(at), size));
                self.copy_chunks(machine, b, places);
            }),
            Panel::SwappedHalfwords => {
                bytes::in_chunks(machine, b, [target, source], sizes, |b, [target, source], chunks| {
                    machine.isa.widen_swapped(b, target.at(2 * chunks[0].0), source.at(chunks[0].0), chunks.len());
                });
            }
        }
    }

    /// Copies one pixel's channels to each target from its source. If each takes one load, all the loads come first.
    pub fn copy_pixels(self, machine: &Machine, b: &mut Builder, places: impl Iterator<Item = (Expr, Expr)>) {
        if self.loads(machine, self.channels) > 1 || self.panel == Panel::SwappedHalfwords {
            return places.for_each(|(target, source)| self.copy(machine, b, target, source, self.channels));
        }
        self.copy_chunks(
            machine,
            b,
            places.map(|(target, source)| (target, source, self.channels * self.element_bytes)),
        );
    }

    /// Each chunk has its target, its source, and its size there.
    fn copy_chunks(self, machine: &Machine, b: &mut Builder, chunks: impl Iterator<Item = (Expr, Expr, usize)>) {
        let load = |(target, source, size): (Expr, Expr, usize)| match self.panel {
            Panel::Stored => {
                let align = bytes::alignment([self.alignment(), size]);
                (target, b.bind("chunk", source.load_aligned(bytes::chunk_type(machine, size), align)), align)
            }
            _ => (target, b.bind("wide", source.load(Type::I8.with_lanes(size)).to(Type::I16)), 2),
        };
        for (target, value, align) in Vec::from_iter(chunks.map(load)) {
            b.store_aligned(target, value, align);
        }
    }
}
