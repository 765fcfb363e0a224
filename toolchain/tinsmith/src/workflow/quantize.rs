//! Quantizes a float model as its settings ask, and sums up the result.

use std::cell::Cell;
use std::path::PathBuf;

use serde::Serialize;
use tinsmith_bundle::WriteError;

use super::event::warn;
use super::settings::{Choice, items};
use super::{Event, Observer, Settings};
use crate::{Error, Model, Noise, Quantized, Quantizer, Ranges, Samples};

/// Why the quantizer is running the samples.
#[derive(Clone, Copy)]
pub enum Pass {
    Calibrating,
    MeasuringNoise,
}

/// What quantizing did.
#[derive(Serialize)]
pub struct Summary {
    /// The value of `--precision`.
    pub precision: &'static str,
    /// The number of calibration samples, which is 0 with saved ranges.
    pub samples: usize,
    pub float_layers: Vec<FloatLayer>,
    /// The noise that each layer adds by itself, worst first. It is empty unless the noise was measured.
    pub layers: Vec<NoiseRatio>,
    /// The noise in each output of the whole model. It is empty unless the noise was measured.
    pub outputs: Vec<NoiseRatio>,
}

/// A layer that was not quantized.
#[derive(Serialize)]
pub struct FloatLayer {
    pub name: String,
    pub reason: String,
}

/// The signal-to-noise ratio of a layer or an output.
#[derive(Serialize)]
pub struct NoiseRatio {
    pub name: String,
    pub snr_db: f64,
}

/// Returns the model to compile, which is `float` itself unless the settings give samples or ranges.
///
/// Measuring the noise takes two more passes over the samples.
pub(super) fn apply(
    float: Model,
    settings: &Settings,
    measures_noise: bool,
    observer: Observer,
) -> Result<(Model, Option<Summary>), Error> {
    let calibration = settings.calibration_files();
    check_settings(settings)?;
    check_output(settings, &[&float.files[..], &calibration].concat())?;
    if calibration.is_empty() {
        return Ok((float, None));
    }
    let result = quantize(&float, settings, measures_noise, observer);
    observer(Event::PassesEnded);
    result.map(|(model, summary)| (model, Some(summary)))
}

/// Refuses a file for `--save-ranges` that may not be replaced.
pub(super) fn check_output(settings: &Settings, inputs: &[PathBuf]) -> Result<(), Error> {
    settings.save_ranges.iter().try_for_each(|path| Ranges::check_path(path, inputs)).map_err(advise)
}

/// Refuses a setting that would have no effect.
fn check_settings(settings: &Settings) -> Result<(), Error> {
    let given = [
        ("precision", settings.precision.is_some()),
        ("keep-float", !items(&settings.keep_float).is_empty()),
        ("io", settings.io.is_some()),
    ];
    let quantizes = !settings.calibration_files().is_empty();
    if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given && !quantizes) {
        return Err(Error::other(format!(
            "--{flag} is for quantizing, which needs --calibrate SAMPLES or --ranges FILE"
        )));
    }
    if settings.save_ranges.is_some() && items(&settings.calibrate).is_empty() {
        return Err(Error::other("--save-ranges needs --calibrate SAMPLES"));
    }
    settings.check_conflicts()
}

fn quantize(
    float: &Model,
    settings: &Settings,
    measures_noise: bool,
    observer: Observer,
) -> Result<(Model, Summary), Error> {
    let pass = Cell::new(Pass::Calibrating);
    let progress = |done, total| observer(Event::SampleProgress { pass: pass.get(), done, total });
    let (quantizer, options) = (Quantizer::new(float)?.with_progress(&progress), settings.quantize_options());

    let (ranges, samples) = match &settings.ranges {
        Some(path) => (Ranges::read(path)?, None),
        None => {
            let samples = Samples::read(float, items(&settings.calibrate))?;
            (quantizer.calibrate(&samples)?, Some(samples))
        }
    };
    if let Some(path) = &settings.save_ranges {
        warn(observer, ranges.write_with_notice(path).map_err(advise)?);
    }
    let Quantized { model, float_layers } = quantizer.quantize(&ranges, &options)?;

    pass.set(Pass::MeasuringNoise);
    let Noise { layers, outputs } = match &samples {
        Some(samples) if measures_noise => quantizer.measure(&ranges, &options, samples)?,
        _ => Noise { layers: Vec::new(), outputs: Vec::new() },
    };
    let summary = Summary {
        precision: options.precision.word(),
        samples: samples.as_ref().map_or(0, Samples::count),
        float_layers: float_layers.into_iter().map(|(name, reason)| FloatLayer { name, reason }).collect(),
        layers: layers.into_iter().map(|(name, snr_db)| NoiseRatio { name, snr_db }).collect(),
        outputs: outputs.into_iter().map(|(at, snr_db)| NoiseRatio { name: format!("output {at}"), snr_db }).collect(),
    };
    Ok((model, summary))
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("give --save-ranges another file"))
}
