//! Depthwise convolutions: cover the image with strips, and run each over the channels.
//!
//! Padding at the sides is resolved when the code is written. Padding above and below is a constant row that a
//! segment's pointer is aimed at.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::lanes::{Groups, store_lanes};
use super::strip::Strip;
use super::{Demands, Frame, Geometry, Kernel};
use crate::footprint::Footprint;
use crate::isa::Machine;
use crate::quant::Filter;

/// The most multiplies that a strip writes out. More would not fit a flash cache.
const MAX_UNROLLED: usize = 80;
/// The most different strips in a row. Heavy dilation makes many, as most of them then touch the padding.
const MAX_STRIPS: usize = 6;

pub struct Depthwise {
    geometry: Geometry,
    input_zero_point: i32,
    filter: Filter,
    groups: Groups,
}

enum Covering {
    /// Strips along each row, and how often each repeats.
    Across(Vec<(Strip, usize)>),
    /// For an image that is one pixel wide: strips of this height, wherever one fits.
    Down(usize),
    /// A pixel at a time, through a table of its taps' addresses. It is the least code, and takes any window.
    Pixels,
}

/// The addresses of a strip's segments, for the first channel.
enum Segments {
    Listed(Vec<Expr>),
    /// This many pointers in the scratch, to be read in a loop.
    InScratch(usize),
}

impl Depthwise {
    pub fn new(machine: &Machine, geometry: Geometry, input_zero_point: i32, filter: Filter) -> Self {
        Self { geometry, input_zero_point, filter, groups: Groups::new(geometry.channels, machine.profile.lanes) }
    }

    fn multiplier(&self) -> usize {
        self.geometry.output_channels / self.geometry.channels
    }

    fn covering(&self, machine: &Machine, step_rows: usize) -> Covering {
        let (geometry, most) = (&self.geometry, machine.profile.depthwise.accumulators);
        let (rows, columns) = (geometry.window.rows, geometry.window.columns);
        if machine.saves_flash() {
            return Covering::Pixels;
        }
        if geometry.width == 1
            && geometry.taps() == rows.size
            && geometry.output_width() == 1
            && !geometry.pads_columns()
        {
            let inner = rows.interior(geometry.height).len().min(step_rows);
            let tallest = most.min(inner).min(2 * MAX_UNROLLED / rows.size);
            // A row that no strip covers costs about three that one does.
            let cost = |height: &usize| 4 * (inner / height) * (height + 1) + 12 * (inner % height);
            return (1..=tallest).rev().min_by_key(cost).map_or(Covering::Pixels, Covering::Down);
        }

        let width = geometry.output_width();
        let count = width.div_ceil(most.min(MAX_UNROLLED / columns.size).max(1));
        let mut strips: Vec<(Strip, usize)> = Vec::new();
        let mut first = 0;
        for index in 0..count {
            let outputs = width / count + usize::from(index < width % count);
            let strip = Strip::new(columns.size, outputs, |tap, output| {
                let offset = (output * columns.stride + tap * columns.dilation) * geometry.channels;
                columns.source(first + output, tap, geometry.width).map(|_| offset.cast_signed())
            });
            match strips.last_mut() {
                Some((last, repeats)) if *last == strip => *repeats += 1,
                _ => strips.push((strip, 1)),
            }
            first += outputs;
        }
        if strips.len() > MAX_STRIPS || columns.size > MAX_UNROLLED {
            Covering::Pixels
        } else {
            Covering::Across(strips)
        }
    }

    /// Whether the window's rows are written out, rather than looped over.
    fn lists_rows(&self, strips: &[(Strip, usize)]) -> bool {
        self.geometry.taps() * strips[0].0.outputs() <= MAX_UNROLLED && self.geometry.window.rows.size <= 3
    }

    fn parameters_offset(&self) -> usize {
        (self.groups.lanes * (4 + self.geometry.taps())).next_multiple_of(4)
    }

    fn emit_across(&self, b: &mut Builder, frame: &mut Frame, strips: &[(Strip, usize)]) {
        let (geometry, machine) = (&self.geometry, frame.machine);
        let window = geometry.window;
        let padding = self.padding(frame, geometry.row_bytes());
        frame.for_each_row(b, &self.footprint(), |b, row| {
            let start = |tap: Expr| {
                let inside = frame.inputs[0].at(&tap * (window.rows.dilation * geometry.row_bytes()));
                geometry.has_row(&row, tap).select(inside, &padding).at(geometry.left_edge())
            };
            let segments = if self.lists_rows(strips) {
                Segments::Listed((0..window.rows.size).map(|tap| b.bind("segment", start(tap.into()))).collect())
            } else {
                b.count("tap", window.rows.size, |b, tap| {
                    b.store(frame.scratch.at(&tap * machine.pointer_bytes), start(tap))
                });
                Segments::InScratch(window.rows.size)
            };
            let (along, output) = (b.variable("along", 0), b.variable("output", frame.output));
            for (strip, repeats) in strips {
                let output_step = strip.outputs() * geometry.output_pitch;
                b.sweep(output, output_step, *repeats, |b| {
                    self.emit_strip(b, frame, strip, &segments, along.get(), output);
                    b.advance(along, strip.outputs() * window.columns.stride * geometry.channels);
                    b.advance(output, output_step);
                });
            }
        });
    }

