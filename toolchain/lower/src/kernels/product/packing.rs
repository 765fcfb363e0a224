//! Packs computed weights at run time, into the blocks that a tile reads.

use std::rc::Rc;

use tinsmith_graph::Axis;
use tinsmith_loops::{Builder, Expr, Type};

use super::im2col::Im2col;
use crate::filter::{Block, Section};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;
use crate::kernels::{Frame, Kernel, Variant, bytes, strides};

/// The number of weights that an iteration of the innermost loop packs, unless the layout needs more.
const UNROLL: usize = 8;
/// The number of loads that are issued before their stores.
const BATCH: usize = 4;
/// Roughly, the cycles to pack a weight, and those that each channel adds.
const WEIGHT_CYCLES: f64 = 4.5;
const CHANNEL_CYCLES: f64 = 15.0;

/// Where int8 weights of shape `[batch.., channels, depth]` lie in the tensor that holds them.
pub struct WeightSource {
    /// The number of equal parts that the tensor's leading batch axes divide it into.
    images: usize,
    /// The length and the stride of each batch axis within an image.
    batch: Vec<(usize, usize)>,
    channel_stride: usize,
    depth_stride: usize,
}

impl WeightSource {
    /// The weights are a tensor of this shape, transposed by `order`.
    pub fn new(shape: &[usize], order: &[usize]) -> Self {
        let (strides, (batch, &matrix)) = (strides(shape, 1), order.split_last_chunk().expect("verified"));
        let unmoved = batch.iter().zip(0..).take_while(|(axis, place)| **axis == *place).count();
        let [channel_stride, depth_stride] = matrix.map(|axis| strides[axis]);
        let batch = batch[unmoved..].iter().map(|&axis| (shape[axis], strides[axis])).collect();
        Self { images: shape[..unmoved].iter().product(), batch, channel_stride, depth_stride }
    }

    /// The number of matrices in an image.
    fn matrices(&self) -> usize {
        self.batch.iter().map(|axis| axis.0).product()
    }
}

/// Each block of the result has the size of a full one, so that blocks can be rows.
pub struct Packing {
    reader: Rc<Im2col>,
    source: WeightSource,
}

impl Packing {
    pub fn new(reader: Rc<Im2col>, source: WeightSource) -> Self {
        Self { reader, source }
    }

    fn outputs(&self) -> usize {
        self.reader.product.geometry.output_channels
    }

    fn blocks(&self) -> usize {
        self.outputs().div_ceil(self.reader.block_channels())
    }

    fn depth(&self) -> usize {
        self.reader.product.filter.depth()
    }

    /// Whether each block is a row. That needs its weights to lie together, and lets the result overwrite them.
    fn has_rows(&self) -> bool {
        self.source.matrices() == 1 && self.source.channel_stride == self.depth()
    }

    /// Packs this call's blocks of each matrix along these batch axes.
    fn emit_matrices(&self, b: &mut Builder, frame: &Frame, source: Expr, batch: &[(usize, usize)]) {
        if let [(len, stride), inner @ ..] = batch {
            return b.count("matrix", *len, |b, index| self.emit_matrices(b, frame, source.at(index * *stride), inner));
        }
        let (most, count) = (
            self.reader.block_channels(),
            if self.has_rows() { frame.row_count.clone() } else { self.blocks().into() },
        );
        let (full, tail) = (self.reader.block(most), self.outputs() % most);
        b.count("block", count, |b, index| {
            let source = b.bind("source", source.at(&index * (most * self.source.channel_stride)));
            let number = b.bind("number", index + &frame.first_row);
            let constants = b.bind("constants", frame.constants.at(&number * full.without_weights().bytes()));
            let emit = |b: &mut Builder, channels| self.emit_block(b, frame, &source, &constants, channels);
            let is_tail = if tail > 0 { number.equals(self.blocks() - 1) } else { false.into() };
            b.if_else(is_tail, |b| emit(b, tail), |b| emit(b, most));
            b.advance(frame.output, full.bytes());
        });
    }

