//! Layers that are formulas and updates.

use rand::RngExt;
use tinsmith_graph::Element::{self, Bool, F32, I8, I16, I32, I64, U8};
use tinsmith_graph::formula::{Formula, Scalar, Scheduled, Source, UnaryOp, Update};
use tinsmith_graph::{Multiplier, Op, TensorType, ValueId};

use super::scalars::{Operand, Whole, Writer, accumulated, converted, settled, whole};
use super::{EXACT, Generator, MAX_ELEMENTS, schedules};
use crate::{pick, shapes};

/// The limit on a formula's number of elements times the iterations of its reductions.
const MAX_ITERATIONS: usize = 4096;

/// A formula as it is written: its result, its shape, and its bound if it gives whole floats.
struct Draft {
    result: Scalar,
    shape: Vec<usize>,
    bound: Option<f64>,
}

impl Generator {
    pub(super) fn source(&self, x: ValueId) -> Source {
        Source::new(x, self.network.ty(x).clone())
    }

    fn operand(&self, x: ValueId) -> Operand {
        (self.source(x), self.bounds.get(&x).copied())
    }

    /// Picks `x` and up to two more operands: earlier values, or leaves that broadcast to its shape.
    fn operands(&mut self, x: ValueId) -> Vec<Operand> {
        let mut operands = vec![self.operand(x)];
        for _ in 0..pick(self.random(), &[0, 0, 1, 1, 2]) {
            let y = if self.chance(0.5) {
                pick(&mut self.network.random, &self.values)
            } else {
                let (any, shape) = (self.any_element(), self.shape(x));
                let element = pick(&mut self.network.random, &[any, operands[0].0.ty.element]);
                let narrowed = shapes::narrowed(self.random(), &shape);
                self.leaf(element, narrowed)
            };
            operands.push(self.operand(y));
        }
        operands
    }

    pub(super) fn add_formula(&mut self, result: Scalar, like: TensorType) -> ValueId {
        let (formula, operands) = Formula::new(&[result], None);
        self.network.apply(Op::Formula(formula), &operands, like)
    }

    /// Adds a formula, unless its samples are all alike, since it would then hide an error in the layers before it.
    fn add_draft(&mut self, Draft { result, shape, bound }: Draft, op: impl FnOnce(Formula) -> Op) -> Option<ValueId> {
        let like = self.network.any_type(result.element(), shape);
        let (formula, operands) = Formula::new(&[result], None);
        let op = op(formula);
        if !self.network.would_vary(&op, &operands, &like)? && self.chance(0.9) {
            return None;
        }
        let y = self.network.apply(op, &operands, like);
        self.bounds.extend(bound.map(|bound| (y, bound)));
        Some(y)
    }

    fn any_draft(&mut self, x: ValueId) -> Draft {
        let shape = if self.chance(0.75) { self.shape(x) } else { shapes::any(self.random()) };
        let (any, same, operands) = (self.any_element(), self.element(x), self.operands(x));
        let element = pick(self.random(), &[any, same]);
        let (depth, is_whole) = (pick(self.random(), &[1, 1, 2, 2, 3]), element == F32 && self.chance(0.4));
        let mut writer = Writer::new(self.random(), operands, &shape, MAX_ITERATIONS / shape.iter().product::<usize>());
        let (result, bound) = if is_whole {
            let (result, bound) = writer.whole(depth);
            (result, Some(bound))
        } else {
            (writer.value(element, depth), None)
        };
        Draft { result, shape, bound }
    }

    pub(super) fn formula(&mut self, x: ValueId) -> Option<ValueId> {
        let draft = self.any_draft(x);
        self.add_draft(draft, Op::Formula)
    }

    /// Adds a formula of many operations on contiguous operands, so that its kernel uses vectors.
    pub(super) fn elementwise(&mut self, x: ValueId) -> Option<ValueId> {
        let (shape, any, same) = (self.shape(x), self.any_element(), self.element(x));
        let y = self.partner(x, |other| other == shape, shape.clone());
        let operands = [vec![self.operand(y)], self.operands(x)].concat();
        let element = pick(self.random(), &[any, same]);
        let mut writer = Writer::new(self.random(), operands, &shape, 1);
        writer.may_stray = false;
        let result = writer.mixture(element);
        self.add_draft(Draft { result, shape, bound: None }, Op::Formula)
    }

    pub(super) fn scheduled(&mut self, x: ValueId) -> Option<ValueId> {
        let draft = match self.random().random_range(0..3) {
            0 => self.contraction_draft(x)?,
            _ => self.any_draft(x),
        };
        let loops = schedules::loops(self.random(), &draft.shape);
        let reduction_unroll = pick(self.random(), &[1, 1, 2, 3, 4]);
        self.add_draft(draft, |formula| Op::Scheduled(Scheduled { formula, loops, reduction_unroll }))
    }

