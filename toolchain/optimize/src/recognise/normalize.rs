//! Layer and RMS normalisation: `(x - mean) / sqrt(variance + epsilon) * gain + bias`, in any association.
//!
//! An epsilon outside the root, or a variance over `n - 1`, is another function and does not match.

use tinsmith_graph::formula::BinaryOp::{Add, Div, Mul, Sub};
use tinsmith_graph::formula::UnaryOp::{Negate, Sqrt};
use tinsmith_graph::{Composite, Node};

use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

/// What has been found of a normalisation. It grows from the variance outwards.
struct Norm<'a> {
    input: Expr<'a>,
    axes: Vec<usize>,
    is_centred: bool,
    is_one_pass: bool,
    epsilon: f32,
    gain: Option<Expr<'a>>,
    bias: Option<Expr<'a>>,
}

pub(super) fn normalize<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let result = matcher.result(node)?;
    let shifted = || result.either(Add, |rest, bias| scaled(rest)?.with_bias(bias));
    let Norm { input, axes, is_centred, is_one_pass, epsilon, gain, bias } =
        scaled(&result).or_else(shifted).or_else(|| distributed(&result))?;
    let (has_gain, has_bias) = (gain.is_some(), bias.is_some());
    let operands = [Operand::whole(&input)].into_iter().chain(gain.iter().chain(&bias).map(Operand::broadcast));
    let composite = Composite::Normalize { axes, epsilon, is_centred, is_one_pass, has_gain, has_bias };
    Some(Match::composite(composite, operands.collect::<Option<_>>()?))
}

impl<'a> Norm<'a> {
    /// Whether these are weights: a constant or an input. A gate or a residual is left as a node of its own.
    fn is_parameter(&self, elements: &Expr) -> bool {
        elements.number().is_some() || (elements.node().is_none() && !elements.is(&self.input))
    }

    fn with_gain(self, gain: &Expr<'a>) -> Option<Self> {
        (self.gain.is_none() && self.is_parameter(gain)).then(|| Self { gain: Some(gain.clone()), ..self })
    }

    fn with_bias(self, bias: &Expr<'a>) -> Option<Self> {
        self.is_parameter(bias).then(|| Self { bias: Some(bias.clone()), ..self })
    }

    fn is_mean(&self, mean: &Expr) -> bool {
        mean.mean().is_some_and(|mean| mean.axes == self.axes && mean.input.is(&self.input))
    }

    /// Whether this is what the spread divides: the input, less its mean if it is centred.
    fn is_numerator(&self, numerator: &Expr) -> bool {
        // Flax's RMS normalisation subtracts a mean of 0.
        let is_centre =
            |centre: &Expr| if self.is_centred { self.is_mean(centre) } else { centre.number() == Some(0.0) };
        numerator.binary(Sub).is_some_and(|[x, centre]| x.is(&self.input) && is_centre(&centre))
            || (!self.is_centred && numerator.is(&self.input))
    }

    /// Matches the numerator, perhaps times the gain.
    fn with_numerator(self, numerator: &Expr<'a>) -> Option<Self> {
        if self.is_numerator(numerator) {
            return Some(self);
        }
        let gain = numerator.either(Mul, |x, gain| self.is_numerator(x).then(|| gain.clone()))?;
        self.with_gain(&gain)
    }
}

/// Matches all but the bias.
fn scaled<'a>(result: &Expr<'a>) -> Option<Norm<'a>> {
    let divided = |result: &Expr<'a>| {
        let quotient = || result.binary(Div).and_then(|[x, divisor]| spread(&divisor)?.with_numerator(&x));
        result.either(Mul, |x, times| factor(times)?.with_numerator(x)).or_else(quotient)
    };
    divided(result).or_else(|| result.either(Mul, |rest, gain| divided(rest)?.with_gain(gain)))
}

