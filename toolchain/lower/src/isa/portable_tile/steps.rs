//! The portable tile's loads and multiplies.

use std::collections::BTreeMap;

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::PortableTile;
use super::walk::Offsets;
use crate::elements::stored_type;
use crate::isa::pin;

/// The two factors of a product. It indexes pairs such as [`Offsets`].
#[derive(Clone, Copy)]
enum Factor {
    Input,
    Weights,
}

impl PortableTile {
    /// Adds one product to each sum for each of the offsets. `sums` is indexed by vector and then by pixel, and the
    /// pixels' inputs are `pitch` bytes apart.
    pub(super) fn steps(self, b: &mut Builder, sums: &[Vec<Var>], at: [Expr; 2], pitch: usize, offsets: &[Offsets]) {
        if self.is_depthwise {
            return self.depthwise_steps(b, sums, &at, pitch, offsets);
        }
        for offset in offsets {
            let [input, weights] = [0, 1].map(|factor| at[factor].at(offset[factor]));
            let load_weights = |b: &mut Builder, vector: usize| self.load(b, Factor::Weights, &weights, vector);
            let held =
                Vec::from_iter((0..self.vectors).filter(|_| !self.streams_weights()).map(|at| load_weights(b, at)));
            let inputs =
                Vec::from_iter((0..self.pixels).map(|at| self.load(b, Factor::Input, &input.at(at * pitch), 0)));
            let product =
                |pixel: usize, vector: usize, weights: Var| (sums[vector][pixel], [inputs[pixel].get(), weights.get()]);
            if self.streams_weights() {
                for vector in 0..self.vectors {
                    let weights = load_weights(b, vector);
                    self.multiply_add(
                        b,
                        &Vec::from_iter((0..self.pixels).map(|pixel| product(pixel, vector, weights))),
                    );
                }
                continue;
            }
            self.fence(b, &[&held[..], &inputs].concat());
            let places = (0..self.pixels).flat_map(|pixel| (0..self.vectors).map(move |vector| (pixel, vector)));
            self.multiply_add(b, &Vec::from_iter(places.map(|(pixel, vector)| product(pixel, vector, held[vector]))));
        }
    }

    /// Neighbouring pixels read the same inputs at different taps, so each is loaded once if the registers allow.
    fn depthwise_steps(self, b: &mut Builder, sums: &[Vec<Var>], at: &[Expr; 2], pitch: usize, taps: &[Offsets]) {
        let mut readers: BTreeMap<usize, Vec<[usize; 2]>> = BTreeMap::new();
        for (tap, offset) in taps.iter().enumerate() {
            (0..self.pixels).for_each(|pixel| readers.entry(offset[0] + pixel * pitch).or_default().push([pixel, tap]));
        }
        let spare = self.registers.saturating_sub(self.pixels * self.vectors);
        let held = taps.len() + if self.groups_loads { readers.len() } else { 1 };
        let is_worthwhile = self.groups_loads || readers.len() < self.pixels * taps.len();
        if taps.len() > 1 && (held > spare || !is_worthwhile) {
            let (first, second) = taps.split_at(taps.len() / 2);
            return [first, second].into_iter().for_each(|half| self.depthwise_steps(b, sums, at, pitch, half));
        }

        let per_load = if self.pairs_channels && self.vectors.is_multiple_of(2) { 2 } else { 1 };
        let load = |b: &mut Builder, factor: Factor, offset: usize, vector: usize| match per_load {
            1 => self.load(b, factor, &at[factor as usize].at(offset), vector),
            _ => b.variable("pair", at[factor as usize].at(offset + 2 * vector).load_aligned(Type::I32, 2)),
        };
        let batch = if self.groups_loads { (spare / held).max(1) } else { 1 };
        for vectors in Vec::from_iter((0..self.vectors).step_by(per_load)).chunks(batch) {
            let mut loaded = Vec::new();
            for &vector in vectors {
                let weights = Vec::from_iter(taps.iter().map(|offset| load(b, Factor::Weights, offset[1], vector)));
                let early = readers.keys().filter(|_| self.groups_loads);
                loaded.push([weights, early.map(|&offset| load(b, Factor::Input, offset, vector)).collect()]);
            }
            self.fence(b, &loaded.concat().concat());
            let mut products = Vec::new();
            for (&vector, [weights, inputs]) in vectors.iter().zip(&loaded) {
                for (index, (&offset, readers)) in readers.iter().enumerate() {
                    let input = inputs.get(index).copied().unwrap_or_else(|| load(b, Factor::Input, offset, vector));
                    for &[pixel, tap] in readers {
                        let factors = [input, weights[tap]].map(Var::get);
                        if per_load == 2 {
                            products
                                .push((sums[vector][pixel], factors.clone().map(|x| x.to(Type::I16).to(Type::I32))));
                            products.push((sums[vector + 1][pixel], factors.map(|pair| pair >> 16)));
                        } else {
                            products.push((sums[vector][pixel], factors));
                        }
                    }
                    if !self.groups_loads {
                        self.multiply_add(b, &std::mem::take(&mut products));
                    }
                }
            }
            self.multiply_add(b, &products);
        }
    }

    /// Loads vector number `vector` from `start`, widened to 32 bits.
    fn load(self, b: &mut Builder, factor: Factor, start: &Expr, vector: usize) -> Var {
        let (element, lanes) = match factor {
            Factor::Input => (self.numbers.input, if self.is_depthwise { self.lanes } else { 1 }),
            Factor::Weights => (self.numbers.weights, self.lanes),
        };
        let stored = start.at(vector * lanes * element.bytes()).load(stored_type(element).with_lanes(lanes));
        let zero_point = self.numbers.zero_points.unwrap_or_default()[factor as usize];
        let operand = match (element, self.numbers.accumulator) {
            (Element::F32, _) => stored,
            (_, Type::F32) => stored.to(Type::I32).to_float(true),
            _ => stored.to(Type::I32) - zero_point,
        };
        b.variable("operand", operand)
    }

    /// Keeps LLVM from moving loads or multiplies past the point where these variables are complete.
    fn fence(self, b: &mut Builder, vars: &[Var]) {
        if self.groups_loads && !vars.is_empty() {
            pin(b, if self.numbers.accumulator.is_float() { "t" } else { "r" }, vars);
        }
    }

    /// Adds the product of an input and some weights to each of these sums. A sum may appear several times.
    fn multiply_add(self, b: &mut Builder, products: &[(Var, [Expr; 2])]) {
        // Two at a time need few temporaries, and no float is used by the instruction right after its own.
        for pair in products.chunks(if self.groups_loads { 2 } else { 1 }) {
            let factors = pair.iter().map(|(_, factors)| factors.each_ref().map(|each| each.splat(self.lanes)));
            let mut sums = Vec::from_iter(pair.iter().map(|&(sum, _)| sum));
            match self.numbers.accumulator {
                Type::F32 if !self.fuses_floats => {
                    let terms = Vec::from_iter(factors.map(|[input, weights]| b.variable("product", weights * input)));
                    self.fence(b, &terms);
                    sums.iter().zip(terms).for_each(|(&sum, term)| b.assign(sum, term + sum));
                }
                Type::F32 => {
                    for (&sum, [input, weights]) in sums.iter().zip(factors) {
                        b.assign(sum, weights.fused_mul_add(&input, &sum.get()));
                    }
                }
                wide => {
                    for (&sum, [input, weights]) in sums.iter().zip(factors) {
                        b.assign(sum, sum + input.to(wide) * weights.to(wide));
                    }
                }
            }
            sums.dedup();
            self.fence(b, &sums);
        }
    }
}
