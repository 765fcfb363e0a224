//! Runs the quantizer's graphs on the samples: compiled, unless interpreting them is faster.

use std::fmt::Display;

use tinsmith_graph::{Graph, Node, Op, Tensor};
use tinsmith_quantize as quantize;
use tinsmith_reference::{Interpreter, expanded};

use super::loop_limit;
use crate::{Error, Jit, Model, Options};

/// The interpreter does about this many steps in the time that it takes to compile a node.
const STEPS_PER_COMPILATION: u64 = 4_000_000;

pub(super) struct Runner<'a> {
    pub model: &'a Model,
    /// Each sample has a tensor for each input.
    pub samples: &'a [Vec<Tensor>],
    pub progress: &'a dyn Fn(usize, usize),
}

impl quantize::Runner for Runner<'_> {
    type Error = Error;

    fn run(&self, graph: &Graph, observe: &mut dyn FnMut(&[Tensor])) -> Result<(), Error> {
        (self.progress)(0, self.samples.len());
        let graph = &expanded(graph);
        if !self.is_worth_compiling(graph) {
            let mut interpreter = Interpreter::new(graph);
            return self.each_sample(observe, |inputs| interpreter.run(inputs));
        }
        let mut jit = Jit::new(&self.model.with_graph(loop_limit::limited(graph.clone())), &Options::default())?;
        self.each_sample(observe, |inputs| {
            let outputs =
                jit.run(&Vec::from_iter(inputs.iter().map(|input| &*input.data))).map_err(loop_limit::explain)?;
            let tensor = |(&id, bytes): (_, &[u8])| Tensor { ty: graph[id].ty.clone(), data: bytes.into() };
            Ok::<_, String>(graph.body.outputs.iter().zip(outputs).map(tensor).collect())
        })
    }
}

impl Runner<'_> {
    fn each_sample<E: Display>(
        &self,
        observe: &mut dyn FnMut(&[Tensor]),
        mut run: impl FnMut(&[Tensor]) -> Result<Vec<Tensor>, E>,
    ) -> Result<(), Error> {
        for (index, inputs) in self.samples.iter().enumerate() {
            observe(&run(inputs).map_err(|problem| self.model.refusal(format!("on sample {index}: {problem}")))?);
            (self.progress)(index + 1, self.samples.len());
        }
        Ok(())
    }

    fn is_worth_compiling(&self, graph: &Graph) -> bool {
        let steps = |node: &&Node| match &node.op {
            // The number of iterations is unknown.
            Op::While { .. } => u64::MAX,
            Op::Formula(formula) => {
                (formula.work() as u64).saturating_mul(graph[node.outputs[0]].ty.element_count() as u64)
            }
            _ => graph.node_tuned_macs(node),
        };
        let nodes = graph.body.all_nodes();
        let work = nodes.iter().map(steps).fold(0, u64::saturating_add).saturating_mul(self.samples.len() as u64);
        work > STEPS_PER_COMPILATION * nodes.len() as u64
    }
}