    /// Adds a reduction over some whole axes, or the position of the greatest element along them.
    pub(super) fn reduction(&mut self, x: ValueId) -> Option<ValueId> {
        let (source, bound) = self.operand(x);
        let axes = Vec::from_iter((0..source.ty.shape.len()).filter(|_| self.chance(0.4)));
        let lens = Vec::from_iter(axes.iter().map(|&axis| source.ty.shape[axis]));
        let mut shape = source.ty.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let read = |iterations: &[Scalar]| {
            let mut at = Scalar::indices(&shape);
            axes.iter().zip(iterations).for_each(|(&axis, iteration)| at[axis] = iteration.clone());
            source.read(&at)
        };
        let any = self.any_element();
        let element = pick(self.random(), &[source.ty.element, source.ty.element, I32, any]);
        let (result, bound) = match self.random().random_range(0..4) {
            0 => {
                let total = bound.unwrap_or(128.0) * lens.iter().product::<usize>() as f64;
                let sum = Scalar::float(0.0).reduce_over(&lens, |at, sum| sum + whole(read(at), bound).0);
                (total <= EXACT).then_some((sum, Some(total)))?
            }
            1 if element.is_integer() || element == F32 => {
                let first = [Scalar::int(0), converted(&read(&vec![Scalar::int(0); axes.len()]), element)];
                let ends = Scalar::reduce_all_over(&lens, &first, &mut |at, best| {
                    let next = converted(&read(at), element);
                    let wins = best[1].less_than(&next);
                    vec![wins.select(at.last().unwrap_or(&best[0]), &best[0]), wins.select(&next, &best[1])]
                });
                (ends[0].clone(), None)
            }
            _ => {
                let (step, start) = (accumulated(self.random(), element), pick(self.random(), &[0, 1]));
                let body = |at: &[Scalar], so_far: &Scalar| step(so_far, &converted(&read(at), element));
                (Scalar::of(element, start).reduce_over(&lens, body), None)
            }
        };
        self.add_draft(Draft { result, shape, bound }, Op::Formula)
    }

    pub(super) fn contraction(&mut self, x: ValueId) -> Option<ValueId> {
        let draft = self.contraction_draft(x)?;
        self.add_draft(draft, Op::Formula)
    }

    /// Multiplies the last axis of `x` by a matrix that need not be a constant.
    fn contraction_draft(&mut self, x: ValueId) -> Option<Draft> {
        let mut shape = self.shape(x);
        let (depth, limit) = (shape.pop()?, (8 * MAX_ITERATIONS / self.count(x)).min(24));
        let (columns, is_transposed) = (shapes::channels(self.random(), limit), self.chance(0.5));
        shape.push(columns);
        if shape.iter().product::<usize>().max(columns * depth) > MAX_ELEMENTS {
            return None;
        }
        let matrix =
            self.leaf(self.element(x), if is_transposed { vec![columns, depth] } else { vec![depth, columns] });
        let ([a, b], sum) =
            ([x, matrix].map(|id| self.operand(id)), pick(self.random(), &[I32, I32, F32, F32, I64, I16]));
        let factor = |(source, bound): &Operand, at: &[Scalar]| match sum {
            F32 => whole(source.read(at), *bound).0,
            _ => converted(&source.read(at), sum) - source.ty.zero_point(),
        };
        let mut at = Scalar::indices(&shape);
        let column = at.pop()?;
        let result = Scalar::of(sum, 0).reduce(depth, |iteration, so_far| {
            let in_matrix = if is_transposed { [column, iteration.clone()] } else { [iteration.clone(), column] };
            so_far + factor(&a, &[&at[..], std::slice::from_ref(iteration)].concat()) * factor(&b, &in_matrix)
        });
        let bound = (sum == F32).then(|| depth as f64 * a.1.unwrap_or(128.0) * b.1.unwrap_or(128.0));
        bound.is_none_or(|bound| bound <= EXACT).then_some(Draft { result, shape, bound })
    }

    /// Requantizes to a narrow integer, in one of the ways that importers do.
    pub(super) fn requantize(&mut self, x: ValueId) -> Option<ValueId> {
        let (shape, element) = (self.shape(x), pick(self.random(), &[I8, I8, I8, U8, I16]));
        let read = self.source(x).read(&Scalar::indices(&shape));
        let steps = if read.element().is_float() || self.chance(0.3) {
            let scale = pick(self.random(), &[0.25_f32, 1.0, 16.0, 0.37, 11.3]);
            let rounding = pick(self.random(), &[UnaryOp::RoundAway, UnaryOp::RoundEven, UnaryOp::Floor]);
            match converted(&read, F32) {
                real if self.chance(0.4) => (real / scale).unary(rounding).clamp(-300, 200).to(I32),
                real => (real * scale).unary(rounding).to(I32),
            }
        } else {
            let mantissa = self.random().random_range(1 << 30..=i32::MAX);
            let narrow = if read.element().bytes() > 2 { read.to(I16) } else { read };
            let exponent = 8 * (element.bytes() as i32 - narrow.element().bytes() as i32);
            let exponent = exponent + self.random().random_range(-3..=1);
            (narrow.to(I32) - self.network.ty(x).zero_point()).multiplied(Multiplier { mantissa, exponent })
        };
        let (range, zero_point) = (element.range()?, self.random().random_range(-128..=127));
        let result = (steps + zero_point).clamp(*range.start(), *range.end()).to(element);
        self.add_draft(Draft { result, shape, bound: None }, Op::Formula)
    }

