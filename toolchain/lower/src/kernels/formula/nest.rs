//! The loops of a formula. Axes merge where they can, each step runs as far out as it can, and the innermost loop
//! takes a vector at a time where all that it reads lies side by side.

use std::ops::Range;

use tinsmith_graph::Element;
use tinsmith_graph::formula::{Register, Step, Term};
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Evaluation;
use super::access::{Access, Counter};
use super::operations::{self, Operations};
use crate::isa::Machine;
use crate::kernels::Frame;

/// A bit for each axis that something varies along.
type Axes = u32;

/// A loop over one axis, or over several that act as one.
struct Span {
    axes: Axes,
    /// The innermost of them.
    axis: usize,
    first: Expr,
    count: Expr,
}

pub struct Nest<'a> {
    kernel: &'a Evaluation,
    machine: &'a Machine,
    /// By register: whether its value is needed, and what it varies along.
    is_live: Vec<bool>,
    varies: Vec<Axes>,
    spans: Vec<Span>,
    /// Of the code being written: each register's value, each axis's index, and each walk's pointer.
    values: Vec<Option<Expr>>,
    indices: Vec<Expr>,
    pointers: Vec<Expr>,
    /// The axes of the loop that takes a vector at a time, and its lanes.
    vector: (Axes, usize),
}

impl<'a> Nest<'a> {
    pub fn new(kernel: &'a Evaluation, frame: &Frame<'a>) -> Self {
        let mut nest = Self {
            kernel,
            machine: frame.machine,
            is_live: liveness(kernel),
            varies: variation(kernel),
            spans: Vec::new(),
            values: vec![None; kernel.formula.steps.len()],
            indices: vec![0.into(); kernel.domain.len()],
            pointers: Vec::new(),
            vector: (0, 1),
        };
        for (axis, &len) in kernel.domain.iter().enumerate().filter(|(_, len)| **len > 1) {
            let (first, count) = match kernel.row_axis {
                Some(rows) if rows == axis => (frame.first_row.clone(), frame.row_count.clone()),
                _ => (0.into(), len.into()),
            };
            let inner = Span { axes: 1 << axis, axis, first, count };
            let outer = nest
                .spans
                .last()
                .filter(|outer| nest.can_merge(outer, axis, len))
                .map(|outer| (outer.axes, &outer.count * len));
            match outer {
                Some((axes, count)) => {
                    *nest.spans.last_mut().expect("it merges") = Span { axes: axes | inner.axes, count, ..inner }
                }
                None => nest.spans.push(inner),
            }
        }
        nest
    }

    fn can_merge(&self, outer: &Span, axis: usize, len: usize) -> bool {
        let is_needed = |(step, &is_live): (&Step, &bool)| {
            is_live && matches!(step, Step::Compute(_, Term::Index(at)) if [outer.axis, axis].contains(at))
        };
        let mut walks = self.kernel.accesses.walks.iter();
        outer.first.as_int() == Some(0)
            && !self.kernel.formula.steps.iter().zip(&self.is_live).any(is_needed)
            && walks.all(|walk| walk.stride(Counter::Axis(outer.axis)) == walk.stride(Counter::Axis(axis)) * len as i64)
    }

    /// `bases` has the start of each operand, then that of the result.
    pub fn emit(mut self, b: &mut Builder, bases: &[Expr]) {
        for walk in &self.kernel.accesses.walks {
            let skipped = self.spans.iter().map(|span| &span.first * walk.stride(Counter::Axis(span.axis)) as isize);
            self.pointers.push(skipped.fold(bases[walk.tensor].clone(), |pointer, bytes| pointer.at(bytes)));
        }
        self.level(b, 0);
    }

    /// Emits what lies within the first `depth` loops.
    fn level(&mut self, b: &mut Builder, depth: usize) {
        let kernel = self.kernel;
        for steps in kernel.formula.outermost(0..kernel.formula.steps.len()) {
            let innermost = self.spans.iter().rposition(|span| span.axes & self.varies[steps.start] != 0);
            if innermost.map_or(0, |span| span + 1) == depth {
                self.step(b, steps);
            }
        }
        let Some(span) = self.spans.get(depth) else { return self.write(b) };
        let (axes, axis, first, count) = (span.axes, span.axis, span.first.clone(), span.count.clone());
        let lanes = if depth + 1 == self.spans.len() { self.lanes(span) } else { 1 };
        let rest = count.as_int().map_or(0, |count| count as usize % lanes);
        let vectors = count.as_int().map_or(count, |count| (count as usize / lanes).into());
        self.walk(
            b,
            Counter::Axis(axis),
            first,
            &[(vectors, lanes), (rest.into(), 1)],
            &mut |nest, b, index, lanes| {
                nest.vector = (axes, lanes);
                nest.indices[axis] = index.splat(lanes) + Expr::vector((0..lanes).map(Expr::from).collect());
                nest.level(b, depth + 1);
            },
        );
        self.vector = (0, 1);
    }

