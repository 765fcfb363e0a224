//! Runs a quantized graph on the samples, and measures its noise against the float one.

use std::collections::HashMap;

use tinsmith_graph::{Element, Graph, Tensor, ValueId};
use tinsmith_reference::expanded;

use super::assemble::assemble;
use super::encoding::{Encoding, reals};
use super::host::{self, Host, Stage};
use super::settings::Settings;
use super::signal::{Signal, Values, Watched, means, values, watched};
use super::survey::{Choice, Survey};
use super::{Error, with_outputs};

/// The share of the samples that the ranges do not see.
const HELD_OUT: f64 = 0.25;

/// A model with state has its samples held out in this many runs at most, since neighbours are alike.
const BLOCKS: usize = 16;

/// With fewer distinct samples, too few are held out to show how the ranges fare on others.
const LEAST_SAMPLES: usize = 8;

/// Refuses samples that cannot show what the inputs will hold.
pub(super) fn check_samples(graph: &Graph, samples: &[Vec<Tensor>], settings: &Settings) -> Result<(), Error> {
    if graph.body.inputs.is_empty() {
        return Ok(());
    }
    let is_constant =
        |position: usize| samples.iter().all(|sample| are_equal(&sample[position], &samples[0][position]));
    if (0..graph.body.inputs.len()).all(is_constant) {
        return Err(Error::ConstantSamples);
    }
    // A limit of 0 dB accepts any result, so the samples need not vouch for one.
    if settings.aim() <= 0.0 {
        return Ok(());
    }
    // An integer input, such as a mask or a sample rate, has no range to get wrong.
    let has_range = |id: ValueId| {
        let is_read = graph.body.nodes.iter().any(|node| node.inputs.contains(&id));
        is_read && graph[id].ty.element.is_float() && graph[id].ty.element_count() > 0
    };
    if let Some((position, &id)) =
        graph.body.inputs.iter().enumerate().find(|&(at, &id)| has_range(id) && is_constant(at))
    {
        return Err(Error::ConstantInput { position, name: graph[id].name.clone() });
    }
    match distinct(graph, samples).1 {
        distinct @ ..LEAST_SAMPLES => Err(Error::FewSamples { distinct, least: LEAST_SAMPLES }),
        _ => Ok(()),
    }
}

/// Zeros of either sign are equal.
fn are_equal(a: &Tensor, b: &Tensor) -> bool {
    a == b || (a.ty.element == Element::F32 && reals(a) == reals(b))
}

/// Numbers the samples so that copies share a number. Also returns how many numbers there are.
fn distinct(graph: &Graph, samples: &[Vec<Tensor>]) -> (Vec<usize>, usize) {
    // A token that comes again in a stream is no copy, since the state differs.
    if !graph.states.is_empty() && !graph.body.inputs.iter().any(|&id| graph[id].ty.element.is_float()) {
        return ((0..samples.len()).collect(), samples.len());
    }
    let (mut known, mut numbers) = (HashMap::<Vec<&[u8]>, usize>::new(), Vec::new());
    for sample in samples {
        let next = known.len();
        numbers.push(*known.entry(sample.iter().map(|tensor| &tensor.data[..]).collect()).or_insert(next));
    }
    (numbers, known.len())
}

/// Whether to take item `index` of a list, so that this share is taken, evenly and with no period.
pub(super) fn is_taken(index: usize, share: f64) -> bool {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    ((index + 1) as f64 * GOLDEN_RATIO).fract() < share
}

/// The samples, and what the float graph gives on them.
pub(super) struct Bench<'a> {
    pub host: &'a dyn Host,
    pub samples: &'a [Vec<Tensor>],
    pub is_held_out: Vec<bool>,
    pub measured: Vec<Watched>,
    pub exact: Vec<Values>,
    pub signal: Signal,
}

/// The noise of one choice for each layer.
#[derive(Clone)]
pub(super) struct Trial {
    pub choices: Vec<Choice>,
    /// Each output's position and its ratio in decibels.
    pub outputs: Vec<(usize, f64)>,
    /// The worst part's noise, plus its standard error. That allows for noise that comes in rare bursts.
    pub noise: f64,
}

impl<'a> Bench<'a> {
    pub fn new(graph: &Graph, host: &'a dyn Host, samples: &'a [Vec<Tensor>]) -> Result<Self, Error> {
        let (measured, mut exact) = (watched(graph), Vec::new());
        let float = with_outputs(graph.clone(), measured.iter().map(|watched| watched.id).collect());
        host::run_all(host, &float, samples, Stage::Calibrating, &mut |_, outputs| exact.push(values(&outputs)))?;
        // Copies of a sample are held out together, or else the ranges would have seen it.
        let (numbers, count) = distinct(graph, samples);
        let block = if graph.states.is_empty() { 1 } else { count.div_ceil(BLOCKS) };
        let is_held_out = numbers.into_iter().map(|number| is_taken(number / block, HELD_OUT)).collect();
        Ok(Self { host, samples, is_held_out, signal: Signal::new(graph, &measured, &exact), measured, exact })
    }

    /// Runs all the samples in order, as the device would. Each part has the worse of its noise on those that were held
    /// out and on all of them.
    pub fn trial(&self, survey: &Survey, choices: Vec<Choice>) -> Result<Trial, Error> {
        let shares = match survey.changes_nothing(&choices) {
            true => vec![vec![0.0; self.signal.part_count()]; self.samples.len()],
            false => self.shares(&expanded(&assemble(survey, &choices, &self.measured)?.graph))?,
        };
        let held_out = shares.iter().zip(&self.is_held_out).filter(|(_, is_held_out)| **is_held_out).map(|pair| pair.0);
        let (mut worst, mut noise) = (means(shares.iter()), 0.0_f64);
        for group in [Vec::from_iter(held_out), Vec::from_iter(&shares)] {
            for (part, mean) in means(group.iter().copied()).into_iter().enumerate() {
                let spread: f64 = group.iter().map(|shares| (shares[part] - mean).powi(2)).sum();
                worst[part] = worst[part].max(mean);
                noise = noise.max(mean).max(mean + spread.sqrt() / group.len() as f64);
            }
        }
        Ok(Trial { choices, outputs: self.signal.by_output(&worst), noise })
    }

    /// Each part's noise on each sample.
    fn shares(&self, graph: &Graph) -> Result<Vec<Vec<f64>>, Error> {
        let (mut program, mut shares) = (self.host.load(graph, self.samples.len())?, Vec::new());
        for (sample, exact) in self.samples.iter().zip(&self.exact) {
            let stored = |(input, &id): (&Tensor, &ValueId)| match &graph[id].ty {
                ty if input.ty.element == Element::F32 && ty.scale().is_some() => Encoding::of(ty).encode_all(input),
                _ => input.clone(),
            };
            // A fault that the float graph does not have is the worst noise.
            let Ok(found) = program.run(&Vec::from_iter(sample.iter().zip(&graph.body.inputs).map(stored))) else {
                break;
            };
            shares.push(self.signal.shares(exact, &values(&found)));
            self.host.progress(Stage::Trying, shares.len(), self.samples.len());
        }
        shares.resize(self.samples.len(), vec![f64::INFINITY; self.signal.part_count()]);
        Ok(shares)
    }
}
