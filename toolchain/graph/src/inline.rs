//! Copies one graph into another.

use crate::verify::{Check, ensure};
use crate::{Graph, Node, Op, Origin, Region, ValueId};

impl Graph {
    /// Appends another graph's nodes and states, and returns its outputs. `inputs` are reshaped to the other graph's
    /// input types, so that its own quantization applies.
    pub(crate) fn inline(&mut self, mut other: Graph, inputs: &[ValueId], origin: &Origin) -> Check<Vec<ValueId>> {
        let count = other.body.inputs.len();
        ensure!(inputs.len() == count, "it has {count} inputs, but is given {}", inputs.len());
        for (position, (&given, &own)) in inputs.iter().zip(&other.body.inputs).enumerate() {
            let (given, own) = (&self[given].ty, &other[own].ty);
            let agrees = given.element == own.element && given.shape == own.shape;
            ensure!(agrees, "its input {position} is {own}, but is given {given}");
        }

        renumber(&mut other.body, self.values.len(), self.states.len());
        self.values.extend(other.values);
        self.states.extend(other.states);
        let pass = |(&given, own)| Node::new(Op::Reshape, vec![given], vec![own], origin);
        self.body.nodes.extend(inputs.iter().zip(other.body.inputs).map(pass).chain(other.body.nodes));
        Ok(other.body.outputs)
    }
}

fn renumber(region: &mut Region, first_value: usize, first_state: usize) {
    region.inputs.iter_mut().chain(&mut region.outputs).for_each(|id| id.0 += first_value);
    for node in &mut region.nodes {
        node.inputs.iter_mut().chain(&mut node.outputs).for_each(|id| id.0 += first_value);
        if let Op::ReadState(state) | Op::WriteState(state) = &mut node.op {
            state.0 += first_state;
        }
        node.op.regions_mut().into_iter().for_each(|inner| renumber(inner, first_value, first_state));
    }
}
