//! The tile for cores with registers to spare: each pixel's input times a row of channels, in plain loop IR.

use tinsmith_loops::{Builder, Expr, Type, Var};

use super::join_all;
use super::tile::{Job, Panel, Tile, TileShape};
use crate::filter::{Filter, Layout};

/// Roughly, the bytes of code that load one accumulator's bias and requantization parameters.
const PARAMETER_BYTES: f64 = 16.0;

/// The loads and the multiply of an outer product.
pub trait Steps {
    /// The number of channels in one accumulator.
    fn lanes(&self) -> usize;

    /// The number of pixels that one multiply serves. They share an operand and an accumulator.
    fn pixels(&self) -> usize {
        1
    }

    /// The lane of an accumulator that holds the sum for one of its pixels and one of its channels.
    fn lane(&self, pixel: usize, channel: usize) -> usize {
        pixel * self.lanes() + channel
    }

    /// The number of products that one multiply adds to each lane.
    fn depth(&self) -> usize {
        1
    }

    fn panel(&self) -> Panel {
        Panel::Stored
    }

    /// See [`Layout::is_unsigned`].
    fn has_unsigned_weights(&self) -> bool {
        false
    }

    /// The number of steps whose inputs one load fetches.
    fn steps_per_load(&self) -> usize {
        1
    }

    /// One pixel's operand for each of the next [`Self::steps_per_load`] steps, to be evaluated in that step. Where
    /// pixels share an operand, it is whatever [`Self::interleave`] takes.
    fn inputs(&self, b: &mut Builder, address: Expr) -> Vec<Expr>;

    /// The operand for each step, from the [`Self::inputs`] of the pixels that share it.
    fn interleave(&self, _b: &mut Builder, mut pixels: Vec<Vec<Expr>>) -> Vec<Expr> {
        pixels.remove(0)
    }

    /// Loads one accumulator's weights for a step, as bytes.
    fn load_weights(&self, address: Expr) -> Expr {
        address.load(Type::I8.with_lanes(self.depth() * self.lanes()))
    }

    /// Converts those bytes to what [`Self::multiply_add`] takes.
    fn widen_weights(&self, bytes: Expr) -> Expr {
        bytes
    }

    /// The number of accumulators whose weights one instruction can load.
    fn weights_per_load(&self) -> usize {
        1
    }

    /// The range of a load's immediate offset, in bytes of weights.
    fn reach(&self) -> usize {
        2048
    }

    /// Whether the weights may stay in registers while the inputs stream past. It is false if a pixel's operand needs
    /// no register of its own.
    fn keeps_weights(&self) -> bool {
        true
    }

    fn multiply_add(&self, accumulator: Expr, input: &Expr, weights: &Expr) -> Expr {
        accumulator + weights.to(Type::I32) * input.to(Type::I32)
    }

    /// The number of consecutive weights that are packed together for each lane. It is at most [`Self::depth`].
    fn run(&self) -> usize {
        self.depth()
    }

    /// See [`super::Isa::hold`].
    fn hold(&self, _b: &mut Builder, _accumulators: &[Var]) {}

    /// The widest vector, in channels, that the epilogue should requantize at once.
    fn result_lanes(&self) -> usize {
        self.lanes()
    }

    fn cycles(&self) -> Costs;

    fn code_bytes(&self) -> Costs;

    /// Roughly, the bytes of code that requantize and store one accumulator. This matters only with a small instruction
    /// cache.
    fn epilogue_bytes(&self) -> f64 {
        0.0
    }
}

/// Rough costs of the parts of a step.
pub struct Costs {
    pub input: f64,
    pub weights: f64,
    pub multiply: f64,
}

impl Costs {
    fn of_step(&self, rows: usize, vectors: usize) -> f64 {
        rows as f64 * self.input + vectors as f64 * self.weights + (rows * vectors) as f64 * self.multiply
    }
}

pub struct OuterProduct<S> {
    pub steps: S,
    pub pixels: usize,
    /// The number of accumulators for each pixel.
    pub vectors: usize,
    /// Whether the weights of two steps share their bytes.
    has_nibbles: bool,
}

impl<S: Steps + Copy + 'static> OuterProduct<S> {
    /// A tile for each `(pixels, vectors)`.
    pub fn family(steps: S, filter: &Filter, shapes: &[(usize, usize)]) -> Vec<Box<dyn Tile>> {
        let has_nibbles = filter.is_4_bit;
        shapes.iter().map(|&(pixels, vectors)| Box::new(Self { steps, pixels, vectors, has_nibbles }) as _).collect()
    }
}

