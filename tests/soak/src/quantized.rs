//! Quantizes a random float network under random options. What is accepted must stay accurate on fresh samples, and its
//! saved ranges must give the same graph.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tinsmith::{Io, Jit, Model, Options, Precision, QuantizeOptions, Quantizer, Ranges, Samples, Target, internal};
use tinsmith_graph::{Element, Graph, Tensor, TensorType};
use tinsmith_testkit::FloatModel;

use crate::Result;
use crate::case::Case;

const SAMPLE_COUNT: usize = 160;

/// Fresh samples may give a ratio that is this many decibels lower by chance.
const ALLOWANCE: f64 = 4.0;

pub enum Outcome {
    Refused,
    /// If no float is left in the graph, it comes as a case, since compiled code must then give the interpreter's bytes.
    Accurate(Option<Case>),
}

pub fn check(seed: u64) -> Result<Outcome> {
    let (network, (options, target)) = (FloatModel::random(seed), random_options(seed));
    let float = internal::model_from_graph(network.graph.clone());
    let quantizer = Quantizer::new(&float)?.for_target(&Target::find(target)?);
    let samples = Samples::new(&float, network.samples(0, SAMPLE_COUNT).iter().map(|sample| &sample.data))?;
    let ranges = quantizer.calibrate_for(&samples, &options)?;

    let is_free = options.precision == Precision::Auto && options.io == Io::Float32 && options.port_io.is_empty();
    let model = match quantizer.quantize(&ranges, &options) {
        Err(error) if !is_free && error.to_string().contains("signal-to-noise ratio") => return Ok(Outcome::Refused),
        quantized => quantized?.model,
    };
    let (graph, file) = (internal::graph(&model), tempfile::NamedTempFile::new()?);
    ranges.write(file.path())?;
    if internal::graph(&quantizer.quantize(&Ranges::read(file.path())?, &options)?.model) != graph {
        return Err(format!("the saved ranges give another graph, under {options:?}").into());
    }

    let fresh = network.samples(1, SAMPLE_COUNT);
    let ratio = decibels(&outputs(&float, &fresh)?, &outputs(&model, &fresh)?);
    let limit = options.min_snr.unwrap_or(if is_free && options.weight_bits.is_none() { 20.0 } else { 10.0 });
    if ratio < limit - ALLOWANCE || ratio.is_nan() {
        return Err(format!("it gives {ratio:.1} dB on fresh samples, for {target} under {options:?}").into());
    }
    let has_floats = graph.values.iter().any(|value| value.ty.element == Element::F32);
    let samples = fresh.iter().take(6).map(|sample| vec![stored(graph, sample)]).collect();
    Ok(Outcome::Accurate((!has_floats).then(|| Case { graph: graph.clone(), samples, tolerance: 0.0 })))
}

/// Half of the seeds take the default options.
fn random_options(seed: u64) -> (QuantizeOptions, &'static str) {
    let (mut random, mut options) = (ChaCha8Rng::seed_from_u64(!seed), QuantizeOptions::default());
    let types = [Io::Float32, Io::Int8, Io::Uint8, Io::Int16];
    if seed % 2 == 1 {
        options.precision = [Precision::Auto, Precision::Int8, Precision::Int16x8][random.random_range(0..3)];
        options.min_snr = random.random_bool(0.3).then(|| random.random_range(15.0..45.0));
        options.weight_bits = (options.precision != Precision::Int16x8 && random.random_bool(0.4)).then_some(4);
        options.io = types[random.random_range(0..types.len())];
        options
            .port_io
            .extend(types.choose(&mut random).filter(|_| random.random_bool(0.2)).map(|&io| ("in".into(), io)));
        options.keep_float.extend(random.random_bool(0.15).then(|| "/net/d*".to_owned()));
    }
    (options, ["cortex-m4f", "cortex-m0plus", "cortex-m55", "rv32imc"][random.random_range(0..4)])
}

/// A sample in the type of a graph's input.
fn stored(graph: &Graph, sample: &Tensor) -> Tensor {
    let ty = &graph[graph.body.inputs[0]].ty;
    let (Some(scale), Some(range)) = (ty.scale(), ty.element.range()) else { return sample.clone() };
    let steps = |real: f32| (real / scale).round() as i64 + i64::from(ty.zero_point());
    Tensor::from_integers(ty.clone(), sample.floats().map(|real| steps(real).clamp(*range.start(), *range.end())))
}

/// The real numbers that compiled code gives for each sample.
fn outputs(model: &Model, samples: &[Tensor]) -> Result<Vec<Vec<f64>>> {
    let (graph, mut jit) = (internal::graph(model), Jit::new(model, &Options::default())?);
    let ty: &TensorType = &graph[graph.body.outputs[0]].ty;
    let run = |sample: &Tensor| {
        let output = Tensor { ty: ty.clone(), data: jit.run(&[&stored(graph, sample).data])?[0].into() };
        Ok(match ty.scale() {
            Some(scale) => {
                output.integers().map(|x| (x - i64::from(ty.zero_point())) as f64 * f64::from(scale)).collect()
            }
            None => output.floats().map(f64::from).collect(),
        })
    };
    samples.iter().map(run).collect()
}

/// The outputs' variation over the samples, against their error.
fn decibels(exact: &[Vec<f64>], found: &[Vec<f64>]) -> f64 {
    let mean = |at: usize| exact.iter().map(|all| all[at]).sum::<f64>() / exact.len() as f64;
    let means = Vec::from_iter((0..exact[0].len()).map(mean));
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let signal: f64 = exact.iter().map(|all| distance(all, &means)).sum();
    match exact.iter().zip(found).map(|(exact, found)| distance(exact, found)).sum::<f64>() {
        0.0 => f64::INFINITY,
        noise => 10.0 * (signal / noise).log10(),
    }
}
