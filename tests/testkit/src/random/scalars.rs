//! Seeded expressions, of every operation on every element that it takes.

use rand::RngExt;
use tinsmith_graph::Element::{self, Bf16, Bool, F32, I8, I32};
use tinsmith_graph::formula::{BinaryOp, Scalar, Source, UnaryOp};

use super::EXACT;
use crate::inputs::awkward_word;
use crate::{Random, pick};

/// A float that is known to be a whole number, and its greatest magnitude.
pub(super) type Whole = (Scalar, f64);

/// A tensor to read, with its bound if it holds whole floats.
pub(super) type Operand = (Source, Option<f64>);

pub(super) struct Writer<'a> {
    pub random: &'a mut Random,
    operands: Vec<Operand>,
    /// How many reads there have been. The first few take each operand in turn.
    reads: usize,
    /// The coordinates that a read takes, unless it strays to another element.
    pub at: Vec<Scalar>,
    /// The indices, and the counters of the reductions that are open.
    positions: Vec<Scalar>,
    /// How many more iterations the reductions around a step may have, multiplied together.
    spare_iterations: usize,
    /// Whether a read may stray to another element than the one being computed.
    pub may_stray: bool,
}

impl<'a> Writer<'a> {
    pub fn new(random: &'a mut Random, operands: Vec<Operand>, shape: &[usize], spare_iterations: usize) -> Self {
        let at = Scalar::indices(shape);
        let positions = if at.is_empty() { vec![Scalar::int(0)] } else { at.clone() };
        Self { random, operands, reads: 0, at, positions, spare_iterations, may_stray: true }
    }