impl<S: Steps> OuterProduct<S> {
    fn steps_per_byte(&self) -> usize {
        1 + usize::from(self.has_nibbles)
    }

    /// One accumulator's weights for a step, given the address of its bytes.
    fn weights(&self, address: Expr, step: usize) -> Expr {
        let bytes = self.steps.load_weights(address);
        let in_high_halves = if self.has_nibbles && step.is_multiple_of(2) { bytes << 4 } else { bytes };
        self.steps.widen_weights(match (self.has_nibbles, self.steps.has_unsigned_weights()) {
            (false, _) => in_high_halves,
            (true, false) => in_high_halves >> 4,
            (true, true) => in_high_halves.unsigned_shr(4),
        })
    }

    /// The number of rows of accumulators for this many pixels.
    fn rows(&self, pixels: usize) -> usize {
        pixels.div_ceil(self.steps.pixels())
    }

    /// An accumulator in which each pixel's sums are these.
    fn for_each_pixel(&self, sums: Expr) -> Expr {
        let (steps, lanes) = (&self.steps, self.steps.lanes());
        let mut channels = Vec::from_iter(0..steps.pixels() * lanes);
        channels.sort_by_key(|at| steps.lane(at / lanes, at % lanes));
        if steps.pixels() == 1 { sums } else { sums.pick(channels.into_iter().map(|at| at % lanes)) }
    }

    /// One pixel's sums, from the accumulator that holds them.
    fn of_pixel(&self, accumulator: Var, pixel: usize) -> Expr {
        let steps = &self.steps;
        let lanes = (0..steps.lanes()).map(|channel| steps.lane(pixel % steps.pixels(), channel));
        if steps.pixels() == 1 { accumulator.get() } else { accumulator.get().pick(lanes) }
    }

    fn multiply<'a>(
        &self,
        b: &mut Builder,
        accumulators: &[Var],
        operands: impl Iterator<Item = (&'a Expr, &'a Expr)>,
    ) {
        for (&accumulator, (input, weights)) in accumulators.iter().zip(operands) {
            b.assign(accumulator, self.steps.multiply_add(accumulator.get(), input, weights));
        }
        self.steps.hold(b, accumulators);
    }

    /// Emits `count` steps, and moves both pointers past them.
    fn run(&self, b: &mut Builder, job: &Job, inputs: Var, accumulators: &[Vec<Var>], count: usize) {
        let steps = &self.steps;
        let input_step = steps.depth() * job.input_bytes(steps.panel());
        let (vector_bytes, vectors) =
            (steps.depth() * steps.lanes() * job.filter.numbers.weights.bytes(), accumulators[0].len());
        for first in (0..count).step_by(steps.steps_per_load()) {
            let row_operands = |row: usize| {
                // The last pixel also stands in for any that its row lacks.
                let pixels = (0..steps.pixels()).map(|at| (row * steps.pixels() + at).min(job.pixels - 1));
                let loaded = pixels.map(|pixel| steps.inputs(b, inputs.at(pixel * job.pitch + first * input_step)));
                let loaded = loaded.collect();
                steps.interleave(b, loaded)
            };
            let operands = Vec::from_iter((0..accumulators.len()).map(row_operands));
            for step in first..count.min(first + steps.steps_per_load()) {
                let input = |b: &mut Builder, row: usize| b.bind("input", &operands[row][step - first]);
                let weights = |b: &mut Builder, vector: usize| {
                    let address = job.constants.at((step / self.steps_per_byte() * vectors + vector) * vector_bytes);
                    b.bind("weights", self.weights(address, step))
                };
                // One side stays in registers while the other streams past it.
                if steps.keeps_weights() && vectors <= accumulators.len() {
                    let kept: Vec<Expr> = (0..vectors).map(|vector| weights(b, vector)).collect();
                    for (index, row) in accumulators.iter().enumerate() {
                        let input = input(b, index);
                        self.multiply(b, row, kept.iter().map(|weights| (&input, weights)));
                    }
                } else {
                    let kept: Vec<Expr> = (0..accumulators.len()).map(|row| input(b, row)).collect();
                    for first in (0..vectors).step_by(steps.weights_per_load()) {
                        let loaded = first..vectors.min(first + steps.weights_per_load());
                        for (vector, weights) in loaded.map(|vector| (vector, weights(b, vector))).collect::<Vec<_>>() {
                            let column: Vec<Var> = accumulators.iter().map(|row| row[vector]).collect();
                            self.multiply(b, &column, kept.iter().map(|input| (input, &weights)));
                        }
                    }
                }
            }
        }
        b.advance(inputs, count * input_step);
        b.advance(job.constants, count.div_ceil(self.steps_per_byte()) * vectors * vector_bytes);
    }
}

