//! Depthwise convolutions: cover the image with strips, and run each over the channels.
//!
//! Padding on the left and right is resolved at compile time. For padding above and below, a segment's pointer points
//! to a constant row.

mod covering;
mod strip;

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Product;
use super::side::side_address;
use crate::filter::{Block, Destination, Layout, Section, SideConstants, Sums};
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::kernels::{Frame, Geometry, Kernel, Variant};
use crate::lanes::ChannelVectors;
use covering::{Covering, RowPiece, row_pointers, strips};
use strip::Strip;

pub struct Depthwise {
    product: Product,
    /// The depth multiplier: the number of output channels for each input channel.
    multiplier: usize,
    /// The input channels, in vectors.
    vectors: ChannelVectors,
    /// See [`crate::isa::DepthwiseStep::pairs_fit`].
    pairs_fit: bool,
}

/// The addresses of a strip's segments, for the first channel.
enum Segments {
    Listed(Vec<Expr>),
    /// The address of a table of pointers, which a loop reads, and their number.
    Table(Expr, usize),
}

/// One row of outputs, and what its windows are read from.
struct Row<'a> {
    geometry: &'a Geometry,
    index: Expr,
    /// The address of column 0 in the window's first row.
    input: Expr,
    padding: &'a Expr,
}

impl Depthwise {
    pub fn new(machine: &Machine, product: Product, multiplier: usize) -> Self {
        // Two products overflow only if both are -128 * -128.
        let fit = |row: &Vec<i8>| row.iter().filter(|&&weight| weight == -128).count() < 2;
        let pairs_fit = product.filter.int8_rows().is_some_and(|rows| rows.iter().all(fit));
        Self {
            vectors: ChannelVectors::new(product.geometry.channels, machine.profile.lanes),
            multiplier,
            pairs_fit,
            product,
        }
    }

