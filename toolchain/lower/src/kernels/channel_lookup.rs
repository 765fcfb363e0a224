//! A function from one byte to another, with a table for each channel.

use tinsmith_graph::TensorType;
use tinsmith_loops::{Builder, Expr, Type};

use super::{Frame, Kernel, Variant};
use crate::byte_table::{ByteTable, ENTRIES};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;
use crate::lanes::store_lanes;

/// The most scalars or vectors that are looked up in straight code. A pixel with more gets a loop over its channels.
const MAX_UNROLLED: usize = 16;
/// The number of loads that are issued before their stores.
const BATCH: usize = 4;

pub struct ChannelLookup {
    rows: usize,
    row_len: usize,
    table: ByteTable,
}

/// The number of bytes that are looked up at once. An index into several tables needs 16 bits.
fn lanes(machine: &Machine) -> usize {
    if machine.profile.gathers { machine.profile.word_bytes / 2 } else { 1 }
}

impl ChannelLookup {
    pub fn new(input: &TensorType, table: ByteTable) -> Self {
        let rows = super::rows_of(&input.shape);
        Self { rows, row_len: input.element_count() / rows, table }
    }

    /// Looks up `len` bytes, the first of which is of the channel whose entries are at `entries`.
    fn emit_straight(&self, b: &mut Builder, frame: &Frame, entries: &Expr, len: usize) {
        let (machine, input, channels) = (frame.machine, frame.inputs[0], self.table.channels());
        let lanes = lanes(machine);
        let starts = Vec::from_iter((0..len).step_by(lanes));
        for batch in starts.chunks(if lanes == 1 { BATCH } else { 2 }) {
            let load = |&at: &usize| b.bind("byte", input.at(at).load(Type::I8.with_lanes(lanes)));
            let loaded = Vec::from_iter(batch.iter().map(load));
            let look_up = |(&at, bytes): (&usize, Expr)| {
                // Lanes past the end take the last one's channel, so that they stay within the table.
                let own = Vec::from_iter((at..at + lanes).map(|place| place.min(len - 1) % channels * ENTRIES));
                let least = own.iter().copied().min().unwrap_or(0);
                let index = if lanes == 1 { Type::I32 } else { Type::I16 };
                let offsets = Expr::vector(own.iter().map(|start| Expr::int(index, (start - least) as i64)).collect());
                let (start, indices) = (entries.at(least), bytes.unsigned_to(index) + offsets);
                match lanes {
                    1 => b.bind("entry", start.at(indices).load(Type::I8)),
                    _ => b.bind("entries", machine.isa.gather(&start, &indices, 1, false).to(Type::I8)),
                }
            };
            let results = Vec::from_iter(batch.iter().zip(loaded).map(look_up));
            for (&at, results) in batch.iter().zip(results) {
                store_lanes(machine, b, frame.output.at(at), results, len - at);
            }
        }
        b.advance(input, len);
        b.advance(frame.output, len);
    }

    /// Looks up whole pixels, `len` bytes in all.
    fn emit_pixels(&self, b: &mut Builder, frame: &Frame, len: usize) {
        let (channels, lanes) = (self.table.channels(), lanes(frame.machine));
        let most = MAX_UNROLLED * lanes;
        if channels <= most {
            // A pass should fill its vectors, and be long enough to hide its loop.
            let fills = |pass: &usize| pass.is_multiple_of(lanes) && *pass >= 2 * BATCH.max(lanes);
            let pass = (channels..=most).step_by(channels).find(fills).unwrap_or(channels);
            b.sweep(frame.output, pass, len / pass, |b| self.emit_straight(b, frame, &frame.constants, pass));
            return self.emit_straight(b, frame, &frame.constants, len % pass);
        }
        b.sweep(frame.output, channels, len / channels, |b| {
            let (entries, pass) = (b.variable("entries", &frame.constants), most / 2);
            b.sweep(entries, pass * ENTRIES, channels / pass, |b| {
                self.emit_straight(b, frame, &entries.get(), pass);
                b.advance(entries, pass * ENTRIES);
            });
            self.emit_straight(b, frame, &entries.get(), channels % pass);
        });
    }
}

impl Kernel for ChannelLookup {
    fn kind(&self) -> &'static str {
        "lookup"
    }

    fn footprint(&self) -> Footprint {
        let reads = Reads::lockstep(self.rows, self.row_len);
        Footprint { images: 1, rows: self.rows, inputs: vec![reads], output: Writes::rows(self.row_len) }
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let cycles = if machine.profile.gathers { 1.2 } else { 5.0 };
        vec![Variant::new(step_rows, cycles * (self.rows * self.row_len) as f64)]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        self.table.entries().to_vec()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        match frame.row_count.as_int() {
            Some(rows) => self.emit_pixels(b, frame, rows as usize * self.row_len),
            None => b.repeat(&frame.row_count, |b| self.emit_pixels(b, frame, self.row_len)),
        }
    }
}
