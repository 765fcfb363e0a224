//! Chains of steps that are cheaper as a whole than one at a time. Each gives the same integers as its steps.

use std::ops::RangeInclusive;

use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Register, Step, Term, UnaryOp};
use tinsmith_graph::{Clamp, Element};

/// A step that is computed from `source` alone, without the steps between them.
#[derive(Clone, Debug)]
pub struct Idiom {
    pub source: Register,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A minimum or a maximum that never has an effect, or a selection that always goes one way.
    Same,
    /// A rescaling, and then perhaps a maximum with this floor.
    Rescale(Rescaling, Option<i32>),
    /// Perhaps a rescaling, and then a clamp and a conversion to int8.
    Narrow(Option<Rescaling>, Clamp),
    /// A float that is rounded with ties to even, clamped, and converted to int32.
    RoundEven(Clamp),
    Logistic,
}

/// `rounding_shift(high_multiply(x, mantissa), shift) + addend`, where nothing overflows.
#[derive(Clone, Debug)]
pub struct Rescaling {
    /// The bounds of `x`.
    pub bounds: RangeInclusive<i64>,
    pub mantissa: Option<i32>,
    pub shift: i32,
    pub addend: i32,
    /// Whether any result depends on how negative halves round.
    pub has_negatives: bool,
}

/// The idiom that each step ends, if any.
pub fn find(formula: &Formula, analysis: &Analysis) -> Vec<Option<Idiom>> {
    let finder = Finder { formula, analysis };
    (0..formula.steps.len()).map(|at| finder.idiom(Register(at))).collect()
}

struct Finder<'a> {
    formula: &'a Formula,
    analysis: &'a Analysis,
}

