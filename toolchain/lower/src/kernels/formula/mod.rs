//! Formulas and updates, as a nest of loops over their indices.

mod access;
mod axis_loops;
mod costs;
mod flow;
mod idioms;
mod memory;
mod nest;
mod operations;
mod quantized;
mod reductions;

use std::ops::Range;

use tinsmith_graph::formula::{
    Affine, Analysis, Formula, Loop, LoopKind, Register, Scalar, Scheduled, Source, Step, Term, Update,
};
use tinsmith_graph::{Axis, Element, TensorType, ValueId};
use tinsmith_loops::{Builder, Expr};

use self::access::Accesses;
use self::flow::Axes;
use self::idioms::Idiom;
use self::nest::Nest;
use super::{Frame, Kernel, Variant, bytes, row_axis};
use crate::footprint::{Footprint, Reads, Writes};
use crate::isa::Machine;

/// Roughly, the cycles of one step.
const STEP_CYCLES: f64 = 1.5;

pub struct Evaluation {
    kind: &'static str,
    formula: Formula,
    /// The shape that the indices range over.
    domain: Vec<usize>,
    /// Whether this is an update, which changes operand 0 and computes the coordinates that it writes to.
    is_update: bool,
    /// The loops of the formula's schedule, if it has one.
    loops: Option<Vec<Loop>>,
    reduction_unroll: usize,
    analysis: Analysis,
    accesses: Accesses,
    /// The kernel's own last operand, if this is not empty. The formula keeps its coordinates in range.
    table: Vec<i32>,
    /// For each step: the idiom that it ends, whether its value is needed, and the axes that it varies along.
    idioms: Vec<Option<Idiom>>,
    is_live: Vec<bool>,
    varies: Vec<Axes>,
    row_axis: Option<usize>,
    footprint: Footprint,
}

impl Evaluation {
    pub fn formula(kind: &'static str, formula: Formula, operands: &[&TensorType], result: &TensorType) -> Self {
        Self::with_table(kind, formula, operands, result, Vec::new(), row_axis(&result.shape))
    }

    fn with_table(
        kind: &'static str,
        formula: Formula,
        operands: &[&TensorType],
        result: &TensorType,
        table: Vec<i32>,
        row_axis: Option<usize>,
    ) -> Self {
        let analysis = Analysis::new(&formula, &result.shape);
        let table_type = (!table.is_empty()).then(|| TensorType::plain(Element::I32, [table.len()]));
        let accesses = Accesses::new(&formula, &analysis, operands, table_type.as_ref(), Some(result));
        let rows = row_axis.map_or(1, |axis| result.shape[axis]);
        let reads = |(operand, ty): (usize, &&TensorType)| {
            if accesses.is_in_lockstep(operand, ty, result) {
                return Reads::lockstep(rows, ty.bytes() / rows);
            }
            let window = row_axis.and_then(|axis| window(&formula, &analysis, operand, ty, axis, rows));
            window.unwrap_or(Reads::whole(ty.bytes()))
        };
        let inputs = operands.iter().enumerate().map(reads).collect();
        let footprint = Footprint { images: 1, rows, inputs, output: Writes::rows(result.bytes() / rows) };
        let kernel = Self::new(formula, result.shape.clone(), false, analysis, accesses, footprint);
        Self { kind, table, row_axis, ..kernel }
    }

    /// Builds the kernel for a scheduled formula. Its loops may visit the elements in any order, so it reads whole
    /// operands. Each iteration of its parallel loop counts as a row.
    pub fn scheduled(scheduled: Scheduled, operands: &[&TensorType], result: &TensorType) -> Self {
        let Scheduled { formula, loops, reduction_unroll } = scheduled;
        let parallel = loops.first().filter(|first| first.kind == LoopKind::Parallel);
        let rows = parallel.map_or(1, |first| result.shape[first.axis] / first.step);
        let row_axis = parallel.map(|first| first.axis);
        let whole = Footprint::whole(operands.iter().map(|ty| ty.bytes()), result.bytes() / rows);
        let unscheduled = Self::formula("scheduled", formula, operands, result);
        Self { loops: Some(loops), reduction_unroll, row_axis, footprint: Footprint { rows, ..whole }, ..unscheduled }
    }

    pub fn transpose(order: &[usize], input: &TensorType, result: &TensorType) -> Self {
        let indices = Scalar::indices(&result.shape);
        let mut at = indices.clone();
        order.iter().zip(indices).for_each(|(&axis, index)| at[axis] = index);
        let (formula, _) = Formula::new(&[Source::new(ValueId(0), input.clone()).read(&at)], None);
        Self::formula("transpose", formula, &[input], result)
    }

