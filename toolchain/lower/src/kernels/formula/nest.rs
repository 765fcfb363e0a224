//! Emits a formula's loop nest. Each step is hoisted out of every loop that it does not depend on. Without a schedule,
//! the innermost loop is vectorised if each access is contiguous or invariant in it.
//!
//! The innermost unrolled and vector loops form a *tile*, as in unroll-and-jam: each step is emitted once for each copy
//! of the body. The copies share a reduction's loop, and any value that is the same in all of them.

use std::collections::{BTreeSet, HashMap};
use std::ops;

use tinsmith_graph::Element;
use tinsmith_graph::formula::{LoopKind, Register, Step, Term};
use tinsmith_graph::limits::MAX_RANK;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Evaluation;
use super::access::{Access, Counter};
use super::axis_loops::{AxisLoop, AxisRange, Iterations, axis_loops};
use super::flow::{Axes, liveness, variation};
use super::operations::{self, Operations};
use crate::elements::stored_type;
use crate::isa::Machine;
use crate::kernels::Frame;

/// The offset of one of a tile's copies from the first, along each axis.
type Place = [usize; MAX_RANK];

/// Every vector unit has at least this many 32-bit lanes.
const MIN_LANES: usize = 4;

pub struct Nest<'a> {
    kernel: &'a Evaluation,
    machine: &'a Machine,
    /// Whether each register's value is needed. `varies` has the axes that each varies along.
    is_live: Vec<bool>,
    varies: Vec<Axes>,
    axis_loops: Vec<AxisLoop>,
    /// Each register's value in each copy. This and the fields below describe the point where code is being emitted.
    values: HashMap<(Register, Place), Expr>,
    ranges: Vec<AxisRange>,
    pointers: Vec<Expr>,
    tile: Vec<Place>,
    /// The axes of the vectorised loop, and its number of lanes.
    vector: (Axes, usize),
}

impl<'a> Nest<'a> {
    pub fn new(kernel: &'a Evaluation, frame: &Frame<'a>) -> Self {
        let is_live = liveness(kernel);
        let (axis_loops, ranges) = axis_loops(kernel, frame, &is_live);
        Self {
            kernel,
            machine: frame.machine,
            is_live,
            varies: variation(kernel),
            axis_loops,
            values: HashMap::new(),
            ranges,
            pointers: Vec::new(),
            tile: vec![Place::default()],
            vector: (0, 1),
        }
    }

    /// `bases` has the start of each operand, then that of the result.
    pub fn emit(mut self, b: &mut Builder, bases: &[Expr]) {
        for walk in &self.kernel.accesses.walks {
            let skipped = |(axis, range): (usize, &AxisRange)| &range.first * walk.stride(Counter::Axis(axis)) as isize;
            let skipped = self.ranges.iter().enumerate().map(skipped);
            self.pointers.push(skipped.fold(bases[walk.tensor].clone(), |pointer, bytes| pointer.at(bytes)));
        }
        self.level(b, 0);
    }

    /// Emits what lies within the first `depth` loops.
    fn level(&mut self, b: &mut Builder, depth: usize) {
        let kernel = self.kernel;
        for steps in kernel.formula.outermost(0..kernel.formula.steps.len()) {
            let innermost =
                self.axis_loops.iter().rposition(|axis_loop| axis_loop.axes & self.varies[steps.start] != 0);
            if innermost.map_or(0, |axis_loop| axis_loop + 1) == depth {
                self.step(b, steps);
            }
        }
        let Some(&AxisLoop { axes, axis, .. }) = self.axis_loops.get(depth) else { return self.write(b) };
        let (runs, range, tile) = (self.runs(depth), self.ranges[axis].clone(), self.tile.clone());
        self.walk(b, Counter::Axis(axis), range.first.clone(), &runs, &mut |nest, b, first, run| {
            let moved = |mut place: Place, copy: usize| {
                place[axis] += copy * run.extent;
                place
            };
            nest.tile = tile.iter().flat_map(|&place| (0..run.copies).map(move |copy| moved(place, copy))).collect();
            nest.ranges[axis] = AxisRange { first, count: run.extent.into() };
            if depth + 1 == nest.axis_loops.len() {
                nest.vector = (axes, run.extent);
            }
            nest.level(b, depth + 1);
        });
        (self.ranges[axis], self.tile, self.vector) = (range, tile, (0, 1));
    }

