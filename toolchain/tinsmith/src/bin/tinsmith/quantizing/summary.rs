//! What quantizing did, for people and for programs.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;
use tinsmith::Noise;

use super::Integers;
use crate::table::{Align, table};

/// With no samples, no noise is measured.
#[derive(Serialize)]
pub struct Summary {
    precision: Integers,
    samples: usize,
    float_layers: Vec<FloatLayer>,
    layers: Vec<Ratio>,
    outputs: Vec<Ratio>,
}

#[derive(Serialize)]
struct FloatLayer {
    name: String,
    reason: String,
}

#[derive(Serialize)]
struct Ratio {
    name: String,
    snr_db: f64,
}

impl Summary {
    pub(super) fn new(precision: Integers, samples: usize, float_layers: Vec<(String, String)>) -> Self {
        let float_layers = float_layers.into_iter().map(|(name, reason)| FloatLayer { name, reason }).collect();
        Self { precision, samples, float_layers, layers: Vec::new(), outputs: Vec::new() }
    }

    pub(super) fn set_noise(&mut self, noise: Noise) {
        self.layers = noise.layers.into_iter().map(|(name, snr_db)| Ratio { name, snr_db }).collect();
        self.outputs =
            noise.outputs.into_iter().map(|(at, snr_db)| Ratio { name: format!("output {at}"), snr_db }).collect();
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let precision = self.precision.to_possible_value().expect("none is skipped");
        match self.samples {
            0 => writeln!(f, "quantized to {} with saved ranges", precision.get_name())?,
            1 => writeln!(f, "quantized to {} on 1 sample", precision.get_name())?,
            count => writeln!(f, "quantized to {} on {count} samples", precision.get_name())?,
        }
        for FloatLayer { name, reason } in &self.float_layers {
            writeln!(f, "  {name} stays in float: {reason}")?;
        }
        for (heading, ratios) in [("each layer alone, worst first", &self.layers), ("the whole model", &self.outputs)] {
            let row = |Ratio { name, snr_db }: &Ratio| [format!("    {snr_db:5.1} dB"), name.clone()];
            if !ratios.is_empty() {
                let rows = table([Align::Right, Align::Left], &Vec::from_iter(ratios.iter().map(row)));
                write!(f, "  signal-to-noise ratio of {heading}:\n{rows}")?;
            }
        }
        Ok(())
    }
}
