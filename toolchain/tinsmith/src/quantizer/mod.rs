//! From a float model to an integer one.

mod host;
mod loop_limit;
mod options;
mod ranges;
mod source;
pub(crate) mod wording;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use tinsmith_quantize::{self as quantize, Network, Report, Stage};

use self::host::Host;
pub use self::options::{Io, Precision, QuantizeOptions};
pub use self::ranges::Ranges;
pub(crate) use self::source::FloatSource;
use crate::{Error, Model, Samples, Target};

/// The target whose costs guide the search if none is given. It has integer and float instructions of a usual speed.
const USUAL_TARGET: &str = "cortex-m4f";

/// Turns a float model into an integer one.
///
/// ```no_run
/// use tinsmith::{Model, QuantizeOptions, Quantizer, Samples};
///
/// # fn main() -> Result<(), tinsmith::Error> {
/// let float = Model::read("kws.onnx")?;
/// let quantizer = Quantizer::new(&float)?;
/// let ranges = quantizer.calibrate(&Samples::read(&float, &["samples.npy"])?)?;
/// let model = quantizer.quantize(&ranges, &QuantizeOptions::default())?.model;
/// # Ok(())
/// # }
/// ```
pub struct Quantizer<'a> {
    model: &'a Model,
    network: Network,
    target: Option<Target>,
    progress: Box<dyn Fn(Stage, usize, usize) + 'a>,
}

/// What [`Quantizer::quantize`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quantized {
    /// It compiles and runs as any other does.
    pub model: Model,
    /// Each layer that is still float, and why, in words for a person.
    pub float_layers: Vec<(String, String)>,
}

/// Signal-to-noise ratios, in decibels. The signal is how an output varies over the samples. Where there is no noise, a
/// ratio is infinite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Noise {
    /// For each quantized layer, the ratio of the worst output if no other layer is quantized. The worst comes first.
    pub layers: Vec<(String, f64)>,
    /// The position and the ratio of each output of the whole model.
    pub outputs: Vec<(usize, f64)>,
}

impl<'a> Quantizer<'a> {
    /// Refuses a model that has no float layer.
    pub fn new(model: &'a Model) -> Result<Self, Error> {
        let network = Network::new(model.graph.clone()).map_err(|error| model.refusal(error))?;
        Ok(Self { model, network, target: None, progress: Box::new(|_, _, _| {}) })
    }

    /// Has [`Precision::Auto`] weigh each layer's precisions by their cycles on this target, and not on `cortex-m4f`.
    #[must_use]
    pub fn for_target(self, target: &Target) -> Self {
        Self { target: Some(target.clone()), ..self }
    }

    /// During each pass over the samples or the layers, calls `progress` with how many are done and how many there are.
    #[must_use]
    pub fn with_progress(self, progress: &'a dyn Fn(usize, usize)) -> Self {
        self.with_stages(|_, done, total| progress(done, total))
    }

