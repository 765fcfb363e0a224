//! Static analysis of a formula's integers: their bounds, and their affine forms in terms of the indices.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{BinaryOp, Formula, Register, Scalar, Step, Term, UnaryOp};
use crate::Element;

/// An affine expression: a constant plus a multiple of each of some registers. Computing it never overflows.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Affine {
    pub constant: i64,
    /// The coefficient of each register. None is 0.
    pub factors: BTreeMap<Register, i64>,
}

impl Affine {
    fn of(register: Register) -> Self {
        Self { constant: 0, factors: BTreeMap::from([(register, 1)]) }
    }

    /// Returns `self + times * other`.
    pub fn plus(mut self, times: i64, other: &Self) -> Self {
        self.constant += times * other.constant;
        for (&register, factor) in &other.factors {
            *self.factors.entry(register).or_default() += times * factor;
        }
        self.factors.retain(|_, factor| *factor != 0);
        self
    }

    fn as_constant(&self) -> Option<i64> {
        self.factors.is_empty().then_some(self.constant)
    }
}

/// The bounds and the affine form of each register of a formula.
pub struct Analysis {
    bounds: Vec<RangeInclusive<i64>>,
    forms: Vec<Affine>,
}

impl Analysis {
    /// Analyses a verified formula whose indices run over `domain`.
    pub fn new(formula: &Formula, domain: &[usize]) -> Self {
        let mut analysis = Self { bounds: Vec::new(), forms: Vec::new() };
        for (at, step) in formula.steps.iter().enumerate() {
            let whole = step.element().range().unwrap_or(i64::MIN..=i64::MAX);
            let is_narrow = !step.element().is_float() && step.element().bytes() <= 4;
            let bounds = match step {
                Step::Loop { count, .. } => Some(0..=*count as i64 - 1),
                Step::Compute(_, term) if is_narrow => analysis.term_bounds(formula, term, domain),
                Step::Compute(..) | Step::Carry { .. } => None,
            };
            // If the bounds exceed the element type's range, the value may wrap, so they are dropped.
            let bounds = bounds.filter(|bounds| whole.contains(bounds.start()) && whole.contains(bounds.end()));
            let form = match (step, &bounds) {
                (_, Some(bounds)) if bounds.start() == bounds.end() => {
                    Some(Affine { constant: *bounds.start(), ..Affine::default() })
                }
                (Step::Compute(Element::I32, term), Some(_)) => analysis.term_form(term),
                _ => None,
            };
            analysis.bounds.push(bounds.unwrap_or(whole));
            analysis.forms.push(form.unwrap_or_else(|| Affine::of(Register(at))));
        }
        analysis
    }

    /// The values that a register can take. It must be an integer of at most 32 bits.
    pub fn bounds(&self, register: Register) -> RangeInclusive<i64> {
        self.bounds[register.0].clone()
    }

    /// Whether a coordinate never needs clamping to an axis of this length.
    pub fn is_within(&self, register: Register, len: usize) -> bool {
        let bounds = &self.bounds[register.0];
        *bounds.start() >= 0 && *bounds.end() < len as i64
    }

    /// Clamps the coordinates `at` to a tensor of this shape, as the read in register `read` does. A clamp is left out
    /// where the bounds show that it has no effect.
    pub fn clamped(&self, formula: &Formula, read: Register, at: &[Scalar], shape: &[usize]) -> Vec<Scalar> {
        let Step::Compute(_, term) = &formula.steps[read.0] else { unreachable!("a read is computed") };
        let clamp = |((at, &register), &len): ((&Scalar, _), &usize)| match len {
            1 => Scalar::int(0),
            _ if self.is_within(register, len) => at.clone(),
            _ => at.clamp(0, len - 1),
        };
        at.iter().zip(term.arguments()).zip(shape).map(clamp).collect()
    }

    /// The affine form of an int32 register. Its variables are indices, loop counters and any other steps that are not
    /// affine themselves.
    pub fn form(&self, register: Register) -> &Affine {
        &self.forms[register.0]
    }

