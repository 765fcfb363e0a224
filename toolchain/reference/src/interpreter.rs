//! Runs a graph a node at a time.

use std::collections::HashMap;
use std::time::Instant;

use tinsmith_graph::formula::Scheduled;
use tinsmith_graph::{Composite, Fault, Graph, Node, Op, Region, Tensor, TensorType, ValueId};

use crate::{FOLDER, elementwise, formula, linear, movement, reduce, softmax};

/// A loop with more iterations than this is taken to be endless.
pub const MAX_ITERATIONS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the model takes {expected} inputs, but was given {found}")]
    InputCount { expected: usize, found: usize },
    #[error("input {index} must be {expected}, but is {found} with {bytes} bytes")]
    InputType { index: usize, expected: String, found: String, bytes: usize },
    #[error("{origin}: the loop had not ended after {MAX_ITERATIONS} iterations")]
    EndlessLoop { origin: String },
    #[error("{origin}: {fault}")]
    Fault { origin: String, fault: Fault },
    #[error("{origin} calls `{symbol}`, which only the compiled library can do")]
    External { origin: String, symbol: String },
    #[error("the interpreter was stopped at the time limit")]
    TimeLimit,
}

type Observer<'a> = dyn FnMut(&Node, &[Tensor]) + 'a;

/// Runs a verified graph, and keeps its state from one run to the next.
#[derive(Clone, Debug)]
pub struct Interpreter<'a> {
    graph: &'a Graph,
    states: Vec<Tensor>,
    deadline: Option<Instant>,
}

impl<'a> Interpreter<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, states: graph.states.iter().map(|state| state.initial.clone()).collect(), deadline: None }
    }

    /// No node starts after this time.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// Resets every state to its initial value.
    pub fn reset(&mut self) {
        self.states = Self::new(self.graph).states;
    }

    /// Each input must have the element type and the shape that the graph gives it. Its quantization is the graph's.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
        self.run_observed(inputs, &mut |_, _| {})
    }

    /// Runs as [`Self::run`] does, but calls `observe` with each node and its operands, before that node runs.
    pub fn run_observed(&mut self, inputs: &[Tensor], observe: &mut Observer) -> Result<Vec<Tensor>, Error> {
        let body = &self.graph.body;
        if inputs.len() != body.inputs.len() {
            return Err(Error::InputCount { expected: body.inputs.len(), found: inputs.len() });
        }
        let mut arguments = Vec::new();
        for (index, (&id, Tensor { ty: found, data })) in body.inputs.iter().zip(inputs).enumerate() {
            let ty = &self.graph[id].ty;
            if (found.element, &found.shape, data.len()) != (ty.element, &ty.shape, ty.bytes()) {
                let [expected, found] = [ty, found].map(|ty| format!("{}{:?}", ty.element, ty.shape));
                return Err(Error::InputType { index, expected, found, bytes: data.len() });
            }
            arguments.push(Tensor { ty: ty.clone(), data: data.clone() });
        }
        self.region(body, arguments, observe)
    }

    fn region(
        &mut self,
        region: &Region,
        arguments: Vec<Tensor>,
        observe: &mut Observer,
    ) -> Result<Vec<Tensor>, Error> {
        let graph = self.graph;
        let read = |values: &HashMap<ValueId, Tensor>, ids: &[ValueId]| -> Vec<Tensor> {
            ids.iter().map(|id| graph.constant(*id).unwrap_or_else(|| values[id].clone())).collect()
        };
        let mut values = region.inputs.iter().copied().zip(arguments).collect();
        for node in &region.nodes {
            if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(Error::TimeLimit);
            }
            let operands = read(&values, &node.inputs);
            observe(node, &operands);
            let results = self.node(node, operands, observe)?;
            values.extend(node.outputs.iter().copied().zip(results));
        }
        Ok(read(&values, &region.outputs))
    }

    fn node(&mut self, node: &Node, mut operands: Vec<Tensor>, observe: &mut Observer) -> Result<Vec<Tensor>, Error> {
        let is_true = |tensor: &Tensor| tensor.data[0] != 0;
        match &node.op {
            Op::ReadState(id) => Ok(vec![self.states[id.0].clone()]),
            Op::WriteState(id) => {
                self.states[id.0] = operands.remove(0);
                Ok(Vec::new())
            }
            Op::Require(_) if is_true(&operands[0]) => Ok(Vec::new()),
            Op::Require(fault) => Err(Error::Fault { origin: node.origin.to_string(), fault: *fault }),
            Op::External(external) => {
                Err(Error::External { origin: node.origin.to_string(), symbol: external.symbol.clone() })
            }
            Op::If { then, otherwise } => {
                let chosen = if is_true(&operands.remove(0)) { then } else { otherwise };
                self.region(chosen, operands, observe)
            }
            Op::While { condition, body } => {
                for _ in 0..=MAX_ITERATIONS {
                    if !is_true(&self.region(condition, operands.clone(), observe)?[0]) {
                        return Ok(operands);
                    }
                    operands = self.region(body, operands, observe)?;
                }
                Err(Error::EndlessLoop { origin: node.origin.to_string() })
            }
            Op::Composite(composite) => run_expansion(composite, &operands, self.deadline),
            op => Ok(vec![evaluate(op, &operands, &self.graph[node.outputs[0]].ty)]),
        }
    }
}

/// Runs a composite's expansion, which is its meaning.
fn run_expansion(composite: &Composite, operands: &[Tensor], deadline: Option<Instant>) -> Result<Vec<Tensor>, Error> {
    let graph = tinsmith_compose::expansion(composite, operands, FOLDER);
    Interpreter { deadline, ..Interpreter::new(&graph) }.run(&[])
}

/// The result of a [pure](Op::is_pure) operator.
///
/// # Panics
/// If the operator is not pure, or the operands and the result break its type rule.
pub fn evaluate(op: &Op, operands: &[Tensor], result: &TensorType) -> Tensor {
    if let Op::Formula(steps) | Op::Scheduled(Scheduled { formula: steps, .. }) = op {
        return formula::formula(steps, operands, result);
    }
    let input = &operands[0];
    match op {
        Op::Formula(_) | Op::Scheduled(_) => unreachable!("a formula may have no operand, so it went first"),
        Op::Update(update) => formula::update(update, operands, result),
        Op::Transpose(order) => movement::transpose(order, input, result),
        Op::Conv(conv) => linear::conv(conv, [input, &operands[1], &operands[2]], result),
        Op::MatMul(finish) => linear::matmul(finish, [input, &operands[1], &operands[2]], result),
        Op::Pool(pool) => reduce::pool(pool, input, result),
        Op::Reduce(attributes) => reduce::reduce(attributes, input, result),
        Op::Add(add) => elementwise::add(add, [input, &operands[1]], result),
        Op::Lookup => elementwise::lookup(input, &operands[1], result),
        Op::Quantize => elementwise::quantize(input, result),
        Op::Dequantize => elementwise::dequantize(input, result),
        Op::Softmax(attributes) => softmax::softmax(attributes, input, result),
        Op::Composite(composite) => run_expansion(composite, operands, None).expect("only a loop can fail").remove(0),
        Op::Reshape => Tensor { ty: result.clone(), data: input.data.clone() },
        Op::Pad(amounts) => movement::pad(amounts, input, result),
        Op::Slice(slice) => movement::slice(slice, input, result),
        Op::Concat(axis) => movement::concat(*axis, operands, result),
        Op::ReadState(_) | Op::WriteState(_) | Op::Require(_) | Op::External(_) | Op::If { .. } | Op::While { .. } => {
            panic!("{} is not pure", op.name())
        }
    }
}
