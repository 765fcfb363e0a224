//! Emits a formula's loop nest. Each step is hoisted out of every loop that it does not depend on. Without a schedule,
//! a cost model decides whether the innermost loop is vectorised and unrolled.
//!
//! The innermost unrolled and vector loops form a *tile*, as in unroll-and-jam: each step is emitted once for each copy
//! of the body. The copies share a reduction's loop, and any value that is the same in all of them.

use std::collections::{BTreeSet, HashMap};
use std::ops;

use tinsmith_graph::formula::{LoopKind, Register, Step, Term, UnaryOp};
use tinsmith_graph::limits::MAX_RANK;
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::Evaluation;
use super::access::Counter;
use super::axis_loops::{AxisLoop, AxisRange, Iterations, axis_loops};
use super::costs::{Costs, MIN_LANES, fills_partly};
use super::flow::Axes;
use super::operations::{Operations, value_type};
use crate::isa::Machine;
use crate::kernels::Frame;

/// The offset of one of a tile's copies from the first, along each axis.
pub type Place = [usize; MAX_RANK];

/// The loop whose iterations lie in the lanes of vectors.
#[derive(Clone, Copy)]
pub struct Vector {
    pub counter: Counter,
    /// Its axes, if it is not a reduction.
    pub axes: Axes,
    pub lanes: usize,
    /// The lanes that hold iterations. The others repeat the last of those.
    pub filled: usize,
}

impl Vector {
    const SCALAR: Self = Self { counter: Counter::Axis(0), axes: 0, lanes: 1, filled: 1 };
}

pub struct Nest<'a> {
    pub kernel: &'a Evaluation,
    pub machine: &'a Machine,
    axis_loops: Vec<AxisLoop>,
    /// Each register's value in each copy. This and the fields below describe the point where code is being emitted.
    pub values: HashMap<(Register, Place), Expr>,
    ranges: Vec<AxisRange>,
    pub pointers: Vec<Expr>,
    pub tile: Vec<Place>,
    pub vector: Vector,
}

impl<'a> Nest<'a> {
    pub fn new(kernel: &'a Evaluation, frame: &Frame<'a>) -> Self {
        let (axis_loops, ranges) = axis_loops(kernel, frame);
        Self {
            kernel,
            machine: frame.machine,
            axis_loops,
            values: HashMap::new(),
            ranges,
            pointers: Vec::new(),
            tile: vec![Place::default()],
            vector: Vector::SCALAR,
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
                self.axis_loops.iter().rposition(|axis_loop| axis_loop.axes & kernel.varies[steps.start] != 0);
            if innermost.map_or(0, |axis_loop| axis_loop + 1) == depth {
                self.step(b, steps);
            }
        }
        let Some(axis_loop @ &AxisLoop { axes, axis, .. }) = self.axis_loops.get(depth) else { return self.write(b) };
        let (range, is_innermost) = (self.ranges[axis].clone(), depth + 1 == self.axis_loops.len());
        if is_innermost
            && kernel.loops.is_none()
            && let Some((source, count)) = self.copied(axis_loop).zip(range.count.as_int())
        {
            return self.copy(b, source, count as usize);
        }
        let (runs, tile) = (self.runs(depth), self.tile.clone());
        self.walk(b, Counter::Axis(axis), range.first.clone(), 0, &runs, &mut |nest, b, first, run| {
            let moved = |mut place: Place, copy: usize| {
                place[axis] += copy * run.extent;
                place
            };
            nest.tile = tile.iter().flat_map(|&place| (0..run.copies).map(move |copy| moved(place, copy))).collect();
            nest.ranges[axis] = AxisRange { first, count: run.extent.into() };
            if is_innermost {
                let lanes = if run.extent == 1 { 1 } else { run.extent.max(MIN_LANES) };
                nest.vector = Vector { counter: Counter::Axis(axis), axes, lanes, filled: run.extent };
            }
            nest.level(b, depth + 1);
        });
        (self.ranges[axis], self.tile, self.vector) = (range, tile, Vector::SCALAR);
    }

    /// Splits a loop into its full iterations and a remainder. In the innermost loop, an extent is a number of lanes.
    fn runs(&self, depth: usize) -> Vec<Iterations> {
        let axis_loop @ &AxisLoop { axis, step, kind, .. } = &self.axis_loops[depth];
        let count = &self.ranges[axis].count;
        let Some(count) = count.as_int().filter(|_| kind != LoopKind::Parallel).map(|count| count as usize) else {
            return vec![Iterations::looped(count, step)];
        };
        let is_innermost = depth + 1 == self.axis_loops.len();
        if self.kernel.loops.is_none() && is_innermost && self.writes_in_order(axis_loop) {
            return self.chosen_runs(axis_loop, count);
        }
        let is_copied = |axis_loop: &AxisLoop| matches!(axis_loop.kind, LoopKind::Unrolled | LoopKind::Vector);
        let run = match self.axis_loops[depth..].iter().all(is_copied) {
            true => Iterations::side_by_side,
            false if is_copied(axis_loop) => Iterations::repeated,
            false => Iterations::looped,
        };
        let is_vector = is_innermost && kind == LoopKind::Vector && self.costs().has_vector_forms(axis_loop.axes);
        match self.machine.profile.lanes.min(1 << count.ilog2()) {
            lanes @ MIN_LANES.. if is_vector => vec![run(count / lanes, lanes), run(count % lanes, 1)],
            _ => vec![run(count / step, step), run(usize::from(count % step > 0), count % step)],
        }
    }

