//! Translates a float formula to fixed point, if it only adds, multiplies, compares, selects and takes logistic
//! functions or `tanh`.

use std::ops::Range;

use tinsmith_graph::Element;
use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Register, Scalar, Source, Step, Term, UnaryOp};

use super::elementwise::Pattern;
use super::encoding::Encoding;
use super::fixed::{Fixed, MOST_STEPS};
use super::tables;

/// An integer whose bound is above this is not converted to fixed point, since so loose a bound says too little about
/// its real size.
const LARGEST_INTEGER: i64 = 1 << 16;

/// Translates the formula's result. In `operands`, each float operand has been replaced by a quantized one. `curve`
/// holds [`tables::curve`].
pub(super) fn translate(pattern: Pattern, operands: &[Source], curve: &Source) -> Option<Fixed> {
    let (formula, shape) = (pattern.formula, pattern.shape());
    let mut translator = Translator {
        pattern,
        operands,
        curve,
        indices: Scalar::indices(shape),
        analysis: Analysis::new(formula, shape),
        repeats: formula.repeats(),
        values: vec![None; formula.steps.len()],
    };
    translator.steps(0..formula.steps.len())?;
    translator.real(pattern.result())
}

#[derive(Clone)]
enum Value {
    /// An integer or a boolean, which needs no translation.
    Exact(Scalar),
    Real(Fixed),
    /// A loop's accumulator, and the operation that combines it with each term. It takes the scale of those terms.
    Running(Scalar, BinaryOp),
    /// An accumulator after a term has been combined with it.
    Total(Fixed),
}

struct Translator<'a> {
    pattern: Pattern<'a>,
    operands: &'a [Source],
    curve: &'a Source,
    indices: Vec<Scalar>,
    analysis: Analysis,
    repeats: Vec<usize>,
    /// Each register's translation. It is `None` if there is no fixed-point form, which matters only if the register is
    /// used.
    values: Vec<Option<Value>>,
}

