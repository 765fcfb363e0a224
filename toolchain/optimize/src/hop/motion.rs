//! How a tensor's rows move from one run to the next, and how that passes through a node.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use tinsmith_graph::{Axis, Composite, Conv, Fourier, Graph, Node, Op, Pool, Quantization, ValueId};

use super::formulas;

/// With a longer period, a tensor's history would be too large to be worth keeping.
const MAX_PERIOD: usize = 64;

/// Row `r` of a run is row `r + shift` of the run that was `period` runs before, if both rows are steady.
#[derive(Clone, Debug)]
pub struct Motion {
    pub axis: usize,
    pub shift: usize,
    /// It exceeds 1 after a stride that does not divide the hop.
    pub period: usize,
    /// The rows that do not depend on their place in the window, as those near padding do.
    pub steady: Range<usize>,
}

impl Motion {
    /// Whether any row comes again in a later run. Otherwise the tensor's readers do not slide.
    pub fn repeats_rows(&self) -> bool {
        self.steady.len() > self.shift
    }
}

/// The rows of an operand that each row of a result reads. Row `r` reads `span` *units* from unit `r * stride + offset`
/// on. A unit is a whole row, except in a reshape, where it is an element.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub stride: usize,
    pub offset: isize,
    pub span: usize,
    pub units_in_row: usize,
}

impl Reach {
    const POINT: Self = Self { stride: 1, offset: 0, span: 1, units_in_row: 1 };

    fn of(axis: Axis) -> Self {
        Self { stride: axis.stride, offset: -axis.pad_before.cast_signed(), span: axis.span(), units_in_row: 1 }
    }

    /// The units that some rows read, including any outside the operand.
    pub fn units(self, rows: &Range<usize>) -> Range<isize> {
        let start = |row: usize| (row * self.stride).cast_signed() + self.offset;
        start(rows.start)..start(rows.end - 1) + self.span.cast_signed()
    }

    /// The rows that some rows read of an operand with `len`. If they read only padding, it is the nearest row.
    pub fn sources(self, rows: &Range<usize>, len: usize) -> Range<usize> {
        let Range { start, end } = self.units(rows);
        let [first, last] = [start, end - 1].map(|unit| (unit.max(0).cast_unsigned() / self.units_in_row).min(len - 1));
        first..last + 1
    }

    /// The motion of a result with `len` rows along `axis`.
    fn follow(self, source: &Motion, axis: usize, len: usize) -> Option<Motion> {
        let units = source.shift * self.units_in_row;
        let runs = (1..=MAX_PERIOD / source.period).find(|runs| (runs * units).is_multiple_of(self.stride))?;
        let [start, end] =
            [source.steady.start, source.steady.end].map(|row| (row * self.units_in_row).cast_signed() - self.offset);
        let last_start = usize::try_from(end - self.span.cast_signed());
        let steady = start.max(0).cast_unsigned().div_ceil(self.stride)
            ..last_start.map_or(0, |at| at / self.stride + 1).min(len);
        Some(Motion { axis, shift: runs * units / self.stride, period: runs * source.period, steady })
    }
}

/// How a node's rows follow from its operands'.
#[derive(Clone, Debug)]
pub struct RowMap {
    /// The result's axis of rows.
    pub axis: usize,
    /// For each operand that slides, the rows that are read.
    pub reaches: Vec<Option<Reach>>,
}

/// Why a node that reads sliding rows is computed whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    MixesRows,
    DependsOnPlace,
    Padding,
    Stride,
    AllNew,
    Channels,
    OtherOperand,
    Effect,
    Cost,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::MixesRows => "it reads across the whole window",
            Self::DependsOnPlace => "its rows depend on their place in the window",
            Self::Padding => "padding reaches all the rows that it could reuse",
            Self::Stride => "its stride does not divide the hop",
            Self::AllNew => "the hop is so long that all its rows are new",
            Self::Channels => "the rows are its channels; if time is the input's last axis, add --channels-last",
            Self::OtherOperand => "another of its operands does not slide along with the window",
            Self::Effect => "it is a loop, a branch, a check, a state or a function of yours",
            Self::Cost => "reuse would be no faster, or would not suit the limits or --optimize",
        })
    }
}

/// `motions` has at least one of the node's operands.
pub fn follow(graph: &Graph, node: &Node, motions: &HashMap<ValueId, Motion>) -> Result<(RowMap, Motion), Obstacle> {
    if !node.op.is_pure() {
        return Err(Obstacle::Effect);
    }
    let operands = Vec::from_iter(node.inputs.iter().map(|id| motions.get(id).filter(|motion| motion.repeats_rows())));
    let map = match &node.op {
        Op::Formula(formula) => formulas::row_map(graph, node, formula, &operands)?,
        _ => row_map(graph, node, &operands)?,
    };
    let result = &graph[node.outputs[0]].ty;
    let len = result.shape[map.axis];
    if matches!(result.quantization, Some(Quantization::PerAxis { .. })) {
        return Err(Obstacle::DependsOnPlace);
    }
    let sliding = || {
        node.inputs
            .iter()
            .zip(&operands)
            .zip(&map.reaches)
            .filter_map(|((id, motion), reach)| Some((id, (*motion)?, (*reach)?)))
    };
    let followed = sliding().map(|(_, motion, reach)| match reach.stride {
        0 => Err(Obstacle::MixesRows),
        _ => reach.follow(motion, map.axis, len).ok_or(Obstacle::Stride),
    });
    let obstacle = match followed.reduce(|a, b| joined(a?, b?)).expect("an operand slides") {
        Ok(motion) if motion.repeats_rows() => return Ok((map, motion)),
        Ok(_) if len == 1 => Obstacle::MixesRows,
        Ok(motion) if motion.steady.len() < len => Obstacle::Padding,
        Ok(_) => Obstacle::AllNew,
        Err(obstacle) => obstacle,
    };
    // A node that picks a few rows, such as the last step, repeats none. But it spares its operands the others.
    let reads_few = sliding().all(|(&id, motion, reach)| {
        let rows = graph[id].ty.shape[motion.axis];
        2 * reach.sources(&(0..len), rows).len() <= rows
    });
    let still = Motion { axis: map.axis, shift: len, period: 1, steady: 0..0 };
    if reads_few { Ok((map, still)) } else { Err(obstacle) }
}

