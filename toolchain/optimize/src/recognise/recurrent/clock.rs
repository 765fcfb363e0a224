//! Runs the integers of a loop at compile time: its counters, its condition and its checks of indices.
//!
//! Converters spell these in many ways, and running them is simpler and surer than matching each.

use std::collections::HashMap;

use tinsmith_graph::formula::{Formula, Register, Scalar, Step, Term};
use tinsmith_graph::{Element, Graph, Node, Op, Region, Tensor, TensorType, ValueId};
use tinsmith_reference::{evaluate, folding_cost};

/// These bound the time that one loop takes to check.
const MAX_STEPS: usize = 1 << 14;
const MAX_NODE_COST: usize = 1 << 10;

/// The coordinate on the time axis at which a formula reads or writes.
pub(super) struct Time {
    formula: Op,
    operands: Vec<ValueId>,
}

impl Time {
    /// Returns `None` if the coordinate is not the same for every element.
    pub fn new(graph: &Graph, node: &Node, formula: &Formula, coordinate: Register) -> Option<Self> {
        let part = Formula { steps: formula.steps.clone(), results: vec![coordinate] };
        let indices = Scalar::indices(&[2; tinsmith_graph::limits::MAX_RANK]);
        let time = part.expand(&indices, &mut |_, operand, at| graph.source(node.inputs[operand]).read(at));
        let (formula, operands) = Formula::new(&time, None);
        let has_index = formula.steps.iter().any(|step| matches!(step, Step::Compute(_, Term::Index(_))));
        (!has_index).then_some(Self { formula: Op::Formula(formula), operands })
    }
}

/// The values of a region that are known in one iteration.
struct Known<'a> {
    graph: &'a Graph,
    values: HashMap<ValueId, Tensor>,
}

impl<'a> Known<'a> {
    /// Returns `None` if the region has an effect, other than a check that is known to pass.
    fn after(graph: &'a Graph, region: &Region, inputs: &[Option<Tensor>]) -> Option<Self> {
        let values = region.inputs.iter().zip(inputs).filter_map(|(&id, input)| Some((id, input.clone()?))).collect();
        let mut known = Self { graph, values };
        for node in &region.nodes {
            if let Op::Require(_) = node.op {
                (known.get(node.inputs[0])?.word(0) != 0).then_some(())?;
            } else {
                let output = node.op.is_pure().then(|| node.outputs[0])?;
                known
                    .values
                    .extend(known.evaluate(&node.op, &node.inputs, &graph[output].ty).map(|value| (output, value)));
            }
        }
        Some(known)
    }

    fn get(&self, id: ValueId) -> Option<Tensor> {
        self.values.get(&id).cloned().or_else(|| self.graph.constant(id))
    }

    fn evaluate(&self, op: &Op, operands: &[ValueId], ty: &TensorType) -> Option<Tensor> {
        let operands = operands.iter().map(|&id| self.get(id)).collect::<Option<Vec<_>>>()?;
        (folding_cost(op, &operands, ty) <= MAX_NODE_COST).then(|| evaluate(op, &operands, ty))
    }
}

/// Checks that a loop runs exactly `steps` times without a fault, and that each of `times` counts its iterations from
/// 0. Returns the last value of each carried integer that does not depend on the data.
pub(super) fn run(graph: &Graph, node: &Node, steps: usize, times: &[Time]) -> Option<Vec<Option<Tensor>>> {
    let Op::While { condition, body } = &node.op else { return None };
    let integer = |tensor: Option<Tensor>| tensor.filter(|tensor| !tensor.ty.element.is_float());
    let goes_on =
        |carried: &[_]| Some(Known::after(graph, condition, carried)?.get(condition.outputs[0])?.word(0) != 0);
    let (mut carried, scalar) = (
        Vec::from_iter(node.inputs.iter().map(|&id| integer(graph.constant(id)))),
        TensorType::plain(Element::I32, []),
    );
    for step in 0..(steps <= MAX_STEPS).then_some(steps)? {
        let known = goes_on(&carried)?.then(|| Known::after(graph, body, &carried))??;
        for time in times {
            (known.evaluate(&time.formula, &time.operands, &scalar)?.word(0) == step as i64).then_some(())?;
        }
        carried = body.outputs.iter().map(|&id| integer(known.get(id))).collect();
    }
    (!goes_on(&carried)?).then_some(carried)
}
