//! Padding, slicing and concatenation, where they cannot be views: each output row is put together from pieces.

use tinsmith_graph::{Axis, Slice, TensorType};
use tinsmith_loops::{Builder, Expr};

use super::{Frame, Kernel, Variant, bytes, row_axis, run_bytes, strides};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// One loop of a piece's copy, with its byte strides in the input and the output.
#[derive(Clone, Copy)]
struct CopyLoop {
    count: usize,
    source: isize,
    target: usize,
}

/// The part of an output row that is copied from one input.
struct Piece {
    source: usize,
    target: usize,
    loops: Vec<CopyLoop>,
    /// The number of bytes that are contiguous in both the input and the output.
    run: usize,
}

impl Piece {
    fn new(source: usize, target: usize, loops: impl Iterator<Item = CopyLoop>, element_bytes: usize) -> Self {
        let mut piece =
            Self { source, target, loops: loops.filter(|each| each.count > 1).collect(), run: element_bytes };
        while let Some(inner) =
            piece.loops.pop_if(|each| each.source == piece.run.cast_signed() && each.target == piece.run)
        {
            piece.run *= inner.count;
        }
        piece
    }

    /// The piece that copies all of the input's axes from `first` on to offset `target` of a larger tensor.
    fn whole(input: &TensorType, output: &TensorType, first: usize, target: usize) -> Self {
        let size = input.element.bytes();
        let (sources, targets) = (strides(&input.shape, size), strides(&output.shape, size));
        let copy_loop = |axis: usize| CopyLoop {
            count: input.shape[axis],
            source: sources[axis].cast_signed(),
            target: targets[axis],
        };
        Self::new(0, target, (first..input.shape.len()).map(copy_loop), size)
    }

    fn emit(&self, machine: &Machine, b: &mut Builder, loops: &[CopyLoop], [target, source]: [Expr; 2], align: usize) {
        let Some((outer, inner)) = loops.split_first() else {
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
    /// The piece for each input.
    pieces: Vec<Piece>,
    /// The byte that fills the parts of a row that no piece covers.
    background: Option<u8>,
    /// The output's offset within its tensor, which determines its alignment.
    output_offset: usize,
}

/// Returns the output's row axis if `usable` accepts it, the number of rows, and the first axis within a row.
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

    /// Returns the kernel for a slice, and the number of bytes to skip at the start of the input.
    pub fn slice(input: &TensorType, output: &TensorType, slice: &Slice) -> (Self, usize) {
        let size = input.element.bytes();
        let (sources, targets) = (strides(&input.shape, size), strides(&output.shape, size));
        let start = |axes: std::ops::Range<usize>| axes.map(|axis| slice.starts[axis] * sources[axis]).sum::<usize>();
        // The skipped bytes must be whole words, because every input must be word-aligned.
        let (axis, rows, first) =
            split_rows(output, |axis| slice.steps[axis] > 0 && start(0..axis + 1).is_multiple_of(4));
        let reads = axis.map_or(Reads::whole(input.bytes()), |axis| {
            let window = Axis { stride: slice.steps[axis].unsigned_abs(), ..Axis::POINT };
            Reads::window(input.shape[axis] - slice.starts[axis], sources[axis], window)
        });
        let loops = (first..sources.len()).filter(|&axis| output.shape[axis] > 1).map(|axis| CopyLoop {
            count: output.shape[axis],
            source: slice.steps[axis] * sources[axis].cast_signed(),
            target: targets[axis],
        });
        let piece = Piece::new(start(first..sources.len()), 0, loops, size);
        (Self::new("slice", rows, output, vec![(reads, piece)], None), start(0..first))
    }

    /// Returns the kernel that concatenates along axis `joined`. With one input it is a plain copy.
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

    /// Lets a concatenation overwrite its first input, if it starts with all of that, as a delay line does.
    pub fn over_first_input(mut self) -> Self {
        self.footprint.inputs[0].in_lockstep = self.footprint.rows == 1 && self.pieces[0].loops.is_empty();
        self
    }

    /// Returns the kernel that copies one part of a concatenation, when other parts are written in place. The part
    /// starts `offset` bytes into the output tensor.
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
        let bytes = self.footprint.rows * self.footprint.output.pixels * self.footprint.output.pixel_bytes;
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
                let strides = piece.loops.iter().flat_map(|each| [each.source.unsigned_abs(), each.target]);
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
                    piece.emit(machine, b, &piece.loops, [frame.output.at(piece.target), input.at(piece.source)], align)
                });
            }
        });
    }
}
