//! Runs samples on the interpreter as a board's harness runs them on the library.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tinsmith_graph::{Fault, Graph, Node, Tensor, ValueId};
use tinsmith_reference::{Error, Interpreter, Macs};

use super::finite::{FloatSources, Floats};

/// What a run gives: its outputs, or the status of its fault.
pub type Answer = Result<Vec<Tensor>, i32>;

pub fn is_not_ready(answer: &Answer) -> bool {
    *answer == Err(Fault::NotReady.status())
}

#[derive(Clone)]
pub struct Oracle<'a> {
    interpreter: Interpreter<'a>,
    resets_each_sample: bool,
    time_limit: Duration,
    pub sources: Rc<FloatSources<'a>>,
    /// The floats behind each output, in the last run that gave outputs.
    pub last_floats: Vec<Floats>,
    /// The same, summed over all such runs.
    pub all_floats: Vec<Floats>,
}

impl<'a> Oracle<'a> {
    /// The time limit is for each sample, since the interpreter is far slower than a library.
    pub fn new(graph: &'a Graph, resets_each_sample: bool, time_limit: Duration) -> Self {
        let (sources, floats) = (Rc::new(FloatSources::new(graph)), vec![Floats::default(); graph.body.outputs.len()]);
        let interpreter = Interpreter::new(graph);
        Self { interpreter, resets_each_sample, time_limit, sources, last_floats: floats.clone(), all_floats: floats }
    }

    pub fn graph(&self) -> &'a Graph {
        self.interpreter.graph()
    }

    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Answer, Error> {
        self.interpreter.set_deadline(Instant::now() + self.time_limit);
        let mut floats = vec![Floats::default(); self.all_floats.len()];
        let mut count = |node: &Node, operands: &[Tensor]| self.sources.count_operands(node, operands, &mut floats);
        let answer = match self.interpreter.run_observed(inputs, &mut count) {
            Ok(outputs) => {
                self.sources.count_outputs(&outputs, &mut floats);
                self.all_floats.iter_mut().zip(&floats).for_each(|(all, &more)| *all += more);
                self.last_floats = floats;
                Ok(outputs)
            }
            Err(Error::Fault { fault, .. }) => Err(fault.status()),
            Err(error) => return Err(error),
        };
        if self.resets_each_sample || (answer.is_err() && !is_not_ready(&answer)) {
            self.interpreter.reset();
        }
        Ok(answer)
    }

    /// Each sample holds the bytes of all the inputs.
    pub fn run_all(&mut self, samples: &[Vec<u8>]) -> Result<Vec<Answer>, Error> {
        let graph = self.graph();
        samples.iter().map(|sample| self.run(&tensors(graph, &graph.body.inputs, sample))).collect()
    }

    /// Counts the multiply-accumulates of the next run.
    pub fn macs(mut self, inputs: &[Tensor]) -> Result<Macs<'a>, Error> {
        self.interpreter.set_deadline(Instant::now() + self.time_limit);
        Macs::measure(&mut self.interpreter, inputs)
    }
}

pub fn advise(error: Error) -> crate::Error {
    let advice = if error == Error::TimeLimit { "; --time-limit allows more" } else { "" };
    crate::Error::other(format!("{error}{advice}"))
}

/// Splits the joined bytes of several values into a tensor for each.
pub fn tensors(graph: &Graph, values: &[ValueId], mut bytes: &[u8]) -> Vec<Tensor> {
    let tensor = |&id: &ValueId| {
        let ty = graph[id].ty.clone();
        Tensor { data: bytes.split_off(..ty.bytes()).expect("the bytes are of these values").into(), ty }
    };
    values.iter().map(tensor).collect()
}