    /// An expression whose every bit is settled, but for the sign of a zero and the payload of a NaN.
    pub fn value(&mut self, element: Element, depth: usize) -> Scalar {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(element) };
        match self.random.random_range(0..16) {
            0..4 => self.unary(element, depth),
            4..11 => self.binary(element, depth),
            11 | 12 => self.value(Bool, depth).select(&self.value(element, depth), self.value(element, depth)),
            13 => self.reduction(element, depth),
            14 => converted(&self.whole(depth + 1).0, element),
            _ => self.leaf(element),
        }
    }

    /// A hash of several short expressions, so that no operation hides another's result.
    pub fn mixture(&mut self, element: Element) -> Scalar {
        let is_as_wide = |other: &Element| other.is_integer() && other.bytes() == element.bytes();
        let hash = pick(self.random, &Vec::from_iter(Element::ALL.into_iter().filter(is_as_wide)));
        (0..self.random.random_range(3..=8)).fold(Scalar::of(hash, 0), |so_far, _| {
            let term = match self.random.random_range(0..4) {
                0 => self.unary(element, 0),
                1 => self.binary(Bool, 0),
                _ => self.binary(element, 0),
            };
            so_far * 7 + if term.element().is_float() { bits(&term, hash) } else { term.to(hash) }
        })
    }

    fn leaf(&mut self, element: Element) -> Scalar {
        match self.random.random_range(0..10) {
            _ if self.reads < self.operands.len() => converted(&self.read().0, element),
            0 | 1 => self.literal(element),
            2 => self.position().to(element),
            _ => converted(&self.read().0, element),
        }
    }

    pub fn literal(&mut self, element: Element) -> Scalar {
        Scalar::literal(element, awkward_word(self.random, element))
    }

    fn position(&mut self) -> Scalar {
        self.positions[self.random.random_range(0..self.positions.len())].clone()
    }

    pub fn read(&mut self) -> (Scalar, Option<f64>) {
        let count = self.operands.len();
        let index = if self.reads < count { self.reads } else { self.random.random_range(0..count) };
        self.reads += 1;
        let (source, bound) = self.operands[index].clone();
        let (at, strays) = self.coordinates(&source.ty.shape);
        let read = source.read(&at);
        let is_padded = strays && self.random.random_bool(0.4);
        (if is_padded { source.contains(&at).select(&read, 0) } else { read }, bound)
    }

    /// Picks the coordinates of a read. Also tells whether any may be outside its axis.
    pub fn coordinates(&mut self, shape: &[usize]) -> (Vec<Scalar>, bool) {
        let straying = if self.may_stray { pick(self.random, &[0.0, 0.0, 0.0, 0.3, 0.8]) } else { 0.0 };
        let coordinate = |(axis, &len): (usize, &usize)| {
            let aligned = (self.at.len() + axis).checked_sub(shape.len()).map(|axis| self.at[axis].clone());
            match aligned {
                Some(aligned) if !self.random.random_bool(straying) => aligned,
                Some(aligned) if self.random.random_bool(0.6) => self.stray(aligned, len),
                _ => {
                    let any = self.position();
                    self.stray(any, len)
                }
            }
        };
        (shape.iter().enumerate().map(coordinate).collect(), straying > 0.0)
    }

    fn stray(&mut self, from: Scalar, len: usize) -> Scalar {
        let [factor, offset] = [1..=3, -3..=3].map(|range| self.random.random_range(range));
        let innermost = self.positions[self.positions.len() - 1].clone();
        match self.random.random_range(0..12) {
            0 => from,
            1 => Scalar::int(len - 1) - from,
            2 => Scalar::int(self.random.random_range(0..len)),
            3 | 4 => from * factor + offset,
            5 | 6 => from * factor + innermost * pick(self.random, &[1, 1, 2, -1]) + offset,
            7 => (from + offset) / (factor + 1),
            8 => (from * factor + self.position() + offset) % len,
            9 => (from * self.literal(I32) + self.literal(I32)).min(self.literal(I32)),
            10 => (self.leaf(I32) % len).abs(),
            _ => self.value(I32, 1),
        }
    }

    fn unary(&mut self, to: Element, depth: usize) -> Scalar {
        let sources = |op: UnaryOp| Vec::from_iter(Element::ALL.into_iter().filter(|&from| op.accepts(from, to)));
        let ops = UnaryOp::ALL.iter().copied().filter(|&op| !op.is_transcendental() && !sources(op).is_empty());
        let op = pick(self.random, &Vec::from_iter(ops));
        let from = pick(self.random, &sources(op));
        let argument = self.value(from, depth);
        match op {
            UnaryOp::Convert => converted(&argument, to),
            UnaryOp::Bits if from.is_float() => bits(&argument, to),
            UnaryOp::Bits if to == F32 => settled(&argument.bits_as(to)),
            UnaryOp::Bits => argument.bits_as(to),
            _ => argument.unary(op),
        }
    }

    fn binary(&mut self, to: Element, depth: usize) -> Scalar {
        let takes = |op: BinaryOp| {
            Vec::from_iter(Element::ALL.into_iter().filter(|&from| op.accepts(from) && op.result(from) == to))
        };
        let ops =
            Vec::from_iter(BinaryOp::ALL.iter().copied().filter(|&op| op != BinaryOp::Pow && !takes(op).is_empty()));
        if ops.is_empty() {
            return self.unary(to, depth);
        }
        let op = pick(self.random, &ops);
        let from = pick(self.random, &takes(op));
        let (a, b) = (self.value(from, depth), self.second(op, from, depth));
        if self.random.random_bool(0.85) { combined(op, &a, &b) } else { combined(op, &b, &a) }
    }

    /// Picks an operation's second argument, mostly so that the result still depends on the first.
    fn second(&mut self, op: BinaryOp, element: Element, depth: usize) -> Scalar {
        use BinaryOp::{Div, Rem, RoundingShift, Shl, Shr};
        let is_count = matches!(op, Shl | Shr | RoundingShift | Div | Rem) && element.is_integer();
        let width = 8 * element.bytes();
        match self.random.random_range(0..8) {
            // Small shifts and divisors make ties.
            0 | 1 if is_count => Scalar::of(element, self.random.random_range(1..=4)),
            2 if is_count => Scalar::of(element, self.random.random_range(1..=width)),
            3..6 if is_count => self.value(element, depth) & (width - 1),
            0 | 6 => self.literal(element),
            _ => self.value(element, depth),
        }
    }

    /// Runs `body` for a reduction of `count` iterations, with its counter among the positions.
    fn within<T>(&mut self, count: usize, counter: &Scalar, body: impl FnOnce(&mut Self) -> T) -> T {
        let (spare_iterations, at) = (self.spare_iterations, self.at.clone());
        self.spare_iterations /= count;
        self.positions.push(counter.clone());
        if !at.is_empty() && self.random.random_bool(0.7) {
            let axis = self.random.random_range(0..at.len());
            self.at[axis] = if self.random.random_bool(0.5) { counter.clone() } else { &at[axis] + counter - 1 };
        }
        let result = body(self);
        self.positions.pop();
        (self.spare_iterations, self.at) = (spare_iterations, at);
        result
    }

    fn iterations(&mut self) -> usize {
        pick(self.random, &[2, 2, 3, 4, 5, 8, 9, 17]).min(self.spare_iterations).max(1)
    }

    /// Makes a reduction that carries one value, or two that feed each other.
    fn reduction(&mut self, element: Element, depth: usize) -> Scalar {
        let count = self.iterations();
        let other = pick(self.random, &[None, None, Some(element), Some(I32)]);
        let initial = Vec::from_iter([element].into_iter().chain(other).map(|element| self.leaf(element)));
        let ends = Scalar::reduce_all(count, &initial, |counter, so_far| {
            self.within(count, counter, |this| {
                let next = |(index, old): (usize, &Scalar)| match this.random.random_range(0..5) {
                    0 => converted(&so_far[so_far.len() - 1 - index], old.element()),
                    1 => this.value(Bool, depth.min(1)).select(&counter.to(old.element()), old),
                    _ => {
                        let term = this.value(old.element(), depth);
                        accumulated(this.random, old.element())(old, &term)
                    }
                };
                so_far.iter().enumerate().map(next).collect()
            })
        });
        ends[0].clone()
    }

    /// Makes sums and products of whole floats, which give the same result in any order, fused or not.
    pub fn whole(&mut self, depth: usize) -> Whole {
        let Some(depth) = depth.checked_sub(1) else { return self.whole_leaf() };
        let (a, a_bound) = self.whole(depth);
        let (b, b_bound) = self.whole(depth.saturating_sub(1));
        let result = match self.random.random_range(0..8) {
            0 | 1 => (&a + b, a_bound + b_bound),
            2 => (&a - b, a_bound + b_bound),
            3..6 => (&a * b, a_bound * b_bound),
            6 => (a.binary(pick(self.random, &[BinaryOp::Min, BinaryOp::Max]), b), a_bound.max(b_bound)),
            _ => {
                let (count, mut most) = (self.iterations(), 0.0);
                let sum = a.reduce(count, |counter, so_far| {
                    let (term, bound) = self.within(count, counter, |this| this.whole(depth));
                    most = bound;
                    so_far + term
                });
                (sum, a_bound + count as f64 * most)
            }
        };
        if result.1 <= EXACT { result } else { (a, a_bound) }
    }

    fn whole_leaf(&mut self) -> Whole {
        if self.reads >= self.operands.len() && self.random.random_bool(0.25) {
            return (Scalar::of(F32, self.random.random_range(-4..=4)), 4.0);
        }
        let (read, bound) = self.read();
        whole(read, bound)
    }
}

