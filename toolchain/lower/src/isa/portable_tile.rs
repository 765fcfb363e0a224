//! The tile for any numbers on any core: plain multiply-adds, on vectors where the core has them.

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::{Job, Machine, Panel, Registers, Tile, TileShape, Traversal};
use crate::elements::stored_type;
use crate::filter::{Filter, Layout, Numbers, Section};

/// Roughly, the cycles that an iteration of the innermost loop adds to its step.
const LOOP_CYCLES: f64 = 1.5;
/// Roughly, the size of an instruction.
const INSTRUCTION_BYTES: usize = 4;

/// A tile that accumulates `pixels` by `vectors` vectors of channels in registers.
#[derive(Clone, Copy)]
pub struct PortableTile {
    pixels: usize,
    vectors: usize,
    lanes: usize,
    /// Whether each channel has an input of its own. Otherwise a pixel's one input goes to every lane.
    is_depthwise: bool,
    numbers: Numbers,
    fuses_floats: bool,
}

impl PortableTile {
    const MAX_PIXELS: usize = 6;
    const MAX_VECTORS: usize = 8;
    const MAX_UNROLL: usize = 8;

    /// Lists every tile that fits the registers and has no more vectors than the filter needs.
    pub fn all(machine: &Machine, filter: &Filter) -> Vec<Box<dyn Tile>> {
        // A vector of inputs lines up with one of outputs only if each input has one output.
        let (numbers, is_depthwise) = (filter.numbers, filter.depth_multiplier() == Some(1));
        let channels = if is_depthwise { filter.groups } else { filter.group_outputs() };
        let Registers { lanes, count, takes_scalars } = match numbers.accumulator {
            Type::F32 => machine.arithmetic.floats,
            Type::I64 => machine.arithmetic.long_integers,
            _ => machine.arithmetic.integers,
        };
        let fits = |&Self { pixels, vectors, .. }: &Self| {
            let inputs = if is_depthwise { 1 } else { pixels * usize::from(!takes_scalars) };
            pixels * vectors == 1 || (pixels + 1) * vectors + inputs <= count
        };
        let fuses_floats = machine.arithmetic.fuses_floats;
        let most_vectors = channels.div_ceil(lanes).min(Self::MAX_VECTORS);
        let with_pixels = |pixels| {
            (1..=most_vectors).map(move |vectors| Self { pixels, vectors, lanes, is_depthwise, numbers, fuses_floats })
        };
        let tiles = (1..=machine.unroll(Self::MAX_PIXELS)).flat_map(with_pixels).filter(fits);
        tiles.map(|tile| Box::new(tile) as _).collect()
    }

    /// Adds a window's products to the sums, which are indexed by vector and then by pixel.
    fn walk_taps(self, b: &mut Builder, job: &Job, sums: &[Vec<Var>], weights: Expr) {
        let [rows, columns] = job.taps.expect("a direct traversal gives the taps");
        let depth = job.depth / (rows.size * columns.size);
        // Each of these pairs is a stride in bytes for the input, then one for the weights.
        let step = [self.numbers.input.bytes(), job.width * self.numbers.weights.bytes()];
        let tap = [columns.stride, depth * step[1]];
        let row = [rows.stride, columns.size * tap[1]];
        let cursors = |b: &mut Builder, starts: [Expr; 2], first: &Expr, by: [usize; 2]| {
            [0, 1].map(|side| b.variable("cursor", starts[side].at(first * by[side])))
        };
        let advance = |b: &mut Builder, cursors: [Var; 2], by: [usize; 2]| {
            (0..2).for_each(|side| b.advance(cursors[side], by[side]))
        };

        let step_instructions = self.vectors + self.pixels * (1 + 2 * self.vectors);
        let most = (job.code_budget / INSTRUCTION_BYTES / step_instructions).clamp(1, Self::MAX_UNROLL);
        let unroll = (1..=most).rev().find(|&count| depth.is_multiple_of(count)).unwrap_or(1);
        let run = |b: &mut Builder, at: [Var; 2], iterations: Expr| {
            b.repeat(iterations, |b| {
                for copy in 0..unroll {
                    self.step(b, sums, &at[0].at(copy * step[0]), job.pitch, &at[1].at(copy * step[1]));
                }
                advance(b, at, step.map(|bytes| unroll * bytes));
            });
        };
        let any = [rows, columns].iter().fold(Expr::from(true), |any, taps| match taps.count.as_int() {
            Some(_) => any,
            None => any & Expr::from(0).less_than(&taps.count),
        });
        b.when(any, |b| {
            let at_row = cursors(b, [job.inputs.clone(), weights], &rows.first, row);
            b.repeat(&rows.count, |b| {
                let at = cursors(b, at_row.map(Var::get), &columns.first, tap);
                if tap[0] == depth * step[0] {
                    run(b, at, &columns.count * (depth / unroll));
                } else {
                    b.repeat(&columns.count, |b| {
                        run(b, at, (depth / unroll).into());
                        b.advance(at[0], tap[0] - depth * step[0]);
                    });
                }
                advance(b, at_row, row);
            });
        });
    }

