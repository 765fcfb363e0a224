//! The transforms of 2 to 7 points that a stage is made of. To spare registers, each input is read only when it is
//! needed, and each output is written as soon as it is known. Every read comes before the first write.

use tinsmith_compose::fft::Plan;
use tinsmith_loops::Builder;

use crate::isa::complex::Combination::{self, Difference, HalfSum, MinusI, PlusI, Sum};
use crate::isa::complex::{Complex, ComplexUnit};

pub struct Butterfly<'a> {
    pub b: &'a mut Builder,
    pub unit: &'a dyn ComplexUnit,
    pub plan: Plan,
    /// Evaluates the input that has this index, times its twiddle factor.
    pub term: &'a dyn Fn(&mut Builder, usize) -> Complex,
    /// Stores the output that has this index.
    pub write: &'a dyn Fn(&mut Builder, usize, &Complex),
}

impl Butterfly<'_> {
    pub fn emit(mut self, radix: usize) {
        match radix {
            2 => self.two_points(),
            3 => self.three_points(),
            4 => self.four_points(),
            _ => self.odd_points(radix),
        }
    }

    fn read<const N: usize>(&mut self, inputs: [usize; N]) -> [Complex; N] {
        inputs.map(|input| (self.term)(self.b, input))
    }

    fn sum_and_difference(&mut self, inputs: [usize; 2]) -> [Complex; 2] {
        let [a, b] = self.read(inputs);
        [Sum, Difference].map(|how| self.unit.combine(how, &a, &b).bind(self.b))
    }

    fn write_both(&mut self, outputs: [usize; 2], hows: [Combination; 2], a: &Complex, b: &Complex) {
        for (output, how) in outputs.into_iter().zip(hows) {
            (self.write)(self.b, output, &self.unit.combine(how, a, b));
        }
    }

    /// A power of the butterfly's own root of unity.
    fn root(&self, power: usize, radix: usize) -> [i64; 2] {
        self.plan.twiddle(power * self.plan.points / radix)
    }

    fn two_points(&mut self) {
        let [a, b] = self.read([0, 1]);
        self.write_both([0, 1], [Sum, Difference], &a, &b);
    }

    fn three_points(&mut self) {
        let [a, b, c] = &self.read([0, 1, 2]);
        let (unit, [_, sin]) = (self.unit, self.root(1, 3));
        (self.write)(self.b, 0, &unit.combine(Sum, a, &unit.combine(Sum, b, c)));
        let centre = unit.combine(Difference, a, &unit.combine(HalfSum, b, c)).bind(self.b);
        let reach = unit.scale(&unit.combine(Difference, b, c), sin).bind(self.b);
        self.write_both([1, 2], [PlusI, MinusI], &centre, &reach);
    }

    fn four_points(&mut self) {
        let ([even, even_gap], [odd, odd_gap]) = (self.sum_and_difference([0, 2]), self.sum_and_difference([1, 3]));
        self.write_both([0, 2], [Sum, Difference], &even, &odd);
        self.write_both(if self.plan.is_inverse { [1, 3] } else { [3, 1] }, [PlusI, MinusI], &even_gap, &odd_gap);
    }

    /// Terms `j` and `radix - j` have conjugate roots, so their sum meets only cosines and their difference only sines.
    fn odd_points(&mut self, radix: usize) {
        let (unit, [first]) = (self.unit, self.read([0]));
        let pairs = Vec::from_iter((1..=radix / 2).map(|at| self.sum_and_difference([at, radix - at])));
        (self.write)(self.b, 0, &pairs.iter().fold(first.clone(), |total, [sum, _]| unit.combine(Sum, &total, sum)));
        for output in 1..=radix / 2 {
            let (mut centre, mut reach) = (first.clone(), None);
            for (input, [sum, gap]) in (1..).zip(&pairs) {
                // A sine past the half turn is subtracted. Negating it would round halves the other way.
                let power = input * output % radix;
                let (power, how) = if 2 * power < radix { (power, Sum) } else { (radix - power, Difference) };
                let [cos, sin] = self.root(power, radix);
                centre = unit.combine(Sum, &centre, &unit.scale(sum, cos)).bind(self.b);
                let term = unit.scale(gap, sin);
                reach = Some(reach.map_or(term.clone(), |reach| unit.combine(how, &reach, &term)).bind(self.b));
            }
            self.write_both([output, radix - output], [PlusI, MinusI], &centre, &reach.expect("there is a pair"));
        }
    }
}
