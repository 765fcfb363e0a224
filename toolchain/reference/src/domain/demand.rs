//! Intervals, and their backward propagation: where an operation's arguments must lie for its result to lie in one.

use tinsmith_graph::Element;
use tinsmith_graph::formula::{BinaryOp, UnaryOp};

/// The closed interval that a value should lie in. Either end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub low: f64,
    pub high: f64,
}

impl Demand {
    pub const ANY: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub(super) const TRUE: Self = Self::new(1.0, 1.0);
    const FALSE: Self = Self::new(0.0, 0.0);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub(super) fn index(len: usize) -> Self {
        Self::new(0.0, len as f64 - 1.0)
    }

    pub fn is_bounded(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    /// Intersects this with another interval, unless the intersection is empty.
    pub fn narrow(&mut self, other: Self) {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high));
        if both.low <= both.high {
            *self = both;
        }
    }

    pub(super) fn plus(self, number: f64) -> Self {
        Self::new(self.low + number, self.high + number)
    }

    pub(super) fn times(self, number: f64) -> Self {
        match number {
            _ if !number.is_normal() => Self::ANY,
            0.0.. => Self::new(self.low * number, self.high * number),
            _ => Self::new(self.high * number, self.low * number),
        }
    }

    /// Rounds both ends inwards to integers.
    pub(super) fn whole(self) -> Self {
        // Multiplying by a reciprocal can leave an end just short of the integer that it stands for.
        const SLACK: f64 = 1e-6;
        Self::new((self.low - SLACK).ceil(), (self.high + SLACK).floor())
    }

    /// Given this demand on the result, of type `to`, returns the demand on the argument, of type `from`.
    pub(super) fn before_unary(self, op: UnaryOp, from: Element, to: Element) -> Self {
        match op {
            UnaryOp::Convert if to == Element::Bool => Self::ANY,
            // Moving each end 0.25 away from zero keeps rounding errors from changing the truncated integer.
            UnaryOp::Convert if from.is_float() && !to.is_float() => {
                let away = |end: f64| end + 0.25 * end.signum();
                Self::new(away(self.low), away(self.high))
            }
            UnaryOp::Convert | UnaryOp::RoundEven | UnaryOp::RoundAway => self,
            UnaryOp::Floor => self.whole().plus(0.25),
            UnaryOp::Ceil => self.whole().plus(-0.25),
            UnaryOp::Negate => self.times(-1.0),
            UnaryOp::Abs if self.low <= 0.0 => Self::new(-self.high, self.high),
            UnaryOp::Abs => self,
            UnaryOp::Not if from == Element::Bool => self.times(-1.0).plus(1.0),
            _ => Self::ANY,
        }
    }

    /// Given this demand on the result, returns the demands on the two arguments, of which one may be known. In a
    /// loop's condition, `iterations` is how far apart the two sides of a comparison may start.
    pub(super) fn before_binary(
        self,
        op: BinaryOp,
        element: Element,
        known: [Option<f64>; 2],
        iterations: Option<f64>,
    ) -> [Self; 2] {
        use BinaryOp::{Add, And, AtMost, Div, Equal, Less, Max, Min, Mul, Or, Rem, Shl, Shr, Sub};
        let Self { low, high } = self;
        let of_unknown = match (op, known) {
            (Equal | Less | AtMost, _) => return self.before_comparison(op, element, known, iterations),
            (And, _) if element == Element::Bool && self == Self::TRUE => self,
            (Or, _) if element == Element::Bool => self,
            (Add, [Some(number), _] | [_, Some(number)]) => self.plus(-number),
            (Sub, [_, Some(number)]) => self.plus(number),
            (Sub, [Some(number), _]) => self.times(-1.0).plus(number),
            (Mul, [Some(number), _] | [_, Some(number)]) => self.times(number.recip()),
            (Div, [_, Some(number)]) if element.is_float() || number < 0.0 => self.times(number),
            (Div, [_, Some(number)]) => {
                Self::new(low * number, high * number + (number - 1.0) * f64::from(high >= 0.0))
            }
            (Shl, [_, Some(count)]) => self.times((-count).exp2()),
            (Shr, [_, Some(count)]) => self.times(count.exp2()),
            (Rem, [_, Some(number)]) if number.abs() <= high + 1.0 => Self::new(low.max(0.0), f64::INFINITY),
            (Rem, [_, Some(_)]) | (Min | Max, _) => self,
            (Add, _) => self.times(0.5),
            (Mul, _) if high.is_finite() && high >= 0.0 => Self::new(low.max(0.0).sqrt(), high.sqrt()),
            (Sub, _) if self.is_bounded() => {
                let half = ((high - low) / 2.0).floor();
                return [Self::new(low + half, high), Self::new(0.0, half)];
            }
            (Div | Rem, _) if self.is_bounded() => return [self, Self::new(1.0, high.max(1.0))],
            _ => Self::ANY,
        };
        [of_unknown; 2]
    }

    fn before_comparison(
        self,
        op: BinaryOp,
        element: Element,
        known: [Option<f64>; 2],
        iterations: Option<f64>,
    ) -> [Self; 2] {
        let (holds, reach) = (self == Self::TRUE, iterations.unwrap_or(f64::INFINITY));
        let (Some(number), true) = (known[0].or(known[1]), holds || self == Self::FALSE) else {
            // Neither side is known, so one is the loop's counter and the other its limit.
            let Some(iterations) = iterations.filter(|_| element.is_integer() && known == [None; 2]) else {
                return [Self::ANY; 2];
            };
            let [start, limit] = [Self::new(0.0, 1.0), Self::new(1.0, iterations - f64::from(op == BinaryOp::AtMost))];
            return match op {
                BinaryOp::Equal => [limit; 2],
                _ if holds => [start, limit],
                _ => [limit, start],
            };
        };
        let step = if element.is_float() { 1e-3 * number.abs().max(1.0) } else { 1.0 };
        let gap = if (op == BinaryOp::Less) == holds || op == BinaryOp::Equal { step } else { 0.0 };
        let [below, above] = [
            Self::new(number - reach * step.max(1.0), number - gap),
            Self::new(number + gap, number + reach * step.max(1.0)),
        ];
        match op {
            BinaryOp::Equal if holds => [Self::new(number, number); 2],
            BinaryOp::Equal if element.range().is_some_and(|range| number >= *range.end() as f64) => [below; 2],
            BinaryOp::Equal => [above; 2],
            _ if holds => [below, above],
            _ => [above, below],
        }
    }
}