    fn emit_down(&self, b: &mut Builder, frame: &mut Frame, height: usize) {
        let (geometry, rows) = (&self.geometry, self.geometry.window.rows);
        let strip = Strip::new(rows.size, height, |tap, output| {
            Some(((output * rows.stride + tap * rows.dilation) * geometry.channels).cast_signed())
        });
        let interior = rows.interior(geometry.height);
        let padding = self.padding(frame, geometry.channels);
        let (row, end) = (b.variable("row", &frame.first_row), b.bind("end", &frame.first_row + &frame.row_count));
        let advance = |b: &mut Builder, count: usize| {
            b.advance(row, count);
            b.advance(frame.inputs[0], count * rows.stride * geometry.channels);
            b.advance(frame.output, count * geometry.output_pitch);
        };
        let total = geometry.output_height();
        let always_fits =
            interior.len() == total && frame.step_rows.is_multiple_of(height) && total.is_multiple_of(height);
        b.do_while(|b| {
            let fits =
                row.get().within(interior.start..interior.end + 1 - height) & (row + (height - 1)).less_than(&end);
            b.if_else(
                if always_fits { true.into() } else { fits },
                |b| {
                    self.emit_strip(
                        b,
                        frame,
                        &strip,
                        &Segments::Listed(vec![frame.inputs[0].get()]),
                        0.into(),
                        frame.output,
                    );
                    advance(b, height);
                },
                |b| {
                    self.emit_pixel(b, frame, [&row.get(), &0.into()], &padding, frame.output);
                    advance(b, 1);
                },
            );
            row.get().differs_from(&end)
        });
    }

    fn emit_pixels(&self, b: &mut Builder, frame: &mut Frame) {
        let padding = self.padding(frame, self.geometry.channels);
        frame.for_each_row(b, &self.footprint(), |b, row| {
            let output = b.variable("output", frame.output);
            b.count("column", self.geometry.output_width(), |b, column| {
                self.emit_pixel(b, frame, [&row, &column], &padding, output);
                b.advance(output, self.geometry.output_pitch);
            });
        });
    }

    fn emit_pixel(&self, b: &mut Builder, frame: &Frame, [row, column]: [&Expr; 2], padding: &Expr, output: Var) {
        let (geometry, window) = (&self.geometry, self.geometry.window);
        let corner = frame.inputs[0].at(column * (window.columns.stride * geometry.channels) + geometry.left_edge());
        let (corner, entry) = (b.bind("corner", corner), b.variable("entry", &frame.scratch));
        b.count("tap_row", window.rows.size, |b, tap_row| {
            b.count("tap_column", window.columns.size, |b, tap_column| {
                let down = &tap_row * (window.rows.dilation * geometry.row_bytes());
                let source = corner.at(down + &tap_column * (window.columns.dilation * geometry.channels));
                let inside = geometry.has_row(row, tap_row) & geometry.has_column(column, tap_column);
                b.store(entry.get(), inside.select(source, padding));
                b.advance(entry, frame.machine.pointer_bytes);
            });
        });
        self.emit_strip(
            b,
            frame,
            &Strip::new(1, 1, |_, _| Some(0)),
            &Segments::InScratch(geometry.taps()),
            0.into(),
            output,
        );
    }

    /// The address of `len` bytes of padding, if any window reaches into it.
    fn padding(&self, frame: &mut Frame, len: usize) -> Expr {
        if self.geometry.is_padded() {
            frame.library.padding(self.input_zero_point as u8, len + frame.machine.profile.over_read).into()
        } else {
            frame.inputs[0].get()
        }
    }

