//! Tensors that last from one run to the next.

use tinsmith_graph::{Error, Op, StateId, TensorType, ValueId};

use crate::Composer;

impl<E: From<Error>> Composer<E> {
    /// Adds a state whose elements all start as the stored number `first`.
    pub fn filled_state(&mut self, ty: &TensorType, first: i32) -> Result<StateId, E> {
        let filled = self.fill(ty, first)?;
        self.state(self.graph().constant(filled).expect("a fill is a constant"))
    }

    fn state_type(&self, state: StateId) -> TensorType {
        self.graph().states[state.0].initial.ty.clone()
    }

    pub fn read_state(&mut self, state: StateId) -> Result<ValueId, E> {
        Ok(self.node(Op::ReadState(state), &[], vec![self.state_type(state)])?[0])
    }

    /// Writes a state. The value must have the state's element type and size, but may have another shape or
    /// quantization.
    pub fn write_state(&mut self, state: StateId, value: ValueId) -> Result<(), E> {
        let value = self.retype(value, &self.state_type(state))?;
        self.node(Op::WriteState(state), &[value], Vec::new()).map(drop)
    }
}
