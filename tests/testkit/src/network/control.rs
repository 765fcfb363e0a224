//! Regions and state. Their samples are only plausible, which is enough to calibrate what reads them.

use tinsmith_graph::{Op, Region, StateId, Tensor, ValueId};

use super::{Network, SAMPLES};
use crate::inputs::{Fill, random_tensor};

impl Network {
    /// Adds a node with any operator. Its results take the types of the values in `like`.
    pub(crate) fn node(&mut self, op: Op, inputs: &[ValueId], like: &[ValueId]) -> Vec<ValueId> {
        self.name_next_node(&op);
        let types = like.iter().map(|&id| self.ty(id).clone()).collect();
        let results = self.builder.node(op, inputs, types).expect("the node is valid");
        self.share_samples(like, &results);
        results
    }

    pub(crate) fn state(&mut self, initial: Tensor) -> StateId {
        self.builder.state(initial).expect("the state is valid")
    }

    pub(crate) fn read_state(&mut self, state: StateId) -> ValueId {
        let (op, ty) = (Op::ReadState(state), self.graph().states[state.0].initial.ty.clone());
        let samples = (0..SAMPLES).map(|_| random_tensor(&mut self.random, &ty, Fill::Uniform)).collect();
        self.name_next_node(&op);
        let id = self.builder.node(op, &[], vec![ty]).expect("the node is valid")[0];
        self.samples.insert(id, samples);
        id
    }

    /// Starts a region with an input like each argument. Gives the region that was being built, and those inputs.
    pub(crate) fn open_region(&mut self, arguments: &[ValueId]) -> (Region, Vec<ValueId>) {
        let outer = self.builder.swap_region(Region::default());
        let input = |&id: &ValueId| self.builder.input(self.ty(id).clone()).expect("the input is valid");
        let inputs = Vec::from_iter(arguments.iter().map(input));
        self.share_samples(arguments, &inputs);
        (outer, inputs)
    }

    pub(crate) fn close_region(&mut self, outer: Region, outputs: Vec<ValueId>) -> Region {
        Region { outputs, ..self.builder.swap_region(outer) }
    }

    fn share_samples(&mut self, from: &[ValueId], to: &[ValueId]) {
        for (from, &to) in from.iter().zip(to) {
            self.samples.insert(to, self.samples[from].clone());
        }
    }
}
