//! Helium's tile for int8 and int16 inputs.

use std::mem;

use tinsmith_graph::Element;
use tinsmith_loops::{Assembly, Builder, Expr, Operand, Type, Var};

use super::{BYTES, HALFWORDS};
use crate::filter::{Layout, Section};
use crate::isa::{Job, Panel, Tile, TileShape, pin};

/// The largest offset of a vector load, in elements.
const MAX_OFFSET: usize = 127;
const EVEN_REGISTERS: [&str; 8] = ["r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"];

/// `vmladava` adds a vector's products to a scalar. Only the eight even registers can take its sums.
pub struct DotProducts {
    pub pixels: usize,
    pub channels: usize,
    /// The inputs' element type, int8 or int16.
    pub input: Element,
    /// Whether the weights of two channels share a vector.
    pub has_nibbles: bool,
}

impl DotProducts {
    /// The number of inputs in a vector.
    fn step(&self) -> usize {
        16 / self.input.bytes()
    }

    /// Multiplies a vector of each pixel's inputs by one of each channel's weights. If there is one stream of inputs, it
    /// serves all the pixels.
    fn emit_step(&self, b: &mut Builder, job: &Job, sums: &[Vec<Var>], inputs: &mut [Stream], weights: &mut Stream) {
        let ty = if self.input == Element::I8 { BYTES } else { HALFWORDS };
        let (mut operands, mut bytes) = (Vec::new(), Expr::from(0));
        for channel in 0..job.width {
            let is_low_half = self.has_nibbles && channel % 2 == 0;
            if is_low_half || !self.has_nibbles {
                let address = weights.address(b);
                let loaded =
                    if ty == BYTES { address.load_aligned(ty, 4) } else { address.load(Type::I8.with_lanes(8)) };
                bytes = b.bind("weights", loaded.to(ty));
                weights.ahead += self.step();
            }
            let row = if self.has_nibbles {
                b.bind("weights", (&bytes << (4 * usize::from(is_low_half))) >> 4)
            } else {
                bytes.clone()
            };
            for (pixel, sums) in sums.iter().enumerate() {
                if channel == 0 {
                    let stream = pixel.min(inputs.len() - 1);
                    let address = inputs[stream].address(b).at((pixel - stream) * job.pitch);
                    operands.push(b.bind("inputs", address.load(ty)));
                }
                // The flags are for unsigned numbers, for subtracting, and for exchanging neighbours.
                let arguments =
                    [0.into(), 0.into(), 0.into(), sums[channel].get(), operands[pixel].clone(), row.clone()];
                let name = format!("llvm.arm.mve.vmldava.{}", ty.llvm_suffix());
                b.assign(sums[channel], Expr::intrinsic(name, Type::I32, arguments));
            }
        }
        inputs.iter_mut().for_each(|stream| stream.ahead += 16);
    }
}