    pub fn form_bounds(&self, form: &Affine) -> RangeInclusive<i64> {
        let ends = |(register, factor): (&Register, &i64)| {
            let (start, end) = self.bounds(*register).into_inner();
            [(start * factor).min(end * factor), (start * factor).max(end * factor)]
        };
        let [low, high] = form.factors.iter().map(ends).fold([form.constant; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        low..=high
    }

    fn term_bounds(&self, formula: &Formula, term: &Term<Register>, domain: &[usize]) -> Option<RangeInclusive<i64>> {
        use BinaryOp::{
            Add, And, AtMost, Div, HighMultiply, Less, Max, Min, Mul, Or, Rem, RoundingShift, Shl, Shr, Sub, Xor,
        };
        let is_known = |register: &Register| {
            let element = formula.steps[register.0].element();
            !element.is_float() && element.bytes() <= 4
        };
        if !term.arguments().iter().all(is_known) {
            return None;
        }
        let (op, (a, b), (c, d)) = match term.map(|register| self.bounds(*register).into_inner()) {
            Term::Literal(word) => return Some(word..=word),
            Term::Index(axis) => return Some(0..=domain[axis] as i64 - 1),
            Term::Unary(UnaryOp::Convert, (a, b)) => return Some(a..=b),
            Term::Unary(UnaryOp::Negate, (a, b)) => return Some(-b..=-a),
            Term::Unary(UnaryOp::Abs, (a, b)) => return Some(a.max(-b).max(0)..=b.max(-a)),
            Term::Select([_, (a, b), (c, d)]) => return Some(a.min(c)..=b.max(d)),
            Term::Read(..) | Term::Unary(..) => return None,
            Term::Binary(op, [left, right]) => (op, left, right),
        };
        // An operation that is monotonic in each argument has its extremes at the corners.
        let corners = |of: fn(i64, i64) -> i64| {
            let values = [of(a, c), of(a, d), of(b, c), of(b, d)];
            Some(values.into_iter().min()?..=values.into_iter().max()?)
        };
        let is_count = c >= 0 && d < 32;
        Some(match op {
            Add => a + c..=b + d,
            Sub => a - d..=b - c,
            Mul => {
                let products = [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
                products.into_iter().min()?..=products.into_iter().max()?
            }
            Div if c > 0 => (a / c).min(a / d)..=(b / c).max(b / d),
            Rem if c > 0 => a.min(0).max(1 - d)..=b.max(0).min(d - 1),
            Shl if is_count => corners(|value, count| value << count)?,
            Shr if is_count => corners(|value, count| value >> count)?,
            RoundingShift if is_count => {
                corners(|value, count| value.signum() * ((value.abs() + (1 << count >> 1)) >> count))?
            }
            HighMultiply => corners(|a, b| ((a * b + (1 << 30)) >> 31).min(i32::MAX.into()))?,
            // The other argument is a mask of the sign.
            Xor if c >= -1 && d <= 0 => a.min(!b)..=b.max(!a),
            And | Or if a == b && c == d => {
                if op == And {
                    a & c..=a & c
                } else {
                    a | c..=a | c
                }
            }
            And if c >= 0 => 0..=d,
            Min => a.min(c)..=b.min(d),
            Max => a.max(c)..=b.max(d),
            Less => i64::from(b < c)..=i64::from(a < d),
            AtMost => i64::from(b <= c)..=i64::from(a <= d),
            _ => return None,
        })
    }

    fn term_form(&self, term: &Term<Register>) -> Option<Affine> {
        let scaled = |times, form| Some(Affine::default().plus(times, form));
        match term.map(|register| self.form(*register)) {
            Term::Binary(BinaryOp::Add, [a, b]) => Some(a.clone().plus(1, b)),
            Term::Binary(BinaryOp::Sub, [a, b]) => Some(a.clone().plus(-1, b)),
            Term::Binary(BinaryOp::Mul, [a, b]) => match (a.as_constant(), b.as_constant()) {
                (_, Some(times)) => scaled(times, a),
                (Some(times), None) => scaled(times, b),
                (None, None) => None,
            },
            Term::Unary(UnaryOp::Negate, a) => scaled(-1, a),
            _ => None,
        }
    }
}
