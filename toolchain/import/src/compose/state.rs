//! Tensors that last from one run to the next.

use tinsmith_graph::{Op, StateId, TensorType, ValueId};

use super::Composer;
use crate::error::Result;

impl Composer {
    /// A new state whose every element starts as one stored number.
    pub fn filled_state(&mut self, ty: &TensorType, first: i32) -> Result<StateId> {
        let filled = self.fill(ty, first)?;
        self.state(self.graph().constant(filled).expect("a fill is a constant"))
    }

    fn state_type(&self, state: StateId) -> TensorType {
        self.graph().states[state.0].initial.ty.clone()
    }

    pub fn read_state(&mut self, state: StateId) -> Result<ValueId> {
        Ok(self.node(Op::ReadState(state), &[], vec![self.state_type(state)])?[0])
    }

    /// The value may have another shape or quantization than the state, but has its element and its size.
    pub fn write_state(&mut self, state: StateId, value: ValueId) -> Result<()> {
        let value = self.retype(value, &self.state_type(state))?;
        self.node(Op::WriteState(state), &[value], Vec::new()).map(drop)
    }
}
