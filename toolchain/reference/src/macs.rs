//! Counts the multiply-accumulates (MACs) of a whole run: over every iteration of a loop, and in the branch that is
//! taken.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr;

use tinsmith_graph::{Graph, Node, Op, Region, Tensor, ValueId};

use crate::{Error, Interpreter, MAX_ITERATIONS, evaluate, folding_cost};

/// The highest cost of a node that is evaluated while counting. It is enough for a loop's counter and condition. A
/// costlier node is taken to depend on the data.
const MAX_COUNTER_COST: usize = 1 << 10;

/// After this many visits to nodes, the remaining loops are counted as if their trip counts depended on the data.
const MAX_VISITS: usize = 1 << 24;

/// The MACs of one run, for each node that the run needs. The graph must be [expanded](crate::expanded).
pub struct Macs<'a> {
    /// Each node comes before those of its regions.
    pub nodes: Vec<NodeMacs<'a>>,
}

pub struct NodeMacs<'a> {
    /// The branches and loops around the node, outermost first, and then the node.
    pub path: Vec<&'a Node>,
    /// The node's own MACs, excluding those of its regions.
    pub macs: u64,
    /// False if the count depends on the data. A loop then counts as one iteration, and a branch as its costlier side.
    pub is_exact: bool,
}

impl<'a> Macs<'a> {
    /// Counts statically, by evaluating the values that depend only on constants.
    pub fn of(graph: &'a Graph) -> Self {
        let mut counter = Counter { graph, nodes: Vec::new(), visits: 0 };
        let body = counter.list(&graph.body, &[]);
        counter.region(&body, vec![None; graph.body.inputs.len()], true);
        Self { nodes: counter.nodes }
    }

    /// Counts the interpreter's next run. A run that ends in a fault is counted up to there.
    pub fn measure(interpreter: &mut Interpreter<'a>, inputs: &[Tensor]) -> Result<Self, Error> {
        let mut counter = Counter { graph: interpreter.graph(), nodes: Vec::new(), visits: 0 };
        counter.list(&counter.graph.body, &[]);
        let Counter { graph, mut nodes, .. } = counter;
        let mut runs: HashMap<*const Node, u64> = HashMap::new();
        match interpreter.run_observed(inputs, &mut |node, _| *runs.entry(node).or_default() += 1) {
            Ok(_) | Err(Error::Fault { .. }) => {}
            Err(error) => return Err(error),
        }
        for NodeMacs { path, macs, .. } in &mut nodes {
            let node = path[path.len() - 1];
            *macs = graph.node_macs(node).saturating_mul(runs.get(&ptr::from_ref(node)).copied().unwrap_or(0));
        }
        Ok(Self { nodes })
    }

    pub fn total(&self) -> u64 {
        sum(self.nodes.iter().map(|node| node.macs))
    }

    pub fn is_exact(&self) -> bool {
        self.nodes.iter().all(|node| node.is_exact)
    }
}

/// The number of a loop's iterations, if constants alone decide it.
pub fn iterations(graph: &Graph, node: &Node) -> Option<usize> {
    let Op::While { condition, body } = &node.op else { return None };
    let mut counter = Counter { graph, nodes: Vec::new(), visits: 0 };
    let [condition, body] = [condition, body].map(|region| counter.list(region, &[]));
    // Only scalars are followed, which is enough for a counter.
    let scalar = |&id: &ValueId| graph.constant(id).filter(|value| value.ty.element_count() == 1);
    let (mut values, mut count) = (Vec::from_iter(node.inputs.iter().map(scalar)), 0);
    while counter.region(&condition, values.clone(), true).remove(0)?.data[0] != 0 {
        (counter.visits < MAX_VISITS).then_some(())?;
        (values, count) = (counter.region(&body, values, true), count + 1);
    }
    Some(count)
}

/// For estimates, how often each region of a branch or a loop runs when the node runs once.
pub fn likely_runs(graph: &Graph, node: &Node) -> f64 {
    const TYPICAL_ITERATIONS: usize = 16;
    if let Op::If { .. } = node.op { 0.5 } else { iterations(graph, node).unwrap_or(TYPICAL_ITERATIONS) as f64 }
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// A region without its dead nodes.
struct Block<'a> {
    region: &'a Region,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    node: &'a Node,
    /// The positions in [`Macs::nodes`] of the node, and then of those in its regions.
    span: Range<usize>,
    /// The MACs of one execution of the node, excluding its regions.
    macs: u64,
    /// Whether it or any node in its regions has MACs.
    has_macs: bool,
    blocks: Vec<Block<'a>>,
}

/// A list of values, with `None` for each that depends on the data.
type Known = Vec<Option<Tensor>>;

