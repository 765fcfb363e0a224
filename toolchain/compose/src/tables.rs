//! Keeps a table narrow when a model widens all of it and then gathers a few rows.
//!
//! Constant folding would leave the wide table in flash. So each folded constant remembers its *recipe*, the formula
//! that made it, and a gather from that constant applies the recipe only to the elements that it reads.

use std::collections::{HashMap, HashSet};

use tinsmith_graph::formula::{Analysis, BinaryOp, Formula, Scalar, Step, Term};
use tinsmith_graph::limits::MAX_FORMULA_STEPS;
use tinsmith_graph::{Graph, Op, ValueId};

/// The most steps in a recipe. It is enough for a conversion, a zero point and a scale, with their coordinates.
const MAX_STEPS: usize = 32;

/// For each constant that is cheap to make from others: a formula, and its operands, which have no recipe themselves.
#[derive(Default)]
pub(crate) struct Recipes(HashMap<ValueId, (Formula, Vec<ValueId>)>);

impl Recipes {
    /// Notes that a constant was folded from this operator and these operands.
    pub fn remember(&mut self, graph: &Graph, constant: ValueId, op: &Op, operands: &[ValueId]) {
        let shape = &graph[constant].ty.shape;
        let own = || self.read(graph, operands[0], &Scalar::indices(shape));
        let element = match op {
            Op::Formula(formula) if is_cheap(formula) && formula.gathers().next().is_none() => {
                self.expand(graph, formula, operands, shape, |id| self.0.contains_key(&id))
            }
            Op::Dequantize => own().dequantized(&graph[operands[0]].ty),
            Op::Reshape if graph[operands[0]].ty.shape == *shape => own(),
            _ => return,
        };
        let recipe = Formula::new(&[element], None);
        if is_cheap(&recipe.0) {
            self.0.insert(constant, recipe);
        }
    }

    /// Rewrites a formula to gather through the recipe of each table whose operands are smaller than it. Returns `None`
    /// if there is no such table.
    pub fn narrow(&self, graph: &Graph, op: &Op, operands: &[ValueId], shape: &[usize]) -> Option<(Op, Vec<ValueId>)> {
        let Op::Formula(formula) = op else { return None };
        let bytes = |&id: &ValueId| graph[id].ty.bytes();
        let is_smaller = |table: &ValueId| {
            self.0.get(table).is_some_and(|(_, parts)| 4 * parts.iter().map(bytes).sum::<usize>() <= 3 * bytes(table))
        };
        let tables: HashSet<ValueId> = formula.gathers().map(|operand| operands[operand]).filter(is_smaller).collect();
        if tables.is_empty() {
            return None;
        }
        let (formula, operands) =
            Formula::new(&[self.expand(graph, formula, operands, shape, |id| tables.contains(&id))], None);
        (formula.steps.len() <= MAX_FORMULA_STEPS).then_some((Op::Formula(formula), operands))
    }

    /// A formula's element, with some of its operands read through their recipes.
    fn expand(
        &self,
        graph: &Graph,
        formula: &Formula,
        operands: &[ValueId],
        shape: &[usize],
        is_chosen: impl Fn(ValueId) -> bool,
    ) -> Scalar {
        let analysis = Analysis::new(formula, shape);
        let mut read = |register, operand: usize, at: &[Scalar]| match operands[operand] {
            id if is_chosen(id) => self.read(graph, id, &analysis.clamped(formula, register, at, &graph[id].ty.shape)),
            id => graph.source(id).read(at),
        };
        formula.expand(&Scalar::indices(shape), &mut read).remove(0)
    }

    /// Reads a constant, through its recipe if it has one. The coordinates must be in bounds.
    fn read(&self, graph: &Graph, constant: ValueId, at: &[Scalar]) -> Scalar {
        let Some((recipe, parts)) = self.0.get(&constant) else { return graph.source(constant).read(at) };
        recipe.expand(at, &mut |_, part, at| graph.source(parts[part]).read(at)).remove(0)
    }
}

fn is_cheap(formula: &Formula) -> bool {
    let is_costly = |step: &Step| match step {
        Step::Compute(_, Term::Unary(op, _)) => op.is_transcendental(),
        Step::Compute(_, Term::Binary(op, _)) => *op == BinaryOp::Pow,
        Step::Compute(..) => false,
        Step::Loop { .. } | Step::Carry { .. } => true,
    };
    formula.steps.len() <= MAX_STEPS && !formula.steps.iter().any(is_costly)
}
