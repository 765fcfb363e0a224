//! Builds a graph a node at a time, checking each as it comes.

use std::mem;

use crate::verify::check_tensor;
use crate::{
    Error, Graph, Node, Op, Origin, Provenance, Region, State, StateId, Tensor, TensorType, ValueId, rules, verify,
};

#[derive(Debug, Default)]
pub struct Builder {
    graph: Graph,
    origin: Origin,
    caller: Option<Origin>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Goes on building a graph, at the end of its body.
    pub fn resume(graph: Graph) -> Self {
        Self { graph, ..Self::default() }
    }

    /// Gives the graph back as it is, without verifying it.
    pub fn suspend(self) -> Graph {
        self.graph
    }

    /// The graph so far. Its body is the region that is being built.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn ty(&self, id: ValueId) -> &TensorType {
        &self.graph[id].ty
    }

    /// Sets the origin of the nodes that follow. Errors in those nodes are reported under this name.
    pub fn set_origin(&mut self, origin: impl Into<Origin>) {
        self.origin = origin.into();
    }

    /// Sets the [caller](Provenance::caller) of the nodes that follow.
    pub fn set_caller(&mut self, caller: Option<Origin>) {
        self.caller = caller;
    }

    /// The provenance of the node that computes a value, looking through reshapes, transposes and slices. A constant
    /// has none.
    pub fn provenance_mut(&mut self, mut id: ValueId) -> Option<&mut Provenance> {
        if self.graph[id].constant.is_some() {
            return None;
        }
        for node in self.graph.body.nodes.iter_mut().rev() {
            match node.op {
                _ if !node.outputs.contains(&id) => {}
                Op::Reshape | Op::Transpose(_) | Op::Slice(_) => id = node.inputs[0],
                _ => return Some(&mut node.provenance),
            }
        }
        None
    }

    pub fn set_name(&mut self, id: ValueId, name: impl Into<String>) {
        self.graph[id].name = name.into();
    }

    /// Adds an input to the region being built.
    pub fn input(&mut self, ty: TensorType) -> Result<ValueId, Error> {
        let id = self.value(ty)?;
        self.graph.body.inputs.push(id);
        Ok(id)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Result<ValueId, Error> {
        check_tensor(&tensor.ty, Some(&tensor.data)).map_err(|problem| self.error(problem))?;
        Ok(self.graph.add_constant(tensor))
    }

    pub fn state(&mut self, initial: Tensor) -> Result<StateId, Error> {
        check_tensor(&initial.ty, Some(&initial.data)).map_err(|problem| self.error(problem))?;
        self.graph.states.push(State { initial });
        Ok(StateId(self.graph.states.len() - 1))
    }

    /// Infers a pure operator's result type. The element type and the quantization come from `like`, and the shape from
    /// the operands. A formula, a reshape and a slice take their shape from `like` too.
    pub fn result_type(&self, op: &Op, inputs: &[ValueId], like: &TensorType) -> Result<TensorType, Error> {
        let shape = rules::result_shape(&self.graph, op, inputs, like).map_err(|problem| self.error(problem))?;
        let ty = like.with_shape(shape);
        check_tensor(&ty, None).map_err(|problem| self.error(problem))?;
        Ok(ty)
    }

    /// Adds a node with a pure operator, whose result has [`Self::result_type`].
    pub fn apply(&mut self, op: Op, inputs: &[ValueId], like: &TensorType) -> Result<ValueId, Error> {
        let ty = self.result_type(&op, inputs, like)?;
        Ok(self.node(op, inputs, vec![ty])?[0])
    }

    /// Adds a node with any operator.
    pub fn node(&mut self, op: Op, inputs: &[ValueId], results: Vec<TensorType>) -> Result<Vec<ValueId>, Error> {
        let outputs = results.into_iter().map(|ty| self.value(ty)).collect::<Result<Vec<_>, _>>()?;
        let mut node = Node::new(op, inputs.to_vec(), outputs.clone(), &self.origin);
        node.provenance.caller.clone_from(&self.caller);
        rules::check(&self.graph, &node).map_err(|problem| Error::at_node(&node, problem))?;
        self.graph.body.nodes.push(node);
        Ok(outputs)
    }

    /// Inlines a verified graph, with these values as its inputs, and returns its outputs.
    pub fn inline(&mut self, other: &Graph, inputs: &[ValueId]) -> Result<Vec<ValueId>, Error> {
        self.graph.inline(other.clone(), inputs, &self.origin).map_err(|problem| self.error(problem))
    }

    /// Builds a region for an `If` or a `While`. `build` adds its inputs and nodes, and gives its outputs.
    pub fn region(&mut self, build: impl FnOnce(&mut Self) -> Result<Vec<ValueId>, Error>) -> Result<Region, Error> {
        let outer = self.swap_region(Region::default());
        let outputs = build(self);
        let inner = self.swap_region(outer);
        Ok(Region { outputs: outputs?, ..inner })
    }

    /// Makes `region` the one being built, and returns the previous one.
    pub fn swap_region(&mut self, region: Region) -> Region {
        mem::replace(&mut self.graph.body, region)
    }

    /// Sets the outputs, verifies the graph and returns it.
    pub fn finish(mut self, outputs: Vec<ValueId>) -> Result<Graph, Error> {
        self.graph.body.outputs = outputs;
        verify(&self.graph)?;
        Ok(self.graph)
    }

    fn value(&mut self, ty: TensorType) -> Result<ValueId, Error> {
        check_tensor(&ty, None).map_err(|problem| self.error(problem))?;
        Ok(self.graph.add_value(ty))
    }

    fn error(&self, problem: String) -> Error {
        let place = if self.origin.is_empty() { "a new value".into() } else { self.origin.clone() };
        Error { place, problem }
    }
}
