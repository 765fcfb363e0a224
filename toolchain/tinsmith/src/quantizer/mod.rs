//! From a float model to an integer one.

mod loop_limit;
mod options;
mod ranges;
mod runner;

use std::fmt;

use tinsmith_quantize::{self as quantize, Network, Plan, Reason, Settings};

pub use self::options::{Io, Precision, QuantizeOptions};
pub use self::ranges::Ranges;
use self::runner::Runner;
use crate::{Error, Model, Samples};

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
    progress: &'a dyn Fn(usize, usize),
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

/// Signal-to-noise ratios, in decibels. Where there is no noise, a ratio is infinite.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Noise {
    /// The ratio of each quantized layer, worst first. Each is given exact inputs, so only its own noise counts.
    pub layers: Vec<(String, f64)>,
    /// The position and the ratio of each float32 output of the whole model.
    pub outputs: Vec<(usize, f64)>,
}

impl<'a> Quantizer<'a> {
    /// Refuses a model that has no float layer.
    pub fn new(model: &'a Model) -> Result<Self, Error> {
        let network = Network::new(model.graph.clone()).map_err(|error| model.refusal(error))?;
        Ok(Self { model, network, progress: &|_, _| {} })
    }

    /// After each sample of each pass over them, calls `progress` with how many are done and how many there are.
    #[must_use]
    pub fn with_progress(self, progress: &'a dyn Fn(usize, usize)) -> Self {
        Self { progress, ..self }
    }

    /// Runs the float model on the samples in order, after one reset. The ranges suit any [`QuantizeOptions`].
    ///
    /// Their last digits may differ from one kind of computer to another.
    pub fn calibrate(&self, samples: &Samples) -> Result<Ranges, Error> {
        Ok(Ranges::new(self.model, samples, self.network.calibrate(&self.runner(samples)?)?))
    }

    /// The same arguments give the same model.
    pub fn quantize(&self, ranges: &Ranges, options: &QuantizeOptions) -> Result<Quantized, Error> {
        let quantized =
            self.plan(ranges, &options.settings())?.quantize().map_err(|error| self.model.refusal(error))?;
        let explained = |(layer, reason)| match reason {
            Reason::Asked => (layer, "as asked".to_owned()),
            Reason::NoIntegerForm => (layer, "it has no integer form".to_owned()),
            Reason::Unmeasured => (layer, "the ranges are of format 1, and lack it; calibrate again".to_owned()),
            Reason::Range => (layer, "its values are not finite, or too far apart".to_owned()),
        };
        let mut model = self.model.with_graph(quantized.graph);
        model.add_files(&ranges.files());
        Ok(Quantized { model, float_layers: quantized.floats.into_iter().map(explained).collect() })
    }

    /// Compares the quantized model with the float one, in two passes over the samples.
    pub fn measure(&self, ranges: &Ranges, options: &QuantizeOptions, samples: &Samples) -> Result<Noise, Error> {
        let quantize::Noise { layers, outputs } =
            self.plan(ranges, &options.settings())?.noise(&self.runner(samples)?)?;
        Ok(Noise { layers, outputs })
    }

    fn plan<'p>(&'p self, ranges: &'p Ranges, settings: &'p Settings) -> Result<Plan<'p>, Error> {
        let plan = if ranges.has_format_1() { Network::plan_from_format_1 } else { Network::plan };
        plan(&self.network, ranges.statistics_for(self.model)?, settings).map_err(|error| match error {
            quantize::Error::NoStatistics(_) => ranges.misfit(self.model, error),
            _ => self.model.refusal(error),
        })
    }

    fn runner<'r>(&'r self, samples: &'r Samples) -> Result<Runner<'r>, Error> {
        Ok(Runner { model: self.model, samples: samples.for_model(self.model)?, progress: self.progress })
    }
}

impl fmt::Debug for Quantizer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Quantizer").field("model", &self.model.path).finish_non_exhaustive()
    }
}