impl Tile for DotProducts {
    fn shape(&self) -> TileShape {
        let Self { pixels, channels, .. } = *self;
        TileShape { pixels, channels, depth_step: self.step(), panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(1 + usize::from(self.has_nibbles))
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        // A load or a shift takes two beats, as a multiply does, and each of the three has its own unit.
        let (loads, shifts) = if self.has_nibbles { (pixels + width / 2, 3 * width / 2) } else { (pixels + width, 0) };
        (2 * (pixels * width).max(loads).max(shifts) + usize::from(pixels > 1) + shifts / 3) as f64
    }

    /// The biases go after the weights, since they are added last.
    fn layout(&self) -> Layout {
        let sections = &[
            Section::Weights,
            Section::Align(16),
            Section::Biases,
            Section::Align(16),
            Section::Parameters,
            Section::Align(4),
        ];
        Layout {
            sections,
            parameter_lanes: 4,
            nibble_stretch: self.has_nibbles.then_some(16),
            ..Layout::in_runs(self.step())
        }
    }

    /// Results that wait through a loop take registers from it, which only a single pixel can spare.
    fn overlaps_epilogue(&self, pixels: usize, depth: usize, code_budget: usize) -> bool {
        pixels == 1 || depth / self.step() <= room(pixels, self.channels, code_budget)
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let (block, total) = (self.block(job.filter, job.width), job.depth / self.step());
        let sums: Vec<Vec<Var>> =
            (0..job.pixels).map(|_| (0..job.width).map(|_| b.variable("sum", 0)).collect()).collect();
        let room = room(job.pixels, job.width, job.code_budget);
        // The first steps are outside the loop, where they need no zeros to start from and can hide an epilogue.
        let unroll = (1..room).rfind(|unroll| unroll + 1 + (total - 1) % unroll <= room).unwrap_or(1);
        let iterations = if total <= room { 0 } else { (total - 1) / unroll };

        let reach = MAX_OFFSET * self.input.bytes();
        let shares_pointer = iterations == 0 && (job.pixels - 1) * job.pitch + 16 * (total - 1) <= reach;
        let start = |pixel: usize| Stream::new(b.variable("inputs", job.inputs.at(pixel * job.pitch)), reach);
        let mut inputs = Vec::from_iter((0..if shares_pointer { 1 } else { job.pixels }).map(start));
        // Bytes that need no widening are loaded as words, which reach further.
        let mut weights = Stream::new(job.constants, MAX_OFFSET * if self.input == Element::I8 { 4 } else { 1 });

        for step in 0..total - iterations * unroll {
            self.emit_step(b, job, &sums, &mut inputs, &mut weights);
            if step == 0 {
                pin_sums(b, &sums);
            }
        }
        if iterations > 0 {
            inputs.iter_mut().chain([&mut weights]).for_each(|stream| stream.catch_up(b));
            b.sweep(inputs[0].pointer, 16 * unroll, iterations, |b| {
                (0..unroll).for_each(|_| self.emit_step(b, job, &sums, &mut inputs, &mut weights));
                pin_sums(b, &sums);
                inputs.iter_mut().chain([&mut weights]).for_each(|stream| stream.catch_up(b));
            });
        }
        weights.ahead += block.advance() - block.weight_bytes();
        weights.catch_up(b);

        let start = job.constants.at(-block.advance().cast_signed());
        let firsts = (0..job.width).step_by(4);
        let biases = Vec::from_iter(firsts.map(|first| b.bind("bias", block.initial_sums(&start, first..first + 4))));
        // Lanes past the last channel repeat it, and are never stored.
        let vector = |sums: &[Var]| Expr::vector((0..4).map(|lane| sums[lane.min(sums.len() - 1)].get()).collect());
        sums.iter().map(|row| row.chunks(4).zip(&biases).map(|(sums, bias)| vector(sums) + bias).collect()).collect()
    }
}

/// The number of steps that fit into a budget of code. Two pixels leave room for their epilogue and a gather.
fn room(pixels: usize, width: usize, code_budget: usize) -> usize {
    code_budget.saturating_sub(if pixels == 1 { 0 } else { 120 }) / (4 * (pixels + (1 + pixels) * width))
}

/// Gives each sum its own register. Left to itself, LLVM gives some of those to pointers, and then shuffles the sums.
fn pin_sums(b: &mut Builder, sums: &[Vec<Var>]) {
    let pinned = |(register, sum): (&str, Var)| Operand::InOut(format!("{{{register}}}"), sum);
    let operands = EVEN_REGISTERS.into_iter().zip(sums.concat()).map(pinned).collect();
    b.assembly(Assembly { operands, ..Assembly::default() });
}

/// A pointer that moves only when an offset from it no longer reaches the next load.
struct Stream {
    pointer: Var,
    ahead: usize,
    reach: usize,
}

impl Stream {
    fn new(pointer: Var, reach: usize) -> Self {
        Self { pointer, ahead: 0, reach }
    }

    fn address(&mut self, b: &mut Builder) -> Expr {
        if self.ahead > self.reach {
            self.catch_up(b);
        }
        self.pointer.at(self.ahead)
    }

    /// The pin keeps LLVM from folding the move back into the offsets.
    fn catch_up(&mut self, b: &mut Builder) {
        b.advance(self.pointer, mem::take(&mut self.ahead));
        pin(b, "r", &[self.pointer]);
    }
}
