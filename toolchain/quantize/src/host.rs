//! What the quantizer needs of its caller: a way to run graphs, and the target's costs.

use tinsmith_graph::{Graph, Node, Op, Region, Tensor};
use tinsmith_reference::{Interpreter, expanded, likely_runs};

use super::Error;

pub trait Host {
    /// Readies a graph, which has no composites, for about this many runs.
    fn load<'g>(&self, graph: &'g Graph, runs: usize) -> Result<Box<dyn Program + 'g>, Error>;

    /// Roughly, the cycles of one run of a graph on the target.
    fn cycles(&self, graph: Graph) -> f64;

    fn progress(&self, stage: Stage, done: usize, total: usize);
}

/// A graph that is ready to run. It keeps its state from one run to the next.
pub trait Program {
    fn reset(&mut self);

    fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, String>;
}

impl Program for Interpreter<'_> {
    fn reset(&mut self) {
        Interpreter::reset(self);
    }

    fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, String> {
        Interpreter::run(self, inputs).map_err(|error| error.to_string())
    }
}

/// What the quantizer is doing, and so what its progress counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It runs the float model on each sample.
    Calibrating,
    /// It estimates each layer's cycles.
    Pricing,
    /// It measures the noise of each layer alone.
    Probing,
    /// It runs a choice of precisions on each sample.
    Trying,
}

/// Runs a float graph on each sample in order, and passes the sample's index and the outputs to `observe`.
pub(super) fn run_all(
    host: &dyn Host,
    graph: &Graph,
    samples: &[Vec<Tensor>],
    stage: Stage,
    observe: &mut dyn FnMut(usize, Vec<Tensor>),
) -> Result<(), Error> {
    host.progress(stage, 0, samples.len());
    let graph = expanded(graph);
    let mut program = host.load(&graph, samples.len())?;
    for (index, inputs) in samples.iter().enumerate() {
        observe(index, program.run(inputs).map_err(|problem| Error::Sample { index, problem })?);
        host.progress(stage, index + 1, samples.len());
    }
    Ok(())
}

/// Each node of a graph, with how often it is likely to run in one run of the graph.
pub(super) fn node_runs(graph: &Graph) -> Vec<(&Node, f64)> {
    fn add<'a>(graph: &Graph, region: &'a Region, runs: f64, all: &mut Vec<(&'a Node, f64)>) {
        for node in &region.nodes {
            all.push((node, runs));
            node.op.regions().into_iter().for_each(|inner| add(graph, inner, runs * likely_runs(graph, node), all));
        }
    }
    let mut all = Vec::new();
    add(graph, &graph.body, 1.0, &mut all);
    all
}

/// Roughly, the scalar steps of one run of a graph.
pub fn steps(graph: &Graph) -> f64 {
    let own = |node: &Node| {
        let results = node.outputs.iter().map(|&id| graph[id].ty.element_count()).sum::<usize>() as f64;
        match &node.op {
            Op::Conv(_) | Op::MatMul(_) => graph.node_tuned_macs(node) as f64,
            Op::Formula(formula) => formula.work() as f64 * results,
            _ => results,
        }
    };
    node_runs(graph).into_iter().map(|(node, runs)| runs * own(node)).sum()
}
