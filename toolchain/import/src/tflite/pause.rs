//! Runs that end early: a strided CIRCULAR_BUFFER lets the operators after it run only when it has new output.

use std::collections::BTreeSet;

use tinsmith_graph::limits::MAX_NESTING;
use tinsmith_graph::{Fault, Op, TensorType, ValueId};

use super::importer::{Binding, Importer};
use crate::error::Result;

impl Importer<'_> {
    /// Imports the operators from `first` on into a branch. A run that skips it reports `NotReady`, and outputs zeros.
    pub(super) fn operators_if(&mut self, goes_on: ValueId, first: usize) -> Result<()> {
        self.pauses += 1;
        if self.pauses >= MAX_NESTING {
            return Err(self.error(format!("at most {} operators may end a run early", MAX_NESTING - 1)));
        }
        let (subgraph, place) = (self.subgraph().clone(), self.place().to_owned());
        let mut needed = BTreeSet::from_iter(subgraph.outputs.iter().copied());
        for operator in subgraph.clone().operators().skip(first) {
            needed.extend(operator?.inputs);
        }
        let (tensors, values): (Vec<i32>, Vec<ValueId>) =
            needed.into_iter().filter_map(|tensor| Some((tensor, self.computed(tensor)?))).unzip();
        let types: Vec<TensorType> = values.iter().map(|&value| self.ty(value).clone()).collect();
        self.node(Op::Require(Fault::NotReady), &[goes_on], Vec::new())?;

        let (outer, inputs) = (self.open_region(), self.inputs(&types)?);
        tensors.into_iter().zip(inputs).for_each(|(tensor, input)| self.rebind(tensor, Binding::Value(input)));
        self.operators_from(first)?;
        let outputs = subgraph.outputs.iter().map(|&output| self.value(output)).collect::<Result<Vec<_>>>()?;
        let results: Vec<TensorType> = outputs.iter().map(|&value| self.ty(value).clone()).collect();
        let then = self.close_region(outer, outputs);

        self.set_place(place);
        let (outer, _) = (self.open_region(), self.inputs(&types)?);
        let zeros = results.iter().map(|ty| self.fill(ty, ty.zero_point())).collect::<Result<_>>()?;
        let otherwise = self.close_region(outer, zeros);
        let results = self.node(Op::If { then, otherwise }, &[vec![goes_on], values].concat(), results)?;
        for (&output, result) in subgraph.outputs.iter().zip(results) {
            let name = self.tensor(output)?.name;
            self.set_name(result, &name);
            self.rebind(output, Binding::Value(result));
        }
        Ok(())
    }
}
