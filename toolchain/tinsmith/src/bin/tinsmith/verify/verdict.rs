//! What `verify` found, for people and for programs.

use serde::Serialize;

use super::compare::{Comparison, Difference};
use super::labels::Accuracy;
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
    pub interpreter: Comparison,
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
        if self.interpreter.first.is_some() {
            let place = self.place().map(|place| format!(", first {place}")).unwrap_or_default();
            return Some(format!("the board differs from the interpreter{place}"));
        }
        if self.stack.used > self.stack.bound {
            return Some("the library used more stack than its header allows for".to_owned());
        }
        if self.expected.as_ref().is_some_and(|expected| expected.first.is_some()) {
            return Some(
                "the board equals the interpreter, but differs from --expect; --tolerance allows a distance".into(),
            );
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
        let mut text = match self.seed {
            Some(seed) => format!("{samples} random {noun} (seed {seed}) on {board}\n"),
            None => format!("{samples} {noun} on {board}\n"),
        };
        let mut line = |label: &str, finding: String| text += &format!("  {label:14}{finding}\n");
        for (label, comparison) in [("interpreter", Some(&self.interpreter)), ("expected", self.expected.as_ref())] {
            let Some(Comparison { differing_samples, largest_distance, first, .. }) = comparison else { continue };
            match first {
                None if *largest_distance == 0.0 => line(label, "every output is equal".to_owned()),
                None => line(label, format!("every output is within {largest_distance}")),
                Some(difference) => {
                    line(label, format!("{differing_samples} of {samples} differ, by up to {largest_distance}"));
                    line("", describe(difference));
                }
            }
        }
        if let Some(place) = self.place() {
            line("first differs", place);
        }
        if let Some(Accuracy { correct, percent, .. }) = &self.accuracy {
            line("accuracy", format!("{percent:.2}% ({correct} of {samples})"));
        }
        line("stack", format!("{used} bytes used, and the header allows for {bound}"));
        if let Some(count) = self.instructions {
            line("instructions", format!("up to {}, counted on QEMU", grouped(count)));
        }
        text + if self.failure().is_none() { "passed\n" } else { "FAILED\n" }
    }
}

fn describe(difference: &Difference) -> String {
    let Difference { sample, output, name, differing_elements, elements, element, got, expected } = difference;
    format!(
        "sample {sample}, output {output} {name:?}: {differing_elements} of {elements} elements; \
         element {element} is {got}, not {expected}"
    )
}