    fn lanes(&self, span: &Span) -> usize {
        let (kernel, lanes) = (self.kernel, self.machine.profile.lanes);
        let is_contiguous = |access: &Access| {
            let stride = kernel.accesses.walks[access.walk].stride(Counter::Axis(span.axis));
            [0, access.element_bytes as i64].contains(&stride)
                && access.shares.iter().all(|share| self.varies[share.register.0] & span.axes == 0)
        };
        let is_scalar =
            |(step, varies): (&Step, &Axes)| varies & span.axes != 0 && operations::is_scalar(self.machine, step);
        let pays = span.count.as_int().is_some_and(|count| count as usize >= lanes)
            && !kernel.formula.steps.iter().zip(&self.varies).any(is_scalar);
        if pays && !kernel.is_update && !self.machine.saves_flash() && kernel.accesses.all().all(is_contiguous) {
            lanes
        } else {
            1
        }
    }

    /// Emits a loop for each run of `(turns, positions in a turn)`. The pointers that follow `counter` move along.
    fn walk(
        &mut self,
        b: &mut Builder,
        counter: Counter,
        first: Expr,
        runs: &[(Expr, usize)],
        body: &mut dyn FnMut(&mut Self, &mut Builder, Expr, usize),
    ) {
        let (outer, position) = (self.pointers.clone(), b.variable("index", first));
        let mut moving: Vec<(Var, isize)> = vec![(position, 1)];
        for (walk, pointer) in self.kernel.accesses.walks.iter().zip(&mut self.pointers) {
            if let Some(&stride) = walk.strides.get(&counter) {
                let cursor = b.variable("cursor", &*pointer);
                *pointer = cursor.get();
                moving.push((cursor, stride as isize));
            }
        }
        for (turns, positions) in runs {
            b.repeat(turns, |b| {
                body(self, b, position.get(), *positions);
                moving.iter().for_each(|&(var, stride)| b.advance(var, stride * positions.cast_signed()));
            });
        }
        self.pointers = outer;
    }

    fn value(&self, register: Register) -> Expr {
        self.values[register.0].clone().expect("a step follows those that it uses")
    }

    fn own_lanes(&self, position: usize) -> usize {
        if self.varies[position] & self.vector.0 == 0 { 1 } else { self.vector.1 }
    }

    fn step(&mut self, b: &mut Builder, steps: Range<usize>) {
        let (kernel, at) = (self.kernel, steps.start);
        match &kernel.formula.steps[at] {
            _ if !self.is_live[at] => {}
            Step::Loop { count, .. } => self.repeat(b, steps, *count),
            Step::Carry { .. } => {}
            Step::Compute(element, term) => {
                let value = match term {
                    Term::Index(axis) => self.indices[*axis].clone(),
                    Term::Read(..) => self.read(&kernel.accesses.reads[&Register(at)], *element),
                    _ => {
                        let lanes = term.arguments().iter().map(|&register| self.value(register).ty().lanes).max();
                        let arguments = term.map(|&register| self.value(register).splat(lanes.unwrap_or(1)));
                        Operations { machine: self.machine, kernel }.term(*element, term, arguments)
                    }
                };
                self.values[at] = Some(b.bind("value", value));
            }
        }
    }

    fn repeat(&mut self, b: &mut Builder, Range { start, end }: Range<usize>, count: usize) {
        let formula = &self.kernel.formula;
        let carries: Vec<_> = formula.carries(start).filter(|carry| self.is_live[carry[0].0]).collect();
        let mut carried: Vec<(Var, Register)> = Vec::new();
        for [register, initial, next] in carries {
            let var = b.variable("carried", self.value(initial).splat(self.own_lanes(register.0)));
            self.values[register.0] = Some(var.get());
            carried.push((var, next));
        }
        self.walk(b, Counter::Loop(start), 0.into(), &[(count.into(), 1)], &mut |nest, b, turn, _| {
            nest.values[start] = Some(turn);
            formula.outermost(start + 1..end).for_each(|steps| nest.step(b, steps));
            let next: Vec<Expr> =
                carried.iter().map(|&(var, next)| b.bind("next", nest.value(next).splat(var.ty.lanes))).collect();
            carried.iter().zip(next).for_each(|(&(var, _), next)| b.assign(var, next));
        });
    }

