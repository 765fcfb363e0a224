//! Compares a quantized model's outputs on the board with those of the float model that it was made from.

use serde::Serialize;
use tinsmith_graph::Tensor;

use crate::quantizer::FloatSource;
use crate::workflow::oracle::Answer;
use crate::workflow::quantize::NoiseRatio;
use crate::{Error, Model};

/// Other samples than calibration's may give a ratio that is this many decibels lower by chance.
const ALLOWANCE: f64 = 3.0;

/// Fewer samples say too little of how the outputs vary.
const LEAST_SAMPLES: usize = 8;

#[derive(Serialize)]
pub struct Fidelity {
    /// The ratio of each float output.
    pub outputs: Vec<NoiseRatio>,
    /// The least ratio that passes. It is `None` if the samples are too few to judge by.
    pub minimum_db: Option<f64>,
}

impl Fidelity {
    /// `exact` has the float model's outputs on each sample, and `got` the board's.
    pub(super) fn new(
        source: &FloatSource,
        samples: &[Vec<Tensor>],
        exact: &[Option<Vec<Tensor>>],
        got: &[Answer],
    ) -> Self {
        let pairs = exact.iter().zip(got).filter_map(|(exact, got)| exact.clone().zip(got.clone().ok()));
        let (exact, got): (Vec<_>, Vec<_>) = pairs.unzip();
        let ratio = |(at, snr_db)| NoiseRatio { name: format!("output {at}"), snr_db };
        let is_enough = exact.len() >= LEAST_SAMPLES && samples.iter().any(|sample| *sample != samples[0]);
        Self {
            outputs: tinsmith_quantize::ratios(&source.graph, &exact, &got).into_iter().map(ratio).collect(),
            minimum_db: is_enough.then_some(source.min_snr - ALLOWANCE),
        }
    }

    pub(super) fn failure(&self) -> Option<String> {
        let minimum = self.minimum_db?;
        let NoiseRatio { name, snr_db } = self.outputs.iter().find(|output| output.snr_db < minimum)?;
        Some(format!(
            "{name} has a signal-to-noise ratio of {snr_db:.1} dB against the float model, which is below {minimum} dB; \
             calibrate on samples like these"
        ))
    }
}

/// The float model's outputs on each sample, if the model was quantized.
pub(super) fn float_outputs(
    model: &Model,
    samples: &[Vec<Tensor>],
    resets_each_sample: bool,
) -> Result<Vec<Option<Vec<Tensor>>>, Error> {
    model.float.as_ref().map_or(Ok(Vec::new()), |source| source.outputs(model, samples, resets_each_sample))
}