/// The motion of what is computed from two tensors, row by row.
fn joined(a: Motion, b: Motion) -> Result<Motion, Obstacle> {
    let is_common = |period: &usize| period.is_multiple_of(a.period) && period.is_multiple_of(b.period);
    let period = (1..=MAX_PERIOD).find(is_common).ok_or(Obstacle::Stride)?;
    let [shift, other] = [&a, &b].map(|motion| motion.shift * period / motion.period);
    let steady = a.steady.start.max(b.steady.start)..a.steady.end.min(b.steady.end);
    (shift == other).then_some(Motion { axis: a.axis, shift, period, steady }).ok_or(Obstacle::OtherOperand)
}

fn row_map(graph: &Graph, node: &Node, operands: &[Option<&Motion>]) -> Result<RowMap, Obstacle> {
    let (position, &Motion { axis, .. }) =
        operands.iter().enumerate().find_map(|(at, each)| Some((at, (*each)?))).expect("one slides");
    let (input, result) = (&graph[node.inputs[position]].ty.shape, &graph[node.outputs[0]].ty.shape);
    let within = |is_apart: bool| is_apart.then_some((axis, Reach::POINT)).ok_or(Obstacle::MixesRows);
    let (result_axis, reach) = match &node.op {
        Op::Conv(Conv { window, .. }) | Op::Pool(Pool { window, .. }) if matches!(axis, 1 | 2) => {
            let along = if axis == 1 { window.rows } else { window.columns };
            if along.pad_before.max(along.pad_after) >= along.span() {
                return Err(Obstacle::Padding);
            }
            (axis, Reach::of(along))
        }
        Op::Conv(_) | Op::Pool(_) if axis == 0 => (axis, Reach::POINT),
        Op::Conv(_) | Op::Pool(_) => return Err(Obstacle::Channels),
        Op::MatMul(_) if position > 0 => return Err(Obstacle::MixesRows),
        Op::MatMul(_) if graph[node.inputs[1]].ty.shape.len() > 2 && axis + 2 < input.len() => {
            return Err(Obstacle::DependsOnPlace);
        }
        Op::MatMul(_)
        | Op::Softmax(_)
        | Op::Composite(Composite::FilterBank { .. } | Composite::Fourier(Fourier::Real)) => {
            within(axis + 1 < input.len())?
        }
        Op::Composite(Composite::Fourier(_)) => within(axis + 2 < input.len())?,
        Op::Reduce(reduce) => within(!reduce.axes.contains(&axis))?,
        Op::Concat(joined) if *joined == axis => return Err(Obstacle::DependsOnPlace),
        Op::Add(_) | Op::Lookup | Op::Quantize | Op::Dequantize | Op::Concat(_) => within(input[axis] == result[axis])?,
        Op::Transpose(order) => (order.iter().position(|&from| from == axis).expect("verified"), Reach::POINT),
        Op::Pad(amounts) => (axis, Reach { offset: -amounts[axis].0.cast_signed(), ..Reach::POINT }),
        Op::Slice(slice) => {
            let stride = usize::try_from(slice.steps[axis]).map_err(|_| Obstacle::DependsOnPlace)?;
            (axis, Reach { stride, offset: slice.starts[axis].cast_signed(), ..Reach::POINT })
        }
        Op::Reshape => {
            let outer = |shape: &[usize], axis: usize| shape[..axis].iter().product::<usize>();
            let is_kept = |&to: &usize| result[to] > 1 && outer(result, to) == outer(input, axis);
            let to = (0..result.len()).find(is_kept).ok_or(Obstacle::MixesRows)?;
            let [from_len, to_len] = [&input[axis + 1..], &result[to + 1..]].map(|inner| inner.iter().product());
            (to, Reach { stride: to_len, offset: 0, span: to_len, units_in_row: from_len })
        }
        _ => return Err(Obstacle::MixesRows),
    };
    // Any other operand either slides in step, or is a constant that is the same for every row.
    let is_joined = matches!(node.op, Op::Add(_) | Op::Concat(_));
    let reach_of = |(&id, motion): (&ValueId, &Option<&Motion>)| match (motion, &graph[id]) {
        (Some(motion), value) if motion.axis == axis && value.ty.shape[axis] == input[axis] => Ok(Some(reach)),
        (None, value) if value.constant.is_some() => {
            if is_joined && value.ty.shape[axis] > 1 {
                Err(Obstacle::DependsOnPlace)
            } else {
                Ok(None)
            }
        }
        _ => Err(Obstacle::OtherOperand),
    };
    if !is_joined && operands.iter().skip(1).any(Option::is_some) {
        return Err(Obstacle::MixesRows);
    }
    Ok(RowMap { axis: result_axis, reaches: node.inputs.iter().zip(operands).map(reach_of).collect::<Result<_, _>>()? })
}
