//! Tensor expressions: each element of a result as a scalar expression of its indices.
//!
//! An expression is written as a tree of [`Scalar`]s and stored as a [`Formula`], a list of steps. Every step is
//! defined for every input: a read clamps each coordinate to its axis, and no operation traps. So a formula never reads
//! out of bounds, and both sides of a selection may be computed. A formula sees stored numbers, and ignores their
//! quantization.

mod analysis;
mod flatten;
mod operations;
mod reduction;
pub(crate) mod rule;
mod scalar;
mod schedule;
mod source;
mod syntax;

use std::ops::Range;

pub use analysis::{Affine, Analysis};
pub use operations::{BinaryOp, UnaryOp};
pub use scalar::Scalar;
pub use schedule::{Loop, LoopKind, Scheduled};
pub use source::Source;
pub use syntax::IntoScalar;

use crate::Element;

/// The value of the step at this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub usize);

/// An operation on arguments of type `A`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term<A> {
    /// A constant, encoded as a [word](Element::word).
    Literal(i64),
    /// The int32 position, on this axis, of the element being computed.
    Index(usize),
    /// An element of this operand, at an int32 coordinate for each of its axes.
    Read(usize, Vec<A>),
    Unary(UnaryOp, A),
    Binary(BinaryOp, [A; 2]),
    /// A boolean, the value if it is true, and the value if not.
    Select([A; 3]),
}

impl<A> Term<A> {
    pub fn arguments(&self) -> &[A] {
        match self {
            Self::Literal(_) | Self::Index(_) => &[],
            Self::Read(_, coordinates) => coordinates,
            Self::Unary(_, argument) => std::slice::from_ref(argument),
            Self::Binary(_, arguments) => arguments,
            Self::Select(arguments) => arguments,
        }
    }

    pub fn map<B>(&self, mut change: impl FnMut(&A) -> B) -> Term<B> {
        match self {
            Self::Literal(word) => Term::Literal(*word),
            Self::Index(axis) => Term::Index(*axis),
            Self::Read(operand, coordinates) => Term::Read(*operand, coordinates.iter().map(change).collect()),
            Self::Unary(op, argument) => Term::Unary(*op, change(argument)),
            Self::Binary(op, arguments) => Term::Binary(*op, arguments.each_ref().map(change)),
            Self::Select(arguments) => Term::Select(arguments.each_ref().map(change)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Compute(Element, Term<Register>),
    /// Repeats the next `len` steps `count` times, where `count` is at least 1. Its own value is the loop counter, from
    /// 0.
    Loop {
        count: usize,
        len: usize,
    },
    /// A loop-carried value. Carries come first in a loop's body. One holds `initial` in the first iteration, and takes
    /// the value of `next` at the end of each. Only the carries of a body can be used after the loop.
    Carry {
        element: Element,
        initial: Register,
        next: Register,
    },
}

impl Step {
    pub fn element(&self) -> Element {
        match self {
            Self::Compute(element, _) | Self::Carry { element, .. } => *element,
            Self::Loop { .. } => Element::I32,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formula {
    pub steps: Vec<Step>,
    pub results: Vec<Register>,
}

/// Starts from a copy of operand 0. For each index of `domain` in row-major order, the formula gives whether to write,
/// the value, and its coordinates, which are clamped. Reads of operand 0 see what has been written so far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub domain: Vec<usize>,
    pub formula: Formula,
}

impl Formula {
    /// Splits a range of steps into its top-level items. Each is a single step, or a loop together with its body.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        let mut at = range.start;
        std::iter::from_fn(move || {
            let start = Some(at).filter(|&start| start < range.end)?;
            at += if let Step::Loop { len, .. } = self.steps[start] { len + 1 } else { 1 };
            Some(start..at)
        })
    }

    pub fn loop_count(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step, Step::Loop { .. })).count()
    }

    /// The values that the loop at `position` carries, each as `[register, initial, next]`.
    pub fn carries(&self, position: usize) -> impl Iterator<Item = [Register; 3]> + '_ {
        let len = if let Step::Loop { len, .. } = self.steps[position] { len } else { 0 };
        (position + 1..=position + len).map_while(|at| match self.steps[at] {
            Step::Carry { initial, next, .. } => Some([Register(at), initial, next]),
            Step::Compute(..) | Step::Loop { .. } => None,
        })
    }

    /// Each read: its register, its operand and its coordinates.
    pub fn reads(&self) -> impl Iterator<Item = (Register, usize, &[Register])> {
        self.steps.iter().enumerate().filter_map(|(at, step)| match step {
            Step::Compute(_, Term::Read(operand, coordinates)) => Some((Register(at), *operand, &coordinates[..])),
            _ => None,
        })
    }

    /// The operand of each gather: a read whose coordinates depend on another read. Dependence through a carried value
    /// does not count.
    pub fn gathers(&self) -> impl Iterator<Item = usize> + '_ {
        let mut is_read: Vec<bool> = Vec::new();
        self.steps.iter().filter_map(move |step| {
            let Step::Compute(_, term) = step else {
                is_read.push(false);
                return None;
            };
            let follows_read = term.arguments().iter().any(|argument| is_read[argument.0]);
            is_read.push(follows_read || matches!(term, Term::Read(..)));
            if let Term::Read(operand, _) = *term { follows_read.then_some(operand) } else { None }
        })
    }

    /// How often each step runs for one element.
    pub fn repeats(&self) -> Vec<usize> {
        let mut repeats = vec![1_usize; self.steps.len()];
        for (at, step) in self.steps.iter().enumerate() {
            if let Step::Loop { count, len } = *step {
                repeats[at + 1..][..len].iter_mut().for_each(|times| *times = times.saturating_mul(count));
            }
        }
        repeats
    }

    /// The number of steps that run for one element.
    pub fn work(&self) -> usize {
        self.repeats().into_iter().fold(0, usize::saturating_add)
    }
}
