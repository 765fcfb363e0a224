//! Finds the values that a graph's inputs should take: indices within their axes, divisors other than 0, and loop counts
//! that are small.
//!
//! Each node propagates intervals backwards, from its result's elements to its operands' elements. This is a heuristic:
//! a demand is dropped where an operator cannot be inverted, or where it contradicts an earlier one.

mod demand;
mod formula;

use std::collections::HashMap;

use tinsmith_graph::formula::{Scheduled, Update};
use tinsmith_graph::{Element, Graph, Node, Op, Region, Tensor, TensorType, ValueId};

pub use self::demand::Demand;
use crate::{evaluate, expanded};

/// The most iterations that a loop is given, if an input sets its trip count.
const FEW_ITERATIONS: f64 = 8.0;

/// For each input, a demand on the stored value of each element. The list is empty if the input is unconstrained.
pub fn input_domains(graph: &Graph) -> Vec<Vec<Demand>> {
    let graph = &expanded(graph);
    let mut search = Search { graph, demands: HashMap::new(), follows_reads: false };
    search.region(&graph.body, None);
    let mut required = Search { demands: std::mem::take(&mut search.demands), ..search };

    // A read outside its tensor is clamped and does not fault, so demands from reads have lower priority. They are not
    // applied to a quantized input, where they would only keep it from the ends of an activation's table.
    search.follows_reads = true;
    search.region(&graph.body, None);
    for &input in graph.body.inputs.iter().filter(|&&input| graph[input].ty.quantization.is_none()) {
        required.demand_each(input, search.of(input));
    }
    graph.body.inputs.iter().map(|&input| required.of(input)).collect()
}

struct Search<'a> {
    graph: &'a Graph,
    demands: HashMap<ValueId, Vec<Demand>>,
    /// Whether the coordinates of every read must be within their axes, even where no `require` checks them.
    follows_reads: bool,
}

impl Search<'_> {
    fn of(&self, id: ValueId) -> Vec<Demand> {
        self.demands.get(&id).cloned().unwrap_or_default()
    }

    fn demand(&mut self, id: ValueId, element: usize, demand: Demand) {
        let value = &self.graph[id];
        if demand != Demand::ANY && value.constant.is_none() {
            let all = self.demands.entry(id).or_insert_with(|| vec![Demand::ANY; value.ty.element_count()]);
            all[element].narrow(demand);
        }
    }

    fn demand_each(&mut self, id: ValueId, demands: impl IntoIterator<Item = Demand>) {
        demands.into_iter().enumerate().for_each(|(element, demand)| self.demand(id, element, demand));
    }

    fn pass(&mut self, from: &[ValueId], to: &[ValueId]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.demand_each(to, self.of(from)));
    }

    /// In a loop's condition, `iterations` is the most iterations that the loop should run.
    fn region(&mut self, region: &Region, iterations: Option<f64>) {
        region.nodes.iter().rev().for_each(|node| self.node(node, iterations));
    }

    fn node(&mut self, node: &Node, iterations: Option<f64>) {
        let ty = |ids: &[ValueId]| &self.graph[ids[0]].ty;
        let quantization = |ty: &TensorType| (f64::from(ty.scale().unwrap_or(1.0)), f64::from(ty.zero_point()));
        let wanted = node.outputs.first().map(|&result| self.of(result)).unwrap_or_default();
        match &node.op {
            Op::Require(_) => self.demand(node.inputs[0], 0, Demand::TRUE),
            Op::Formula(formula) | Op::Scheduled(Scheduled { formula, .. }) => {
                self.formula(node, formula, &ty(&node.outputs).shape, &wanted, iterations);
            }
            Op::Update(Update { domain, formula }) => self.formula(node, formula, domain, &[], iterations),
            Op::Reshape => self.demand_each(node.inputs[0], wanted),
            Op::Slice(_) | Op::Transpose(_) | Op::Concat(_) | Op::Pad(_) if !wanted.is_empty() => {
                self.undo_move(node, wanted);
            }
            Op::Quantize => {
                let (scale, zero_point) = quantization(ty(&node.outputs));
                self.demand_each(node.inputs[0], wanted.into_iter().map(|each| each.plus(-zero_point).times(scale)));
            }
            Op::Dequantize => {
                let (scale, zero_point) = quantization(ty(&node.inputs));
                let stored = |real: Demand| real.times(scale.recip()).plus(zero_point).whole();
                self.demand_each(node.inputs[0], wanted.into_iter().map(stored));
            }
            Op::If { then, otherwise } => {
                for side in [then, otherwise] {
                    self.pass(&node.outputs, &side.outputs);
                    self.region(side, iterations);
                    self.pass(&side.inputs, &node.inputs[1..]);
                }
            }
            Op::While { condition, body } => {
                self.pass(&node.outputs, &body.outputs);
                self.region(body, None);
                self.pass(&body.inputs, &node.inputs);
                self.demand(condition.outputs[0], 0, Demand::TRUE);
                self.region(condition, Some(self.most_iterations(body)));
                self.pass(&condition.inputs, &node.inputs);
            }
            _ => {}
        }
    }

    /// The most iterations for a loop, given that a counter which the body uses as an index must stay within its axis.
    fn most_iterations(&self, body: &Region) -> f64 {
        let changing = body.inputs.iter().zip(&body.outputs).filter(|(before, after)| before != after);
        let counters = changing.filter(|&(&id, _)| self.graph[id].ty.element.is_integer());
        let ends = counters.filter_map(|(id, _)| match self.demands.get(id)?[..] {
            [Demand { high, .. }] => Some(high + 1.0),
            _ => None,
        });
        ends.fold(FEW_ITERATIONS, f64::min).max(1.0)
    }

    /// Propagates demands back through a data movement by running it on the operands' positions. They count from 1, so
    /// that 0 marks padding.
    fn undo_move(&mut self, node: &Node, wanted: Vec<Demand>) {
        let positions = |id: ValueId| TensorType::plain(Element::I64, &self.graph[id].ty.shape[..]);
        let numbered = node.inputs.iter().zip(0_i64..).map(|(&id, operand)| {
            let count = self.graph[id].ty.element_count() as i64;
            Tensor::from_integers(positions(id), (1..=count).map(|position| operand << 32 | position))
        });
        let moved = evaluate(&node.op, &Vec::from_iter(numbered), &positions(node.outputs[0]));
        for (source, demand) in moved.integers().zip(wanted).filter(|&(source, _)| source != 0) {
            self.demand(node.inputs[(source >> 32) as usize], source as u32 as usize - 1, demand);
        }
    }
}