    /// The runs of the innermost loop, where no schedule gives them.
    fn chosen_runs(&self, axis_loop: &AxisLoop, count: usize) -> Vec<Iterations> {
        let lanes = self.costs().axis_lanes(axis_loop.axis, axis_loop.axes, count);
        let (whole, rest) = (count / lanes, count % lanes);
        let copies = self.costs().copies(axis_loop.axes, whole, lanes);
        let last = match rest % MIN_LANES {
            last if fills_partly(self.machine, last) => Iterations::looped(1, last),
            last => Iterations::looped(last, 1),
        };
        vec![
            Iterations { copies, ..Iterations::looped(whole / copies, lanes) },
            Iterations::looped(whole % copies, lanes),
            Iterations::looped(rest / MIN_LANES, MIN_LANES),
            last,
        ]
    }

    pub fn costs(&self) -> Costs<'a> {
        Costs { kernel: self.kernel, machine: self.machine }
    }

    /// Emits a loop for each of `runs`, and advances the pointers that have a stride for `counter`. The pointers are
    /// `skipped` iterations short of `first`.
    pub fn walk(
        &mut self,
        b: &mut Builder,
        counter: Counter,
        first: Expr,
        skipped: usize,
        runs: &[Iterations],
        body: &mut dyn FnMut(&mut Self, &mut Builder, Expr, &Iterations),
    ) {
        let (outer, position) = (self.pointers.clone(), b.variable("index", first));
        let mut moving: Vec<(Var, isize)> = vec![(position, 1)];
        for (walk, pointer) in self.kernel.accesses.walks.iter().zip(&mut self.pointers) {
            if let Some(&stride) = walk.strides.get(&counter) {
                let cursor = b.variable("cursor", pointer.at(Expr::int(Type::I32, stride * skipped as i64)));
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
        std::array::from_fn(|axis| if self.kernel.varies[register.0] >> axis & 1 == 1 { place[axis] } else { 0 })
    }

    /// The copies that a register must be computed for.
    pub fn places(&self, register: Register) -> BTreeSet<Place> {
        self.tile.iter().map(|&place| self.shared(register, place)).collect()
    }

    pub fn value(&self, register: Register, place: Place) -> Expr {
        let (held, element) = (self.held(register, place), self.kernel.formula.steps[register.0].element());
        if held.ty().is_float() { held } else { held.to(value_type(element)) }
    }

    /// A register's value, which is wider than its element if it was gathered.
    fn held(&self, register: Register, place: Place) -> Expr {
        self.values[&(register, self.shared(register, place))].clone()
    }

    pub fn own_lanes(&self, register: Register) -> usize {
        if self.kernel.varies[register.0] & self.vector.axes == 0 { 1 } else { self.vector.lanes }
    }

    pub fn step(&mut self, b: &mut Builder, steps: ops::Range<usize>) {
        let register = Register(steps.start);
        match &self.kernel.formula.steps[register.0] {
            _ if !self.kernel.is_live[register.0] => {}
            Step::Loop { count, .. } => self.reduce(b, steps, *count),
            Step::Carry { .. } => {}
            Step::Compute(..) => {
                for place in self.places(register) {
                    let value = self.compute(b, register, place);
                    self.values.insert((register, place), b.bind("value", value));
                }
            }
        }
    }

    fn compute(&self, b: &mut Builder, register: Register, place: Place) -> Expr {
        let Step::Compute(element, term) = &self.kernel.formula.steps[register.0] else { unreachable!("it is a term") };
        let is_widened = |from| self.held(from, place).ty() != self.value(from, place).ty();
        match *term {
            Term::Index(axis) => {
                let lanes = self.own_lanes(register);
                let offsets = (0..lanes).map(|lane| Expr::from(place[axis] + lane.min(self.vector.filled - 1)));
                self.ranges[axis].first.splat(lanes) + Expr::vector(offsets.collect())
            }
            Term::Read(..) => self.read(&self.kernel.accesses.reads[&register], place, *element),
            Term::Unary(UnaryOp::Convert, from)
                if value_type(*element) == Type::I32
                    && self.kernel.idioms[register.0].is_none()
                    && is_widened(from) =>
            {
                self.held(from, place)
            }
            _ => {
                Operations { machine: self.machine, kernel: self.kernel, b }.step(register, |at| self.value(at, place))
            }
        }
    }
}
