use std::ops;

use tinsmith_graph::Element::{Bool, F32, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::limits::MAX_EXPRESSION_DEPTH;
use tinsmith_graph::limits::MAX_TENSOR_BYTES;

use super::Element;

/// One element's worth of arithmetic, written with Rust's operators. A clone is the same value, computed once.
///
/// Both sides of an operation must have one [`Element`]; a Rust number takes that of the other side. Nothing traps:
/// integers wrap, a quotient rounds towards zero, dividing an integer by 0 sets every bit, and a shift by the width or
/// more shifts every bit out. A mistake is reported by [`Graph::compute`](super::Graph::compute).
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr(Result<Value, String>);

#[derive(Clone, Debug)]
enum Value {
    /// An expression with a known element, and how deeply it nests.
    Typed(Scalar, usize),
    Integer(i128),
    Float(f32),
}

impl Expr {
    pub(super) fn leaf(scalar: Scalar) -> Self {
        Self(Ok(Value::Typed(scalar, 0)))
    }

    /// With no other operand to take an element from, a Rust integer is an int32 and a Rust float is a float32.
    pub(super) fn scalar(&self) -> Result<Scalar, String> {
        self.beside(if matches!(self.0, Ok(Value::Float(_))) { F32 } else { I32 })
    }

    fn beside(&self, element: tinsmith_graph::Element) -> Result<Scalar, String> {
        let holds = |integer: i128| match element.range() {
            _ if element == tinsmith_graph::Element::U64 => u64::try_from(integer).is_ok(),
            range => range.zip(i64::try_from(integer).ok()).is_some_and(|(range, integer)| range.contains(&integer)),
        };
        match self.0.clone()? {
            Value::Typed(scalar, _) => Ok(scalar),
            Value::Integer(integer) if element.is_float() => Ok(Scalar::of(element, integer as f32)),
            Value::Integer(integer) if holds(integer) => Ok(Scalar::literal(element, integer as i64)),
            Value::Integer(integer) => {
                Err(format!("{integer} does not fit in {element}; convert the other side first"))
            }
            Value::Float(float) if element.is_float() => Ok(Scalar::of(element, float)),
            Value::Float(float) => Err(format!("{float:?} is beside {element}; convert that to a float first")),
        }
    }

    fn depth(&self) -> usize {
        if let Ok(Value::Typed(_, depth)) = self.0 { depth } else { 0 }
    }

    /// Applies `make`. The result nests one operation deeper than its arguments.
    pub(super) fn from_parts<'a>(
        arguments: impl IntoIterator<Item = &'a Self>,
        make: impl FnOnce() -> Result<Scalar, String>,
    ) -> Self {
        match arguments.into_iter().map(Self::depth).max().unwrap_or(0) {
            MAX_EXPRESSION_DEPTH.. => {
                Self(Err(format!("operations nest more than {MAX_EXPRESSION_DEPTH} deep; use a reduction")))
            }
            depth => Self(make().map(|scalar| Value::Typed(scalar, depth + 1))),
        }
    }

    /// Gives both operands one element, if either is a Rust number.
    fn pair(&self, other: &Self) -> Result<[Scalar; 2], String> {
        let element = match (&self.0, &other.0) {
            (Ok(Value::Typed(scalar, _)), _) | (_, Ok(Value::Typed(scalar, _))) => scalar.element(),
            (Ok(Value::Float(_)), _) | (_, Ok(Value::Float(_))) => F32,
            _ => I32,
        };
        Ok([self.beside(element)?, other.beside(element)?])
    }

    fn unary(&self, op: impl FnOnce(&Scalar) -> Scalar) -> Self {
        Self::from_parts([self], || Ok(op(&self.scalar()?)))
    }

    fn binary(&self, other: &Self, op: impl FnOnce(&Scalar, Scalar) -> Scalar) -> Self {
        Self::from_parts([self, other], || self.pair(other).map(|[left, right]| op(&left, right)))
    }

    /// Converts the number. Integers wrap. A float becomes an integer by truncation, saturating, and NaN gives 0.
    pub fn to(&self, element: Element) -> Self {
        let element = element.internal();
        Self::from_parts([self], || Ok(self.beside(element).or_else(|_| self.scalar())?.to(element)))
    }

    /// Chooses between two values by this boolean. Both may be computed.
    pub fn select(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let (then, otherwise) = (then.into(), otherwise.into());
        Self::from_parts([self, &then, &otherwise], || {
            let [then, otherwise] = then.pair(&otherwise)?;
            Ok(self.scalar()?.select(&then, otherwise))
        })
    }

    /// The nearest value from `min` to `max`.
    pub fn clamp(&self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        self.max(min).min(max)
    }

    /// The sum of `term` over each index below `count`, in that order. It has the term's element, and so may wrap.
    pub fn sum(count: usize, term: impl FnOnce(&Self) -> Self) -> Self {
        let mut written = None;
        let total = checked(count).and_then(|count| {
            Scalar::try_sum(count, |index| written.insert(term(&Self::leaf(index.clone()))).scalar())
        });
        Self::from_parts(&written, || total)
    }

    /// Any reduction. It starts from `initial`, and for each index below `count`, in order, takes what `step` makes of
    /// the index and the value so far.
    pub fn fold(count: usize, initial: impl Into<Self>, step: impl FnOnce(&Self, &Self) -> Self) -> Self {
        let [end] = Self::fold_many(count, [initial.into()], |index, [so_far]| [step(index, so_far)]);
        end
    }

    /// As [`Self::fold`], with several values at once, such as the largest element and its position.
    pub fn fold_many<const N: usize>(
        count: usize,
        initial: [Self; N],
        step: impl FnOnce(&Self, [&Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let (mut next, mut problem) = (initial.clone(), None);
        let ends = checked(count).and_then(|count| {
            let starts: Vec<Scalar> = initial.iter().map(Self::scalar).collect::<Result<_, _>>()?;
            let ends = Scalar::reduce_all(count, &starts, |index, so_far| {
                let carried: [Self; N] = std::array::from_fn(|at| Self::leaf(so_far[at].clone()));
                next = step(&Self::leaf(index.clone()), carried.each_ref());
                let scalars = next.iter().zip(so_far).map(|(next, so_far)| next.beside(so_far.element()));
                scalars.collect::<Result<_, _>>().unwrap_or_else(|found| {
                    problem = Some(found);
                    so_far.to_vec()
                })
            });
            problem.map_or(Ok(ends), Err)
        });
        std::array::from_fn(|at| Self::from_parts(initial.iter().chain(&next), || Ok(ends.clone()?.swap_remove(at))))
    }
}

fn checked(count: usize) -> Result<usize, String> {
    let problem = || format!("a reduction has {count} iterations, but must have from 1 to {MAX_TENSOR_BYTES}");
    Some(count).filter(|count| (1..=MAX_TENSOR_BYTES).contains(count)).ok_or_else(problem)
}

macro_rules! methods {
    (unary { $($unary:ident $unary_doc:literal,)* } binary { $($binary:ident $binary_doc:literal,)* }) => {
        impl Expr {
            $(
                #[doc = $unary_doc]
                pub fn $unary(&self) -> Self {
                    self.unary(Scalar::$unary)
                }
            )*
            $(
                #[doc = $binary_doc]
                pub fn $binary(&self, other: impl Into<Self>) -> Self {
                    self.binary(&other.into(), Scalar::$binary)
                }
            )*
        }
    };
}

methods! {
    unary {
        abs "The magnitude.",
        count_ones "The bits of an integer that are set.",
        leading_zeros "The bits of an integer above the highest that is set.",
        floor "A float, rounded down.",
        ceil "A float, rounded up.",
        round_even "A float, rounded to the nearest whole number, with halves going to the even one.",
        round_away "A float, rounded to the nearest whole number, with halves going away from zero.",
        sqrt "The square root of a float.",
        exp "e to the power of a float.",
        log "The natural logarithm of a float.",
        sin "The sine of a float, in radians.",
        cos "The cosine of a float, in radians.",
        atan "The arctangent of a float, in radians.",
        tanh "The hyperbolic tangent of a float.",
        erf "The error function of a float.",
    }
    binary {
        min "The smaller. A NaN comes through from `self` alone.",
        max "The larger. A NaN comes through from `self` alone.",
        pow "A float to a power.",
        equals "`self == other`, as a boolean.",
        differs_from "`self != other`, as a boolean.",
        less_than "`self < other`, as a boolean.",
        at_most "`self <= other`, as a boolean.",
        greater_than "`self > other`, as a boolean.",
        at_least "`self >= other`, as a boolean.",
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {
        operators!(@for Expr: $($name $method),*);
        operators!(@for &Expr: $($name $method),*);
        $(operators!(@number $name $method: i32 Expr, i32 &Expr, f32 Expr, f32 &Expr);)*
    };
    (@for $left:ty: $($name:ident $method:ident),*) => {
        $(impl<T: Into<Expr>> ops::$name<T> for $left {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(&other.into(), |left, right| ops::$name::$method(left, right))
            }
        })*

        impl ops::Neg for $left {
            type Output = Expr;

            fn neg(self) -> Expr {
                self.unary(|value| -value)
            }
        }

        impl ops::Not for $left {
            type Output = Expr;

            fn not(self) -> Expr {
                self.unary(|value| !value)
            }
        }
    };
    (@number $name:ident $method:ident: $($left:ident $right:ty),*) => {$(
        impl ops::$name<$right> for $left {
            type Output = Expr;

            fn $method(self, other: $right) -> Expr {
                ops::$name::$method(Expr::from(self), other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr);

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl From<bool> for Expr {
    fn from(truth: bool) -> Self {
        Self::leaf(Scalar::of(Bool, truth))
    }
}

impl From<f32> for Expr {
    fn from(float: f32) -> Self {
        Self(Ok(Value::Float(float)))
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Expr {
            fn from(integer: $integer) -> Self {
                Self(Ok(Value::Integer(integer as i128)))
            }
        }
    )*};
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64, usize);
