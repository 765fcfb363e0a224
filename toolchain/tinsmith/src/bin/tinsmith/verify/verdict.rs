//! What `verify` found, for people and for programs.

use serde::Serialize;

use super::accuracy::{Accuracy, Reading};
use super::compare::{Comparison, Difference, StatusDifference};
use super::coverage::{self, Coverage, FaultCount};
use crate::numbers::grouped;

#[derive(Serialize)]
pub struct Verdict<'a> {
    pub name: &'a str,
    pub target: &'a str,
    pub board: &'a str,
    /// The emulated board that ran in its place.
    pub stand_in: Option<&'a str>,
    pub samples: usize,
    /// If the samples are random.
    pub seed: Option<u64>,
    /// Whether the state carried over from sample to sample, if the model has any.
    pub sequence: Option<bool>,
    pub interpreter: Comparison,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Why too little was compared for a pass.
    pub inconclusive: Option<String>,
    /// The first layer that differs from the interpreter, or the layers that it is among.
    #[serde(rename = "suspect_layers")]
    pub suspects: Vec<String>,
    pub expected: Option<Comparison>,
    pub accuracy: Option<Accuracy>,
    pub stack: Stack,
    /// Of the dearest sample.
    pub instructions: Option<u64>,
}

#[derive(Serialize)]
pub struct Stack {
    pub used: usize,
    pub bound: usize,
}

impl Verdict<'_> {
    /// The gravest thing that is wrong.
    pub fn failure(&self) -> Option<String> {
        if self.interpreter.differing_samples > 0 {
            let place = self.place().map(|place| format!(", first {place}")).unwrap_or_default();
            return Some(format!("the board differs from the interpreter{place}"));
        }
        if self.stack.used > self.stack.bound {
            return Some("the library used more stack than its header allows for".to_owned());
        }
        if self.inconclusive.is_some() {
            return self.inconclusive.clone();
        }
        if let Some(expected) = self.expected.as_ref().filter(|expected| expected.differing_samples > 0) {
            let advice = match self.sequence.filter(|_| expected.first_sample() > Some(0)) {
                _ if expected.first.is_none() => "",
                Some(true) => "; the state carried over between samples, and --sequence=false resets it before each",
                Some(false) => "; the state was reset before each sample, and --sequence carries it over",
                None => "; --tolerance allows a distance",
            };
            return Some(format!("the board agrees with the interpreter, but differs from --expect{advice}"));
        }
        let Accuracy { percent, minimum, .. } = self.accuracy.as_ref()?;
        let minimum = minimum.filter(|minimum| percent < minimum)?;
        Some(format!("the accuracy is {percent:.2}%, which is below {minimum}%"))
    }

    fn place(&self) -> Option<String> {
        match &self.suspects[..] {
            [] => None,
            [layer] => Some(format!("at {layer}")),
            [first, .., last] => Some(format!("somewhere from {first} to {last}")),
        }
    }

    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Judged<'a> {
            passed: bool,
            #[serde(flatten)]
            verdict: &'a Verdict<'a>,
        }
        crate::json::document(Judged { passed: self.failure().is_none(), verdict: self })
    }

    pub fn text(&self) -> String {
        let Self { samples, stack: Stack { used, bound }, .. } = self;
        let board = self.stand_in.unwrap_or(self.board);
        let noun = if *samples == 1 { "sample" } else { "samples" };
        let order = match self.sequence.filter(|_| *samples > 1) {
            Some(true) => ", as one sequence",
            Some(false) => ", each after a reset",
            None => "",
        };
        let mut text = match self.seed {
            Some(seed) => format!("{samples} random {noun} (seed {seed}) on {board}{order}\n"),
            None => format!("{samples} {noun} on {board}{order}\n"),
        };
        let mut line = |label: &str, finding: String| text += &format!("  {label:14}{finding}\n");
        for FaultCount { status, samples: count } in &self.coverage.faults {
            line(
                "no outputs",
                format!("{count} of {samples} in the interpreter, with {}", coverage::describe(*status)),
            );
        }
        for output in &self.coverage.outputs_never_finite {
            line("never finite", format!("output {output}"));
        }
        for (label, comparison) in [("interpreter", Some(&self.interpreter)), ("expected", self.expected.as_ref())] {
            let Some(Comparison { differing_samples, largest_distance, first, first_status, .. }) = comparison else {
                continue;
            };
            let finding = match differing_samples {
                0 if self.coverage.compared_samples == 0 => "there was no output to compare".to_owned(),
                0 if *largest_distance == 0.0 => "every output is equal".to_owned(),
                0 => format!("every output is within {largest_distance}"),
                _ if first.is_none() => format!("{differing_samples} of {samples} differ"),
                _ => format!("{differing_samples} of {samples} differ, by up to {largest_distance}"),
            };
            line(label, finding);
            first.iter().for_each(|difference| line("", describe(difference)));
            if let Some(StatusDifference { sample, got, expected }) = first_status {
                line(
                    "",
                    format!("sample {sample}: {}, and not {}", coverage::describe(*got), coverage::describe(*expected)),
                );
            }
        }
        if let Some(place) = self.place() {
            line("first differs", place);
        }
        if let Some(accuracy @ Accuracy { correct, total, percent, .. }) = &self.accuracy {
            line("accuracy", format!("{percent:.2}% ({correct} of {total})"));
            explain(accuracy).for_each(|explanation| line("", explanation));
        }
        line("stack", format!("{used} bytes used, and the header allows for {bound}"));
        if let Some(count) = self.instructions {
            line("instructions", format!("up to {}, counted on QEMU", grouped(count)));
        }
        text + if self.failure().is_none() { "passed\n" } else { "FAILED\n" }
    }
}

/// How the classes were read.
fn explain(&Accuracy { output, reading, threshold, ties, unanswered, .. }: &Accuracy) -> impl Iterator<Item = String> {
    let above = threshold.map(|threshold| format!(", which means class 1 above {threshold}")).unwrap_or_default();
    let what = match reading {
        Reading::LargestScore => "a score for each class",
        Reading::Class => "the class itself",
        Reading::Logit => "a logit",
        Reading::Probability => "a probability",
        Reading::Score => "a score",
    };
    let lines = [
        Some(format!("output {output} is read as {what}{above}")),
        (ties > 0).then(|| format!("{ties} tied, and the lower class was taken")),
        (unanswered > 0).then(|| format!("{unanswered} had a NaN or a fault, which counts as wrong")),
    ];
    lines.into_iter().flatten()
}

fn describe(difference: &Difference) -> String {
    let Difference { sample, output, name, differing_elements, elements, element, got, expected } = difference;
    format!(
        "sample {sample}, output {output} {name:?}: {differing_elements} of {elements} elements; \
         element {element} is {got}, not {expected}"
    )
}
