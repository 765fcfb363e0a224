//! Models written in Rust, with operators of your own.
//!
//! An operator is a shape, and a formula for the element at each index. A [`Schedule`] may choose its loops.
//!
//! ```
//! use tinsmith::graph::{Element, Expr, Graph};
//!
//! # fn main() -> Result<(), tinsmith::Error> {
//! let mut graph = Graph::new("smooth");
//! let signal = graph.input("signal", Element::F32, &[66])?;
//! let taps = graph.constant(&[3], &[0.25_f32, 0.5, 0.25])?;
//! let smooth = graph.compute("filter", [64], |[t]| Expr::sum(3, |k| signal.at([t + k]) * taps.at([k])))?;
//! graph.output("smooth", &smooth)?;
//! let model = graph.finish()?; // for `tinsmith::compile`
//! # Ok(())
//! # }
//! ```

mod element;
mod expr;
mod schedule;
mod tensor;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;

use tinsmith_graph::formula::{Formula, Loop, LoopKind, Scalar, Scheduled};
use tinsmith_graph::{Builder, External, Op, TensorType, ValueId};

pub use self::element::{Element, Number};
pub use self::expr::Expr;
pub use self::schedule::Schedule;
pub use self::tensor::Tensor;
use crate::error::Kind;
use crate::{Error, Model};

/// A model that is being built. Each step is checked as it is added.
#[derive(Debug)]
pub struct Graph {
    name: String,
    builder: Builder,
    /// The builder's value for each tensor, by the tensor's key.
    values: HashMap<ValueId, ValueId>,
    outputs: Vec<ValueId>,
    /// The files of the models that it calls.
    files: Vec<PathBuf>,
}

/// The result of a step, before the names of the graph and the step are added to its error.
type Step<T> = Result<T, Problem>;

struct Problem(String);

impl From<tinsmith_graph::Error> for Problem {
    fn from(error: tinsmith_graph::Error) -> Self {
        Self(error.problem)
    }
}

impl From<String> for Problem {
    fn from(problem: String) -> Self {
        Self(problem)
    }
}

