//! Loops that turn a known number of times, as recurrent layers do.

use tinsmith_graph::{Element, Op, TensorType, ValueId};

use super::Composer;
use crate::error::Result;

impl Composer {
    /// Carries values through `count` turns, and gives what they end as. `body` gets the turn as an int32 scalar, and
    /// the values so far. One that it gives back unchanged costs nothing, which is how it can read what lies outside.
    pub fn repeat(
        &mut self,
        count: usize,
        values: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, &[ValueId]) -> Result<Vec<ValueId>>,
    ) -> Result<Vec<ValueId>> {
        let first = self.fill(&TensorType::plain(Element::I32, []), 0)?;
        if count == 1 {
            return body(self, first, values);
        }
        let operands = [&[first], values].concat();
        let types = self.types(&operands);

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let goes_on = self.map(&inputs[..1], |turn| turn[0].less_than(count))?;
        let condition = self.close_region(outer, vec![goes_on]);

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        let next = body(self, inputs[0], &inputs[1..])?;
        let next_turn = self.map(&inputs[..1], |turn| &turn[0] + 1)?;
        let body = self.close_region(outer, [vec![next_turn], next].concat());
        Ok(self.node(Op::While { condition, body }, &operands, types)?.split_off(1))
    }

    pub fn types(&self, values: &[ValueId]) -> Vec<TensorType> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// Adds inputs to the region being built.
    pub fn inputs(&mut self, types: &[TensorType]) -> Result<Vec<ValueId>> {
        types.iter().map(|ty| self.input(ty.clone())).collect()
    }
}
