//! Quantizes a float model as its settings ask, and sums up the result.

use std::path::PathBuf;

use serde::Serialize;
use tinsmith_bundle::WriteError;
pub use tinsmith_quantize::Stage;
use tinsmith_quantize::{Precision, Raised, Reason, Report};

use super::event::warn;
use super::settings::{Choice, items};
use super::{Event, Observer, Settings};
use crate::quantizer::wording;
use crate::{Error, Model, Quantizer, Ranges, Samples, Target};

/// What quantizing did.
#[derive(Serialize)]
pub struct Summary {
    /// The value of `--precision`.
    pub precision: &'static str,
    /// The integer precisions that layers were given, from the coarsest.
    pub integers: Vec<&'static str>,
    /// The number of calibration samples, which is 0 with saved ranges.
    pub samples: usize,
    pub min_snr_db: f64,
    pub float_layers: Vec<RaisedLayer>,
    /// The integer layers whose precision is finer than the settings start from.
    pub raised_layers: Vec<RaisedLayer>,
    /// For each integer layer, the ratio of the worst output if it alone is in integers. The worst comes first.
    pub layers: Vec<NoiseRatio>,
    /// The ratio of each output of the whole model. It is empty if saved ranges were measured with other settings.
    pub outputs: Vec<NoiseRatio>,
}

/// A layer that was given more bits, or was not quantized.
#[derive(Serialize)]
pub struct RaisedLayer {
    pub name: String,
    pub precision: &'static str,
    pub reason: String,
    /// Whether its speed is the only reason.
    #[serde(skip)]
    pub is_for_speed: bool,
}

/// The signal-to-noise ratio of a layer or an output.
#[derive(Serialize)]
pub struct NoiseRatio {
    pub name: String,
    pub snr_db: f64,
}

/// Returns the model to compile, which is `float` itself unless the settings give samples or ranges. `target` gives the
/// one whose costs guide the search, if there is any.
pub(super) fn apply(
    float: Model,
    settings: &Settings,
    target: impl FnOnce() -> Result<Option<Target>, Error>,
    observer: Observer,
) -> Result<(Model, Option<Summary>), Error> {
    let calibration = settings.calibration_files();
    check_settings(settings)?;
    check_output(settings, &[&float.files[..], &calibration].concat())?;
    if calibration.is_empty() {
        return Ok((float, None));
    }
    let result = quantize(&float, settings, target()?, observer);
    observer(Event::QuantizingEnded);
    let (mut model, summary) = result?;
    model.add_files(&calibration);
    Ok((model, Some(summary)))
}

/// Refuses a file for `--save-ranges` that may not be replaced.
pub(super) fn check_output(settings: &Settings, inputs: &[PathBuf]) -> Result<(), Error> {
    settings.save_ranges.iter().try_for_each(|path| Ranges::check_path(path, inputs)).map_err(advise)
}

/// Refuses a setting that would have no effect.
fn check_settings(settings: &Settings) -> Result<(), Error> {
    let given = [
        ("precision", settings.precision.is_some()),
        ("min-snr", settings.min_snr.is_some()),
        ("weight-bits", settings.weight_bits.is_some()),
        ("keep-float", !items(&settings.keep_float).is_empty()),
        ("io", !items(&settings.io).is_empty()),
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
    target: Option<Target>,
    observer: Observer,
) -> Result<(Model, Summary), Error> {
    let progress = |stage, done, total| observer(Event::QuantizingProgress { stage, done, total });
    let quantizer = target.iter().fold(Quantizer::new(float)?.with_stages(progress), Quantizer::for_target);
    let options = settings.quantize_options();
    let (ranges, samples) = match &settings.ranges {
        Some(path) => (Ranges::read(path)?, 0),
        None => {
            let samples = Samples::read(float, items(&settings.calibrate))?;
            warn(observer, &samples.warnings);
            (quantizer.calibrate_for(&samples, &options)?, samples.count())
        }
    };
    let (model, Report { precisions, raised, noise, limit }) = quantizer.quantize_and_report(&ranges, &options)?;
    if let Some(path) = &settings.save_ranges {
        warn(observer, ranges.write_with_notice(path).map_err(advise)?);
    }

    let (floats, others) = raised.into_iter().partition(|raised| raised.precision == Precision::Float);
    let [float_layers, raised_layers] = [floats, others].map(|all: Vec<Raised>| {
        Vec::from_iter(all.into_iter().map(|Raised { layer, precision, reason }| RaisedLayer {
            name: layer,
            precision: precision.name(),
            reason: wording::reason(reason),
            is_for_speed: reason == Reason::Faster,
        }))
    });
    let output = |(at, snr_db)| NoiseRatio { name: format!("output {at}"), snr_db };
    let summary = Summary {
        precision: options.precision.word(),
        integers: precisions.into_iter().filter(|&each| each != Precision::Float).map(Precision::name).collect(),
        samples,
        min_snr_db: limit,
        float_layers,
        raised_layers,
        layers: noise.layers.into_iter().map(|(name, snr_db)| NoiseRatio { name, snr_db }).collect(),
        outputs: noise.outputs.into_iter().map(output).collect(),
    };
    Ok((model, summary))
}

fn advise(error: WriteError) -> Error {
    Error::other(error.advise("give --save-ranges another file"))
}
