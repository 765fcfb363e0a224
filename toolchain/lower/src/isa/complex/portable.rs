//! Complex numbers on any core, as scalars or as vectors.

use tinsmith_graph::Element;
use tinsmith_loops::{Builder, Expr, Type};

use super::{Combination, Complex, ComplexUnit};
use crate::elements::stored_type;

/// The real parts are in one register, and the imaginary parts in another.
pub struct Split {
    part: Type,
    lanes: usize,
}

impl Split {
    pub fn new(element: Element, lanes: usize) -> Self {
        Self { part: stored_type(element), lanes }
    }

    /// Splits a vector whose parts alternate, as they do in memory.
    pub(super) fn split(&self, pairs: &Expr) -> Complex {
        Complex([0, 1].map(|part| pairs.pick((0..self.lanes).map(|lane| 2 * lane + part))).into())
    }

    pub(super) fn interleave(&self, z: &Complex) -> Expr {
        z.0[0].shuffle(&z.0[1], (0..self.lanes).flat_map(|lane| [lane, self.lanes + lane]))
    }

    /// A real number in every lane.
    pub fn constant(&self, word: i64) -> Expr {
        let scalar =
            if self.part.is_float() { Expr::float(f32::from_bits(word as u32)) } else { Expr::int(self.part, word) };
        scalar.splat(self.lanes)
    }

    pub fn parts(z: &Complex) -> [&Expr; 2] {
        [&z.0[0], &z.0[1]]
    }

    pub fn from_parts(re: Expr, im: Expr) -> Complex {
        Complex(vec![re, im])
    }

    /// An integer that holds both parts of one number.
    fn pair(&self) -> Type {
        if self.part == Type::I16 { Type::I32 } else { Type::I64 }
    }

    fn lane_address(&self, address: &Expr, stride: isize, lane: usize) -> Expr {
        address.at(stride * (lane * self.pair().bytes()).cast_signed())
    }

    fn reversed(&self, pairs: &Expr) -> Expr {
        pairs.pick((0..self.lanes).rev().flat_map(|lane| [2 * lane, 2 * lane + 1]))
    }

    fn widened(&self, x: &Expr) -> Expr {
        if self.part.is_float() { x.clone() } else { x.to(self.pair()) }
    }

    fn narrowed(&self, z: Complex) -> Complex {
        if self.part.is_float() { z } else { map(&z, |x| x.to(self.part)) }
    }

    /// Drops the extra fraction bits of a product, and leaves it wide.
    fn rounded(&self, product: Expr) -> Expr {
        let bits = self.part.lane_bits() - 1;
        if self.part.is_float() { product } else { (product + (1 << (bits - 1))) >> bits }
    }

    fn wide_scale(&self, z: &Complex, factor: i64) -> Complex {
        map(z, |x| self.rounded(self.widened(x) * self.widened(&self.constant(factor))))
    }

    fn halved(&self, x: &Expr, y: &Expr, combine: fn(Expr, Expr) -> Expr) -> Expr {
        match self.part {
            Type::F32 => combine(x.clone(), y.clone()) * Expr::float(0.5),
            _ => (combine(x.to(Type::I32), y.to(Type::I32)) >> 1).to(self.part),
        }
    }
}

fn map(z: &Complex, change: impl Fn(&Expr) -> Expr) -> Complex {
    Complex(z.0.iter().map(change).collect())
}

impl ComplexUnit for Split {
    fn lanes(&self) -> usize {
        self.lanes
    }

    fn load(&self, address: Expr, stride: isize) -> Complex {
        let (pairs, lane) = (self.part.with_lanes(2 * self.lanes), |lane| self.lane_address(&address, stride, lane));
        match stride {
            _ if stride == 0 || self.lanes == 1 => {
                Complex([0, self.part.bytes()].map(|at| address.at(at).load(self.part).splat(self.lanes)).into())
            }
            1 => self.split(&address.load(pairs)),
            -1 => self.split(&self.reversed(&lane(self.lanes - 1).load(pairs))),
            _ => {
                let numbers = (0..self.lanes).map(|at| lane(at).load_aligned(self.pair(), 4));
                self.split(&Expr::vector(numbers.collect()).bits_as(pairs))
            }
        }
    }

    fn store(&self, b: &mut Builder, address: Expr, stride: isize, z: &Complex) {
        let lane = |lane| self.lane_address(&address, stride, lane);
        match stride {
            _ if self.lanes == 1 => {
                let z = z.bind(b);
                (0..2).for_each(|part| b.store(address.at(part * self.part.bytes()), z.0[part].clone()));
            }
            1 => b.store(address, self.interleave(z)),
            -1 => b.store(lane(self.lanes - 1), self.reversed(&self.interleave(z))),
            _ => {
                let numbers = b.bind("numbers", self.interleave(z).bits_as(self.pair().with_lanes(self.lanes)));
                (0..self.lanes).for_each(|at| b.store_aligned(lane(at), numbers.pick([at]), 4));
            }
        }
    }

    fn combine(&self, how: Combination, a: &Complex, b: &Complex) -> Complex {
        let ([a_re, a_im], [b_re, b_im]) = (Self::parts(a), Self::parts(b));
        Complex(Vec::from(match how {
            Combination::Sum => [a_re + b_re, a_im + b_im],
            Combination::Difference => [a_re - b_re, a_im - b_im],
            Combination::PlusI => [a_re - b_im, a_im + b_re],
            Combination::MinusI => [a_re + b_im, a_im - b_re],
            Combination::HalfSum => [(a_re, b_re), (a_im, b_im)].map(|(x, y)| self.halved(x, y, |x, y| x + y)),
            Combination::HalfMirror => [(a_re, b_re), (b_im, a_im)].map(|(x, y)| self.halved(x, y, |x, y| x - y)),
        }))
    }

    fn conjugate(&self, z: &Complex) -> Complex {
        let [re, im] = Self::parts(z);
        Self::from_parts(re.clone(), if self.part.is_float() { im.negated() } else { self.constant(0) - im })
    }

    fn scale(&self, z: &Complex, factor: i64) -> Complex {
        self.narrowed(self.wide_scale(z, factor))
    }

    fn multiply(&self, z: &Complex, twiddle: &Complex) -> Complex {
        let [[re, im], [cos, sin]] = [z, twiddle].map(|each| Self::parts(each).map(|part| self.widened(part)));
        self.narrowed(Self::from_parts(self.rounded(&re * &cos - &im * &sin), self.rounded(re * sin + im * cos)))
    }

    fn scale_and_multiply(&self, z: &Complex, factor: i64, twiddle: &Complex) -> Complex {
        // An int16 stays in its 32-bit register. An int32 is narrowed, so that its products are known to be 32 by 32 bits.
        let scaled = if self.part == Type::I16 { self.wide_scale(z, factor) } else { self.scale(z, factor) };
        self.multiply(&scaled, twiddle)
    }
}
