//! Counts the NaNs and infinities behind each output, since agreeing on those shows nothing about the arithmetic.
//!
//! An index or a quantized number cannot be a NaN, but the floats that it was made from can. So such an output is
//! judged by the operands of the last nodes that read floats on the way to it.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;

use tinsmith_graph::{Graph, Node, Op, Tensor, ValueId};

#[derive(Clone, Copy, Default)]
pub struct Floats {
    pub count: u64,
    pub not_finite: u64,
}

impl Floats {
    fn of(tensor: &Tensor) -> Self {
        if !tensor.ty.element.is_float() {
            return Self::default();
        }
        let not_finite = tensor.floats().filter(|x| !x.is_finite()).count();
        Self { count: tensor.ty.element_count() as u64, not_finite: not_finite as u64 }
    }

    pub fn has_nothing_finite(self) -> bool {
        self.count > 0 && self.not_finite == self.count
    }

    pub fn is_mostly_not_finite(self) -> bool {
        self.not_finite > self.count / 2
    }
}

impl AddAssign for Floats {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.not_finite += other.not_finite;
    }
}

/// Where each of a graph's outputs has its floats.
pub struct FloatSources<'a> {
    graph: &'a Graph,
    /// The outputs that each node's float operands count for. A node is known by its first result.
    outputs_of: HashMap<ValueId, Vec<usize>>,
    /// For each output, whether it is judged by such operands, and not by its own elements.
    is_derived: Vec<bool>,
}

impl<'a> FloatSources<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let nodes = graph.body.all_nodes();
        let reads_floats =
            |node: &Node| node.op.is_pure() && node.inputs.iter().any(|&id| is_variable_float(graph, id));
        let readers: HashSet<_> = nodes.iter().filter(|node| reads_floats(node)).map(|node| node.outputs[0]).collect();
        let sources = sources(&nodes);
        let (mut outputs_of, mut is_derived) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (output, &id) in graph.body.outputs.iter().enumerate() {
            let (mut seen, mut pending, mut last) = (HashSet::new(), vec![id], Vec::new());
            while let Some(id) = pending.pop() {
                match id {
                    _ if !seen.insert(id) => {}
                    _ if readers.contains(&id) => last.push(id),
                    _ => pending.extend(sources.get(&id).into_iter().flatten()),
                }
            }
            // A float can be derived too, as when it is dequantized, or looked up by an index.
            let is_made_from_integers =
                |node: &&Node| node.op.is_pure() && node.outputs[0] == id && !reads_floats(node);
            let shows_nan = graph[id].ty.element.is_float() && !nodes.iter().any(is_made_from_integers);
            is_derived.push(!shows_nan && !last.is_empty());
            last.into_iter().filter(|_| !shows_nan).for_each(|node| outputs_of.entry(node).or_default().push(output));
        }
        Self { graph, outputs_of, is_derived }
    }

    pub fn is_derived(&self, output: usize) -> bool {
        self.is_derived[output]
    }

    /// Adds a node's operands to the counts of the outputs that they stand for.
    pub fn count_operands(&self, node: &Node, operands: &[Tensor], counts: &mut [Floats]) {
        let Some(outputs) = node.outputs.first().and_then(|id| self.outputs_of.get(id)) else { return };
        for (_, operand) in node.inputs.iter().zip(operands).filter(|&(&id, _)| is_variable_float(self.graph, id)) {
            let floats = Floats::of(operand);
            outputs.iter().for_each(|&output| counts[output] += floats);
        }
    }

    /// Completes the counts of a run that gave these outputs.
    pub fn count_outputs(&self, outputs: &[Tensor], counts: &mut [Floats]) {
        for ((output, count), &is_derived) in outputs.iter().zip(counts).zip(&self.is_derived) {
            let own = Floats::of(output);
            if !is_derived || own.has_nothing_finite() {
                *count = own;
            }
        }
    }
}

fn is_variable_float(graph: &Graph, id: ValueId) -> bool {
    graph[id].ty.element.is_float() && graph.constant(id).is_none()
}

/// The values that each value is directly made from, also across regions and from one run to the next.
fn sources(nodes: &[&Node]) -> HashMap<ValueId, Vec<ValueId>> {
    let mut sources: HashMap<_, Vec<_>> = HashMap::new();
    let mut pass = |from: &[ValueId], to: &[ValueId]| {
        from.iter().zip(to).for_each(|(&from, &to)| sources.entry(to).or_default().push(from));
    };
    for node in nodes {
        match &node.op {
            Op::If { then, otherwise } => {
                for side in [then, otherwise] {
                    pass(&node.inputs[1..], &side.inputs);
                    pass(&side.outputs, &node.outputs);
                }
            }
            Op::While { body, .. } => {
                for from in [&node.inputs, &body.outputs] {
                    pass(from, &body.inputs);
                    pass(from, &node.outputs);
                }
            }
            Op::ReadState(state) => {
                let writes = nodes.iter().filter(|write| write.op == Op::WriteState(*state));
                writes.for_each(|write| pass(&write.inputs, &node.outputs));
            }
            _ => node.inputs.iter().for_each(|&input| pass(&[input], &node.outputs)),
        }
    }
    sources
}
