//! The tile for any numbers on any core: plain multiply-adds, on vectors where the core has them.

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::{Machine, Registers};
use crate::elements::stored_type;
use crate::filter::{Layout, Numbers, Section};

/// Roughly, the cycles that an iteration of the innermost loop adds to its step.
const LOOP_CYCLES: f64 = 1.5;

/// A tile that accumulates `pixels` by `vectors` vectors of channels in registers.
#[derive(Clone, Copy)]
pub struct PortableTile {
    pub pixels: usize,
    pub vectors: usize,
    pub lanes: usize,
    /// Whether each channel has an input of its own. Otherwise a pixel's one input goes to every lane.
    pub is_depthwise: bool,
    numbers: Numbers,
    fuses_floats: bool,
}

impl PortableTile {
    const MAX_PIXELS: usize = 6;
    const MAX_VECTORS: usize = 8;

    /// The parameters come before the weights, where a short offset reaches them.
    pub const LAYOUT: Layout = Layout {
        sections: &[Section::Biases, Section::Parameters, Section::Align(4), Section::Weights, Section::Align(4)],
        ..Layout::PLAIN
    };

    /// Lists every tile that fits the registers and has no more vectors than `channels` needs.
    pub fn all(machine: &Machine, numbers: Numbers, channels: usize, is_depthwise: bool) -> Vec<Self> {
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
        (1..=machine.unroll(Self::MAX_PIXELS)).flat_map(with_pixels).filter(fits).collect()
    }

    pub fn channels(self) -> usize {
        self.vectors * self.lanes
    }

    pub fn with_pixels(self, pixels: usize) -> Self {
        Self { pixels, ..self }
    }

    /// The same tile, with just enough vectors for `channels` channels.
    pub fn with_channels(self, channels: usize) -> Self {
        Self { vectors: channels.div_ceil(self.lanes), ..self }
    }

    /// Roughly, the cycles of one [`Self::step`] in a loop.
    pub fn step_cycles(self) -> f64 {
        let sums = self.pixels * self.vectors;
        (2 * sums + if self.is_depthwise { sums } else { self.pixels } + self.vectors) as f64 + LOOP_CYCLES
    }

    /// Roughly, the instructions of one [`Self::step`].
    pub fn step_instructions(self) -> usize {
        self.vectors + self.pixels * (1 + 2 * self.vectors)
    }

    /// Adds one product to each sum. `sums` is indexed by vector and then by pixel, and the pixels' inputs are `pitch`
    /// bytes apart. The loads come first, since consecutive loads are faster on a Cortex-M.
    pub fn step(self, b: &mut Builder, sums: &[Vec<Var>], input: &Expr, pitch: usize, weights: &Expr) {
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
