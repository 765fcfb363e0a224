//! Variable tensors and resource variables, as states.

use std::collections::{HashMap, HashSet};

use tinsmith_graph::{StateId, Tensor, TensorType};

use super::Importer;
use crate::error::Result;
use crate::tflite::quantized::blank;
use crate::tflite::schema;

#[derive(Default)]
pub(super) struct States {
    by_name: HashMap<String, StateId>,
    /// The resource variables whose first contents are settled.
    assigned: HashSet<String>,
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
    pub fn named_state(&mut self, name: &str, ty: &TensorType, first: i32) -> Result<StateId> {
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
        self.states.by_name.insert(name.clone(), state);
        self.states.assigned.insert(name);
        Ok(())
    }

    /// The state of a resource variable that is assigned a value of this type. Where the model gives it no first
    /// contents, TFLite Micro sets each of its bytes to the low byte of the zero point of its first assignment.
    pub fn assigned_state(&mut self, name: String, ty: &TensorType) -> Result<StateId> {
        let state = self.named_state(&name, ty, 0)?;
        if self.states.assigned.insert(name) {
            self.fill_state_bytes(state, ty.zero_point() as u8);
        }
        Ok(state)
    }
}