struct Counter<'a> {
    graph: &'a Graph,
    nodes: Vec<NodeMacs<'a>>,
    visits: usize,
}

impl<'a> Counter<'a> {
    fn list(&mut self, region: &'a Region, outer: &[&'a Node]) -> Block<'a> {
        let mut entries = Vec::new();
        for (node, _) in region.nodes.iter().zip(region.liveness()).filter(|&(_, is_live)| is_live) {
            let (first, path, macs) = (self.nodes.len(), [outer, &[node]].concat(), self.graph.node_macs(node));
            self.nodes.push(NodeMacs { path: path.clone(), macs: 0, is_exact: true });
            let blocks = Vec::from_iter(node.op.regions().into_iter().map(|inner| self.list(inner, &path)));
            let has_macs = macs > 0 || blocks.iter().flat_map(|block| &block.entries).any(|entry| entry.has_macs);
            entries.push(Entry { node, span: first..self.nodes.len(), macs, has_macs, blocks });
        }
        Block { region, entries }
    }

    /// Counts one run of a region. `is_certain` tells whether the run is known to happen.
    fn region(&mut self, block: &Block, arguments: Known, is_certain: bool) -> Known {
        let graph = self.graph;
        let read = |values: &HashMap<ValueId, Tensor>, ids: &[ValueId]| -> Known {
            ids.iter().map(|id| graph.constant(*id).or_else(|| values.get(id).cloned())).collect()
        };
        let known = |(&id, value): (&ValueId, Option<Tensor>)| Some((id, value?));
        let mut values = block.region.inputs.iter().zip(arguments).filter_map(known).collect();
        for entry in &block.entries {
            let results = self.node(entry, read(&values, &entry.node.inputs), is_certain);
            values.extend(entry.node.outputs.iter().zip(results).filter_map(known));
        }
        read(&values, &block.region.outputs)
    }

    /// Counts one execution of a node, and returns its results. The list may be empty if none is known.
    fn node(&mut self, entry: &Entry, mut operands: Known, is_certain: bool) -> Known {
        self.visits += 1;
        let count = &mut self.nodes[entry.span.start];
        count.macs = count.macs.saturating_add(entry.macs);
        count.is_exact &= is_certain || entry.macs == 0;
        match (&entry.node.op, &entry.blocks[..]) {
            (Op::If { .. }, [then, otherwise]) => match operands.remove(0) {
                Some(choice) => self.region(if choice.data[0] != 0 { then } else { otherwise }, operands, is_certain),
                None => self.costlier_side(entry, &operands),
            },
            (Op::While { .. }, [_, _]) if entry.has_macs => self.iterations(entry, operands, is_certain),
            (op, _) if op.is_pure() => {
                let result = &self.graph[entry.node.outputs[0]].ty;
                let operands = operands.into_iter().collect::<Option<Vec<_>>>();
                let cheap = operands.filter(|operands| folding_cost(op, operands, result) <= MAX_COUNTER_COST);
                vec![cheap.map(|operands| evaluate(op, &operands, result))]
            }
            _ => Vec::new(),
        }
    }

    fn counts(&self, entry: &Entry) -> Vec<u64> {
        self.nodes[entry.span.clone()].iter().map(|node| node.macs).collect()
    }

    fn restore(&mut self, entry: &Entry, counts: &[u64]) {
        self.nodes[entry.span.clone()].iter_mut().zip(counts).for_each(|(node, &macs)| node.macs = macs);
    }

    fn costlier_side(&mut self, entry: &Entry, operands: &Known) -> Known {
        let before = self.counts(entry);
        let side = |block| {
            self.restore(entry, &before);
            self.region(block, operands.clone(), false);
            self.counts(entry)
        };
        let costlier = entry.blocks.iter().map(side).max_by_key(|counts| sum(counts.iter().copied()));
        self.restore(entry, &costlier.expect("a branch has two sides"));
        Vec::new()
    }

    fn iterations(&mut self, entry: &Entry, operands: Known, is_certain: bool) -> Known {
        let (condition, body, before) = (&entry.blocks[0], &entry.blocks[1], self.counts(entry));
        let mut values = operands.clone();
        for _ in 0..=MAX_ITERATIONS {
            match self.region(condition, values.clone(), is_certain).remove(0) {
                Some(goes_on) if goes_on.data[0] == 0 => return values,
                Some(_) if self.visits < MAX_VISITS => values = self.region(body, values, is_certain),
                _ => break,
            }
        }
        self.restore(entry, &before);
        for block in &entry.blocks {
            self.region(block, operands.clone(), false);
        }
        Vec::new()
    }
}
