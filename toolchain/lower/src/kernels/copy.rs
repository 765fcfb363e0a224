//! Padding, slicing and concatenation, where they cannot be views: each output row is put together from pieces.

use tinsmith_graph::{Axis, Slice, TensorType};
use tinsmith_loops::{Builder, Expr};

use super::{Frame, Kernel, Variant, bytes, row_axis, run_bytes, strides};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// A loop of a piece, with its strides in the input and the output.
#[derive(Clone, Copy)]
struct Span {
    count: usize,
    source: isize,
    target: usize,
}

/// What one input gives to a row of the output.
struct Piece {
    source: usize,
    target: usize,
    spans: Vec<Span>,
    /// The bytes that are neighbours on both sides.
    run: usize,
}

impl Piece {
    fn new(source: usize, target: usize, spans: impl Iterator<Item = Span>, element_bytes: usize) -> Self {
        let mut piece =
            Self { source, target, spans: spans.filter(|span| span.count > 1).collect(), run: element_bytes };
        while let Some(inner) =
            piece.spans.pop_if(|span| span.source == piece.run.cast_signed() && span.target == piece.run)
        {
            piece.run *= inner.count;
        }
        piece
    }

    /// All of a tensor's axes from `first` on, placed in a larger one.
    fn whole(input: &TensorType, output: &TensorType, first: usize, target: usize) -> Self {
        let size = input.element.bytes();
        let (sources, targets) = (strides(&input.shape, size), strides(&output.shape, size));
        let span =
            |axis: usize| Span { count: input.shape[axis], source: sources[axis].cast_signed(), target: targets[axis] };
        Self::new(0, target, (first..input.shape.len()).map(span), size)
    }

    fn emit(&self, machine: &Machine, b: &mut Builder, spans: &[Span], [target, source]: [Expr; 2], align: usize) {
        let Some((outer, inner)) = spans.split_first() else {
            return bytes::copy(machine, b, target, source, self.run, align);
        };
        let (target, source) = (b.variable("to", target), b.variable("from", source));
        b.sweep(target, outer.target, outer.count, |b| {
            self.emit(machine, b, inner, [target.get(), source.get()], align);
            b.advance(target, outer.target);
            b.advance(source, outer.source);
        });
    }
}

pub struct Copying {
    kind: &'static str,
    footprint: Footprint,
    /// One for each input.
    pieces: Vec<Piece>,
    /// What a row holds where no piece goes.
    background: Option<u8>,
    /// Tells how the output is aligned.
    output_offset: usize,
}

/// A row axis for the output, if `usable` allows it, with its length and the first axis within a row.
fn split_rows(output: &TensorType, usable: impl Fn(usize) -> bool) -> (Option<usize>, usize, usize) {
    let axis = row_axis(&output.shape).filter(|&axis| usable(axis));
    (axis, axis.map_or(1, |axis| output.shape[axis]), axis.map_or(0, |axis| axis + 1))
}

impl Copying {
    fn new(
        kind: &'static str,
        rows: usize,
        output: &TensorType,
        parts: Vec<(Reads, Piece)>,
        background: Option<u8>,
    ) -> Self {
        let (inputs, pieces) = parts.into_iter().unzip();
        Self {
            kind,
            footprint: Footprint { images: 1, rows, inputs, output: Writes::rows(output.bytes() / rows) },
            pieces,
            background,
            output_offset: 0,
        }
    }

    pub fn pad(input: &TensorType, output: &TensorType, amounts: &[(usize, usize)]) -> Self {
        let (axis, rows, first) = split_rows(output, |_| true);
        let reads = axis.map_or(Reads::whole(input.bytes()), |axis| {
            let window = Axis { pad_before: amounts[axis].0, pad_after: amounts[axis].1, ..Axis::POINT };
            Reads::window(input.shape[axis], input.bytes() / input.shape[axis], window)
        });
        let strides = strides(&output.shape, output.element.bytes());
        let target = (first..amounts.len()).map(|axis| amounts[axis].0 * strides[axis]).sum();
        Self::new(
            "pad",
            rows,
            output,
            vec![(reads, Piece::whole(input, output, first, target))],
            Some(output.zero_point() as u8),
        )
    }