    pub fn update(Update { domain, formula }: Update, operands: &[&TensorType]) -> Self {
        let analysis = Analysis::new(&formula, &domain);
        let accesses = Accesses::new(&formula, &analysis, operands, None, None);
        let others = operands[1..].iter().map(|ty| Reads::whole(ty.bytes()));
        let inputs = [Reads::lockstep(1, operands[0].bytes())].into_iter().chain(others).collect();
        let footprint = Footprint { images: 1, rows: 1, inputs, output: Writes::rows(operands[0].bytes()) };
        Self::new(formula, domain, true, analysis, accesses, footprint)
    }

    fn new(
        formula: Formula,
        domain: Vec<usize>,
        is_update: bool,
        analysis: Analysis,
        accesses: Accesses,
        footprint: Footprint,
    ) -> Self {
        let idioms = idioms::find(&formula, &analysis);
        Self {
            kind: if is_update { "update" } else { "formula" },
            is_live: flow::liveness(&formula, &accesses, &idioms),
            varies: flow::variation(&formula, is_update),
            formula,
            domain,
            is_update,
            loops: None,
            reduction_unroll: 1,
            analysis,
            accesses,
            table: Vec::new(),
            idioms,
            row_axis: None,
            footprint,
        }
    }

    /// The register whose value is stored.
    fn result(&self) -> Register {
        self.formula.results[usize::from(self.is_update)]
    }
}

/// The window of an operand's rows that each result row reads, if the window advances by a constant stride.
fn window(
    formula: &Formula,
    analysis: &Analysis,
    operand: usize,
    ty: &TensorType,
    axis: usize,
    rows: usize,
) -> Option<Reads> {
    let own_axis = ty.shape.iter().position(|&len| len > 1)?;
    let is_row =
        |register: &Register| matches!(formula.steps[register.0], Step::Compute(_, Term::Index(at)) if at == axis);
    let mut reach: Option<[i64; 3]> = None;
    for (_, _, coordinates) in formula.reads().filter(|read| read.1 == operand) {
        let Affine { constant, factors } = analysis.form(coordinates[own_axis]).clone();
        let stride = factors.iter().filter(|(register, _)| is_row(register)).map(|(_, factor)| factor).sum();
        let rest =
            Affine { constant, factors: factors.into_iter().filter(|(register, _)| !is_row(register)).collect() };
        let (low, high) = analysis.form_bounds(&rest).into_inner();
        let [known_stride, lowest, highest] = reach.unwrap_or([stride, low, high]);
        reach = Some([Some(stride).filter(|&stride| stride == known_stride)?, low.min(lowest), high.max(highest)]);
    }
    let ([stride, low, high], len) = (reach?, ty.shape[own_axis]);
    let (low, last_start) = (low.min(0), (rows as i64 - 1) * stride);
    // A clamped read stays within its window only if the window overlaps the tensor.
    let is_steady = stride > 0 && high >= 0 && last_start + low < len as i64 && high - low < len as i64;
    is_steady.then(|| {
        let (size, pad_before) = ((high - low + 1) as usize, -low as usize);
        let window = Axis { size, stride: stride as usize, pad_before, ..Axis::POINT };
        Reads::window(len, ty.bytes() / len, window)
    })
}

impl Kernel for Evaluation {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        // A step is hoisted out of the loops over the axes that it does not vary along.
        let (mut steps, repeats) = (0.0, self.formula.repeats());
        for Range { start, end } in self.formula.outermost(0..self.formula.steps.len()) {
            let depth = (Axes::BITS - self.varies[start].leading_zeros()) as usize;
            let evaluations = self.domain.iter().take(depth).product::<usize>() as f64;
            steps += evaluations * repeats[start..end].iter().map(|&times| times as f64).sum::<f64>();
        }
        vec![Variant::new(step_rows, STEP_CYCLES * steps / (machine.profile.lanes as f64).sqrt())]
    }

    fn cycles(&self, machine: &Machine) -> f64 {
        costs::Costs { kernel: self, machine }.whole()
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        // Computes the address that each tensor would start at if all its rows were in memory.
        let start = |pointer: Expr, stride: usize, before: usize, row_bytes: usize| {
            pointer.at((Expr::from(before) - &frame.first_row * stride) * row_bytes)
        };
        let reads = frame.inputs.iter().zip(&self.footprint.inputs);
        let mut bases: Vec<Expr> = reads
            .map(|(input, reads)| start(input.get(), reads.window.stride, reads.window.pad_before, reads.row_bytes))
            .collect();
        let output = start(frame.output.get(), 1, 0, self.footprint.output.row_pitch());
        if self.is_update {
            let (original, len) = (std::mem::replace(&mut bases[0], output.clone()), self.footprint.output.row_pitch());
            b.when(original.differs_from(&output), |b| bytes::copy(frame.machine, b, output.clone(), original, len, 4));
        }
        if !self.table.is_empty() {
            bases.push(frame.library.words(self.kind, self.table.iter().copied()).into());
        }
        bases.push(output);
        Nest::new(self, frame).emit(b, &bases);
    }
}