    pub(crate) fn with_stages(self, progress: impl Fn(Stage, usize, usize) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// As [`Self::calibrate_for`], with the default options.
    pub fn calibrate(&self, samples: &Samples) -> Result<Ranges, Error> {
        self.calibrate_for(samples, &QuantizeOptions::default())
    }

    /// Runs the float model on the samples in order, after one reset, and searches for each layer's precision.
    ///
    /// The ranges' last digits may differ from one kind of computer to another.
    pub fn calibrate_for(&self, samples: &Samples, options: &QuantizeOptions) -> Result<Ranges, Error> {
        let (tensors, settings) = (samples.for_model(self.model)?, options.settings()?);
        let calibration = self.with_host(|host| self.network.calibrate(tensors, &settings, host))?;
        let calibration = calibration.map_err(|error| match error {
            quantize::Error::ConstantSamples => self.model.refusal(samples.never_vary()),
            quantize::Error::ConstantInput { .. } => self.model.refusal(format!(
                "{error}, which says nothing of its range; give it the values that it will have, or use --carry if it \
                 is state"
            )),
            quantize::Error::FewSamples { .. } => {
                self.model.refusal(format!("{error}; calibrate on about a hundred real ones"))
            }
            error => self.refusal(error),
        })?;
        Ok(Ranges::new(self.model, samples, options, calibration))
    }

    /// Refuses if an output is known to be noisier than the options allow. The same arguments give the same model.
    ///
    /// Ranges that were calibrated for other options are calibrated again, unless they were read from a file.
    pub fn quantize(&self, ranges: &Ranges, options: &QuantizeOptions) -> Result<Quantized, Error> {
        let (model, report) = self.quantize_and_report(ranges, options)?;
        let floats = report.raised.into_iter().filter(|raised| raised.precision == quantize::Precision::Float);
        Ok(Quantized {
            model,
            float_layers: floats.map(|raised| (raised.layer, wording::reason(raised.reason))).collect(),
        })
    }

    pub(crate) fn quantize_and_report(
        &self,
        ranges: &Ranges,
        options: &QuantizeOptions,
    ) -> Result<(Model, Report), Error> {
        let ranges = self.suited(ranges, options)?;
        let quantized = self.network.quantize(ranges.calibration_for(self.model)?, &options.settings()?);
        let quantize::Quantized { graph, mut report, input_extremes } =
            quantized.map_err(|error| self.blame(&ranges, options, error))?;
        if ranges.is_edited() {
            report.noise = quantize::Noise::default();
        }
        let source = FloatSource { graph: self.model.graph.clone(), input_extremes, min_snr: report.limit };
        let history = self.model.history.then_quantized(options, &ranges);
        let mut model = Model { float: Some(Arc::new(source)), history, ..self.model.with_graph(graph) };
        model.add_files(&ranges.files());
        Ok((model, report))
    }

    /// Compares the quantized model with the float one on any samples.
    pub fn measure(&self, ranges: &Ranges, options: &QuantizeOptions, samples: &Samples) -> Result<Noise, Error> {
        let (ranges, settings, tensors) =
            (self.suited(ranges, options)?, options.settings()?, samples.for_model(self.model)?);
        let calibration = ranges.calibration_for(self.model)?;
        let noise = self.with_host(|host| self.network.measure(calibration, &settings, tensors, host))?;
        let quantize::Noise { layers, outputs } = noise.map_err(|error| self.blame(&ranges, options, error))?;
        Ok(Noise { layers, outputs })
    }

    /// Ranges whose choices were searched for under these options, if their samples are still at hand.
    fn suited<'r>(&self, ranges: &'r Ranges, options: &QuantizeOptions) -> Result<Cow<'r, Ranges>, Error> {
        ranges.calibration_for(self.model)?;
        match ranges.search() {
            Some((samples, own)) if own != options => self.calibrate_for(samples, options).map(Cow::Owned),
            _ => Ok(Cow::Borrowed(ranges)),
        }
    }

    fn with_host<T>(&self, work: impl FnOnce(&Host) -> T) -> Result<T, Error> {
        let target = self.target.clone().map_or_else(|| Target::find(USUAL_TARGET), Ok)?;
        Ok(work(&Host { model: self.model, target: &target, progress: &self.progress }))
    }

    /// As [`Self::refusal`], for an error that the ranges may have caused.
    fn blame(&self, ranges: &Ranges, options: &QuantizeOptions, error: quantize::Error) -> Error {
        use quantize::Error::{Misfit, NoFourBits, NoStatistics, TooNoisy};
        match error {
            NoStatistics(_) | Misfit(_) | NoFourBits => ranges.misfit(self.model, error),
            TooNoisy(shortfall) => self.model.refusal(wording::shortfall(
                &self.model.graph,
                &shortfall,
                options,
                ranges.search().is_some(),
            )),
            error => self.refusal(error),
        }
    }

    fn refusal(&self, error: quantize::Error) -> Error {
        if let quantize::Error::Host(message) = error { Error::other(message) } else { self.model.refusal(error) }
    }
}

impl fmt::Debug for Quantizer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Quantizer").field("model", &self.model.path).finish_non_exhaustive()
    }
}
