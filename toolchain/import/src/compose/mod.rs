//! What every format's importer builds with: a builder that folds constants, and the compositions that they share.

mod control;
pub(crate) mod fft;
mod formula;
pub(crate) mod functions;
mod indexing;
mod linear;
mod movement;
mod reduce;
mod sort;
mod state;
mod suppress;
mod tables;
#[cfg(test)]
mod tests;
mod transposed;
pub(crate) mod wide;
mod window;

use std::fmt::Display;

use tinsmith_graph::formula::Update;
use tinsmith_graph::{Builder, Graph, Op, Origin, Region, StateId, Tensor, TensorType, ValueId};

pub(crate) use self::formula::Write;
pub(crate) use self::indexing::{Negative, narrow};
pub(crate) use self::linear::Layer;
pub(crate) use self::movement::Padding;
pub(crate) use self::reduce::{Reducer, replaced};
pub(crate) use self::sort::Direction;
pub(crate) use self::suppress::Suppression;
use self::tables::Recipes;
pub(crate) use self::window::{tap, taps_inside};
use crate::error::{Error, Result};
use crate::limits::{Total, Totals};

#[derive(Default)]
pub(crate) struct Composer {
    builder: Builder,
    place: Origin,
    totals: Totals,
    recipes: Recipes,
}

impl Composer {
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

    pub fn error(&self, problem: impl Display) -> Error {
        Error::Invalid { place: self.place.clone(), problem: problem.to_string() }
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
    pub fn input(&mut self, ty: TensorType) -> Result<ValueId> {
        self.count(Total::GraphParts, 1)?;
        Ok(self.builder.input(ty)?)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Result<ValueId> {
        self.spend(tensor.data.len())?;
        Ok(self.builder.constant(tensor)?)
    }

    pub fn state(&mut self, initial: Tensor) -> Result<StateId> {
        self.spend(initial.data.len())?;
        Ok(self.builder.state(initial)?)
    }

    /// Counts what a file asks for against its limit.
    pub fn count(&self, total: Total, amount: usize) -> Result<()> {
        self.totals.add(total, amount).map_err(|problem| self.error(problem))
    }

    /// Counts the work of making a constant, before it is done.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.count(Total::ConstantSteps, steps)
    }

    fn count_node(&self, op: &Op, values: usize) -> Result<()> {
        let steps = match op {
            Op::Formula(formula) | Op::Update(Update { formula, .. }) => formula.steps.len(),
            _ => 0,
        };
        self.count(Total::GraphParts, 1 + values + steps)
    }

    /// As [`Builder::apply`], but gives a constant if the operands are constants.
    pub fn apply(&mut self, op: Op, inputs: &[ValueId], like: &TensorType) -> Result<ValueId> {
        self.count_node(&op, inputs.len() + 1)?;
        let operands: Option<Vec<_>> = inputs.iter().map(|&id| self.graph().constant(id)).collect();
        let ty = self.builder.result_type(&op, inputs, like)?;
        let Some(operands) = operands else {
            let (op, inputs) = self.recipes.narrow(self.graph(), &op, inputs, &ty.shape).unwrap_or((op, inputs.into()));
            return Ok(self.builder.apply(op, &inputs, like)?);
        };
        self.spend(tinsmith_reference::folding_cost(&op, &operands, &ty))?;
        let constant = self.builder.constant(tinsmith_reference::evaluate(&op, &operands, &ty))?;
        self.recipes.remember(self.builder.graph(), constant, &op, inputs);
        Ok(constant)
    }

    /// Adds a node with any operator, and folds nothing.
    pub fn node(&mut self, op: Op, inputs: &[ValueId], results: Vec<TensorType>) -> Result<Vec<ValueId>> {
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
    pub fn reshape(&mut self, value: ValueId, shape: Vec<usize>) -> Result<ValueId> {
        self.retype(value, &self.ty(value).with_shape(shape))
    }

    /// The same bytes under another shape or quantization.
    pub fn retype(&mut self, value: ValueId, ty: &TensorType) -> Result<ValueId> {
        if ty == self.ty(value) { Ok(value) } else { self.apply(Op::Reshape, &[value], ty) }
    }

    /// Sets the outputs, verifies the graph and returns it.
    pub fn finish(self, outputs: Vec<ValueId>) -> Result<Graph> {
        Ok(self.builder.finish(outputs)?)
    }
}