    fn address(&self, access: &Access) -> Expr {
        // The parts may wrap, but their sum is within the tensor.
        let bytes = access.shares.iter().fold(Expr::int(Type::I32, access.offset), |sum, share| {
            let value = self.value(share.register);
            sum + share.clamp.map_or(value.clone(), |len| value.max(0).min(len - 1)) * Expr::int(Type::I32, share.bytes)
        });
        self.pointers[access.walk].at(bytes)
    }

    fn read(&self, access: &Access, element: Element) -> Expr {
        let moves = |axis: &Counter| matches!(axis, Counter::Axis(axis) if self.vector.0 >> axis & 1 == 1);
        let lanes = if self.kernel.accesses.walks[access.walk].strides.keys().any(moves) { self.vector.1 } else { 1 };
        let ty = operations::stored_type(element).with_lanes(lanes);
        let stored = self.address(access).load_aligned(ty, element.bytes().min(4));
        if element == Element::Bool { stored.differs_from(0) } else { stored }
    }

    fn write(&mut self, b: &mut Builder) {
        let (kernel, results) = (self.kernel, &self.kernel.formula.results);
        let (when, value) =
            if kernel.is_update { (self.value(results[0]), results[1]) } else { (true.into(), results[0]) };
        let element = kernel.formula.steps[value.0].element();
        let value = self.value(value).splat(self.vector.1);
        let stored = if element == Element::Bool { value.unsigned_to(Type::I8) } else { value };
        b.when(when, |b| b.store_aligned(self.address(&kernel.accesses.write), stored, element.bytes().min(4)));
    }
}

/// A coordinate that only moves a pointer needs no value.
fn liveness(kernel: &Evaluation) -> Vec<bool> {
    let (formula, accesses) = (&kernel.formula, &kernel.accesses);
    let shares = |access: &Access| access.shares.iter().map(|share| share.register).collect::<Vec<_>>();
    let mut pending = [shares(&accesses.write), formula.results.iter().take(2).copied().collect()].concat();
    let mut is_live = vec![false; formula.steps.len()];
    while let Some(register) = pending.pop() {
        if std::mem::replace(&mut is_live[register.0], true) {
            continue;
        }
        match &formula.steps[register.0] {
            Step::Compute(_, Term::Read(..)) => pending.extend(shares(&accesses.reads[&register])),
            Step::Compute(_, term) => pending.extend(term.arguments()),
            Step::Carry { initial, next, .. } => {
                let own_loop = formula.steps[..register.0].iter().rposition(|step| matches!(step, Step::Loop { .. }));
                pending.extend([*initial, *next].into_iter().chain(own_loop.map(Register)));
            }
            Step::Loop { .. } => {}
        }
    }
    is_live
}

/// A loop and its carries vary with all that is in it. Within one, a step still varies only with its own arguments.
fn variation(kernel: &Evaluation) -> Vec<Axes> {
    let formula = &kernel.formula;
    let mut varies: Vec<Axes> = vec![0; formula.steps.len()];
    let mut of_loops: Vec<Axes> = varies.clone();
    loop {
        let before = varies.clone();
        let mut own_loop = 0;
        for (at, step) in formula.steps.iter().enumerate() {
            varies[at] = match step {
                Step::Compute(_, Term::Index(axis)) => 1 << axis,
                Step::Compute(_, Term::Read(0, _)) if kernel.is_update => Axes::MAX,
                Step::Compute(_, term) => term.arguments().iter().fold(0, |all, register| all | varies[register.0]),
                Step::Carry { initial, next, .. } => of_loops[own_loop] | varies[initial.0] | varies[next.0],
                Step::Loop { len, .. } => {
                    own_loop = at;
                    of_loops[at] = varies[at + 1..=at + len].iter().fold(0, |all, axes| all | axes);
                    0
                }
            };
        }
        if varies == before {
            return varies.iter().zip(of_loops).map(|(own, of_loop)| own | of_loop).collect();
        }
    }
}