    /// Computes every channel of a strip, whose inputs start `along` bytes into each segment.
    fn emit_strip(&self, b: &mut Builder, frame: &Frame, strip: &Strip, segments: &Segments, along: Expr, output: Var) {
        let (machine, groups, requantizer) = (frame.machine, self.groups, &self.filter.requantizer);
        let segment_weights = strip.offsets.len() * groups.lanes;
        let constants = b.variable("constants", &frame.constants);
        groups.for_each(b, |b, channel| {
            let start = b.bind("start", along + &channel);
            b.count("copy", self.multiplier(), |b, copy| {
                let bias = b.bind("bias", constants.get().load(Type::I32.with_lanes(groups.lanes)));
                let sums: Vec<Var> = (0..strip.outputs()).map(|_| b.variable("sum", &bias)).collect();
                let weights = b.variable("weights", constants.at(4 * groups.lanes));
                let accumulate = |b: &mut Builder, segment: &Expr| {
                    let segment = b.bind("segment", segment.at(&start));
                    strip.accumulate(machine, b, &sums, &segment, &weights.get(), self.input_zero_point);
                    b.advance(weights, segment_weights);
                };
                match segments {
                    Segments::Listed(segments) => segments.iter().for_each(|segment| accumulate(b, segment)),
                    Segments::InScratch(count) => {
                        let entry = b.variable("entry", &frame.scratch);
                        b.sweep(entry, machine.pointer_bytes, *count, |b| {
                            accumulate(b, &entry.get().load(Type::POINTER));
                            b.advance(entry, machine.pointer_bytes);
                        });
                    }
                }

                let parameters =
                    requantizer.parameters(&constants.at(self.parameters_offset()), groups.lanes, 0..groups.lanes);
                let first = b.bind("first", output.at(channel * self.multiplier() + copy));
                let sums: Vec<Expr> = sums.into_iter().map(Var::get).collect();
                requantizer.apply(machine, b, &sums, parameters, |b, index, results| {
                    self.store(machine, b, first.at(index * self.geometry.output_pitch), results);
                });
                b.advance(constants, self.parameters_offset() + requantizer.bytes(groups.lanes).next_multiple_of(4));
            });
        });
    }

    /// Lanes are input channels, so with a depth multiplier their results are not neighbours.
    fn store(&self, machine: &Machine, b: &mut Builder, address: Expr, results: Expr) {
        if self.multiplier() == 1 {
            return store_lanes(machine, b, address, results, self.groups.filled());
        }
        let results = b.bind("results", results);
        for lane in 0..self.groups.filled() {
            b.store(address.at(lane * self.multiplier()), results.pick([lane]));
        }
    }
}

impl Kernel for Depthwise {
    fn kind(&self) -> &'static str {
        "depthwise"
    }

    fn footprint(&self) -> Footprint {
        self.geometry.footprint()
    }

    fn demands(&self, machine: &Machine, step_rows: usize) -> Demands {
        let (geometry, taps) = (&self.geometry, self.geometry.taps());
        let (pointers, lag, tap_cycles) = match self.covering(machine, step_rows) {
            Covering::Across(strips) => (if self.lists_rows(&strips) { 0 } else { geometry.window.rows.size }, 0, 2.2),
            Covering::Down(height) => (taps, height - 1, 1.5 + 3.5 / height as f64),
            Covering::Pixels => (taps, 0, 9.0),
        };
        let vectors = (geometry.output_pixels() * self.groups.count() * self.multiplier()) as f64;
        let cycles = vectors
            * (taps as f64 * tap_cycles * (self.groups.lanes as f64).sqrt() + machine.profile.requantize_cycles);
        Demands { cycles, scratch: pointers * machine.pointer_bytes, keeps_scratch: false, lag }
    }

    fn constants(&self, _: &Machine, _: usize) -> Vec<u8> {
        let (groups, multiplier) = (self.groups, self.multiplier());
        let mut bytes = Vec::new();
        for (start, copy) in groups.starts().flat_map(|start| (0..multiplier).map(move |copy| (start, copy))) {
            let outputs = (start..start + groups.filled()).map(|input| input * multiplier + copy);
            let lanes =
                || (0..groups.lanes).map(|lane| outputs.clone().nth(lane).map(|output| &self.filter.channels[output]));
            bytes.extend(lanes().flat_map(|channel| channel.map_or(0, |channel| channel.bias).to_le_bytes()));
            for tap in 0..self.geometry.taps() {
                bytes.extend(lanes().map(|channel| channel.map_or(0, |channel| channel.weights[tap].cast_unsigned())));
            }
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            self.filter.requantizer.pack(outputs, groups.lanes, &mut bytes);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        bytes
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        match self.covering(frame.machine, frame.step_rows) {
            Covering::Across(strips) => self.emit_across(b, frame, &strips),
            Covering::Down(height) => self.emit_down(b, frame, height),
            Covering::Pixels => self.emit_pixels(b, frame),
        }
    }
}
