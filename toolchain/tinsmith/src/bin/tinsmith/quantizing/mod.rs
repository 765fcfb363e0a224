//! The flags that quantize a float model.

mod summary;

use std::error::Error;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tinsmith::{Io, Model, Precision, QuantizeOptions, Quantized, Quantizer, Ranges, Samples, internal};
use tinsmith_bundle::WriteError;

pub use self::summary::Summary;

#[derive(Args, Clone, Debug, PartialEq)]
pub struct Quantizing {
    /// Quantize a float model to suit these samples: a .npz file, or a .npy file for each input, in order
    #[arg(long, value_name = "SAMPLES")]
    calibrate: Vec<PathBuf>,
    /// Write what calibration found to this TOML file
    #[arg(long, value_name = "FILE")]
    save_ranges: Option<PathBuf>,
    /// In place of --calibrate: quantize with a file from --save-ranges
    #[arg(long, value_name = "FILE", conflicts_with_all = ["calibrate", "save_ranges"])]
    ranges: Option<PathBuf>,
    /// The integers to quantize to [default: int8]
    #[arg(long)]
    precision: Option<Integers>,
    /// Leave this layer in float: its number, or its result's name. Give it once for each
    #[arg(long, value_name = "NODE")]
    keep_float: Vec<String>,
    /// The elements of the quantized model's inputs and outputs [default: float32]
    #[arg(long, value_name = "TYPE")]
    io: Option<Ports>,
}

// These repeat the library's enums, so that clap is no part of its API.

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Integers {
    Int8,
    Int16x8,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Ports {
    Float32,
    Int8,
    Int16,
}

fn advise(error: WriteError) -> String {
    error.advise("give --save-ranges another file")
}

impl Quantizing {
    /// These flags, and the others' for any that were not given. Samples and ranges take each other's place.
    pub fn or(&self, others: &Self) -> Self {
        let data = if self.sources().is_empty() { others } else { self };
        Self {
            calibrate: data.calibrate.clone(),
            ranges: data.ranges.clone(),
            save_ranges: self.save_ranges.clone(),
            precision: self.precision.or(others.precision),
            keep_float: if self.keep_float.is_empty() { others } else { self }.keep_float.clone(),
            io: self.io.or(others.io),
        }
    }

    /// The files that the quantized model is made from.
    pub fn sources(&self) -> Vec<PathBuf> {
        self.calibrate.iter().chain(&self.ranges).cloned().collect()
    }

    pub fn saves_ranges(&self) -> bool {
        self.save_ranges.is_some()
    }

    pub fn saves_over(&self, other: &Self) -> bool {
        self.saves_ranges() && self.save_ranges == other.save_ranges
    }

    /// The model to compile: this one, if no flag says otherwise. Measuring the noise takes two more passes.
    pub fn apply(&self, float: Model, measures_noise: bool) -> Result<(Model, Option<Summary>), Box<dyn Error>> {
        self.check()?;
        self.check_output(&[internal::model_sources(&float), &self.sources()].concat())?;
        if self.sources().is_empty() {
            return Ok((float, None));
        }
        // It shows only on a terminal.
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} samples")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        let progress = |done: usize, count: usize| {
            bar.set_length(count as u64);
            bar.set_position(done as u64);
        };
        let (quantizer, options) = (Quantizer::new(&float)?.with_progress(&progress), self.options());

        let (ranges, samples) = match &self.ranges {
            Some(path) => (Ranges::read(path)?, None),
            None => {
                let samples = Samples::read(&float, &self.calibrate)?;
                bar.set_message("calibrating");
                (quantizer.calibrate(&samples)?, Some(samples))
            }
        };
        if let Some(path) = &self.save_ranges {
            let notice = internal::save_ranges(&ranges, path).map_err(advise)?;
            bar.suspend(|| crate::terminal::warn(notice));
        }
        let Quantized { model, float_layers, .. } = quantizer.quantize(&ranges, &options)?;

        let precision = self.precision.unwrap_or(Integers::Int8);
        let mut summary = Summary::new(precision, samples.as_ref().map_or(0, Samples::count), float_layers);
        if let Some(samples) = samples.filter(|_| measures_noise) {
            bar.set_message("measuring noise");
            summary.set_noise(quantizer.measure(&ranges, &options, &samples)?);
        }
        Ok((model, Some(summary)))
    }

    /// For a command whose result is something else: the summary goes to standard error, with no noise measured.
    pub fn apply_and_tell(&self, float: Model) -> Result<Model, Box<dyn Error>> {
        let (model, summary) = self.apply(float, false)?;
        summary
            .iter()
            .for_each(|summary| crate::terminal::tell(format_args!("note: {}", summary.to_string().trim_end())));
        Ok(model)
    }

    /// Clap cannot, since a project's keys are parsed one at a time.
    fn check(&self) -> Result<(), String> {
        let given = [
            ("precision", self.precision.is_some()),
            ("keep-float", !self.keep_float.is_empty()),
            ("io", self.io.is_some()),
        ];
        if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given && self.sources().is_empty()) {
            return Err(format!("--{flag} is for quantizing, which needs --calibrate SAMPLES or --ranges FILE"));
        }
        if self.saves_ranges() && self.calibrate.is_empty() {
            return Err("--save-ranges needs --calibrate SAMPLES".to_owned());
        }
        Ok(())
    }

    /// Refuses a file for `--save-ranges` that may not be replaced.
    pub fn check_output(&self, inputs: &[PathBuf]) -> Result<(), String> {
        self.save_ranges.iter().try_for_each(|path| internal::check_ranges_path(path, inputs)).map_err(advise)
    }

    pub fn options(&self) -> QuantizeOptions {
        let mut options = QuantizeOptions::default();
        options.precision = match self.precision.unwrap_or(Integers::Int8) {
            Integers::Int8 => Precision::Int8,
            Integers::Int16x8 => Precision::Int16x8,
        };
        options.io = match self.io.unwrap_or(Ports::Float32) {
            Ports::Float32 => Io::Float32,
            Ports::Int8 => Io::Int8,
            Ports::Int16 => Io::Int16,
        };
        options.keep_float.clone_from(&self.keep_float);
        options
    }
}
