//! Expression trees, in which formulas are written. Their constructors apply simple algebraic identities.
//!
//! Nothing is checked here. The verifier finds mismatched element types once the tree is a node's formula.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::reduction::Reduction;
use super::{BinaryOp, IntoScalar, Term, UnaryOp};
use crate::{Element, Multiplier, Rounding, TensorType};

/// A scalar expression. A clone shares the tree, so its value is computed once.
#[derive(Clone, Debug)]
pub struct Scalar(pub(super) Rc<Tree>);

#[derive(Debug)]
pub(super) struct Tree {
    pub element: Element,
    pub kind: Kind,
    /// The ids of the reductions whose variables it depends on.
    pub reductions: BTreeSet<usize>,
}

impl Drop for Tree {
    fn drop(&mut self) {
        let kind = std::mem::replace(&mut self.kind, Kind::Variable);
        descend(|| drop(kind));
    }
}

/// Runs one level of a recursion over a tree, on a new stack if this one is nearly full. Nothing bounds a tree's depth
/// until it has become a formula.
pub(super) fn descend<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 1 << 20, step)
}

#[derive(Debug)]
pub(super) enum Kind {
    Term(Term<Scalar>),
    /// A reduction's loop counter, or a value that it carries.
    Variable,
    /// The final value of a reduction's carried variable, given by its index.
    Reduced(Rc<Reduction>, usize),
}

impl Scalar {
    pub(super) fn new(element: Element, term: Term<Scalar>) -> Self {
        let reductions = term.arguments().iter().flat_map(|argument| &argument.0.reductions).copied().collect();
        Self(Rc::new(Tree { element, kind: Kind::Term(term), reductions }))
    }

    pub fn element(&self) -> Element {
        self.0.element
    }

    /// A literal, given as a [word](Element::word).
    pub fn literal(element: Element, word: i64) -> Self {
        Self::new(element, Term::Literal(element.word(word)))
    }

    /// A number as a literal of this element type.
    pub fn of(element: Element, number: impl IntoScalar) -> Self {
        number.beside(element)
    }

    /// An int32 literal, such as a coordinate.
    pub fn int(number: impl IntoScalar) -> Self {
        number.beside(Element::I32)
    }

    pub fn float(number: f32) -> Self {
        Self::literal(Element::F32, number.to_bits().into())
    }

    pub fn as_literal(&self) -> Option<i64> {
        if let Kind::Term(Term::Literal(word)) = self.0.kind { Some(word) } else { None }
    }

    /// The position, on each axis of a shape, of the element being computed.
    pub fn indices(shape: &[usize]) -> Vec<Self> {
        let index = |(axis, &len)| if len == 1 { Self::int(0) } else { Self::new(Element::I32, Term::Index(axis)) };
        shape.iter().enumerate().map(index).collect()
    }

    pub fn unary(&self, op: UnaryOp) -> Self {
        Self::new(self.element(), Term::Unary(op, self.clone()))
    }

    pub fn binary(&self, op: BinaryOp, other: impl IntoScalar) -> Self {
        use BinaryOp::{Add, And, Div, Mul, Or, Rem, RoundingShift, Shl, Shr, Sub};
        let (element, other) = (self.element(), other.beside(self.element()));
        let exact = !element.is_float() && element == other.element() && op.accepts(element);
        let is_bool = element == Element::Bool;
        match (op, self.as_literal().filter(|_| exact), other.as_literal().filter(|_| exact)) {
            (Add, Some(a), Some(b)) => Self::literal(element, a.wrapping_add(b)),
            (Sub, Some(a), Some(b)) => Self::literal(element, a.wrapping_sub(b)),
            (Mul, Some(a), Some(b)) => Self::literal(element, a.wrapping_mul(b)),
            (Add | Sub | Or | Shl | Shr | RoundingShift, _, Some(0)) | (Mul | Div, _, Some(1)) => self.clone(),
            (Mul, Some(0), _) => self.clone(),
            (Div | Rem, Some(0), Some(1..)) => self.clone(),
            (Add | Or, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => other,
            (Rem, _, Some(1)) => Self::literal(element, 0),
            (And, _, Some(1)) if is_bool => self.clone(),
            (And, Some(1), _) if is_bool => other,
            _ => Self::new(op.result(element), Term::Binary(op, [self.clone(), other])),
        }
    }

    /// Gives `then` if this boolean is true, and `otherwise` if not.
    pub fn select(&self, then: &Scalar, otherwise: impl IntoScalar) -> Self {
        let otherwise = otherwise.beside(then.element());
        match self.as_literal().filter(|_| self.element() == Element::Bool && then.element() == otherwise.element()) {
            Some(0) => otherwise,
            Some(_) => then.clone(),
            None => Self::new(then.element(), Term::Select([self.clone(), then.clone(), otherwise])),
        }
    }

    /// Converts as [`UnaryOp::Convert`] does. A 16-bit float is converted through float32.
    pub fn to(&self, element: Element) -> Self {
        match self.as_literal() {
            _ if element == self.element() => self.clone(),
            Some(word) if element.is_integer() && !self.element().is_float() => Self::literal(element, word),
            _ if !UnaryOp::Convert.accepts(self.element(), element) => self.to(Element::F32).to(element),
            _ => Self::new(element, Term::Unary(UnaryOp::Convert, self.clone())),
        }
    }

    pub fn bits_as(&self, element: Element) -> Self {
        if element == self.element() {
            self.clone()
        } else {
            Self::new(element, Term::Unary(UnaryOp::Bits, self.clone()))
        }
    }

    pub fn clamp(&self, min: impl IntoScalar, max: impl IntoScalar) -> Self {
        self.max(min).min(max)
    }

    pub fn differs_from(&self, other: impl IntoScalar) -> Self {
        !self.equals(other)
    }

    pub fn greater_than(&self, other: impl IntoScalar) -> Self {
        other.beside(self.element()).less_than(self)
    }

    pub fn at_least(&self, other: impl IntoScalar) -> Self {
        other.beside(self.element()).at_most(self)
    }

    /// Whether this is a position on an axis of this length.
    pub fn is_within(&self, len: usize) -> Self {
        self.at_least(0) & self.less_than(len)
    }

    /// This int32 times a multiplier, with TFLite's two roundings.
    pub fn multiplied(&self, Multiplier { mantissa, exponent }: Multiplier) -> Self {
        (self << exponent.max(0)).high_multiply(mantissa).rounding_shift(-exponent.min(0))
    }

    /// This int32 times a multiplier, rounded twice as an int32 or once as an int64.
    pub fn rescaled(&self, multiplier @ Multiplier { mantissa, exponent }: Multiplier, rounding: Rounding) -> Self {
        if rounding != Rounding::Once {
            return self.multiplied(multiplier);
        }
        let (product, shift) = (self.to(Element::I64) * mantissa, 31 - exponent);
        let is_odd = (&product >> shift) & 1;
        (product + ((1_i64 << (shift - 1)) - 1) + is_odd) >> shift
    }

    /// Dequantizes this stored integer to float32. `ty` must have a per-tensor scale.
    pub fn dequantized(&self, ty: &TensorType) -> Self {
        (self.to(Element::I32) - ty.zero_point()).to(Element::F32) * ty.scale().expect("it has one scale")
    }
}
