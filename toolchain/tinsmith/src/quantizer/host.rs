//! Runs the quantizer's graphs, compiled unless interpreting them is faster, and estimates their cycles on a target.

use tinsmith_graph::{Graph, Node, Op, Tensor};
use tinsmith_quantize::{self as quantize, Program, Stage};
use tinsmith_reference::{Interpreter, iterations};

use super::loop_limit;
use crate::{Error, Jit, Model, Options, Target};

/// The interpreter does about this many steps in the time that it takes to compile a node.
const STEPS_PER_COMPILATION: f64 = 200_000.0;

pub(super) struct Host<'a> {
    pub model: &'a Model,
    pub target: &'a Target,
    pub progress: &'a dyn Fn(Stage, usize, usize),
}

impl quantize::Host for Host<'_> {
    fn load<'g>(&self, graph: &'g Graph, runs: usize) -> Result<Box<dyn Program + 'g>, quantize::Error> {
        load(self.model, graph, runs).map_err(|error| quantize::Error::Host(error.to_string()))
    }

    fn cycles(&self, graph: Graph) -> f64 {
        tinsmith_lower::cycles(&tinsmith_optimize::optimize(graph), self.target.backend.core())
    }

    fn progress(&self, stage: Stage, done: usize, total: usize) {
        (self.progress)(stage, done, total);
    }
}

/// Readies a graph that stands for a model, and has no composites, for about this many runs.
pub(super) fn load<'g>(model: &Model, graph: &'g Graph, runs: usize) -> Result<Box<dyn Program + 'g>, Error> {
    let nodes = graph.body.all_nodes();
    let is_open_ended = |node: &&Node| matches!(node.op, Op::While { .. }) && iterations(graph, node).is_none();
    if !nodes.iter().any(is_open_ended)
        && quantize::steps(graph) * runs as f64 <= STEPS_PER_COMPILATION * nodes.len() as f64
    {
        return Ok(Box::new(Interpreter::new(graph)));
    }
    let jit = Jit::new(&model.with_graph(loop_limit::limited(graph.clone())), &Options::default())?;
    Ok(Box::new(Compiled { jit, graph }))
}

struct Compiled<'g> {
    jit: Jit,
    graph: &'g Graph,
}

impl Program for Compiled<'_> {
    fn reset(&mut self) {
        self.jit.reset();
    }

    fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, String> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| &*input.data));
        let outputs = self.jit.run(&inputs).map_err(loop_limit::explain)?;
        let tensor = |(&id, bytes): (_, &[u8])| Tensor { ty: self.graph[id].ty.clone(), data: bytes.into() };
        Ok(self.graph.body.outputs.iter().zip(outputs).map(tensor).collect())
    }
}
