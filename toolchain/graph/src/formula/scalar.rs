//! Formulas as they are written: trees, built with Rust's operators.
//!
//! Nothing is checked here. The verifier finds a mismatch of elements once the tree is a node's formula.

use std::collections::BTreeSet;
use std::ops;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{BinaryOp, Term, UnaryOp};
use crate::{Element, Multiplier, TensorType, ValueId};

/// Stands, in a read, for the tensor that an update is writing. Any other number is a [`ValueId`].
pub(super) const UPDATED: usize = usize::MAX;

/// Tells folds apart. An inner one has a higher number.
static NEXT_FOLD: AtomicUsize = AtomicUsize::new(0);

/// One element's worth of arithmetic. A clone is the same value, computed once.
#[derive(Clone, Debug)]
pub struct Scalar(pub(super) Rc<Tree>);

#[derive(Debug)]
pub(super) struct Tree {
    pub element: Element,
    pub kind: Kind,
    /// The folds whose variables it depends on.
    pub folds: BTreeSet<usize>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Term(Term<Scalar>),
    /// A fold's counter, or a value that it carries.
    Variable,
    /// What a fold's carried value ends as.
    Folded(Rc<Fold>, usize),
}

#[derive(Debug)]
pub(super) struct Fold {
    pub id: usize,
    pub count: usize,
    pub counter: Scalar,
    /// Each variable, its initial value and its next.
    pub carries: Vec<[Scalar; 3]>,
}

impl Fold {
    /// What each carried value ends as.
    fn ends(self) -> Vec<Scalar> {
        let parts = self.carries.iter().flatten();
        let folds: BTreeSet<usize> =
            parts.flat_map(|part| &part.0.folds).copied().filter(|&id| id != self.id).collect();
        let fold = Rc::new(self);
        let end = |(index, [variable, ..]): (usize, &[Scalar; 3])| {
            let kind = Kind::Folded(Rc::clone(&fold), index);
            Scalar(Rc::new(Tree { element: variable.element(), kind, folds: folds.clone() }))
        };
        fold.carries.iter().enumerate().map(end).collect()
    }
}

/// A scalar, or a number that takes the element of the scalar beside it.
pub trait IntoScalar {
    fn beside(self, element: Element) -> Scalar;
}

/// One turn of a fold: from its coordinates and the values so far, the next values.
type Turn<'a> = dyn FnMut(&[Scalar], &[Scalar]) -> Vec<Scalar> + 'a;

impl Scalar {
    pub(super) fn new(element: Element, term: Term<Scalar>) -> Self {
        let folds = term.arguments().iter().flat_map(|argument| &argument.0.folds).copied().collect();
        Self(Rc::new(Tree { element, kind: Kind::Term(term), folds }))
    }

    pub fn element(&self) -> Element {
        self.0.element
    }

    /// A literal, as [`Element::word`] gives it.
    pub fn literal(element: Element, word: i64) -> Self {
        Self::new(element, Term::Literal(element.word(word)))
    }

    /// A number as a literal of an element.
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

    /// This boolean's choice between two values.
    pub fn select(&self, then: &Scalar, otherwise: impl IntoScalar) -> Self {
        let otherwise = otherwise.beside(then.element());
        match self.as_literal().filter(|_| self.element() == Element::Bool && then.element() == otherwise.element()) {
            Some(0) => otherwise,
            Some(_) => then.clone(),
            None => Self::new(then.element(), Term::Select([self.clone(), then.clone(), otherwise])),
        }
    }

    /// See [`UnaryOp::Convert`]. A 16-bit float goes by way of float32.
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

    /// The float32 that this stored integer of a tensor with one scale stands for.
    pub fn dequantized(&self, ty: &TensorType) -> Self {
        (self.to(Element::I32) - ty.zero_point()).to(Element::F32) * ty.scale().expect("it has one scale")
    }

    /// Carries values through `count` turns of `step`, which is given the turn and the values so far.
    pub fn fold_all(
        count: usize,
        initial: &[Scalar],
        step: impl FnOnce(&Scalar, &[Scalar]) -> Vec<Scalar>,
    ) -> Vec<Self> {
        match count {
            0 => return initial.to_vec(),
            1 => return step(&Self::int(0), initial),
            _ => {}
        }
        let id = NEXT_FOLD.fetch_add(1, Ordering::Relaxed);
        let counter = Self::variable(id, Element::I32);
        let variables: Vec<Self> = initial.iter().map(|value| Self::variable(id, value.element())).collect();
        let next = step(&counter, &variables);
        assert_eq!(next.len(), initial.len(), "a fold gives as many values as it takes");
        let carries = variables.into_iter().zip(initial).zip(next);
        let carries = carries.map(|((variable, initial), next)| [variable, initial.clone(), next]).collect();
        Fold { id, count, counter, carries }.ends()
    }

    /// The sum of a term for each of `count` turns, which is at least 1. Its element need not be known beforehand.
    pub fn try_sum<E>(count: usize, term: impl FnOnce(&Scalar) -> Result<Scalar, E>) -> Result<Self, E> {
        let id = NEXT_FOLD.fetch_add(1, Ordering::Relaxed);
        let counter = Self::variable(id, Element::I32);
        let term = term(&counter)?;
        let so_far = Self::variable(id, term.element());
        let carries = vec![[so_far.clone(), Self::of(term.element(), 0), so_far + term]];
        Ok(Fold { id, count, counter, carries }.ends().remove(0))
    }

