//! Folds: the loops of a formula, which carry values from turn to turn.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::scalar::{Kind, Scalar, Tree};
use crate::Element;

/// Tells folds apart. An inner one has a higher number.
static NEXT_FOLD: AtomicUsize = AtomicUsize::new(0);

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

/// One turn of a fold: from its coordinates and the values so far, the next values.
type Turn<'a> = dyn FnMut(&[Scalar], &[Scalar]) -> Vec<Scalar> + 'a;

impl Scalar {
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
