//! A formula or an update that only copies one contiguous row, at a position that a scalar gives. A loop reads a step
//! of its sequence in this way, and records a step of its results.

use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Register, Step, Term, Update};
use tinsmith_graph::{Element, TensorType};
use tinsmith_loops::{Builder, Expr, Type};

use super::{Frame, Kernel, Variant, bytes, strides};
use crate::footprint::{Footprint, Reads};
use crate::isa::Machine;

/// A deeper expression for a position is left to the formula's own kernel.
const MAX_DEPTH: usize = 6;

/// A coordinate that is the same for the whole row.
enum Position {
    Literal(i32),
    /// The int32 that this operand holds.
    Scalar(usize),
    Binary(BinaryOp, Box<[Position; 2]>),
    Select(Box<[Position; 3]>),
}

/// Where a row lies in a tensor: for each axis that does not run along the row, its position, length and byte stride.
struct Place {
    operand: usize,
    axes: Vec<(Position, usize, usize)>,
}

pub struct RowCopy {
    source: Place,
    /// For an update, the place in the result. Otherwise the row is the whole result.
    target: Option<Place>,
    row_bytes: usize,
    footprint: Footprint,
}

impl RowCopy {
    pub fn read(formula: &Formula, operands: &[&TensorType], result: &TensorType) -> Option<Self> {
        let source = Place::of_read(formula, formula.results[0], &result.shape, operands)?;
        source.axes.iter().any(|(position, ..)| !matches!(position, Position::Literal(_))).then_some(())?;
        let footprint = Footprint::whole(operands.iter().map(|ty| ty.bytes()), result.bytes());
        Some(Self { source, target: None, row_bytes: result.bytes(), footprint })
    }

    pub fn write(Update { domain, formula }: &Update, operands: &[&TensorType]) -> Option<Self> {
        let &[when, value, ref at @ ..] = &formula.results[..] else { return None };
        matches!(formula.steps[when.0], Step::Compute(_, Term::Literal(1))).then_some(())?;
        formula.reads().all(|(_, operand, _)| operand != 0).then_some(())?;
        let source = Place::of_read(formula, value, domain, operands)?;
        let target = Place::new(formula, 0, at, domain, operands)?;
        let mut footprint = Footprint::whole(operands.iter().map(|ty| ty.bytes()), operands[0].bytes());
        footprint.inputs[0] = Reads::lockstep(1, operands[0].bytes());
        let row_bytes = domain.iter().product::<usize>() * operands[0].element.bytes();
        Some(Self { source, target: Some(target), row_bytes, footprint })
    }
}

impl Position {
    fn of(formula: &Formula, register: Register, operands: &[&TensorType], depth: usize) -> Option<Self> {
        use BinaryOp::{Add, Less, Max, Min, Sub};
        let Step::Compute(element, term) = &formula.steps[register.0] else { return None };
        let part = |register| Self::of(formula, register, operands, depth.checked_sub(1)?);
        let is_integer = |register: Register| formula.steps[register.0].element() == Element::I32;
        Some(match (element, term) {
            (Element::I32, &Term::Literal(word)) => Self::Literal(word as i32),
            (Element::I32, &Term::Read(operand, _)) if operands[operand].element_count() == 1 => Self::Scalar(operand),
            (_, &Term::Binary(op @ (Add | Sub | Min | Max | Less), [a, b])) if is_integer(a) => {
                Self::Binary(op, Box::new([part(a)?, part(b)?]))
            }
            (Element::I32, &Term::Select([a, b, c])) => Self::Select(Box::new([part(a)?, part(b)?, part(c)?])),
            _ => return None,
        })
    }

    fn value(&self, frame: &Frame) -> Expr {
        match self {
            Self::Literal(number) => (*number).into(),
            Self::Scalar(operand) => frame.inputs[*operand].get().load(Type::I32),
            Self::Binary(op, parts) => {
                let [a, b] = parts.each_ref().map(|part| part.value(frame));
                match op {
                    BinaryOp::Add => a + b,
                    BinaryOp::Sub => a - b,
                    BinaryOp::Min => a.min(b),
                    BinaryOp::Max => a.max(b),
                    BinaryOp::Less => a.less_than(b),
                    _ => unreachable!("a position has no other operation"),
                }
            }
            Self::Select(parts) => parts[0].value(frame).select(parts[1].value(frame), parts[2].value(frame)),
        }
    }
}

impl Place {
    fn of_read(formula: &Formula, read: Register, domain: &[usize], operands: &[&TensorType]) -> Option<Self> {
        let Step::Compute(_, Term::Read(operand, at)) = &formula.steps[read.0] else { return None };
        Self::new(formula, *operand, at, domain, operands)
    }

    /// Returns `None` unless the coordinates run through contiguous elements, as the indices run through `domain`.
    fn new(
        formula: &Formula,
        operand: usize,
        at: &[Register],
        domain: &[usize],
        operands: &[&TensorType],
    ) -> Option<Self> {
        let (ty, analysis) = (operands[operand], Analysis::new(formula, domain));
        let (mut axes, mut walked) = (Vec::new(), vec![0; domain.len()]);
        for ((&register, &len), stride) in at.iter().zip(&ty.shape).zip(strides(&ty.shape, ty.element.bytes())) {
            match formula.steps[register.0] {
                Step::Compute(_, Term::Index(axis)) if analysis.is_within(register, len) => walked[axis] += stride,
                _ => axes.push((Position::of(formula, register, operands, MAX_DEPTH)?, len, stride)),
            }
        }
        let mut walks = domain.iter().zip(walked).zip(strides(domain, ty.element.bytes()));
        walks.all(|((&len, walked), contiguous)| len == 1 || walked == contiguous).then_some(Self { operand, axes })
    }

    fn address(&self, frame: &Frame, start: Expr) -> Expr {
        let moving = self.axes.iter().filter(|&&(_, len, _)| len > 1);
        moving.fold(start, |address, (position, len, stride)| {
            address.at(position.value(frame).max(0).min(len - 1) * *stride)
        })
    }

    fn strides(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().filter(|&&(_, len, _)| len > 1).map(|&(.., stride)| stride)
    }
}

impl Kernel for RowCopy {
    fn kind(&self) -> &'static str {
        if self.target.is_some() { "update" } else { "slice" }
    }

    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn variants(&self, machine: &Machine, step_rows: usize) -> Vec<Variant> {
        vec![Variant::new(step_rows, 4.0 * self.row_bytes as f64 / machine.profile.word_bytes as f64)]
    }

    fn emit(&self, b: &mut Builder, frame: &mut Frame) {
        let (machine, output) = (frame.machine, frame.output.get());
        let source = b.bind("source", self.source.address(frame, frame.inputs[self.source.operand].get()));
        let Some(place) = &self.target else {
            return bytes::copy(machine, b, output, source, self.row_bytes, bytes::alignment(self.source.strides()));
        };
        let (target, original) = (b.bind("target", place.address(frame, output.clone())), frame.inputs[0].get());
        let len = self.footprint.output.row_pitch();
        b.when(original.differs_from(&output), |b| bytes::copy(machine, b, output.clone(), original.clone(), len, 4));
        let align = bytes::alignment(self.source.strides().chain(place.strides()));
        bytes::copy(machine, b, target, source, self.row_bytes, align);
    }
}