    fn variable(fold: usize, element: Element) -> Self {
        Self(Rc::new(Tree { element, kind: Kind::Variable, folds: BTreeSet::from([fold]) }))
    }

    /// Whether it uses no variable of a fold from outside that fold.
    pub fn is_closed(&self) -> bool {
        self.0.folds.is_empty()
    }

    /// Carries this value through `count` turns.
    pub fn fold(&self, count: usize, step: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Self {
        Self::fold_all(count, std::slice::from_ref(self), |turn, so_far| vec![step(turn, &so_far[0])]).remove(0)
    }

    /// Carries values through every index of a shape, in row-major order.
    pub fn fold_all_over(shape: &[usize], initial: &[Scalar], step: &mut Turn) -> Vec<Self> {
        let Some((&count, inner)) = shape.split_first() else { return step(&[], initial) };
        Self::fold_all(count, initial, |turn, so_far| {
            Self::fold_all_over(inner, so_far, &mut |at, so_far| {
                step(&[std::slice::from_ref(turn), at].concat(), so_far)
            })
        })
    }

    /// Carries this value through every index of a shape.
    pub fn fold_over(&self, shape: &[usize], mut step: impl FnMut(&[Scalar], &Scalar) -> Scalar) -> Self {
        Self::fold_all_over(shape, std::slice::from_ref(self), &mut |at, so_far| vec![step(at, &so_far[0])]).remove(0)
    }
}

macro_rules! methods {
    (unary { $($unary:ident $unary_op:ident),* } binary { $($binary:ident $binary_op:ident),* }) => {
        impl Scalar {
            $(pub fn $unary(&self) -> Self { self.unary(UnaryOp::$unary_op) })*
            $(pub fn $binary(&self, other: impl IntoScalar) -> Self { self.binary(BinaryOp::$binary_op, other) })*
        }
    };
}

methods! {
    unary {
        abs Abs, leading_zeros LeadingZeros, count_ones CountOnes, floor Floor, ceil Ceil, round_even RoundEven,
        round_away RoundAway, sqrt Sqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, sin Sin, cos Cos, tanh Tanh,
        erf Erf, atan Atan
    }
    binary {
        min Min, max Max, pow Pow, equals Equal, less_than Less, at_most AtMost, high_multiply HighMultiply,
        rounding_shift RoundingShift
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {
        operators!(@for Scalar: $($name $method),*);
        operators!(@for &Scalar: $($name $method),*);
    };
    (@for $left:ty: $($name:ident $method:ident),*) => {
        $(impl<T: IntoScalar> ops::$name<T> for $left {
            type Output = Scalar;

            fn $method(self, other: T) -> Scalar {
                self.binary(operators!(@op $name), other)
            }
        })*

        impl ops::Neg for $left {
            type Output = Scalar;

            fn neg(self) -> Scalar {
                self.unary(UnaryOp::Negate)
            }
        }

        impl ops::Not for $left {
            type Output = Scalar;

            fn not(self) -> Scalar {
                self.unary(UnaryOp::Not)
            }
        }
    };
    (@op BitAnd) => { BinaryOp::And };
    (@op BitOr) => { BinaryOp::Or };
    (@op BitXor) => { BinaryOp::Xor };
    (@op $name:ident) => { BinaryOp::$name };
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr);

impl IntoScalar for Scalar {
    fn beside(self, _: Element) -> Scalar {
        self
    }
}

impl IntoScalar for &Scalar {
    fn beside(self, _: Element) -> Scalar {
        self.clone()
    }
}

impl IntoScalar for f32 {
    fn beside(self, element: Element) -> Scalar {
        Scalar::float(self).to(element)
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl IntoScalar for $integer {
            fn beside(self, element: Element) -> Scalar {
                let word = self as i64;
                if element.is_float() { (word as f32).beside(element) } else { Scalar::literal(element, word) }
            }
        }
    )*};
}

integers!(bool, i32, i64, isize, u32, usize);

/// A tensor that a formula can read.
#[derive(Clone, Debug)]
pub struct Source {
    id: usize,
    pub ty: TensorType,
}

impl Source {
    pub fn new(value: ValueId, ty: TensorType) -> Self {
        Self { id: value.0, ty }
    }

    /// What an [`Update`](super::Update) has written so far.
    pub fn updated(ty: TensorType) -> Self {
        Self { id: UPDATED, ty }
    }

    /// The element at the last of these coordinates, each clamped to its axis. So a tensor broadcasts as in NumPy.
    pub fn read(&self, at: &[Scalar]) -> Scalar {
        let at = &at[at.len().saturating_sub(self.ty.shape.len())..];
        let coordinate = |(at, &len): (&Scalar, &usize)| if len == 1 { Scalar::int(0) } else { at.clone() };
        Scalar::new(self.ty.element, Term::Read(self.id, at.iter().zip(&self.ty.shape).map(coordinate).collect()))
    }

    /// Whether these coordinates, one for each axis, need no clamping.
    pub fn contains(&self, at: &[Scalar]) -> Scalar {
        let axes = at.iter().zip(&self.ty.shape);
        axes.fold(Scalar::of(Element::Bool, true), |inside, (at, &len)| inside & at.is_within(len))
    }
}
