//! Variable tensors and resource variables, as states.

use std::collections::HashMap;

use tinsmith_graph::{StateId, TensorType, ValueId};

use super::{Importer, Scope};
use crate::error::Result;
use crate::tflite::schema;

#[derive(Default)]
pub(super) struct States {
    by_name: HashMap<String, StateId>,
    /// The constants that `CALL_ONCE` assigned to resource variables.
    initial: HashMap<String, ValueId>,
}

impl Importer<'_> {
    /// The state of a variable tensor.
    pub fn variable(&mut self, tensor: &schema::Tensor) -> Result<StateId> {
        if !tensor.is_variable {
            return Err(self.error(format!("{} must be a variable", tensor.label())));
        }
        let ty = self.tensor_type(tensor, self.sizes(tensor)?)?;
        self.named_state(&format!("tensor {} of subgraph {}", tensor.index, self.scope().index), |_| Ok(ty))
    }

    /// Whether a tensor is only one operand of one operator. That operator may keep a variable in any order.
    pub fn is_used_once(&self, tensor: i32) -> Result<bool> {
        let Scope { subgraph, uses, .. } = self.scope();
        if uses.get().is_none() {
            let mut counts = HashMap::new();
            let mut count = |tensor: &i32| *counts.entry(*tensor).or_default() += 1;
            subgraph.inputs.iter().chain(&subgraph.outputs).for_each(&mut count);
            for operator in subgraph.clone().operators() {
                let operator = operator?;
                operator.inputs.iter().chain(&operator.outputs).for_each(&mut count);
            }
            uses.get_or_init(|| counts);
        }
        Ok(uses.get().and_then(|uses| uses.get(&tensor)) == Some(&1))
    }

    /// Sets a resource variable's initial value, which must be a constant.
    pub fn initialise(&mut self, name: String, initial: ValueId) -> Result<()> {
        if self.graph()[initial].constant.is_none() {
            return Err(self.error("a variable's first contents must be a constant"));
        }
        self.states.initial.insert(name, initial);
        Ok(())
    }

    pub fn initial(&self, name: &str) -> Option<ValueId> {
        self.states.initial.get(name).copied()
    }

    /// Finds or creates the state with this name. A new one has the type of its first use, and starts at its initial
    /// value, or else at its zero point.
    ///
    /// The initial value does not decide the quantization, since a converter gives a constant of zeros a tiny range.
    pub fn named_state(&mut self, name: &str, ty: impl FnOnce(&Self) -> Result<TensorType>) -> Result<StateId> {
        if let Some(&state) = self.states.by_name.get(name) {
            return Ok(state);
        }
        let ty = ty(self)?;
        let initial = match self.initial(name) {
            Some(initial) => self.requantized(initial, &ty)?,
            None => self.fill(&ty, ty.zero_point())?,
        };
        let initial = self.graph().constant(initial).expect("what is made from a constant is a constant");
        let state = self.state(initial)?;
        self.states.by_name.insert(name.to_owned(), state);
        Ok(state)
    }
}