/// Gives a read as it is if it has a bound. Otherwise it is converted to int8 and back, which bounds it.
pub(super) fn whole(read: Scalar, bound: Option<f64>) -> Whole {
    bound.map_or_else(|| (converted(&read, I8).to(F32), 128.0), |bound| (read.clone(), bound))
}

/// Picks the operation with which a reduction takes in each element.
pub(super) fn accumulated(random: &mut Random, element: Element) -> impl Fn(&Scalar, &Scalar) -> Scalar + use<> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
    let ops = Vec::from_iter(
        [Add, Add, Add, Max, Max, Min, Mul, Sub, And, Or, Xor].into_iter().filter(|op| op.accepts(element)),
    );
    let op = (!ops.is_empty()).then(|| pick(random, &ops));
    move |so_far, term| op.map_or_else(|| term.clone(), |op| combined(op, so_far, term))
}

/// Float arithmetic is rounded once, since no argument comes straight from other arithmetic.
pub(super) fn combined(op: BinaryOp, a: &Scalar, b: &Scalar) -> Scalar {
    use BinaryOp::{Add, Div, Mul, Rem, Sub};
    match op {
        Add | Sub | Mul | Rem if a.element() == F32 => settled(a).binary(op, settled(b)),
        Div if a.element() == F32 => settled(&(settled(a) / settled(b))),
        _ => a.binary(op, b),
    }
}

/// Gives the bits of a float. Every NaN gives the same bits.
fn bits(x: &Scalar, to: Element) -> Scalar {
    let float = settled(&x.to(F32));
    float.equals(&float).select(&float, 1).to(x.element()).bits_as(to)
}

pub(super) fn converted(x: &Scalar, to: Element) -> Scalar {
    if x.element() == Bf16 && to != Bf16 { settled(&x.to(F32)).to(to) } else { x.to(to) }
}

/// Makes any tiny float a positive zero. Helium flushes subnormal numbers, and a sum's order decides a zero's sign.
pub(super) fn settled(x: &Scalar) -> Scalar {
    const TINY: f32 = 1.0 / (1_u64 << 40) as f32;
    match x.as_literal() {
        Some(bits) if bits == 0 || f32::from_bits(bits as u32).abs() >= TINY => x.clone(),
        _ => x.abs().less_than(TINY).select(&Scalar::float(0.0), x),
    }
}
