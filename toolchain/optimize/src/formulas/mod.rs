//! Passes over formulas: fusing them, shrinking their constants, and replacing them with cheaper operators.

mod constants;
mod epilogues;
mod fusion;
mod gathers;
mod tables;

use tinsmith_graph::formula::{Formula, Register, Scalar, Source, Step, Term, Update};
use tinsmith_graph::{Graph, Node, Op, ValueId};

pub(crate) use self::constants::shrink_constants;
pub(crate) use self::epilogues::absorb_epilogues;
pub(crate) use self::fusion::fuse;
pub use self::fusion::fuse_where;
pub(crate) use self::tables::tabulate;
pub use self::tables::{function_of, sample};

/// A node's formula and its iteration domain. A transpose or a slice is expressed as a formula too.
pub(crate) fn formula_of(graph: &Graph, node: &Node) -> Option<(Formula, Vec<usize>)> {
    let shape = &graph[*node.outputs.first()?].ty.shape;
    let indices = Scalar::indices(shape);
    let mut at = indices.clone();
    match &node.op {
        Op::Formula(formula) => return Some((formula.clone(), shape.clone())),
        Op::Update(update) => return Some((update.formula.clone(), update.domain.clone())),
        Op::Transpose(order) => order.iter().zip(indices).for_each(|(&axis, index)| at[axis] = index),
        Op::Slice(slice) => {
            at.iter_mut()
                .zip(slice.starts.iter().zip(&slice.steps))
                .for_each(|(at, (&start, &step))| *at = &*at * step + start);
        }
        _ => return None,
    }
    Some((Formula::new(&[graph.source(node.inputs[0]).read(&at)], None).0, shape.clone()))
}

/// Rebuilds a node's formula at these indices. `read` supplies the value of each read, given its register, its operand
/// and its coordinates. It is not called for reads of the tensor that an update is writing.
pub fn rewritten(
    graph: &Graph,
    node: &Node,
    formula: &Formula,
    indices: &[Scalar],
    mut read: impl FnMut(Register, ValueId, &[Scalar]) -> Scalar,
) -> Node {
    let updated = matches!(node.op, Op::Update(_)).then(|| node.inputs[0]);
    let results = formula.expand(indices, &mut |register, operand, at| match updated {
        Some(base) if operand == 0 => Source::updated(graph[base].ty.clone()).read(at),
        _ => read(register, node.inputs[operand], at),
    });
    let (formula, inputs) = Formula::new(&results, updated);
    let op = match &node.op {
        Op::Update(update) => Op::Update(Update { domain: update.domain.clone(), formula }),
        _ => Op::Formula(formula),
    };
    node.part(op, inputs, node.outputs.clone())
}

/// Whether a read is elementwise: its operand has the result's shape, and is read at the result's own index.
fn reads_own_place(formula: &Formula, shape: &[usize], operand: &[usize], at: &[Register]) -> bool {
    let is_index = |(axis, at): (usize, &Register)| {
        shape[axis] == 1 || matches!(formula.steps[at.0], Step::Compute(_, Term::Index(own)) if own == axis)
    };
    shape == operand && at.iter().enumerate().all(is_index)
}
