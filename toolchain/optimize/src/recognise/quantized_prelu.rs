//! An 8-bit PReLU that is spelled as a product and a maximum.
//!
//! The product is needed only below the zero point, and there it seldom needs its clamp. That form is used only if it
//! gives the same bits for every input and every slope.

use std::collections::BTreeSet;

use tinsmith_graph::formula::BinaryOp::{Max, Min};
use tinsmith_graph::formula::UnaryOp::Convert;
use tinsmith_graph::formula::{Formula, Register, Scalar, Source, Step, Term};
use tinsmith_graph::{Element, Node, Op, Tensor, TensorType, ValueId};
use tinsmith_reference::evaluate;

use super::matcher::{Expr, Matcher};
use super::replace::{Match, Operand};

/// A quantized product takes far fewer steps. This bounds the time of the proof.
const MAX_STEPS: usize = 48;

/// The formula of the product, as a function of an input and a slope.
struct Product {
    formula: Formula,
    /// Which of the formula's two operands holds the slopes.
    slopes_at: usize,
    zero_point: i32,
}

pub(super) fn prelu<'a>(matcher: &'a Matcher<'a>, node: &'a Node) -> Option<Match> {
    let ty = matcher.graph[*node.outputs.first()?].ty.clone();
    (matches!(node.op, Op::Formula(_)) && matches!(ty.element, Element::I8 | Element::U8)).then_some(())?;
    let (product, input, slopes) = matcher.elements(node.outputs[0]).either(Max, |input, product| {
        let (product, slopes) = Product::find(product, input, ty.zero_point())?;
        Some((product, input.clone(), slopes))
    })?;
    product.is_exact(ty.element, &matcher.graph.constant(slopes.root().tensor()?)?).then_some(())?;
    Some(Match::new(vec![Operand::whole(&input)?, Operand::broadcast(&slopes)?], move |composer, operands| {
        Ok(vec![composer.map_to(&ty, operands, |x| product.prelu(&x[0], &x[1]))?])
    }))
}

impl Product {
    /// Matches any function of `input` and one constant, which it also returns.
    fn find<'a>(product: &Expr<'a>, input: &Expr<'a>, zero_point: i32) -> Option<(Self, Expr<'a>)> {
        let Op::Formula(formula) = &product.node()?.op else { return None };
        let operands: [Expr; 2] = (formula.steps.len() <= MAX_STEPS).then(|| product.operands())??.try_into().ok()?;
        let slopes_at = usize::from(operands[0].is(input));
        let is_plain = operands[1 - slopes_at].is(input) && product.tensor().is_some();
        is_plain.then(|| (Self { formula: formula.clone(), slopes_at, zero_point }, operands[slopes_at].clone()))
    }

    fn step(&self, register: Register, input: &Scalar, slope: &Scalar) -> Scalar {
        let part = Formula { steps: self.formula.steps.clone(), results: vec![register] };
        let unused = vec![Scalar::int(0); tinsmith_graph::limits::MAX_RANK];
        let mut read = |_, operand, _: &[Scalar]| if operand == self.slopes_at { slope } else { input }.clone();
        part.expand(&unused, &mut read).remove(0)
    }

    fn prelu(&self, input: &Scalar, slope: &Scalar) -> Scalar {
        let mut unclamped = self.formula.results[0];
        while let Step::Compute(_, Term::Unary(Convert, inner) | Term::Binary(Min | Max, [inner, _])) =
            self.formula.steps[unclamped.0]
        {
            unclamped = inner;
        }
        let (below, wide) = (self.step(unclamped, input, slope).to(Element::I32), input.to(Element::I32));
        wide.less_than(self.zero_point).select(&below, &wide).to(input.element())
    }

    /// Tries every input with each distinct slope.
    fn is_exact(&self, element: Element, slopes: &Tensor) -> bool {
        if slopes.ty.element.bytes() > 1 {
            return false;
        }
        let distinct = BTreeSet::from_iter(slopes.words());
        let slopes = Tensor::from_integers(TensorType::plain(slopes.ty.element, [distinct.len()]), distinct);
        let pairs = TensorType::plain(Element::Bool, [256, slopes.ty.shape[0]]);
        let at = Scalar::indices(&pairs.shape);
        let (input, slope) = (at[0].to(element), Source::new(ValueId(0), slopes.ty.clone()).read(&at));
        let spelled = input.max(self.step(self.formula.results[0], &input, &slope));
        let (agree, operands) = Formula::new(&[spelled.equals(self.prelu(&input, &slope))], None);
        evaluate(&Op::Formula(agree), &vec![slopes; operands.len()], &pairs).words().all(|agrees| agrees == 1)
    }
}
