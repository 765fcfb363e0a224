//! Variable tensors and resource variables, as states.

use std::collections::HashMap;

use tinsmith_graph::{StateId, Tensor, TensorType};

use super::Importer;
use crate::error::Result;
use crate::tflite::quantized::blank;
use crate::tflite::schema;

#[derive(Default)]
pub(super) struct States {
    by_name: HashMap<String, StateId>,
    /// Worked out when a resource variable first needs it.
    first_assigned: Option<HashMap<String, (usize, i32)>>,
}

impl Importer<'_> {
    /// The state of a variable tensor.
    pub fn variable(&mut self, tensor: &schema::Tensor) -> Result<StateId> {
        if !tensor.is_variable {
            return Err(self.error(format!("{} must be a variable", tensor.label())));
        }
        let ty = self.tensor_type(tensor, self.sizes(tensor)?)?;
        self.named_state(&format!("tensor {} of subgraph {}", tensor.index, self.scope().index), &ty, blank(&ty))
    }

    pub fn find_state(&self, name: &str) -> Option<StateId> {
        self.states.by_name.get(name).copied()
    }

    /// The state of this name, which is made and filled with one number if it is new.
    fn named_state(&mut self, name: &str, ty: &TensorType, first: i32) -> Result<StateId> {
        if let Some(state) = self.find_state(name) {
            return Ok(state);
        }
        let state = self.filled_state(ty, first)?;
        self.states.by_name.insert(name.to_owned(), state);
        Ok(state)
    }

    /// Gives a resource variable its first contents.
    pub fn initialise(&mut self, name: String, initial: Tensor) -> Result<()> {
        let state = self.state(initial)?;
        self.states.by_name.insert(name, state);
        Ok(())
    }

    /// The state of a resource variable. Where the model gives it no first contents, TFLite Micro sets each of its bytes
    /// to the low byte of the zero point of the file's first assignment to it, even one that never runs.
    pub fn resource_state(&mut self, name: &str, ty: &TensorType) -> Result<StateId> {
        if let Some(state) = self.find_state(name) {
            return Ok(state);
        }
        if self.states.first_assigned.is_none() {
            self.states.first_assigned = Some(first_assigned(&self.model)?);
        }
        let state = self.named_state(name, ty, ty.zero_point())?;
        if let Some(&(subgraph, tensor)) = self.states.first_assigned.as_ref().and_then(|all| all.get(name)) {
            let assigned = self.tensor_type(&self.model.subgraph(subgraph)?.tensor(tensor)?, Vec::new())?;
            self.fill_state_bytes(state, assigned.zero_point() as u8);
        }
        Ok(state)
    }
}

/// For each resource variable, the subgraph and the tensor of the first assignment through a handle of that subgraph's.
fn first_assigned(model: &schema::Model) -> Result<HashMap<String, (usize, i32)>> {
    let mut first = HashMap::new();
    for subgraph in 0..model.subgraph_count() {
        let mut handles = HashMap::new();
        for operator in model.subgraph(subgraph)?.operators() {
            let operator = operator?;
            match (operator.name.as_str(), &operator.inputs[..], &operator.outputs[..]) {
                ("VAR_HANDLE", _, &[handle]) => drop(handles.insert(handle, operator.variable()?)),
                ("ASSIGN_VARIABLE", &[handle, value], _) if handles.contains_key(&handle) => {
                    first.entry(handles[&handle].clone()).or_insert((subgraph, value));
                }
                _ => {}
            }
        }
    }
    Ok(first)
}
