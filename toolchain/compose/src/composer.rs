//! A builder that folds constants as it goes. The other modules add compositions to it.

use std::fmt::Display;
use std::marker::PhantomData;
use std::mem;

use tinsmith_graph::formula::Update;
use tinsmith_graph::{Builder, Error, Graph, Node, Op, Origin, Region, StateId, Tensor, TensorType, ValueId};

use crate::limits::{Total, Totals};
use crate::tables::Recipes;

/// How to compute a pure node whose operands are constants. The interpreter supplies this, since it depends on this
/// crate for the composites.
#[derive(Clone, Copy)]
pub struct Folder {
    /// About how many operations `evaluate` takes.
    pub cost: fn(&Op, &[Tensor], &TensorType) -> usize,
    pub evaluate: fn(&Op, &[Tensor], &TensorType) -> Tensor,
}

/// `E` is its user's error type, so that their code and its own can call each other freely.
pub struct Composer<E = Error> {
    builder: Builder,
    folder: Folder,
    place: Origin,
    /// The origins of the stages that are still to come in a composite's expansion, the last first.
    later_stages: Vec<Origin>,
    /// The work so far, if it is limited.
    totals: Option<Totals>,
    recipes: Recipes,
    error: PhantomData<E>,
}

/// Composes nodes on a graph's values, as part of the work of `node`. Returns them, for the caller to put in a region,
/// and what `compose` returns.
pub fn extend<T>(
    graph: &mut Graph,
    node: &Node,
    folder: Folder,
    compose: impl FnOnce(&mut Composer) -> T,
) -> (Vec<Node>, T) {
    let mut composer = Composer { builder: Builder::resume(mem::take(graph)), ..Composer::new(folder) };
    composer.set_caller(node.provenance.caller.clone());
    composer.later_stages = node.provenance.stages.iter().chain([&node.origin]).rev().cloned().collect();
    composer.next_stage();
    let outer = composer.open_region();
    let result = compose(&mut composer);
    let Region { nodes, .. } = composer.close_region(outer, Vec::new());
    *graph = composer.builder.suspend();
    (nodes, result)
}

impl<E: From<Error>> Composer<E> {
    pub fn new(folder: Folder) -> Self {
        let (builder, place, later_stages, totals, recipes, error) = Default::default();
        Self { builder, folder, place, later_stages, totals, recipes, error }
    }

    /// A composer that refuses to go past the [limits](crate::limits), for a graph that a file describes.
    pub fn limited(folder: Folder) -> Self {
        Self { totals: Some(Totals::default()), ..Self::new(folder) }
    }

    /// Moves on to the origin of the next [stage](tinsmith_graph::Provenance::stages), if there is one.
    pub(crate) fn next_stage(&mut self) {
        if let Some(origin) = self.later_stages.pop() {
            self.set_place(origin);
        }
    }

    /// Names what is being imported, for errors and as the origin of nodes.
    pub fn set_place(&mut self, place: impl Into<Origin>) {
        self.place = place.into();
        self.builder.set_origin(self.place.clone());
    }

    /// Names the node of the main graph whose subgraph or function is being imported, for profiles.
    pub fn set_caller(&mut self, caller: Option<Origin>) {
        self.builder.set_caller(caller);
    }

    /// Records that the node which computes a value also does the work of what is being imported.
    pub fn note_fused_into(&mut self, value: ValueId) {
        if let Some(provenance) = self.builder.provenance_mut(value) {
            provenance.fused.insert(self.place.clone());
        }
    }

    /// Records the product of `sizes` as the MACs of the node that computes `value`, and returns `value`. The count
    /// cannot always be derived from the node: a sum of one product, for example, has no reduction to recognise.
    pub fn with_macs(&mut self, value: ValueId, sizes: &[&[usize]]) -> ValueId {
        if let Some(provenance) = self.builder.provenance_mut(value) {
            provenance.macs = Some(sizes.concat().into_iter().fold(1, |macs, size| macs.saturating_mul(size as u64)));
        }
        value
    }

    pub fn place(&self) -> &Origin {
        &self.place
    }

