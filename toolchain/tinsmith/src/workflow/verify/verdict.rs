//! What `verify` found.

use std::path::PathBuf;

use serde::Serialize;

use super::{Accuracy, Comparison, Coverage, Fidelity};

#[derive(Serialize)]
pub struct Verdict {
    /// Whether [`Self::failure`] finds nothing.
    pub passed: bool,
    /// The model's file.
    #[serde(skip)]
    pub model: PathBuf,
    pub name: String,
    pub target: String,
    pub board: String,
    /// The emulated board that ran in its place.
    pub stand_in: Option<String>,
    pub samples: usize,
    /// The seed, if the samples are random.
    pub seed: Option<u64>,
    /// Whether the state carried over from sample to sample, if the model has any.
    pub sequence: Option<bool>,
    pub interpreter: Comparison,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Why too little was compared for a pass.
    pub inconclusive: Option<String>,
    /// The first layer that differs from the interpreter, or the layers that it is among.
    pub suspect_layers: Vec<String>,
    pub expected: Option<Comparison>,
    /// How a quantized model compares with the float one, on the samples of `--input`.
    pub float_model: Option<Fidelity>,
    pub accuracy: Option<Accuracy>,
    pub stack: Stack,
    /// The most instructions that any sample took.
    pub instructions: Option<u64>,
}

#[derive(Serialize)]
pub struct Stack {
    pub used: usize,
    pub bound: usize,
}

impl Verdict {
    /// Describes the most serious thing that is wrong, if anything is.
    pub fn failure(&self) -> Option<String> {
        if self.interpreter.differing_samples > 0 {
            let place = self.suspect_place().map(|place| format!(", first {place}")).unwrap_or_default();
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
        if let Some(failure) = self.float_model.as_ref().and_then(Fidelity::failure) {
            return Some(failure);
        }
        let Accuracy { percent, minimum, .. } = self.accuracy.as_ref()?;
        let minimum = minimum.filter(|minimum| percent < minimum)?;
        Some(format!("the accuracy is {percent:.2}%, which is below {minimum}%"))
    }

    /// Says where the board first differs from the interpreter, as in `at LAYER`.
    pub fn suspect_place(&self) -> Option<String> {
        match &self.suspect_layers[..] {
            [] => None,
            [layer] => Some(format!("at {layer}")),
            [first, .., last] => Some(format!("somewhere from {first} to {last}")),
        }
    }
}
