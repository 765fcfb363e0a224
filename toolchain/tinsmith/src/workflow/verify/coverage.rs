//! How much of a run there was to compare. Agreeing on a fault or on a NaN shows nothing about a library's arithmetic.

use serde::Serialize;
use tinsmith_graph::Fault;

use crate::workflow::oracle::{Answer, Oracle};
use crate::workflow::percent;

#[derive(Serialize)]
pub struct Coverage {
    /// The number of samples that gave outputs.
    pub compared_samples: usize,
    /// The other samples, counted by their status.
    pub faults: Vec<FaultCount>,
    /// The outputs that held, or were derived from, nothing but NaNs and infinities in all the samples that gave any.
    pub outputs_never_finite: Vec<usize>,
    /// The outputs that had any.
    pub not_finite: Vec<NotFinite>,
    #[serde(skip)]
    output_names: Vec<String>,
}

#[derive(Serialize)]
pub struct FaultCount {
    pub status: i32,
    pub samples: usize,
}

#[derive(Serialize)]
pub struct NotFinite {
    pub output: usize,
    /// The share of NaNs and infinities, over all samples.
    pub percent: f64,
    /// Whether they are among the floats that the output is derived from, as an index is, and not its own elements.
    pub derived: bool,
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
    pub(super) fn of(oracle: &Oracle, answers: &[Answer]) -> Self {
        let (graph, floats) = (oracle.graph(), &oracle.all_floats);
        let count =
            |status| FaultCount { status, samples: answers.iter().filter(|&each| *each == Err(status)).count() };
        let not_finite = |output: usize| NotFinite {
            output,
            percent: percent(floats[output].not_finite, floats[output].count),
            derived: oracle.sources.is_derived(output),
        };
        Self {
            compared_samples: answers.iter().flatten().count(),
            faults: Fault::ALL.map(Fault::status).into_iter().map(count).filter(|fault| fault.samples > 0).collect(),
            outputs_never_finite: (0..floats.len()).filter(|&output| floats[output].has_nothing_finite()).collect(),
            not_finite: (0..floats.len()).map(not_finite).filter(|found| found.percent > 0.0).collect(),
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
        let is_derived = self.not_finite.iter().any(|found| found.output == output && found.derived);
        let is = if is_derived { "is derived from floats that are" } else { "is" };
        (!(has_others && given.expect)).then(|| {
            format!(
                "output {output} {:?} {is} NaN or infinite in every element of every sample, in the interpreter too, \
                 so nothing of it was compared; {other_inputs}{confirm}",
                self.output_names[output]
            )
        })
    }
}

/// Spells a status that a library returned, with its meaning.
pub fn describe_status(status: i32) -> String {
    format!("status {status}{}", Fault::of_status(status).map(|fault| format!(": {fault}")).unwrap_or_default())
}