    /// The packed block for a vector of input channels, with one output channel for each.
    fn block(&self) -> Block<'_> {
        Block {
            filter: &self.product.filter,
            layout: Layout::PLAIN,
            width: self.vectors.lanes,
            depth: self.product.filter.depth(),
        }
    }

    fn emit_row(&self, b: &mut Builder, frame: &Frame, row: &Row, pieces: &[RowPiece]) {
        let (geometry, pointer_bytes) = (row.geometry, frame.machine.pointer_bytes);
        let (rows, table_len) = (geometry.window.rows, row_pointers(frame.machine, geometry, pieces));
        let start = |tap: Expr| {
            let inside = row.input.at(&tap * (rows.dilation * geometry.row_bytes()));
            geometry.has_row(&row.index, tap).select(inside, row.padding).at(geometry.left_edge())
        };
        b.count("tap", table_len, |b, tap| b.store(frame.scratch.at(&tap * pointer_bytes), start(tap)));
        let segments = if table_len == 0 && strips(pieces).next().is_some() {
            Segments::Listed((0..rows.size).map(|tap| b.bind("segment", start(tap.into()))).collect())
        } else {
            Segments::Table(frame.scratch.clone(), table_len)
        };

        let (along, output) = (b.variable("along", 0), b.variable("output", frame.output));
        let advance = |b: &mut Builder, pixels: usize| {
            b.advance(along, pixels * geometry.window.columns.stride * geometry.channels);
            b.advance(output, pixels * geometry.output_pitch);
        };
        for piece in pieces {
            match piece {
                RowPiece::Strips { strip, repeats } => {
                    b.sweep(output, strip.outputs() * geometry.output_pitch, *repeats, |b| {
                        self.emit_strip(b, frame, strip, &segments, along.get(), output);
                        advance(b, strip.outputs());
                    })
                }
                RowPiece::Pixels(columns) => b.count("column", columns.len(), |b, index| {
                    self.emit_pixel(
                        b,
                        frame,
                        row,
                        index + columns.start,
                        frame.scratch.at(table_len * pointer_bytes),
                        output,
                    );
                    advance(b, 1);
                }),
            }
        }
    }

    fn emit_down(&self, b: &mut Builder, frame: &Frame, strip: &Strip, padding: &Expr) {
        let (geometry, height) = (&self.product.geometry, strip.outputs());
        let (interior, input) = (geometry.window.rows.interior(geometry.height), frame.inputs[0]);
        let (row, end) = (b.variable("row", &frame.first_row), b.bind("end", &frame.first_row + &frame.row_count));
        let advance = |b: &mut Builder, count: usize| {
            b.advance(row, count);
            b.advance(input, count * geometry.window.rows.stride * geometry.channels);
            b.advance(frame.output, count * geometry.output_pitch);
        };
        let (rows, most_alone) = (frame.variant.step_rows, geometry.output_height() - interior.len() + height - 1);
        b.do_while_at_most(rows.min(rows / height + most_alone), |b| {
            b.if_else(
                row.get().within(interior.start..interior.end + 1 - height) & (row + (height - 1)).less_than(&end),
                |b| {
                    self.emit_strip(b, frame, strip, &Segments::Listed(vec![input.get()]), 0.into(), frame.output);
                    advance(b, height);
                },
                |b| {
                    let row = Row { geometry, index: row.get(), input: input.get(), padding };
                    self.emit_pixel(b, frame, &row, 0.into(), frame.scratch.clone(), frame.output);
                    advance(b, 1);
                },
            );
            row.get().differs_from(&end)
        });
    }

    fn emit_pixel(&self, b: &mut Builder, frame: &Frame, row: &Row, column: Expr, table: Expr, output: Var) {
        let (geometry, window) = (row.geometry, row.geometry.window);
        let corner = row.input.at(&column * (window.columns.stride * geometry.channels) + geometry.left_edge());
        let (corner, entry) = (b.bind("corner", corner), b.variable("entry", &table));
        b.count("tap_row", window.rows.size, |b, tap_row| {
            b.count("tap_column", window.columns.size, |b, tap_column| {
                let down = &tap_row * (window.rows.dilation * geometry.row_bytes());
                let source = corner.at(down + &tap_column * (window.columns.dilation * geometry.channels));
                let inside = geometry.has_row(&row.index, tap_row) & geometry.has_column(&column, tap_column);
                b.store(entry.get(), inside.select(source, row.padding));
                b.advance(entry, frame.machine.pointer_bytes);
            });
        });
        let one_tap = Strip::new(1, 1, |_, _| Some(0));
        self.emit_strip(b, frame, &one_tap, &Segments::Table(table, geometry.taps()), 0.into(), output);
    }

    /// Computes every channel of a strip, whose inputs start `along` bytes into each segment.
    fn emit_strip(&self, b: &mut Builder, frame: &Frame, strip: &Strip, segments: &Segments, along: Expr, output: Var) {
        let (machine, vectors, block) = (frame.machine, self.vectors, self.block());
        let (constants, output) = (b.variable("constants", &frame.constants), b.variable("output", output));
        // On a Cortex-M4 or its like, a pointer for each row that moves with the channel beats one index for them all.
        let moves_pointers = machine.arithmetic.overlaps_loads && vectors.lanes * self.multiplier == 1;
        let step = usize::from(moves_pointers && matches!(segments, Segments::Listed(_)));
        let listed = if let Segments::Listed(all) = segments { &all[..] } else { &[] };
        let listed = Vec::from_iter(listed.iter().map(|segment| b.variable("segment", segment.at(&along * step))));
        let padding = (self.product.filter.padding as i8, self.pairs_fit);

        let emit_vector = |b: &mut Builder, channel: Expr| {
            let start = b.bind("start", (&along + &channel) * (1 - step));
            b.count("copy", self.multiplier, |b, copy| {
                let bias = b.bind("bias", block.initial_sums(&constants.get(), 0..vectors.lanes));
                let sums: Vec<Var> = (0..strip.outputs()).map(|_| b.variable("sum", &bias)).collect();
                let weights = b.variable("weights", constants.at(block.offset(Section::Weights)));
                for &segment in &listed {
                    strip.accumulate(machine, b, &sums, segment.at(&start), weights, padding);
                    b.advance(segment, step);
                }
                if let Segments::Table(table, count) = segments {
                    let entry = b.variable("entry", table);
                    b.sweep(entry, machine.pointer_bytes, *count, |b| {
                        strip.accumulate(
                            machine,
                            b,
                            &sums,
                            entry.get().load(Type::POINTER).at(&start),
                            weights,
                            padding,
                        );
                        b.advance(entry, machine.pointer_bytes);
                    });
                }

                let packed = block.parameters(&constants.at(block.offset(Section::Parameters)), 0..vectors.lanes);
                let channel = channel * self.multiplier + copy;
                let to = Destination {
                    address: b.bind("first", output.at(&channel * (1 - step))),
                    pixel_pitch: self.product.geometry.output_pitch,
                    // Lanes are input channels, so with a depth multiplier their results are not neighbours.
                    lane_stride: self.multiplier,
                    channels: vectors.filled(),
                    side: SideConstants { address: side_address(frame).get(), channel, ahead: 0 },
                };
                let pixels = sums.into_iter().map(Var::get).collect();
                self.product.filter.epilogue.emit(machine, b, Sums { pixels, packed, to });
                b.advance(output, step);
                b.advance(constants, block.bytes());
            });
        };
        if step == 0 {
            return vectors.for_each(b, emit_vector);
        }
        let channel = b.variable("channel", 0);
        b.sweep(constants, block.bytes(), vectors.channels, |b| {
            emit_vector(b, channel.get());
            b.advance(channel, 1);
        });
    }

    /// Returns the address of a constant that is read in place of the padding. Without padding, the address is never
    /// read.
    fn padding(&self, frame: &mut Frame, covering: &Covering) -> Expr {
        let geometry = &self.product.geometry;
        if !geometry.is_padded() {
            return frame.inputs[0].get();
        }
        let has_rows = matches!(covering, Covering::Across(pieces) if strips(pieces).next().is_some());
        let len = if has_rows && geometry.pads_rows() { geometry.row_bytes() } else { geometry.channels };
        frame.library.padding(&[self.product.filter.padding as u8], len + frame.machine.profile.over_read).into()
    }
}