    /// Also returns the bytes of the input to skip.
    pub fn slice(input: &TensorType, output: &TensorType, slice: &Slice) -> (Self, usize) {
        let size = input.element.bytes();
        let (sources, targets) = (strides(&input.shape, size), strides(&output.shape, size));
        let start = |axes: std::ops::Range<usize>| axes.map(|axis| slice.starts[axis] * sources[axis]).sum::<usize>();
        // An input starts on a word.
        let (axis, rows, first) =
            split_rows(output, |axis| slice.steps[axis] > 0 && start(0..axis + 1).is_multiple_of(4));
        let reads = axis.map_or(Reads::whole(input.bytes()), |axis| {
            let window = Axis { stride: slice.steps[axis].unsigned_abs(), ..Axis::POINT };
            Reads::window(input.shape[axis] - slice.starts[axis], sources[axis], window)
        });
        let spans = (first..sources.len()).filter(|&axis| output.shape[axis] > 1).map(|axis| Span {
            count: output.shape[axis],
            source: slice.steps[axis] * sources[axis].cast_signed(),
            target: targets[axis],
        });
        let piece = Piece::new(start(first..sources.len()), 0, spans, size);
        (Self::new("slice", rows, output, vec![(reads, piece)], None), start(0..first))
    }

    /// With one input, a plain copy.
    pub fn concat(inputs: &[&TensorType], output: &TensorType, joined: usize) -> Self {
        let (_, rows, first) = split_rows(output, |axis| axis < joined);
        let mut target = 0;
        let part = |input: &&TensorType| {
            let piece = Piece::whole(input, output, first, target);
            target += run_bytes(input, joined);
            (Reads::window(rows, input.bytes() / rows, Axis::POINT), piece)
        };
        Self::new("concat", rows, output, inputs.iter().map(part).collect(), None)
    }

    /// One part of a concatenation whose others are written in place. It starts `offset` bytes into its tensor.
    pub fn part(input: &TensorType, output: &TensorType, joined: usize, offset: usize) -> Self {
        let (_, rows, first) = split_rows(output, |axis| axis < joined);
        let parts =
            vec![(Reads::window(rows, input.bytes() / rows, Axis::POINT), Piece::whole(input, output, first, 0))];
        let runs: usize = output.shape[..joined].iter().product();
        let mut kernel = Self { output_offset: offset, ..Self::new("concat", rows, output, parts, None) };
        kernel.footprint.output = Writes::pixels(runs / rows, input.bytes() / runs, output.bytes() / runs);
        kernel
    }
}

impl Kernel for Copying {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        let bytes = self.footprint.rows * self.footprint.output.row_pitch();
        vec![Variant::new(step_rows, 4.0 * bytes as f64 / machine.profile.word_bytes as f64)]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (machine, row_bytes) = (frame.machine, self.footprint.output.row_pitch());
        let row_step = |bytes: usize| if self.footprint.rows > 1 { bytes } else { 0 };
        frame.for_each_row(b, &self.footprint, |b, row| {
            if let Some(value) = self.background {
                bytes::fill(machine, b, frame.output.get(), value, row_bytes, bytes::alignment([row_step(row_bytes)]));
            }
            for ((piece, reads), input) in self.pieces.iter().zip(&self.footprint.inputs).zip(&frame.inputs) {
                let strides = piece.spans.iter().flat_map(|span| [span.source.unsigned_abs(), span.target]);
                let align = bytes::alignment(strides.chain([
                    piece.source,
                    piece.target,
                    self.output_offset,
                    row_step(row_bytes),
                    row_step(reads.row_bytes),
                ]));
                let Axis { pad_before, pad_after, .. } = reads.window;
                let inside = if pad_before + pad_after > 0 {
                    row.within(pad_before..pad_before + reads.rows)
                } else {
                    true.into()
                };
                b.when(inside, |b| {
                    piece.emit(machine, b, &piece.spans, [frame.output.at(piece.target), input.at(piece.source)], align)
                });
            }
        });
    }
}
