//! Small expressions that several patterns contain, in each spelling that the importers give them.

use tinsmith_graph::formula::BinaryOp::{Add, And, Div, Equal, Max, Min, Mul, Or, Pow, Sub};
use tinsmith_graph::formula::UnaryOp::{Abs, Bits};
use tinsmith_graph::{Aggregate, Element};

use super::matcher::{Expr, Reduction};

impl<'a> Expr<'a> {
    /// As [`Self::is`], but a difference may also have been computed twice, as SQUARED_DIFFERENCE does.
    pub fn equals(&self, other: &Self) -> bool {
        let differences = || self.binary(Sub).zip(other.binary(Sub));
        self.is(other) || differences().is_some_and(|([a, b], [c, d])| a.is(&c) && b.is(&d))
    }

    /// Matches `x + number`.
    pub fn offset(&self) -> Option<(Self, f32)> {
        self.either(Add, |x, number| Some((x.clone(), number.number()?)))
    }

    /// Matches `x * number` or `x / number`, and returns `x` and its factor.
    pub fn scaled(&self) -> Option<(Self, f32)> {
        let quotient = || self.binary(Div).and_then(|[x, divisor]| Some((x, divisor.number()?.recip())));
        self.either(Mul, |x, number| Some((x.clone(), number.number()?))).or_else(quotient)
    }

    /// Matches `x` to this power.
    pub fn power(&self, exponent: f32) -> Option<Self> {
        self.binary(Pow).and_then(|[x, found]| (found.number()? == exponent).then_some(x))
    }

    /// Matches `x * x`.
    pub fn squared(&self) -> Option<Self> {
        self.binary(Mul).and_then(|[a, b]| a.equals(&b).then_some(a)).or_else(|| self.power(2.0))
    }

    /// Matches `1 / x`.
    pub fn reciprocal(&self) -> Option<Self> {
        self.binary(Div).and_then(|[one, x]| (one.number()? == 1.0).then_some(x)).or_else(|| self.power(-1.0))
    }

    /// Matches `a / b` or `a * (1 / b)`.
    pub fn quotient(&self) -> Option<[Self; 2]> {
        self.binary(Div).or_else(|| self.either(Mul, |a, inverse| Some([a.clone(), inverse.reciprocal()?])))
    }

    /// Matches any format's maximum of two floats.
    pub fn maximum(&self) -> Option<[Self; 2]> {
        self.binary(Max).or_else(|| self.symmetric_maximum())
    }

    /// Matches a maximum that is NaN if either argument is: ONNX's, or StableHLO's, which also puts +0 above -0.
    fn symmetric_maximum(&self) -> Option<[Self; 2]> {
        let guarded = |maximum: &Self| {
            let [is_number, plain, otherwise] = maximum.select()?;
            let ([a, b], tested) = (plain.binary(Max)?, is_number.binary(Equal)?);
            tested.iter().chain([&otherwise]).all(|each| each.is(&b)).then_some([a, b])
        };
        guarded(self).or_else(|| {
            let [bits, sign] = self.unary(Bits)?.binary(And)?;
            let ([a, b], [signed, mask]) = (guarded(&bits.unary(Bits)?)?, sign.binary(Or)?);
            (signed.unary(Bits)?.is(&b) && mask.literal()? == (Element::I32, i32::MAX.into())).then_some([a, b])
        })
    }

    /// Matches the maximum of `x` and this bound, if a NaN passes through it.
    pub fn at_least(&self, bound: f32) -> Option<Self> {
        // StableHLO's maximum with 0 ends by clearing the sign.
        let maximum = self.unary(Abs).filter(|_| bound == 0.0).unwrap_or_else(|| self.clone());
        let bounded = |[x, found]: [Self; 2]| (found.number()? == bound).then_some(x);
        let swapped = || maximum.symmetric_maximum().and_then(|[found, x]| bounded([x, found]));
        maximum.maximum().and_then(bounded).or_else(swapped)
    }

    /// Matches `x` clamped to a range.
    pub fn clamped(&self, [low, high]: [f32; 2]) -> Option<Self> {
        self.binary(Min).and_then(|[x, bound]| x.at_least(low).filter(|_| bound.number() == Some(high)))
    }

    /// Matches a sum along some axes.
    pub fn sum(&self) -> Option<Reduction<'a>> {
        self.reduction().filter(|sum| sum.aggregate == Aggregate::SUM)
    }

    /// Matches a mean along some axes, or a sum that is divided by its number of terms.
    pub fn mean(&self) -> Option<Reduction<'a>> {
        let divided = || {
            let (sum, factor) = self.scaled()?;
            let (sum, domain) = (sum.sum()?, self.layout.shape());
            let count: usize = sum.axes.iter().map(|&axis| domain[axis]).product();
            (factor == (count as f32).recip()).then_some(sum)
        };
        self.reduction().filter(|mean| mean.aggregate == Aggregate::Mean).or_else(divided)
    }
}