    /// Splits a loop into its full iterations and a remainder. In the innermost loop, an extent is a number of lanes.
    fn runs(&self, depth: usize) -> Vec<Iterations> {
        let axis_loop @ &AxisLoop { axis, step, kind, .. } = &self.axis_loops[depth];
        let count = &self.ranges[axis].count;
        let Some(count) = count.as_int().filter(|_| kind != LoopKind::Parallel).map(|count| count as usize) else {
            return vec![Iterations::looped(count, step)];
        };
        let is_copied = |axis_loop: &AxisLoop| matches!(axis_loop.kind, LoopKind::Unrolled | LoopKind::Vector);
        let run = match self.axis_loops[depth..].iter().all(is_copied) {
            true => Iterations::side_by_side,
            false if is_copied(axis_loop) => Iterations::repeated,
            false => Iterations::looped,
        };
        match self.lanes(depth, count) {
            1 => vec![run(count / step, step), run(usize::from(count % step > 0), count % step)],
            lanes => vec![run(count / lanes, lanes), run(count % lanes, 1)],
        }
    }

    fn lanes(&self, depth: usize, count: usize) -> usize {
        let (kernel, axis_loop, most) = (self.kernel, &self.axis_loops[depth], self.machine.profile.lanes);
        let is_scalar =
            |(step, varies): (&Step, &Axes)| varies & axis_loop.axes != 0 && operations::is_scalar(self.machine, step);
        let pays = || {
            let is_plain = |access| self.is_contiguous(access, axis_loop) || !self.moves(access, axis_loop.axes);
            count >= most && !kernel.is_update && !self.machine.saves_flash() && kernel.accesses.all().all(is_plain)
        };
        match axis_loop.kind {
            _ if depth + 1 < self.axis_loops.len() || kernel.formula.steps.iter().zip(&self.varies).any(is_scalar) => 1,
            LoopKind::Vector if count >= MIN_LANES => most.min(1 << count.ilog2()),
            _ if kernel.loops.is_none() && pays() => most,
            _ => 1,
        }
    }

    /// Whether an address varies along any of these axes.
    fn moves(&self, access: &Access, axes: Axes) -> bool {
        let is_among = |counter: &Counter| matches!(counter, Counter::Axis(axis) if axes >> axis & 1 == 1);
        self.kernel.accesses.walks[access.walk].strides.keys().any(is_among) || self.jumps(access, axes)
    }

    fn jumps(&self, access: &Access, axes: Axes) -> bool {
        access.shares.iter().any(|share| self.varies[share.register.0] & axes != 0)
    }

    fn is_contiguous(&self, access: &Access, axis_loop: &AxisLoop) -> bool {
        self.kernel.accesses.walks[access.walk].stride(Counter::Axis(axis_loop.axis)) == access.element_bytes as i64
            && !self.jumps(access, axis_loop.axes)
    }

    /// Emits a loop for each of `runs`, and advances the pointers that have a stride for `counter`.
    fn walk(
        &mut self,
        b: &mut Builder,
        counter: Counter,
        first: Expr,
        runs: &[Iterations],
        body: &mut dyn FnMut(&mut Self, &mut Builder, Expr, &Iterations),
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
        for run in runs {
            let positions = (run.copies * run.extent).cast_signed();
            b.repeat(&run.count, |b| {
                for _ in 0..run.repeats {
                    body(self, b, position.get(), run);
                    moving.iter().for_each(|&(var, stride)| b.advance(var, stride * positions));
                }
            });
        }
        self.pointers = outer;
    }

    /// The first copy of the tile in which a register has the same value as in `place`.
    fn shared(&self, register: Register, place: Place) -> Place {
        std::array::from_fn(|axis| if self.varies[register.0] >> axis & 1 == 1 { place[axis] } else { 0 })
    }

    /// The copies that a register must be computed for.
    fn places(&self, register: Register) -> BTreeSet<Place> {
        self.tile.iter().map(|&place| self.shared(register, place)).collect()
    }

    fn value(&self, register: Register, place: Place) -> Expr {
        self.values[&(register, self.shared(register, place))].clone()
    }

    fn own_lanes(&self, register: Register) -> usize {
        if self.varies[register.0] & self.vector.0 == 0 { 1 } else { self.vector.1 }
    }

    fn step(&mut self, b: &mut Builder, steps: ops::Range<usize>) {
        let register = Register(steps.start);
        match &self.kernel.formula.steps[register.0] {
            _ if !self.is_live[register.0] => {}
            Step::Loop { count, .. } => self.repeat(b, steps, *count),
            Step::Carry { .. } => {}
            Step::Compute(element, term) => {
                for place in self.places(register) {
                    let value = b.bind("value", self.compute(register, place, *element, term));
                    self.values.insert((register, place), value);
                }
            }
        }
    }

