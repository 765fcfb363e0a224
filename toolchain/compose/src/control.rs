//! Loops with a known trip count, as recurrent layers have.

use tinsmith_graph::{Element, Error, Op, TensorType, ValueId};

use crate::Composer;

impl<E: From<Error>> Composer<E> {
    /// Carries values through `count` iterations, and returns their final values. `body` gets the loop counter as an
    /// int32 scalar, and the values so far. A value that it returns unchanged costs nothing, which is how a body reads
    /// outer values.
    pub fn repeat(
        &mut self,
        count: usize,
        values: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, &[ValueId]) -> Result<Vec<ValueId>, E>,
    ) -> Result<Vec<ValueId>, E> {
        let first = self.fill(&TensorType::plain(Element::I32, []), 0)?;
        if count == 1 {
            return body(self, first, values);
        }
        let operands = [&[first], values].concat();
        let types = self.types(&operands);

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let goes_on = self.map(&inputs[..1], |iteration| iteration[0].less_than(count))?;
        let condition = self.close_region(outer, vec![goes_on]);

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let next = body(self, inputs[0], &inputs[1..])?;
        let next_iteration = self.map(&inputs[..1], |iteration| &iteration[0] + 1)?;
        let body = self.close_region(outer, [vec![next_iteration], next].concat());
        Ok(self.node(Op::While { condition, body }, &operands, types)?.split_off(1))
    }

    pub fn types(&self, values: &[ValueId]) -> Vec<TensorType> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// Adds inputs to the region being built.
    pub fn inputs(&mut self, types: &[TensorType]) -> Result<Vec<ValueId>, E> {
        types.iter().map(|ty| self.input(ty.clone())).collect()
    }
}
