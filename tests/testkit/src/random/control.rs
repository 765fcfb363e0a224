//! Layers with regions, state and faults.

use std::mem;

use rand::RngExt;
use rand::seq::SliceRandom;
use tinsmith_graph::Element::{Bool, I32};
use tinsmith_graph::formula::Scalar;
use tinsmith_graph::{Fault, Op, Region, Slice, StateId, Tensor, TensorType, ValueId};

use super::scalars::converted;
use super::{Generator, MAX_ELEMENTS};
use crate::inputs::{Fill, random_tensor};
use crate::{ScanOrder, pick};

const MAX_DEPTH: usize = 2;

impl Generator {
    /// Adds a branch. Its second side gives the types that its first side happened to give.
    pub(super) fn branch(&mut self, x: ValueId) -> Option<ValueId> {
        let arguments = self.arguments(x)?;
        let condition = self.decision(x, |number| (number & 1).equals(0));
        let mut then = self.region(&arguments, |this, _| {
            this.grow_a_little();
            let count = this.random().random_range(1..=2);
            let newest = this.values.iter().rev().take(count).copied();
            newest.collect()
        });
        let types = Vec::from_iter(then.outputs.iter().map(|&id| self.network.ty(id).clone()));
        let (like, mut otherwise) = (then.outputs.clone(), self.region(&arguments, |this, _| this.results(&types)));
        if self.chance(0.5) {
            mem::swap(&mut then, &mut otherwise);
        }
        let results = self.network.node(Op::If { then, otherwise }, &[&[condition], &arguments[..]].concat(), &like);
        self.values.extend(&results);
        results.first().copied()
    }

    /// Adds a loop that counts down. The count is a constant or depends on `x`, and may be 0.
    pub(super) fn repeat(&mut self, x: ValueId) -> Option<ValueId> {
        let mut carried = self.arguments(x)?;
        let types = Vec::from_iter(carried.iter().map(|&id| self.network.ty(id).clone()));
        let iterations = if self.chance(0.5) {
            self.decision(x, |number| number & 3)
        } else {
            let iterations = self.random().random_range(0..=3);
            self.network.add_constant(Tensor::from_integers(TensorType::plain(I32, []), [iterations]))
        };
        let place = self.random().random_range(0..=carried.len());
        carried.insert(place, iterations);
        let condition =
            self.region(&carried, |this, inputs| vec![this.decision(inputs[place], |left| left.greater_than(0))]);
        let body = self.region(&carried, |this, inputs| {
            // The counter is the oldest value, so that the layers mostly read another.
            this.values[..=place].rotate_right(1);
            let mut results = this.results(&types);
            results.insert(place, this.decision(inputs[place], |left| left - 1));
            results
        });
        let mut results = self.network.node(Op::While { condition, body }, &carried, &carried);
        results.remove(place);
        self.values.extend(&results);
        results.first().copied()
    }

    /// Adds a loop over the steps of a sequence, which it reads and records a row at a time.
    pub(super) fn scan(&mut self, x: ValueId) -> Option<ValueId> {
        let shape: [usize; 3] = self.shape(x).try_into().ok().filter(|_| self.depth < MAX_DEPTH)?;
        let order = ScanOrder { time_axis: self.random().random_range(0..2), is_reversed: self.chance(0.4) };
        let (steps, units) = (shape[order.time_axis], self.random().random_range(1..=9));
        let iterations = pick(self.random(), &[steps, steps, steps, steps - 1, steps + 1]);
        let x = if shape[0] * shape[1] * units <= MAX_ELEMENTS { self.int8(x)? } else { return None };
        Some(self.network.scan(x, units, order, iterations))
    }

    /// Puts the end of earlier inputs before `x`, as a streaming model does.
    pub(super) fn delay(&mut self, x: ValueId) -> Option<ValueId> {
        let mut shape = self.shape(x);
        (!shape.is_empty() && 2 * self.count(x) <= MAX_ELEMENTS).then_some(())?;
        let axis = self.random().random_range(0..shape.len());
        let mut starts = vec![0; shape.len()];
        starts[axis] = shape[axis];
        shape[axis] = self.random().random_range(1..=2 * shape[axis]);
        let state = self.state(self.network.ty(x).with_shape(shape.clone()));
        let past = self.network.read_state(state);
        let joined = self.network.concat(&[past, x], axis);
        let end = self.network.slice(joined, Slice { starts, steps: vec![1; shape.len()] }, shape);
        self.network.node(Op::WriteState(state), &[end], &[]);
        Some(joined)
    }