impl Graph {
    /// An empty graph. Its name stands in messages, and is the library's unless [`Options`](crate::Options) has another.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            builder: Builder::new(),
            values: HashMap::new(),
            outputs: Vec::new(),
            files: Vec::new(),
        }
    }

    /// Adds the next input. The header has an accessor with its name.
    pub fn input(&mut self, name: &str, element: Element, shape: &[usize]) -> Result<Tensor, Error> {
        self.step(format!("input `{name}`"), |graph| {
            let value = graph.builder.input(TensorType::plain(element.internal(), shape))?;
            graph.builder.set_name(value, name);
            Ok(graph.tensor(value))
        })
    }

    /// Adds a tensor that lies in flash, from its elements in row-major order.
    pub fn constant<T: Number>(&mut self, shape: &[usize], elements: &[T]) -> Result<Tensor, Error> {
        self.step("a constant".to_owned(), |graph| {
            let ty = TensorType::plain(T::ELEMENT.internal(), shape);
            let contents = tinsmith_graph::Tensor::from_integers(ty, elements.iter().map(|element| element.bits()));
            let value = graph.builder.constant(contents)?;
            Ok(graph.tensor(value))
        })
    }

    /// Adds an operator, whose element at each index of `shape` is what `formula` makes of that index. The compiler
    /// chooses its loops, and may fuse it with its neighbours. Messages and profiles show its name.
    pub fn compute<const RANK: usize>(
        &mut self,
        name: &str,
        shape: [usize; RANK],
        formula: impl FnOnce([&Expr; RANK]) -> Expr,
    ) -> Result<Tensor, Error> {
        self.operator(name, shape, None, formula)
    }

    /// As [`Self::compute`], with the loops that a schedule gives. It is fused with nothing.
    pub fn compute_with<const RANK: usize>(
        &mut self,
        name: &str,
        shape: [usize; RANK],
        schedule: &Schedule,
        formula: impl FnOnce([&Expr; RANK]) -> Expr,
    ) -> Result<Tensor, Error> {
        self.operator(name, shape, Some(schedule), formula)
    }

    /// Adds a call of a C function that the firmware defines, and gives its outputs. The header declares it. It is
    /// passed `options` as they are, and is called in each run, in the order of these calls.
    pub fn call_external<const OUTPUTS: usize>(
        &mut self,
        function: &str,
        inputs: &[&Tensor],
        outputs: [(Element, &[usize]); OUTPUTS],
        options: &[u8],
    ) -> Result<[Tensor; OUTPUTS], Error> {
        self.step(format!("the call of `{function}`"), |graph| {
            let inputs = graph.values(inputs.iter().map(|input| input.key))?;
            let op = Op::External(External { symbol: function.to_owned(), options: options.to_vec() });
            let types = outputs.map(|(element, shape)| TensorType::plain(element.internal(), shape));
            let results = graph.builder.node(op, &inputs, types.to_vec())?;
            Ok(std::array::from_fn(|at| graph.tensor(results[at])))
        })
    }

    /// Adds a copy of a whole model, with a state of its own, and gives its outputs. Each input must have the element
    /// and the shape of the model's, and is taken to have its quantization.
    pub fn call_model(&mut self, model: &Model, inputs: &[&Tensor]) -> Result<Vec<Tensor>, Error> {
        self.step(format!("the call of {}", model.path.display()), |graph| {
            let inputs = graph.values(inputs.iter().map(|input| input.key))?;
            let results = graph.builder.inline(&model.graph, &inputs)?;
            graph.files.extend_from_slice(&model.files);
            Ok(results.into_iter().map(|value| graph.tensor(value)).collect())
        })
    }

    /// Makes a tensor the next output. The header has an accessor with its name.
    pub fn output(&mut self, name: &str, tensor: &Tensor) -> Result<(), Error> {
        self.step(format!("output `{name}`"), |graph| {
            // The output gets a value of its own, since the tensor may be an input or another output too.
            let value = graph.builder.apply(Op::Reshape, &graph.values([tensor.key])?, &tensor.ty)?;
            graph.builder.set_name(value, name);
            graph.outputs.push(value);
            Ok(())
        })
    }

    /// The model, ready to [`compile`](crate::compile).
    pub fn finish(self) -> Result<Model, Error> {
        if self.outputs.is_empty() {
            return Err(refusal(&self.name, "the graph has no output"));
        }
        let graph = self.builder.finish(self.outputs).map_err(|error| refusal(&self.name, error))?;
        Ok(Model { path: self.name.into(), files: self.files, ..Model::from_graph(graph) })
    }

    fn operator<const RANK: usize>(
        &mut self,
        name: &str,
        shape: [usize; RANK],
        schedule: Option<&Schedule>,
        formula: impl FnOnce([&Expr; RANK]) -> Expr,
    ) -> Result<Tensor, Error> {
        self.step(format!("operator `{name}`"), |graph| {
            let mut loops = schedule.map(|schedule| schedule.loops(RANK)).transpose()?;
            // Axis `i` of the result is computed as axis `order[i]`.
            let order = loops.as_mut().map_or(Vec::from_iter(0..RANK), |loops| lead_with_parallel(loops, &shape));
            let mut computed = shape;
            order.iter().zip(shape).for_each(|(&axis, len)| computed[axis] = len);

            let indices: Vec<Expr> = Scalar::indices(&computed).into_iter().map(Expr::leaf).collect();
            let element = formula(std::array::from_fn(|axis| &indices[order[axis]])).scalar()?;
            if !element.is_closed() {
                return Err(Problem("a reduction's index or running value is used outside it".to_owned()));
            }
            let ty = TensorType::plain(element.element(), computed);
            let (formula, keys) = Formula::new(&[element], None);
            let op = match loops.zip(schedule) {
                Some((loops, &Schedule { reduction_unroll, .. })) => {
                    Op::Scheduled(Scheduled { formula, loops, reduction_unroll })
                }
                None => Op::Formula(formula),
            };
            let mut value = graph.builder.apply(op, &graph.values(keys)?, &ty)?;
            if !order.is_sorted() {
                value = graph.builder.apply(Op::Transpose(order), &[value], &ty)?;
            }
            graph.builder.set_name(value, name);
            Ok(graph.tensor(value))
        })
    }

    fn step<T>(&mut self, place: String, step: impl FnOnce(&mut Self) -> Step<T>) -> Result<T, Error> {
        self.builder.set_origin(place.as_str());
        step(self).map_err(|Problem(problem)| refusal(&self.name, format!("{place}: {problem}")))
    }

    fn tensor(&mut self, value: ValueId) -> Tensor {
        let tensor = Tensor::new(self.builder.ty(value).clone());
        self.values.insert(tensor.key, value);
        tensor
    }

    fn values(&self, keys: impl IntoIterator<Item = ValueId>) -> Step<Vec<ValueId>> {
        let values: Option<_> = keys.into_iter().map(|key| self.values.get(&key).copied()).collect();
        values.ok_or_else(|| Problem("a tensor belongs to another graph".to_owned()))
    }
}

fn refusal(graph: &str, problem: impl Display) -> Error {
    Kind::Refused { model: graph.into(), problem: problem.to_string() }.into()
}

/// Cores share out whole rows, so a parallel axis is computed as the first. Gives the place that each axis moves to.
fn lead_with_parallel(loops: &mut [Loop], shape: &[usize]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..shape.len());
    if let Some(&Loop { axis, kind: LoopKind::Parallel, .. }) = loops.first()
        && shape[..axis].iter().any(|&len| len > 1)
    {
        order[..=axis].rotate_left(1);
        loops.iter_mut().for_each(|each| each.axis = order[each.axis]);
    }
    order
}