    /// Adds what may follow a float convolution: a factor and an addend for each channel, and a clamp.
    pub(super) fn epilogue(&mut self, x: ValueId) -> Option<ValueId> {
        let shape = self.shape(x);
        let at = Scalar::indices(&shape);
        let (mut result, mut bound): Whole = (self.source(x).read(&at), *self.bounds.get(&x)?);
        for _ in 0..self.random().random_range(1..=3) {
            let other = if self.chance(0.5) {
                let constant = self.whole_constant(F32, shape[shape.len().saturating_sub(1)..].to_vec(), 3);
                self.source(constant).read(&at)
            } else {
                Scalar::of(F32, pick(self.random(), &[-3, -1, 0, 0, 2, 3]))
            };
            (result, bound) = match self.random().random_range(0..6) {
                0 | 1 => (result * other, 3.0 * bound),
                2 => (result + other, bound + 3.0),
                3 => (other - result, bound + 3.0),
                4 => (result.max(other), bound.max(3.0)),
                _ => (result.clamp(-200, 300), 300.0),
            };
        }
        (bound <= EXACT).then(|| self.add_draft(Draft { result, shape, bound: Some(bound) }, Op::Formula))?
    }

    /// Converts `x` to floats that are small whole numbers.
    pub(super) fn as_whole(&mut self, x: ValueId) -> ValueId {
        let shape = self.shape(x);
        let (result, bound) = whole(self.source(x).read(&Scalar::indices(&shape)), None);
        let y = self.add_formula(result, TensorType::plain(F32, shape));
        self.bounds.insert(y, bound);
        y
    }

    /// Converts `x` to this element, unless it already has it.
    pub(super) fn as_element(&mut self, x: ValueId, element: Element) -> ValueId {
        if self.element(x) == element {
            return x;
        }
        let like = self.network.any_type(element, self.shape(x));
        self.add_formula(converted(&self.source(x).read(&Scalar::indices(&like.shape)), element), like)
    }

    /// Adds a function that compiled code only approximates, such as `exp`.
    pub(super) fn function(&mut self, x: ValueId) -> Option<ValueId> {
        (self.depth == 0).then_some(())?;
        let (shape, operands) = (self.shape(x), self.operands(x));
        let mut writer = Writer::new(self.random(), operands, &shape, 1);
        let ops = UnaryOp::ALL.iter().copied().filter(|op| op.is_transcendental()).map(Some);
        let result = match (pick(writer.random, &Vec::from_iter(ops.chain([None]))), writer.value(F32, 1)) {
            (Some(UnaryOp::Exp), argument) if writer.random.random() => Scalar::float(1.0) / ((-argument).exp() + 1.0),
            (Some(op), argument) => argument.unary(op),
            (None, base) => settled(&base).pow(writer.value(F32, 0)),
        };
        let y = self.add_draft(Draft { result, shape, bound: None }, Op::Formula)?;
        self.approximate.push(y);
        Some(x)
    }

    pub(super) fn update(&mut self, x: ValueId) -> Option<ValueId> {
        let ty = self.network.ty(x).clone();
        let domain = match self.random().random_range(0..3) {
            0 => ty.shape.clone(),
            1 => shapes::slice(self.random(), &ty.shape).1,
            _ => shapes::any(self.random()),
        };
        // The first operand may be `x` as it was, which an update in place must not lose.
        let mut operands = self.operands(x);
        if operands.len() > 1 && self.chance(0.7) {
            operands.remove(0);
        }
        let written = Source::updated(ty.clone());
        operands.extend(self.chance(0.4).then(|| (written.clone(), None)));
        let mut writer =
            Writer::new(self.random(), operands, &domain, MAX_ITERATIONS / domain.iter().product::<usize>());
        let (value, (at, _)) = (writer.value(ty.element, 1), writer.coordinates(&ty.shape));
        let value = match writer.random.random_range(0..3) {
            0 => accumulated(writer.random, ty.element)(&written.read(&at), &value),
            _ => value,
        };
        let writes = match writer.random.random_range(0..3) {
            0 => writer.value(Bool, 1),
            1 => written.contains(&at),
            _ => Scalar::of(Bool, true),
        };
        let (formula, operands) = Formula::new(&[vec![writes, value], at].concat(), Some(x));
        let op = Op::Update(Update { domain, formula });
        self.network.would_vary(&op, &operands, &ty)?;
        Some(self.network.apply(op, &operands, ty))
    }
}