    fn compute(&self, register: Register, place: Place, element: Element, term: &Term<Register>) -> Expr {
        match *term {
            Term::Index(axis) => {
                let lanes = self.own_lanes(register);
                let offsets = (0..lanes).map(|lane| Expr::from(place[axis] + lane));
                self.ranges[axis].first.splat(lanes) + Expr::vector(offsets.collect())
            }
            Term::Read(..) => self.read(&self.kernel.accesses.reads[&register], place, element),
            _ => {
                let lanes = term.arguments().iter().map(|&register| self.value(register, place).ty().lanes).max();
                let arguments = term.map(|&register| self.value(register, place).splat(lanes.unwrap_or(1)));
                Operations { machine: self.machine, kernel: self.kernel }.term(element, term, arguments)
            }
        }
    }

    fn repeat(&mut self, b: &mut Builder, ops::Range { start, end }: ops::Range<usize>, count: usize) {
        let formula = &self.kernel.formula;
        let carries: Vec<_> = formula.carries(start).filter(|carry| self.is_live[carry[0].0]).collect();
        let mut carried: Vec<(Var, Register, Place)> = Vec::new();
        for [register, initial, next] in carries {
            for place in self.places(register) {
                let var = b.variable("carried", self.value(initial, place).splat(self.own_lanes(register)));
                self.values.insert((register, place), var.get());
                carried.push((var, next, place));
            }
        }
        let is_innermost = !formula.steps[start + 1..end].iter().any(|step| matches!(step, Step::Loop { .. }));
        let repeats = if is_innermost { self.kernel.reduction_unroll } else { 1 };
        let runs = [
            Iterations { repeats, ..Iterations::looped(count / repeats, 1) },
            Iterations::repeated(count % repeats, 1),
        ];
        self.walk(b, Counter::Loop(start), 0.into(), &runs, &mut |nest, b, counter, _| {
            let counters =
                nest.places(Register(start)).into_iter().map(|place| ((Register(start), place), counter.clone()));
            nest.values.extend(counters);
            formula.outermost(start + 1..end).for_each(|steps| nest.step(b, steps));
            let next = |&(var, next, place): &(Var, _, _)| b.bind("next", nest.value(next, place).splat(var.ty.lanes));
            let next: Vec<Expr> = carried.iter().map(next).collect();
            carried.iter().zip(next).for_each(|(&(var, ..), next)| b.assign(var, next));
        });
    }

    /// Returns one address if the lanes access the same element or contiguous ones, and otherwise an address for each
    /// lane.
    fn addresses(&self, access: &Access, place: Place) -> Vec<Expr> {
        let (walk, (axes, lanes)) = (&self.kernel.accesses.walks[access.walk], self.vector);
        let stride = |axis: usize| walk.stride(Counter::Axis(axis));
        let offset = access.offset + (0..MAX_RANK).map(|axis| place[axis] as i64 * stride(axis)).sum::<i64>();
        let scattered = self
            .axis_loops
            .last()
            .filter(|axis_loop| self.moves(access, axes) && !self.is_contiguous(access, axis_loop));
        let (count, lane_bytes) = scattered.map_or((1, 0), |axis_loop| (lanes, stride(axis_loop.axis)));
        let address = |lane: usize| {
            // The parts may wrap, but their sum is within the tensor.
            let bytes =
                access.shares.iter().fold(Expr::int(Type::I32, offset + lane as i64 * lane_bytes), |sum, share| {
                    let value = self.value(share.register, place);
                    let value = share.clamp.map_or(value.clone(), |len| value.max(0).min(len - 1));
                    sum + value.pick([lane % value.ty().lanes]) * Expr::int(Type::I32, share.bytes)
                });
            self.pointers[access.walk].at(bytes)
        };
        (0..count).map(address).collect()
    }

    fn read(&self, access: &Access, place: Place, element: Element) -> Expr {
        let addresses = self.addresses(access, place);
        let lanes = if self.moves(access, self.vector.0) { self.vector.1 / addresses.len() } else { 1 };
        let ty = stored_type(element).with_lanes(lanes);
        let stored = Expr::vector(addresses.iter().map(|at| at.load_aligned(ty, element.bytes().min(4))).collect());
        if element == Element::Bool { stored.differs_from(0) } else { stored }
    }

    fn write(&self, b: &mut Builder) {
        let (kernel, results) = (self.kernel, &self.kernel.formula.results);
        let result = results[usize::from(kernel.is_update)];
        let element = kernel.formula.steps[result.0].element();
        for &place in &self.tile {
            let when = if kernel.is_update { self.value(results[0], place) } else { true.into() };
            let value = self.value(result, place).splat(self.vector.1);
            let stored = if element == Element::Bool { value.unsigned_to(Type::I8) } else { value };
            let addresses = self.addresses(&kernel.accesses.write, place);
            let lanes = self.vector.1 / addresses.len();
            b.when(when, |b| {
                for (part, address) in addresses.into_iter().enumerate() {
                    b.store_aligned(address, stored.pick(part * lanes..(part + 1) * lanes), element.bytes().min(4));
                }
            });
        }
    }
}
