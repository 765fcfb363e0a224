//! How much of a run there was to compare. Agreeing on a fault or on a NaN shows nothing about a library's arithmetic.

use serde::Serialize;
use tinsmith_graph::{Fault, Graph};

use crate::workflow::oracle::{Answer, has_finite_element};

#[derive(Serialize)]
pub struct Coverage {
    /// The number of samples that gave outputs.
    pub compared_samples: usize,
    /// The other samples, counted by their status.
    pub faults: Vec<FaultCount>,
    /// The outputs that held nothing but NaNs and infinities in all the samples that gave any.
    pub outputs_never_finite: Vec<usize>,
    #[serde(skip)]
    output_names: Vec<String>,
}

#[derive(Serialize)]
pub struct FaultCount {
    pub status: i32,
    pub samples: usize,
}

/// What the user gave, which decides the advice.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub input: bool,
    pub expect: bool,
    /// Whether the model's state was reset before each sample.
    pub resets: bool,
}

impl Coverage {
    pub(super) fn of(graph: &Graph, answers: &[Answer]) -> Self {
        let results = Vec::from_iter(answers.iter().flatten());
        let count =
            |status| FaultCount { status, samples: answers.iter().filter(|&each| *each == Err(status)).count() };
        let is_never_finite = |&output: &usize| !results.iter().any(|outputs| has_finite_element(&outputs[output]));
        Self {
            compared_samples: results.len(),
            faults: Fault::ALL.map(Fault::status).into_iter().map(count).filter(|fault| fault.samples > 0).collect(),
            outputs_never_finite: (0..graph.body.outputs.len())
                .filter(|_| !results.is_empty())
                .filter(is_never_finite)
                .collect(),
            output_names: graph.body.outputs.iter().map(|&id| graph[id].name.clone()).collect(),
        }
    }

    /// Why too little was compared for a pass, and what to do.
    pub(super) fn shortfall(&self, given: Given) -> Option<String> {
        let other_inputs = if given.input { "check the values in --input" } else { "give real samples with --input" };
        if let (0, [FaultCount { status, .. }, ..]) = (self.compared_samples, &self.faults[..]) {
            let advice = match Fault::of_status(*status) {
                Some(Fault::NotReady) if given.resets => "--sequence runs the samples as one stream",
                Some(Fault::NotReady) if given.input => "give more samples in --input",
                Some(Fault::NotReady) => "--samples gives it more",
                _ => other_inputs,
            };
            return Some(format!(
                "nothing was compared, since no sample gave outputs ({}); {advice}",
                describe_status(*status)
            ));
        }
        let &output = self.outputs_never_finite.first()?;
        let has_others = self.outputs_never_finite.len() < self.output_names.len();
        let confirm = if has_others { ", or confirm that it is meant to be with --expect" } else { "" };
        (!(has_others && given.expect)).then(|| {
            format!(
                "output {output} {:?} is NaN or infinite in every element of every sample, in the interpreter too, so \
                 nothing of it was compared; {other_inputs}{confirm}",
                self.output_names[output]
            )
        })
    }
}

/// Spells a status that a library returned, with its meaning.
pub fn describe_status(status: i32) -> String {
    format!("status {status}{}", Fault::of_status(status).map(|fault| format!(": {fault}")).unwrap_or_default())
}