    /// Lanes that hold no channel are not written, since their sums are never stored.
    fn emit_block(&self, b: &mut Builder, frame: &Frame, source: &Expr, constants: &Expr, channels: usize) {
        let block = self.reader.block(channels);
        assert!(!block.layout.combines_pairs && block.layout.pass_depth.is_none(), "these need known weights");
        let known = block.without_weights();
        b.count("lane", channels, |b, lane| {
            let target = frame.output.at(block.offset(Section::Weights)).at(block.lane_index(lane.clone()));
            let total =
                self.emit_channel(b, frame.machine, block, source.at(&lane * self.source.channel_stride), target);
            let bias = constants.at(known.offset(Section::Biases)).at(&lane * 4).load(Type::I32);
            b.store(frame.output.at(block.offset(Section::Biases)).at(lane * 4), bias - total * block.filter.padding);
        });
        let [from, to] = [known, block].map(|block| block.offset(Section::Parameters));
        bytes::copy(frame.machine, b, frame.output.at(to), constants.at(from), known.bytes() - from, 4);
    }

    /// Packs one channel's weights and the zeros after them, and returns their sum.
    fn emit_channel(&self, b: &mut Builder, machine: &Machine, block: Block, source: Expr, target: Expr) -> Expr {
        let (source, target, total) = (b.variable("from", source), b.variable("to", target), b.variable("total", 0));
        let (stride, unroll) =
            (self.source.depth_stride, machine.unroll(UNROLL).next_multiple_of(block.layout.period()));
        let pack = |b: &mut Builder, count: usize| {
            for first in (0..count).step_by(BATCH) {
                let load = |position| (position, b.bind("weight", source.at(position * stride).load(Type::I8)));
                for (position, weight) in Vec::from_iter((first..count.min(first + BATCH)).map(load)) {
                    b.advance(total, weight.to(Type::I32));
                    b.store(target.at(block.depth_index(position)), weight + block.layout.weight_offset());
                }
            }
        };
        let (iterations, rest) = (self.depth() / unroll, self.depth() % unroll);
        b.sweep(target, unroll * block.width, iterations, |b| {
            pack(b, unroll);
            b.advance(source, unroll * stride);
            b.advance(target, unroll * block.width);
        });
        pack(b, rest);
        for position in rest..block.depth - iterations * unroll {
            b.store(target.at(block.depth_index(position)), Expr::int(Type::I8, 0));
        }
        total.get()
    }
}

impl Kernel for Packing {
    fn kind(&self) -> &'static str {
        "pack"
    }

    fn footprint(&self) -> Footprint {
        let (most, images) = (self.reader.block_channels(), self.source.images);
        let block_bytes = self.reader.block(most).bytes();
        if self.has_rows() {
            let reads = Reads::window(self.outputs(), self.depth(), Axis { size: most, stride: most, ..Axis::POINT });
            return Footprint { images, rows: self.blocks(), inputs: vec![reads], output: Writes::rows(block_bytes) };
        }
        let [read, written] =
            [self.outputs() * self.depth(), self.blocks() * block_bytes].map(|bytes| self.source.matrices() * bytes);
        Footprint { images, ..Footprint::whole([read], written) }
    }

    fn variants(&self, _: &Machine, step_rows: usize) -> Vec<Variant> {
        let channels = (self.source.images * self.source.matrices() * self.outputs()) as f64;
        vec![Variant::new(step_rows, channels * (CHANNEL_CYCLES + WEIGHT_CYCLES * self.depth() as f64))]
    }

    fn constants(&self, _: Variant) -> Vec<u8> {
        let blocks = self.reader.product.channel_blocks(self.reader.block_channels());
        blocks
            .flat_map(|channels| self.reader.block(channels.len()).without_weights().pack(&Vec::from_iter(channels)))
            .collect()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        self.emit_matrices(b, frame, frame.inputs[0].get(), &self.source.batch);
    }
}