impl<S: Steps> Tile for OuterProduct<S> {
    fn shape(&self) -> TileShape {
        TileShape {
            pixels: self.pixels,
            channels: self.vectors * self.steps.lanes(),
            depth_step: self.steps.depth() * self.steps_per_byte(),
            panel: self.steps.panel(),
            max_pitch: usize::MAX,
        }
    }

    fn depth_per_load(&self) -> usize {
        self.steps.depth() * self.steps.steps_per_load()
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(self.steps.lanes())
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let mut costs = self.steps.cycles();
        costs.weights += if self.has_nibbles { 1.5 } else { 0.0 };
        self.steps_per_byte() as f64 * costs.of_step(self.rows(pixels), width / self.steps.lanes())
    }

    fn layout(&self) -> Layout {
        let (steps, is_unsigned) = (&self.steps, self.steps.has_unsigned_weights());
        let (step, nibble_stretch) = (self.shape().depth_step, self.has_nibbles.then(|| steps.depth() * steps.lanes()));
        Layout { step, lanes: steps.lanes(), run: steps.run(), is_unsigned, nibble_stretch, ..Layout::PLAIN }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let steps = &self.steps;
        let ty = Type::I32.with_lanes(steps.lanes());
        let vectors = job.width / ty.lanes;
        let has_biases = job.filter.biases.is_some();
        let bias = |at: usize| if has_biases { job.constants.at(at * ty.bytes()).load(ty) } else { Expr::int(ty, 0) };
        let biases: Vec<Expr> = (0..vectors).map(|at| b.bind("bias", self.for_each_pixel(bias(at)))).collect();
        b.advance(job.constants, if has_biases { 4 * job.width } else { 0 });
        let accumulators: Vec<Vec<Var>> =
            (0..self.rows(job.pixels)).map(|_| biases.iter().map(|bias| b.variable("sum", bias)).collect()).collect();

        let spare_bytes =
            job.code_budget as f64 - (steps.epilogue_bytes() * job.pixels as f64 + PARAMETER_BYTES) * vectors as f64;
        let room = (spare_bytes / steps.code_bytes().of_step(accumulators.len(), vectors)) as usize;
        let step_bytes = steps.depth() * job.width * job.filter.numbers.weights.bytes();
        let room = room.min(steps.reach() / step_bytes);
        // A last step of only padding is left out, so that its inputs are not read.
        let total = job.filter.depth().div_ceil(steps.depth());
        let together = steps.steps_per_load().max(self.steps_per_byte());
        let unroll = if total <= room { total } else { unroll(total, room, together) };
        let inputs = b.variable("inputs", &job.inputs);
        let loop_bytes = unroll.div_ceil(self.steps_per_byte()) * step_bytes;
        b.sweep(job.constants, loop_bytes, total / unroll, |b| self.run(b, job, inputs, &accumulators, unroll));
        self.run(b, job, inputs, &accumulators, total % unroll);

        let sums = |pixel: usize| {
            Vec::from_iter(accumulators[pixel / steps.pixels()].iter().map(|&shared| self.of_pixel(shared, pixel)))
        };
        (0..job.pixels).map(|pixel| regroup(&sums(pixel), steps.result_lanes())).collect()
    }
}

/// The largest unroll factor, a multiple of `together`, for which the loop's body and its remainder together fit
/// in `room` steps.
pub(super) fn unroll(total: usize, room: usize, together: usize) -> usize {
    (together..=room).step_by(together).filter(|body| body + total % body <= room).last().unwrap_or(together)
}

/// Joins accumulators into vectors of `lanes`, and smaller powers of two for what is left.
fn regroup(mut row: &[Expr], lanes: usize) -> Vec<Expr> {
    let own = row[0].ty().lanes;
    let mut joined = Vec::new();
    while let Some(count) = row.len().min(lanes / own).checked_ilog2() {
        let group = row.split_off(..1 << count).expect("no more than are left");
        joined.push(join_all(group.to_vec()));
    }
    joined
}