    /// Reads a state, computes, and writes it. If what it read is not used again, the work can be done in the state.
    pub(super) fn remember(&mut self, x: ValueId) -> Option<ValueId> {
        let known = self.network.graph().states.len();
        let state = if known > 0 && self.chance(0.5) {
            StateId(self.random().random_range(0..known))
        } else {
            self.state(self.network.ty(x).clone())
        };
        let old = self.network.read_state(state);
        self.values.push(old);
        self.grow_a_little();
        let (ty, newest) = (self.network.ty(old).clone(), self.values[self.values.len() - 1]);
        let from = pick(self.random(), &[x, newest, newest]);
        let new = self.conformed(from, ty);
        self.network.node(Op::WriteState(state), &[new], &[]);
        Some(match self.random().random_range(0..6) {
            0 => self.network.read_state(state),
            1 => old,
            _ => newest,
        })
    }

    /// Adds a requirement that most inputs meet.
    pub(super) fn require(&mut self, x: ValueId) -> Option<ValueId> {
        let (rare, fault) = (self.random().random_range(0..16), pick(self.random(), &Fault::ALL));
        let holds = self.decision(x, |number| (number & 15).differs_from(rare));
        self.network.node(Op::Require(fault), &[holds], &[]);
        Some(x)
    }

    fn state(&mut self, ty: TensorType) -> StateId {
        let initial = match self.random().random_range(0..3) {
            0 => Tensor { data: vec![0; ty.bytes()].into(), ty },
            1 => random_tensor(self.random(), &ty, Fill::Minimum),
            _ => random_tensor(self.random(), &ty, Fill::Awkward),
        };
        self.network.state(initial)
    }

    /// A scalar that follows from one element of `x`, as an int32.
    fn decision(&mut self, x: ValueId, decide: impl FnOnce(Scalar) -> Scalar) -> ValueId {
        let at = Vec::from_iter(self.shape(x).into_iter().map(|len| Scalar::int(self.random().random_range(0..len))));
        let result = decide(converted(&self.source(x).read(&at), I32));
        let like = TensorType::plain(if result.element() == Bool { Bool } else { I32 }, []);
        self.add_formula(result, like)
    }

    /// Picks a region's arguments: `x`, and perhaps other values, or `x` again.
    fn arguments(&mut self, x: ValueId) -> Option<Vec<ValueId>> {
        let mut arguments = (self.depth < MAX_DEPTH).then(|| vec![x])?;
        for _ in 0..self.random().random_range(0..=2) {
            let any = pick(&mut self.network.random, &self.values);
            arguments.push(if self.chance(0.3) { self.partner(x, |_| true, self.shape(x)) } else { any });
        }
        arguments.shuffle(self.random());
        Some(arguments)
    }

    /// `build` is given the region's inputs, which are also the values that it starts with.
    fn region(&mut self, arguments: &[ValueId], build: impl FnOnce(&mut Self, &[ValueId]) -> Vec<ValueId>) -> Region {
        let (outer, inputs) = self.network.open_region(arguments);
        let outer_values = mem::replace(&mut self.values, inputs.clone());
        let outputs = build(self, &inputs);
        self.values = outer_values;
        self.network.close_region(outer, outputs)
    }

    /// Adds the few layers that lie inside another, such as a branch.
    fn grow_a_little(&mut self) {
        self.depth += 1;
        let most = if self.depth > MAX_DEPTH { 0 } else { 2 };
        for _ in 0..self.random().random_range(0..=most) {
            self.grow();
        }
        self.depth -= 1;
    }

    /// Grows the region, then gives a value of each type: a new one, an input as it came, or a constant.
    fn results(&mut self, types: &[TensorType]) -> Vec<ValueId> {
        self.grow_a_little();
        let result = |(index, ty): (usize, &TensorType)| {
            let fitting = Vec::from_iter(self.values.iter().copied().filter(|&id| self.network.ty(id) == ty));
            match self.random().random_range(0..12) {
                0 => self.network.filled_constant(ty, Fill::Awkward),
                1..5 if !fitting.is_empty() => pick(self.random(), &fitting),
                _ => self.conformed(self.values[self.values.len().saturating_sub(1 + index)], ty.clone()),
            }
        };
        types.iter().enumerate().map(result).collect()
    }

    /// The elements of `x`, converted, and repeated or cut short to fill a type.
    fn conformed(&mut self, x: ValueId, ty: TensorType) -> ValueId {
        if *self.network.ty(x) == ty {
            return x;
        }
        if (self.element(x), self.count(x)) == (ty.element, ty.element_count()) {
            return self.network.apply(Op::Reshape, &[x], ty);
        }
        let flat = self.network.reshape(x, [self.count(x)]);
        let axes = Scalar::indices(&ty.shape).into_iter().zip(&ty.shape);
        let position = axes.fold(Scalar::int(0), |position, (index, &len)| position * len + index);
        self.add_formula(converted(&self.source(flat).read(&[position % self.count(x)]), ty.element), ty)
    }
}