/// Matches `x * factor + (bias - mean * factor)`, as TensorFlow writes it. The bias may be absent.
fn distributed<'a>(result: &Expr<'a>) -> Option<Norm<'a>> {
    let scaled_input = |product: &Expr<'a>| {
        product.either(Mul, |x, times| {
            Some((factor(times).filter(|norm| norm.is_centred && x.is(&norm.input))?, times.clone()))
        })
    };
    let times_factor =
        |product: &Expr<'a>, factor: &Expr| product.either(Mul, |x, by| by.is(factor).then(|| x.clone()));
    let sum = |product: &Expr<'a>, rest: &Expr<'a>| {
        let (norm, factor) = scaled_input(product)?;
        let is_scaled_mean = |term: &Expr<'a>| times_factor(term, &factor).is_some_and(|mean| norm.is_mean(&mean));
        let is_negated = |term: &Expr<'a>| {
            times_factor(term, &factor).and_then(|x| x.unary(Negate)).is_some_and(|mean| norm.is_mean(&mean))
                || term.unary(Negate).is_some_and(|term| is_scaled_mean(&term))
        };
        if is_negated(rest) {
            return Some(norm);
        }
        let minuend = || rest.binary(Sub).and_then(|[bias, term]| is_scaled_mean(&term).then_some(bias));
        let bias = rest.either(Add, |term, bias| is_negated(term).then(|| bias.clone())).or_else(minuend)?;
        norm.with_bias(&bias)
    };
    result.either(Add, sum)
}

/// Matches `1 / spread`, perhaps times the gain.
fn factor<'a>(factor: &Expr<'a>) -> Option<Norm<'a>> {
    let inverse = |inverse: &Expr<'a>| match inverse.reciprocal() {
        Some(root) => spread(&root),
        None => under_root(&inverse.power(-0.5)?),
    };
    let quotient = || factor.binary(Div).and_then(|[gain, divisor]| spread(&divisor)?.with_gain(&gain));
    inverse(factor).or_else(|| factor.either(Mul, |rest, gain| inverse(rest)?.with_gain(gain))).or_else(quotient)
}

/// Matches `sqrt(variance + epsilon)`.
fn spread<'a>(root: &Expr<'a>) -> Option<Norm<'a>> {
    under_root(&root.unary(Sqrt).or_else(|| root.power(0.5))?)
}

fn under_root<'a>(sum: &Expr<'a>) -> Option<Norm<'a>> {
    let (rest, epsilon) = sum.offset().unwrap_or_else(|| (sum.clone(), 0.0));
    (0.0..f32::INFINITY).contains(&epsilon).then_some(Norm { epsilon, ..variance(&rest)? })
}

/// Matches a variance or a mean square.
fn variance<'a>(variance: &Expr<'a>) -> Option<Norm<'a>> {
    let Some(difference) = variance.at_least(0.0) else { return mean_square(variance) };
    // This is `max(mean(y^2) - mean(y)^2, 0)`.
    let [squares, square] = difference.binary(Sub)?;
    let (norm, mean) = (mean_square(&squares)?, square.squared()?.mean()?);
    (mean.axes == norm.axes && norm.is_numerator(&mean.input)).then_some(())?;
    // Keras has already centred `y`, so its mean is only a rounding error. Flax has not, and loses digits that the
    // operator must lose too.
    Some(Norm { is_centred: true, is_one_pass: !norm.is_centred, ..norm })
}

/// Matches `mean(x^2)` or `mean((x - mean(x))^2)`.
fn mean_square<'a>(mean: &Expr<'a>) -> Option<Norm<'a>> {
    let mean = mean.mean()?;
    let base = mean.input.squared()?;
    let norm = |input, is_centred| {
        let axes = mean.axes.clone();
        Norm { input, axes, is_centred, is_one_pass: false, epsilon: 0.0, gain: None, bias: None }
    };
    let centred = base.binary(Sub).map(|[input, _]| norm(input, true)).filter(|norm| norm.is_numerator(&base));
    centred.or_else(|| Some(norm(base, false)))
}
