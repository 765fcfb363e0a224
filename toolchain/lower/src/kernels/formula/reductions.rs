//! A nest's reductions. One whose order does not matter may run on vectors, whose lanes are combined at its end.

use std::ops::Range;

use tinsmith_graph::Element;
use tinsmith_graph::formula::{BinaryOp, Register, Step};
use tinsmith_loops::{Builder, Expr, Type, Var};

use super::access::Counter;
use super::axis_loops::Iterations;
use super::flow::associative_operations;
use super::nest::{Nest, Place, Vector};
use super::operations::Operations;

/// One copy of a loop-carried value.
#[derive(Clone, Copy)]
struct Carried {
    var: Var,
    register: Register,
    next: Register,
    place: Place,
}

impl Nest<'_> {
    /// Emits the loop that is the first of these steps.
    pub(super) fn reduce(&mut self, b: &mut Builder, steps: Range<usize>, count: usize) {
        let mut carried: Vec<Carried> = Vec::new();
        for [register, initial, next] in self.kernel.formula.carries(steps.start) {
            for place in self.places(register).into_iter().filter(|_| self.kernel.is_live[register.0]) {
                let var = b.variable("carried", self.value(initial, place).splat(self.own_lanes(register)));
                carried.push(Carried { var, register, next, place });
            }
        }
        let is_free = self.vector.lanes == 1 && self.kernel.loops.is_none();
        let lanes = if is_free { self.costs().reduction_lanes(steps.start) } else { 1 };
        let vectorised = if lanes > 1 { count / lanes * lanes } else { 0 };
        if vectorised > 0 {
            self.reduce_on_vectors(b, steps.clone(), vectorised, lanes, &carried);
        }
        self.iterate(b, steps, vectorised..count, 1, &carried);
    }

    fn reduce_on_vectors(
        &mut self,
        b: &mut Builder,
        steps: Range<usize>,
        count: usize,
        lanes: usize,
        totals: &[Carried],
    ) {
        let operations = associative_operations(self.kernel, steps.start).expect("only those get lanes");
        let partial = |total: &Carried| {
            // Only a sum would count its initial value once for each lane.
            let is_sum = operations[&total.register] == BinaryOp::Add;
            let start = if is_sum { Expr::int(total.var.ty, 0) } else { total.var.get() };
            Carried { var: b.variable("partial", start.splat(lanes)), ..*total }
        };
        let partials: Vec<Carried> = totals.iter().map(partial).collect();
        let vector = Vector { counter: Counter::Loop(steps.start), axes: 0, lanes, filled: lanes };
        let outer = std::mem::replace(&mut self.vector, vector);
        self.iterate(b, steps.clone(), 0..count, lanes, &partials);
        self.vector = outer;
        let (mut results, mut is_ambiguous) = (Vec::new(), Expr::from(false));
        for (total, partial) in totals.iter().zip(partials) {
            let (op, element) = (operations[&total.register], self.kernel.formula.steps[total.register.0].element());
            let combined = self.combine_lanes(b, op, element, &partial.var.get());
            let result = b.bind("total", if op == BinaryOp::Add { total.var + combined } else { combined });
            if element == Element::F32 {
                is_ambiguous = is_ambiguous | has_other_zero(&partial.var.get(), &result);
            }
            results.push(result);
        }
        // Of +0 and -0 the earlier wins, and only a pass in order can tell which that was.
        b.if_else(
            is_ambiguous,
            |b| self.iterate(b, steps, 0..count, 1, totals),
            |b| totals.iter().zip(results).for_each(|(total, result)| b.assign(total.var, result)),
        );
    }

    fn combine_lanes(&self, b: &mut Builder, op: BinaryOp, element: Element, vector: &Expr) -> Expr {
        let ty = vector.ty();
        if element.is_integer() {
            let sign = if element.is_signed() { "s" } else { "u" };
            let prefix = if matches!(op, BinaryOp::Min | BinaryOp::Max) { sign } else { "" };
            let name = format!("llvm.vector.reduce.{prefix}{}.{}", op.name(), ty.llvm_suffix());
            return Expr::intrinsic(name, ty.with_lanes(1), [vector.clone()]);
        }
        let lanes = (0..ty.lanes).map(|lane| vector.pick([lane]));
        lanes.reduce(|all, lane| b.bind("combined", Operations::associative(op, &all, &lane))).expect("it has lanes")
    }

    /// Emits these iterations of the loop, `lanes` at a time.
    fn iterate(
        &mut self,
        b: &mut Builder,
        steps: Range<usize>,
        range: Range<usize>,
        lanes: usize,
        carried: &[Carried],
    ) {
        let (formula, counter, body) = (&self.kernel.formula, Register(steps.start), steps.start + 1..steps.end);
        self.values.extend(carried.iter().map(|each| ((each.register, each.place), each.var.get())));
        let count = range.len() / lanes;
        let repeats = match self.kernel.loops {
            _ if formula.steps[body.clone()].iter().any(|step| matches!(step, Step::Loop { .. })) => 1,
            Some(_) => self.kernel.reduction_unroll,
            None => self.costs().repeats(body.clone(), count, self.tile.len()),
        };
        let left_over = match self.kernel.loops {
            Some(_) => Iterations::repeated(count % repeats, lanes),
            None => Iterations::looped(count % repeats, lanes),
        };
        let runs = [Iterations { repeats, ..Iterations::looped(count / repeats, lanes) }, left_over];
        self.walk(b, Counter::Loop(counter.0), range.start.into(), range.start, &runs, &mut |nest, b, first, _| {
            let counts = first.splat(lanes) + Expr::vector((0..lanes).map(Expr::from).collect());
            nest.values.extend(nest.places(counter).into_iter().map(|place| ((counter, place), counts.clone())));
            formula.outermost(body.clone()).for_each(|steps| nest.step(b, steps));
            let next = |each: &Carried| b.bind("next", nest.value(each.next, each.place).splat(each.var.ty.lanes));
            let next: Vec<Expr> = carried.iter().map(next).collect();
            carried.iter().zip(next).for_each(|(each, next)| b.assign(each.var, next));
        });
    }
}

/// Whether a lane equals this float, but has other bits.
fn has_other_zero(vector: &Expr, float: &Expr) -> Expr {
    let words = Type::I32.with_lanes(vector.ty().lanes);
    let differences = vector.equals(float).select(vector.bits_as(words) ^ float.bits_as(Type::I32), 0);
    Expr::intrinsic(format!("llvm.vector.reduce.or.{}", words.llvm_suffix()), Type::I32, [differences]).differs_from(0)
}