    pub fn error(&self, problem: impl Display) -> E {
        Error { place: self.place.clone(), problem: problem.to_string() }.into()
    }

    /// The graph so far. Its body is the region that is being built.
    pub fn graph(&self) -> &Graph {
        self.builder.graph()
    }

    pub fn ty(&self, value: ValueId) -> &TensorType {
        self.builder.ty(value)
    }

    pub fn set_name(&mut self, value: ValueId, name: &str) {
        self.builder.set_name(value, name);
    }

    /// Adds an input to the region being built.
    pub fn input(&mut self, ty: TensorType) -> Result<ValueId, E> {
        self.count(Total::GraphParts, 1)?;
        Ok(self.builder.input(ty)?)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Result<ValueId, E> {
        self.spend(tensor.data.len())?;
        Ok(self.builder.constant(tensor)?)
    }

    pub fn state(&mut self, initial: Tensor) -> Result<StateId, E> {
        self.spend(initial.data.len())?;
        Ok(self.builder.state(initial)?)
    }

    /// Counts what a file asks for against its limit.
    pub fn count(&self, total: Total, amount: usize) -> Result<(), E> {
        self.totals.iter().try_for_each(|totals| totals.add(total, amount)).map_err(|problem| self.error(problem))
    }

    /// Counts the work of making a constant, before it is done.
    pub fn spend(&self, steps: usize) -> Result<(), E> {
        self.count(Total::ConstantSteps, steps)
    }

    fn count_node(&self, op: &Op, values: usize) -> Result<(), E> {
        let steps = match op {
            Op::Formula(formula) | Op::Update(Update { formula, .. }) => formula.steps.len(),
            _ => 0,
        };
        self.count(Total::GraphParts, 1 + values + steps)
    }

    /// As [`Builder::apply`], but gives a constant if the operands are constants.
    pub fn apply(&mut self, op: Op, inputs: &[ValueId], like: &TensorType) -> Result<ValueId, E> {
        self.count_node(&op, inputs.len() + 1)?;
        let operands: Option<Vec<_>> = inputs.iter().map(|&id| self.graph().constant(id)).collect();
        let ty = self.builder.result_type(&op, inputs, like)?;
        let Some(operands) = operands else {
            let (op, inputs) = self.recipes.narrow(self.graph(), &op, inputs, &ty.shape).unwrap_or((op, inputs.into()));
            return Ok(self.builder.apply(op, &inputs, like)?);
        };
        self.spend((self.folder.cost)(&op, &operands, &ty))?;
        let constant = self.builder.constant((self.folder.evaluate)(&op, &operands, &ty))?;
        self.recipes.remember(self.builder.graph(), constant, &op, inputs);
        Ok(constant)
    }

    /// Adds a node with any operator, and folds nothing.
    pub fn node(&mut self, op: Op, inputs: &[ValueId], results: Vec<TensorType>) -> Result<Vec<ValueId>, E> {
        self.count_node(&op, inputs.len() + results.len())?;
        Ok(self.builder.node(op, inputs, results)?)
    }

    /// Starts a region for an `If` or a `While`, and gives what [`Self::close_region`] needs to return to this one.
    pub fn open_region(&mut self) -> Region {
        self.builder.swap_region(Region::default())
    }

    pub fn close_region(&mut self, outer: Region, outputs: Vec<ValueId>) -> Region {
        Region { outputs, ..self.builder.swap_region(outer) }
    }

    /// Adds no node if the value already has the shape.
    pub fn reshape(&mut self, value: ValueId, shape: Vec<usize>) -> Result<ValueId, E> {
        self.retype(value, &self.ty(value).with_shape(shape))
    }

    /// The same bytes under another shape or quantization.
    pub fn retype(&mut self, value: ValueId, ty: &TensorType) -> Result<ValueId, E> {
        if ty == self.ty(value) { Ok(value) } else { self.apply(Op::Reshape, &[value], ty) }
    }

    /// Sets the outputs, verifies the graph and returns it.
    pub fn finish(self, outputs: Vec<ValueId>) -> Result<Graph, E> {
        Ok(self.builder.finish(outputs)?)
    }
}
