//! Finds the axis along which a formula treats every row alike.

use tinsmith_graph::formula::{Affine, Analysis, Formula, Register, Step, Term};
use tinsmith_graph::{Graph, Node};

use super::motion::{Motion, Obstacle, Reach, RowMap};

/// `operands` has the motion of each operand that slides.
pub fn row_map(
    graph: &Graph,
    node: &Node,
    formula: &Formula,
    operands: &[Option<&Motion>],
) -> Result<RowMap, Obstacle> {
    if node.inputs.iter().zip(operands).any(|(&id, motion)| motion.is_none() && graph[id].constant.is_none()) {
        return Err(Obstacle::OtherOperand);
    }
    let shape = &graph[node.outputs[0]].ty.shape;
    let analysis = Analysis::new(formula, shape);
    let mut obstacle = Obstacle::MixesRows;
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
        match reaches(formula, &analysis, operands, axis) {
            Some(_) if depends_on_place(formula, &analysis, operands, axis) => obstacle = Obstacle::DependsOnPlace,
            Some(reaches) => return Ok(RowMap { axis, reaches }),
            None => {}
        }
    }
    let reaches =
        Vec::from_iter((0..operands.len()).map(|operand| fixed_reach(formula, &analysis, operand, operands[operand]?)));
    let picks_rows = obstacle == Obstacle::MixesRows && !shape.is_empty() && reaches.iter().any(Option::is_some);
    if picks_rows { Ok(RowMap { axis: 0, reaches }) } else { Err(obstacle) }
}

/// All the rows that may be read of an operand, as a reach that does not advance.
fn fixed_reach(formula: &Formula, analysis: &Analysis, operand: usize, motion: &Motion) -> Option<Reach> {
    let bounds = formula
        .reads()
        .filter(|read| read.1 == operand)
        .map(|(_, _, at)| analysis.bounds(at[motion.axis]).into_inner());
    let (low, high) = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    Some(Reach { stride: 0, offset: low as isize, span: low.abs_diff(high) as usize + 1, units_in_row: 1 })
}

fn is_index(formula: &Formula, register: Register, axis: usize) -> bool {
    matches!(formula.steps[register.0], Step::Compute(_, Term::Index(at)) if at == axis)
}

/// The rows that are read of each sliding operand, if they all advance with the index of this axis.
fn reaches(
    formula: &Formula,
    analysis: &Analysis,
    operands: &[Option<&Motion>],
    axis: usize,
) -> Option<Vec<Option<Reach>>> {
    let mut reaches = vec![None::<Reach>; operands.len()];
    for (_, operand, coordinates) in formula.reads() {
        let Some(motion) = operands[operand] else { continue };
        let Affine { constant, factors } = analysis.form(coordinates[motion.axis]).clone();
        let (own, rest): (Vec<_>, Vec<_>) =
            factors.into_iter().partition(|&(register, _)| is_index(formula, register, axis));
        let stride =
            usize::try_from(own.iter().map(|(_, factor)| factor).sum::<i64>()).ok().filter(|&stride| stride > 0)?;
        let (low, high) = analysis.form_bounds(&Affine { constant, factors: rest.into_iter().collect() }).into_inner();
        let (mut start, mut end) = (low as isize, high as isize + 1);
        if let Some(known) = reaches[operand] {
            (known.stride == stride).then_some(())?;
            (start, end) = (start.min(known.offset), end.max(known.offset + known.span.cast_signed()));
        }
        reaches[operand] = Some(Reach { stride, offset: start, span: start.abs_diff(end), units_in_row: 1 });
    }
    reaches.iter().any(Option::is_some).then_some(reaches)
}

/// Whether the index of this axis matters in any way but as an affine part of a sliding operand's row.
fn depends_on_place(formula: &Formula, analysis: &Analysis, operands: &[Option<&Motion>], axis: usize) -> bool {
    let mut is_placed = vec![false; formula.steps.len()];
    // A carried value depends on a later step, so this goes on until nothing changes.
    loop {
        let before = is_placed.clone();
        for (at, step) in formula.steps.iter().enumerate() {
            let placed = |register: &Register| is_placed[register.0];
            is_placed[at] = match step {
                Step::Compute(_, Term::Index(own)) => *own == axis,
                Step::Compute(_, Term::Read(operand, coordinates)) if let Some(motion) = operands[*operand] => {
                    let terms = analysis.form(coordinates[motion.axis]).factors.keys();
                    let others =
                        coordinates.iter().enumerate().filter(|(own, _)| *own != motion.axis).map(|(_, each)| each);
                    terms.filter(|&&term| !is_index(formula, term, axis)).chain(others).any(placed)
                }
                Step::Compute(_, term) => term.arguments().iter().any(placed),
                Step::Carry { initial, next, .. } => placed(initial) || placed(next),
                Step::Loop { .. } => false,
            };
        }
        if is_placed == before {
            return formula.results.iter().any(|result| is_placed[result.0]);
        }
    }
}