    /// Adds one product to each sum. `sums` is indexed by vector and then by pixel, and the pixels' inputs are `pitch`
    /// bytes apart. The loads come first, since consecutive loads are faster on a Cortex-M.
    fn step(self, b: &mut Builder, sums: &[Vec<Var>], input: &Expr, pitch: usize, weights: &Expr) {
        let [input_zero_point, weights_zero_point] = self.numbers.zero_points.unwrap_or_default();
        let load_input =
            |start: &Expr, vector, lanes| self.factor(self.numbers.input, input_zero_point, start, vector, lanes);
        let load_weights = |vector| self.factor(self.numbers.weights, weights_zero_point, weights, vector, self.lanes);
        let weights: Vec<Expr> = (0..self.vectors).map(|vector| b.bind("weights", load_weights(vector))).collect();
        let addresses = (0..self.pixels).map(|pixel| input.at(pixel * pitch));
        let shared_inputs: Vec<Expr> = match self.is_depthwise {
            true => Vec::new(),
            false => addresses.clone().map(|address| b.bind("input", load_input(&address, 0, 1))).collect(),
        };
        for (pixel, address) in addresses.enumerate() {
            for (vector, (sums, weights)) in sums.iter().zip(&weights).enumerate() {
                let input =
                    shared_inputs.get(pixel).cloned().unwrap_or_else(|| load_input(&address, vector, self.lanes));
                b.assign(sums[pixel], self.multiply_add(&sums[pixel].get(), &input.splat(self.lanes), weights));
            }
        }
    }

    /// Loads vector number `vector` from `start` as an operand of the multiply: widened, and converted to float or with
    /// its zero point subtracted.
    fn factor(self, element: Element, zero_point: i32, start: &Expr, vector: usize, lanes: usize) -> Expr {
        let stored = start.at(vector * lanes * element.bytes()).load(stored_type(element).with_lanes(lanes));
        match (element, self.numbers.accumulator) {
            (Element::F32, _) => stored,
            (_, Type::F32) => stored.to(Type::I32).to_float(true),
            _ => stored.to(Type::I32) - zero_point,
        }
    }

    fn multiply_add(self, sum: &Expr, input: &Expr, weights: &Expr) -> Expr {
        match self.numbers.accumulator {
            Type::F32 if self.fuses_floats => weights.fused_mul_add(input, sum),
            Type::F32 => weights * input + sum,
            accumulator => sum + input.to(accumulator) * weights.to(accumulator),
        }
    }
}

impl Tile for PortableTile {
    fn shape(&self) -> TileShape {
        let channels = self.vectors * self.lanes;
        TileShape { pixels: self.pixels, channels, depth_step: 1, panel: Panel::Stored, max_pitch: usize::MAX }
    }

    fn traversal(&self) -> Traversal {
        if self.is_depthwise { Traversal::DirectDepthwise } else { Traversal::Direct }
    }

    fn width(&self, channels: usize) -> usize {
        channels.next_multiple_of(self.lanes)
    }

    fn step_cycles(&self, pixels: usize, width: usize) -> f64 {
        let vectors = width / self.lanes;
        let sums = pixels * vectors;
        (2 * sums + if self.is_depthwise { sums } else { pixels } + vectors) as f64 + LOOP_CYCLES
    }

    /// The parameters come before the weights, where a short offset reaches them.
    fn layout(&self) -> Layout {
        let sections = &[Section::Biases, Section::Parameters, Section::Align(4), Section::Weights, Section::Align(4)];
        Layout { sections, ..Layout::PLAIN }
    }

    fn accumulate(&self, b: &mut Builder, job: &Job) -> Vec<Vec<Expr>> {
        let (tile, block) =
            (Self { pixels: job.pixels, vectors: job.width / self.lanes, ..*self }, self.block(job.filter, job.width));
        let start = |first: usize| {
            let initial = b.bind("bias", block.initial_sums(&job.constants.get(), first..first + self.lanes));
            (0..job.pixels).map(|_| b.variable("sum", &initial)).collect()
        };
        let sums: Vec<Vec<Var>> = (0..job.width).step_by(self.lanes).map(start).collect();
        tile.walk_taps(b, job, &sums, job.constants.at(block.offset(Section::Weights)));
        (0..job.pixels).map(|pixel| sums.iter().map(|vector| vector[pixel].get()).collect()).collect()
    }
}