impl Kernel for Depthwise {
    fn kind(&self) -> &'static str {
        "depthwise"
    }

    fn footprint(&self) -> Footprint {
        self.product.geometry.footprint()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let (geometry, covering) = (&self.product.geometry, Covering::new(machine, &self.product.geometry, step_rows));
        let vectors = (self.vectors.count() * self.multiplier) as f64;
        // A pass over a vector takes longer than one over a scalar, but not in proportion.
        let tap_cycles = covering.tap_cycles(geometry, step_rows, vectors * (self.vectors.lanes as f64).sqrt());
        let pixel_cycles = geometry.taps() as f64 * tap_cycles + vectors * machine.profile.requantize_cycles;
        vec![Variant {
            scratch: covering.pointers(machine, geometry) * machine.pointer_bytes,
            lag: covering.lag(),
            ..Variant::new(step_rows, geometry.output_pixels() as f64 * pixel_cycles)
        }]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let (vectors, multiplier) = (self.vectors, self.multiplier);
        let pack = |start: usize, copy: usize| {
            let outputs = (start..start + vectors.filled()).map(|input| input * multiplier + copy);
            self.block().pack(&Vec::from_iter(outputs))
        };
        vectors.starts().flat_map(|start| (0..multiplier).flat_map(move |copy| pack(start, copy))).collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let covering = Covering::new(frame.machine, &self.product.geometry, frame.variant.step_rows);
        let (padding, input) = (&self.padding(frame, &covering), frame.inputs[0]);
        match &covering {
            Covering::Across(pieces) => frame.for_each_row(b, &self.footprint(), |b, index| {
                self.emit_row(
                    b,
                    frame,
                    &Row { geometry: &self.product.geometry, index, input: input.get(), padding },
                    pieces,
                );
            }),
            Covering::Transposed(geometry, pieces) => {
                let input = input.at(-geometry.left_edge());
                self.emit_row(b, frame, &Row { geometry, index: 0.into(), input, padding }, pieces);
            }
            Covering::Down(strip) => self.emit_down(b, frame, strip, padding),
        }
    }
}