impl Finder<'_> {
    fn idiom(&self, register: Register) -> Option<Idiom> {
        let found = match self.formula.steps[register.0].element() {
            Element::F32 => self.logistic(register),
            Element::I8 => self.narrowing(register),
            Element::I32 => self
                .idle_bound(register)
                .or_else(|| self.idle_select(register))
                .or_else(|| self.rescale(register))
                .or_else(|| self.round_even(register)),
            _ => None,
        };
        found.map(|(source, kind)| Idiom { source, kind })
    }

    fn idle_bound(&self, register: Register) -> Option<(Register, Kind)> {
        let is_above = |&(source, floor): &_| *self.analysis.bounds(source).start() >= floor;
        let is_below = |&(source, ceiling): &_| *self.analysis.bounds(source).end() <= ceiling;
        let raised = self.with_literal(register, BinaryOp::Max).filter(is_above);
        let (source, _) = raised.or_else(|| self.with_literal(register, BinaryOp::Min).filter(is_below))?;
        Some((source, Kind::Same))
    }

    fn idle_select(&self, register: Register) -> Option<(Register, Kind)> {
        let Step::Compute(_, Term::Select([condition, then, otherwise])) = self.formula.steps[register.0] else {
            return None;
        };
        let (least, most) = self.analysis.bounds(condition).into_inner();
        (least == most).then_some((if least == 0 { otherwise } else { then }, Kind::Same))
    }

    fn rescale(&self, register: Register) -> Option<(Register, Kind)> {
        let raised = self.with_literal(register, BinaryOp::Max);
        let floor = raised.map(|(_, floor)| floor as i32);
        let (source, rescaling) = self.rescaling(raised.map_or(register, |(inner, _)| inner), floor)?;
        Some((source, Kind::Rescale(rescaling, floor)))
    }

    /// Nothing depends on a result that is below `floor`.
    fn rescaling(&self, register: Register, floor: Option<i32>) -> Option<(Register, Rescaling)> {
        let (shifted, addend) = self.with_literal(register, BinaryOp::Add).unwrap_or((register, 0));
        let (high, shift) =
            self.with_literal(shifted, BinaryOp::RoundingShift).filter(|(_, by)| (1..31).contains(by))?;
        let product = self.with_literal(high, BinaryOp::HighMultiply).filter(|&(_, mantissa)| mantissa > 0);
        let (least, most) = self.analysis.bounds(high).into_inner();
        let offset = (2 * addend + 1) << (shift - 1);
        [least - 1, least - 1 + offset, most + offset].iter().all(|&sum| i32::try_from(sum).is_ok()).then_some(())?;
        let (source, addend) = (product.map_or(high, |(source, _)| source), addend as i32);
        let rescaling = Rescaling {
            bounds: self.analysis.bounds(source),
            mantissa: product.map(|(_, mantissa)| mantissa as i32),
            shift: shift as i32,
            addend,
            has_negatives: least < 0 && floor.is_none_or(|floor| floor < addend),
        };
        Some((source, rescaling))
    }

    fn narrowing(&self, register: Register) -> Option<(Register, Kind)> {
        let (inner, [min, max]) = self.clamp(self.argument(register, UnaryOp::Convert)?, Element::I32)?;
        let (least, most) = self.analysis.bounds(inner).into_inner();
        (-128 <= min && min <= max && max <= 127 && (least < min || most > max)).then_some(())?;
        let clamp = Clamp { min: min as i32, max: max as i32 };
        let (source, rescaling) = self.rescaling(inner, Some(clamp.min)).unzip();
        Some((source.unwrap_or(inner), Kind::Narrow(rescaling, clamp)))
    }

    fn round_even(&self, register: Register) -> Option<(Register, Kind)> {
        let (rounded, words) = self.clamp(self.argument(register, UnaryOp::Convert)?, Element::F32)?;
        let bounds @ [min, max] = words.map(|word| f32::from_bits(word as u32));
        // NaN passes a float's clamp and then converts to 0, so the integer's clamp must hold 0.
        let suits = min <= 0.0 && max >= 0.0 && bounds.iter().all(|bound| bound.fract() == 0.0 && bound.abs() < 4e6);
        let source = self.argument(rounded, UnaryOp::RoundEven).filter(|_| suits)?;
        Some((source, Kind::RoundEven(Clamp { min: min as i32, max: max as i32 })))
    }

    fn logistic(&self, register: Register) -> Option<(Register, Kind)> {
        let is_one = |register| self.literal(register) == Some(1_f32.to_bits().into());
        let [_, sum] = self.arguments(register, BinaryOp::Div).filter(|&[numerator, _]| is_one(numerator))?;
        let [a, b] = self.arguments(sum, BinaryOp::Add)?;
        let power = if is_one(a) { b } else { is_one(b).then_some(a)? };
        Some((self.argument(self.argument(power, UnaryOp::Exp)?, UnaryOp::Negate)?, Kind::Logistic))
    }

    /// Matches `min(max(x, low), high)` on this element type, and gives `x` and the bounds' words.
    fn clamp(&self, register: Register, element: Element) -> Option<(Register, [i64; 2])> {
        let (raised, high) = self.with_literal(register, BinaryOp::Min)?;
        let (inner, low) = self.with_literal(raised, BinaryOp::Max)?;
        (self.formula.steps[inner.0].element() == element).then_some((inner, [low, high]))
    }

    fn with_literal(&self, register: Register, op: BinaryOp) -> Option<(Register, i64)> {
        let [argument, literal] = self.arguments(register, op)?;
        Some((argument, self.literal(literal)?))
    }

    fn arguments(&self, register: Register, wanted: BinaryOp) -> Option<[Register; 2]> {
        let Step::Compute(_, Term::Binary(op, arguments)) = self.formula.steps[register.0] else { return None };
        (op == wanted).then_some(arguments)
    }

    fn argument(&self, register: Register, wanted: UnaryOp) -> Option<Register> {
        let Step::Compute(_, Term::Unary(op, argument)) = self.formula.steps[register.0] else { return None };
        (op == wanted).then_some(argument)
    }

    fn literal(&self, register: Register) -> Option<i64> {
        if let Step::Compute(_, Term::Literal(word)) = self.formula.steps[register.0] { Some(word) } else { None }
    }
}
