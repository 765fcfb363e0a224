//! Reductions: the loops of a formula, which carry values from one iteration to the next.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::scalar::{Kind, Scalar, Tree};
use crate::Element;

/// The source of unique ids for reductions. An inner reduction has a higher id than those around it.
static NEXT_ID: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(super) struct Reduction {
    pub id: usize,
    pub count: usize,
    pub counter: Scalar,
    /// For each carried value: its variable, its initial value and its value in the next iteration.
    pub carries: Vec<[Scalar; 3]>,
}

impl Reduction {
    /// The final value of each carried variable.
    fn results(self) -> Vec<Scalar> {
        let parts = self.carries.iter().flatten();
        let reductions: BTreeSet<usize> =
            parts.flat_map(|part| &part.0.reductions).copied().filter(|&id| id != self.id).collect();
        let reduction = Rc::new(self);
        let result = |(index, [variable, ..]): (usize, &[Scalar; 3])| {
            let kind = Kind::Reduced(Rc::clone(&reduction), index);
            Scalar(Rc::new(Tree { element: variable.element(), kind, reductions: reductions.clone() }))
        };
        reduction.carries.iter().enumerate().map(result).collect()
    }
}

/// The body of a reduction. It maps the loop counters and the carried values to the next carried values.
type LoopBody<'a> = dyn FnMut(&[Scalar], &[Scalar]) -> Vec<Scalar> + 'a;

impl Scalar {
    /// Builds a reduction that carries values through `count` iterations of `step`, which is given the loop counter and
    /// the values so far.
    pub fn reduce_all(
        count: usize,
        initial: &[Scalar],
        step: impl FnOnce(&Scalar, &[Scalar]) -> Vec<Scalar>,
    ) -> Vec<Self> {
        match count {
            0 => return initial.to_vec(),
            1 => return step(&Self::int(0), initial),
            _ => {}
        }
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let counter = Self::variable(id, Element::I32);
        let variables: Vec<Self> = initial.iter().map(|value| Self::variable(id, value.element())).collect();
        let next = step(&counter, &variables);
        assert_eq!(next.len(), initial.len(), "a reduction gives as many values as it takes");
        let carries = variables.into_iter().zip(initial).zip(next);
        let carries = carries.map(|((variable, initial), next)| [variable, initial.clone(), next]).collect();
        Reduction { id, count, counter, carries }.results()
    }

    /// Sums `term` over `count` iterations, where `count` is at least 1. The sum takes its element type from the term.
    pub fn try_sum<E>(count: usize, term: impl FnOnce(&Scalar) -> Result<Scalar, E>) -> Result<Self, E> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let counter = Self::variable(id, Element::I32);
        let term = term(&counter)?;
        let so_far = Self::variable(id, term.element());
        let carries = vec![[so_far.clone(), Self::of(term.element(), 0), so_far + term]];
        Ok(Reduction { id, count, counter, carries }.results().remove(0))
    }

    fn variable(reduction: usize, element: Element) -> Self {
        Self(Rc::new(Tree { element, kind: Kind::Variable, reductions: BTreeSet::from([reduction]) }))
    }

    /// Whether it has no free variables: every loop counter and carried value is used inside its own reduction.
    pub fn is_closed(&self) -> bool {
        self.0.reductions.is_empty()
    }

    /// Builds a reduction of `count` iterations, with this as the initial value.
    pub fn reduce(&self, count: usize, step: impl FnOnce(&Scalar, &Scalar) -> Scalar) -> Self {
        Self::reduce_all(count, std::slice::from_ref(self), |iteration, so_far| vec![step(iteration, &so_far[0])])
            .remove(0)
    }

    /// Builds nested reductions that carry values through every index of a shape, in row-major order.
    pub fn reduce_all_over(shape: &[usize], initial: &[Scalar], step: &mut LoopBody) -> Vec<Self> {
        let Some((&count, inner)) = shape.split_first() else { return step(&[], initial) };
        Self::reduce_all(count, initial, |iteration, so_far| {
            Self::reduce_all_over(inner, so_far, &mut |at, so_far| {
                step(&[std::slice::from_ref(iteration), at].concat(), so_far)
            })
        })
    }

    /// Builds nested reductions over every index of a shape, with this as the initial value.
    pub fn reduce_over(&self, shape: &[usize], mut step: impl FnMut(&[Scalar], &Scalar) -> Scalar) -> Self {
        Self::reduce_all_over(shape, std::slice::from_ref(self), &mut |at, so_far| vec![step(at, &so_far[0])]).remove(0)
    }
}