impl Translator<'_> {
    fn exact(&self, register: Register) -> Option<Scalar> {
        if let Some(Value::Exact(scalar)) = &self.values[register.0] { Some(scalar.clone()) } else { None }
    }

    fn real(&self, register: Register) -> Option<Fixed> {
        if let Some(Value::Real(real) | Value::Total(real)) = &self.values[register.0] {
            Some(real.clone())
        } else {
            None
        }
    }

    fn aligned(&self, a: Register, b: Register) -> Option<[Fixed; 2]> {
        self.real(a)?.aligned(&self.real(b)?)
    }

    fn steps(&mut self, range: Range<usize>) -> Option<()> {
        let formula: &Formula = self.pattern.formula;
        for Range { start, end } in formula.outermost(range) {
            match &formula.steps[start] {
                Step::Compute(Element::F32, term) => self.values[start] = self.float(Register(start), term),
                Step::Compute(element, term) => self.values[start] = self.other(*element, term).map(Value::Exact),
                Step::Loop { count, .. } => self.repeat(start..end, *count)?,
                Step::Carry { .. } => {}
            }
        }
        Some(())
    }

    fn read(&self, operand: usize, at: &[Register]) -> Option<Scalar> {
        Some(self.operands[operand].read(&at.iter().map(|&at| self.exact(at)).collect::<Option<Vec<_>>>()?))
    }

    fn other(&self, element: Element, term: &Term<Register>) -> Option<Scalar> {
        Some(match *term {
            Term::Literal(word) => Scalar::literal(element, word),
            Term::Index(axis) => self.indices[axis].clone(),
            Term::Read(operand, ref at) => self.read(operand, at)?,
            Term::Unary(UnaryOp::Convert, a) => self.exact(a)?.to(element),
            Term::Unary(UnaryOp::Bits, a) => self.exact(a)?.bits_as(element),
            Term::Unary(UnaryOp::Not, a) if let Some(word) = self.exact(a)?.as_literal() => {
                Scalar::literal(element, !word)
            }
            Term::Unary(op, a) => self.exact(a)?.unary(op),
            // This is a test for NaN.
            Term::Binary(BinaryOp::Equal, [a, b]) if a == b && self.real(a).is_some() => Scalar::of(element, true),
            // An ordering comparison survives rounding well enough, but a test for equality does not.
            Term::Binary(op @ (BinaryOp::Less | BinaryOp::AtMost), [a, b]) if let Some([a, b]) = self.aligned(a, b) => {
                a.steps.binary(op, b.steps)
            }
            Term::Binary(op, [a, b]) => self.exact(a)?.binary(op, self.exact(b)?),
            Term::Select([condition, a, b]) => self.exact(condition)?.select(&self.exact(a)?, self.exact(b)?),
        })
    }

    fn float(&mut self, register: Register, term: &Term<Register>) -> Option<Value> {
        Some(Value::Real(match *term {
            Term::Literal(_) => Fixed::number(self.pattern.number(register).filter(|number| number.is_finite())?),
            Term::Read(operand, ref at) => {
                Fixed::load(&self.read(operand, at)?, Encoding::of(&self.operands[operand].ty))
            }
            Term::Unary(UnaryOp::Convert, integer) => self.integer(integer)?,
            Term::Unary(op @ (UnaryOp::Negate | UnaryOp::Abs), a) => {
                let a = self.real(a)?;
                Fixed { steps: a.steps.unary(op), ..a }
            }
            Term::Unary(UnaryOp::Tanh, a) => tables::tanh(self.curve, &self.real(a)?)?,
            Term::Binary(..) if let Some(a) = self.pattern.logistic(register) => {
                tables::logistic(self.curve, &self.real(a)?)?
            }
            // An accumulator may take only one term in each iteration, since a second might have another scale.
            Term::Binary(op, [a, b])
                if let Some(Value::Running(so_far, own)) =
                    self.values[a.0].take_if(|a| matches!(a, Value::Running(..))) =>
            {
                let count = if op == BinaryOp::Add { self.repeats[register.0] as f64 } else { 1.0 };
                let term = self.real(b).filter(|_| op == own)?.within(MOST_STEPS / count)?;
                return Some(Value::Total(Fixed {
                    steps: so_far.binary(op, &term.steps),
                    bound: term.bound * count,
                    ..term
                }));
            }
            Term::Binary(op, [a, b]) => self.binary(op, a, b)?,
            Term::Select([condition, a, b]) => {
                let [a, b] = self.aligned(a, b)?;
                Fixed { steps: self.exact(condition)?.select(&a.steps, b.steps), bound: a.bound.max(b.bound), ..a }
            }
            Term::Index(_) | Term::Unary(..) => return None,
        }))
    }

    fn integer(&self, register: Register) -> Option<Fixed> {
        let scalar = self.exact(register).filter(|scalar| !scalar.element().is_float())?;
        let (low, high) = self.analysis.bounds(register).into_inner();
        let bound = Some(high.max(low.saturating_neg())).filter(|&bound| bound <= LARGEST_INTEGER)?;
        Some(Fixed { steps: scalar.to(Element::I32), scale: 1.0, bound: bound as f64 })
    }

    fn binary(&self, op: BinaryOp, a: Register, b: Register) -> Option<Fixed> {
        let (left, number) = (self.real(a)?, self.pattern.number(b));
        match (op, number, self.pattern.term(b)) {
            (BinaryOp::Min, Some(limit), _) if f64::from(limit) >= left.magnitude() => Some(left),
            (BinaryOp::Max, Some(limit), _) if f64::from(limit) <= -left.magnitude() => Some(left),
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max, ..) => {
                let [a, b] = self.aligned(a, b)?;
                let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub);
                let bound = if is_sum { a.bound + b.bound } else { a.bound.max(b.bound) };
                Some(Fixed { steps: a.steps.binary(op, b.steps), bound, ..a })
            }
            (BinaryOp::Mul, ..) => left.times(&self.real(b)?),
            (BinaryOp::Pow, Some(2.0), _) => left.times(&left),
            (BinaryOp::Div, Some(divisor), _) if divisor.is_normal() => left.times(&Fixed::number(divisor.recip())),
            (BinaryOp::Div, None, Some(&Term::Unary(UnaryOp::Convert, count))) => {
                left.over(&self.integer(count)?.steps)
            }
            _ => None,
        }
    }

    /// Translates a loop that carries one sum, maximum or minimum.
    fn repeat(&mut self, Range { start, end }: Range<usize>, count: usize) -> Option<()> {
        let [[carry, initial, next]] = Vec::from_iter(self.pattern.formula.carries(start))[..] else { return None };
        (self.pattern.formula.steps[carry.0].element() == Element::F32).then_some(())?;
        let (first, op) = match self.pattern.number(initial) {
            Some(0.0) => (Scalar::int(0), BinaryOp::Add),
            Some(f32::NEG_INFINITY) => (Scalar::int(i32::MIN), BinaryOp::Max),
            Some(f32::INFINITY) => (Scalar::int(i32::MAX), BinaryOp::Min),
            _ if let Some(Value::Running(so_far, op)) = self.values[initial.0].take() => (so_far, op),
            _ => return None,
        };
        let mut total = None;
        let steps = first.reduce(count, |iteration, so_far| {
            self.values[start] = Some(Value::Exact(iteration.clone()));
            self.values[carry.0] = Some(Value::Running(so_far.clone(), op));
            if let (Some(()), None, Some(Value::Total(found))) =
                (self.steps(start + 1..end), &self.values[carry.0], &self.values[next.0])
            {
                total = Some(found.clone());
            }
            total.as_ref().map_or(so_far, |total| &total.steps).clone()
        });
        self.values[carry.0] = Some(Value::Total(Fixed { steps, ..total? }));
        Some(())
    }
}
