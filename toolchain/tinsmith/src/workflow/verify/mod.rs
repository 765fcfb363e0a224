//! Runs a bundle on a board, and compares it with the interpreter and with the user's own results.

mod accuracy;
mod compare;
mod coverage;
mod fidelity;
mod locate;
mod rounding;
mod verdict;

use std::path::PathBuf;
use std::time::Duration;

use tinsmith_graph::Tensor;

use self::accuracy::Scorer;
pub use self::accuracy::{Accuracy, Reading, Scoring};
use self::compare::answers;
pub use self::compare::{Comparison, Difference, StatusDifference};
use self::coverage::Given;
pub use self::coverage::{Coverage, FaultCount, NotFinite, describe_status};
pub use self::fidelity::Fidelity;
use self::rounding::Rounding;
pub use self::verdict::{Stack, Verdict};
use super::emulation::Emulation;
use super::oracle::{self, Answer, Oracle, tensors};
use super::random_samples::RandomSamples;
use super::{Observer, Subject, samples};
use crate::board::compile_for_board;
use crate::samples::format::MAX_FILE_BYTES;
use crate::{Bundle, Error, Model};

/// The default of `--samples`.
pub const DEFAULT_SAMPLES: u32 = 8;

/// The interpreter runs the whole model for each.
const MAX_HOPS_TO_FILL: usize = 512;

pub struct VerifyOptions {
    /// A file or a folder for each of the model's inputs, or one `.npz` file. With none, the samples are random.
    pub input: Vec<PathBuf>,
    /// How many random samples to run.
    pub samples: u32,
    /// Chooses the random samples.
    pub seed: u64,
    /// The files of the results that the samples should give.
    pub expect: Vec<PathBuf>,
    /// How far an output may be from `expect`. By default, it may differ by what float rounding explains.
    pub tolerance: Option<f64>,
    /// The labels to measure the model's accuracy with.
    pub scoring: Option<Scoring>,
    /// Whether the state carries over from each sample to the next. By default it does, unless there are labels.
    pub sequence: Option<bool>,
    /// How long the board may take for all the samples, and the interpreter for one.
    pub time_limit: Duration,
}

/// A check that fails is no error: the verdict says what is wrong.
pub fn verify(subject: &Subject, options: &VerifyOptions, observer: Observer) -> Result<(Bundle, Verdict), Error> {
    let is_sequence = options.sequence.unwrap_or(options.scoring.is_none());
    let mut emulation = Emulation::new(subject.required_board()?, options.time_limit, observer)?;
    let file = subject.resolve(&[], observer)?;
    let model = file.read(observer)?;
    let bundle = compile_for_board(&model, &emulation.board, file.settings.compile_options())?;
    let (graph, has_state) = (&model.graph, !model.graph.states.is_empty());
    let UserData { inputs, expected, scorer } = UserData::read(&model, options, observer)?;
    let given = Given { input: inputs.is_some(), expect: expected.is_some(), resets: !is_sequence };

    let mut oracle = Oracle::new(graph, !is_sequence, options.time_limit);
    let (right, samples) = match inputs {
        Some(samples) => (oracle.run_all(&samples).map_err(oracle::advise)?, samples),
        None => random_samples(&mut oracle, options, hops_to_fill(&bundle, is_sequence))?,
    };
    emulation.options.resets_each_sample = has_state && !is_sequence;
    let runs = emulation.run_past_faults(&bundle, &samples)?;
    let got = answers(graph, &runs);

    let inputs = samples::input_tensors(graph, &samples);
    let exact = fidelity::float_outputs(&model, &inputs, !is_sequence)?;
    let rounding = Rounding::of(graph).quantized(graph, &exact, &right);
    let interpreter = Comparison::with_interpreter(graph, &got, &right, &rounding);
    let locate = |sample: usize| {
        let first = if has_state && is_sequence { 0 } else { sample };
        locate::first_wrong_layer(&model, &bundle, &emulation, &samples[first..=sample])
    };
    let coverage = Coverage::of(&oracle, &right);
    let mut verdict = Verdict {
        passed: false,
        model: file.path,
        name: bundle.name().to_owned(),
        target: bundle.contents.target.name.clone(),
        board: emulation.board.name.clone(),
        stand_in: emulation.board.stand_in.clone(),
        samples: samples.len(),
        seed: (!given.input).then_some(options.seed),
        sequence: has_state.then_some(is_sequence),
        suspect_layers: interpreter.first_sample().map(locate).unwrap_or_default(),
        interpreter,
        inconclusive: coverage.shortfall(given),
        coverage,
        expected: expected.map(|expected| Comparison::with_user(graph, &got, expected, options.tolerance)),
        // Random samples are unlike those of calibration, so they say nothing of the model's accuracy.
        float_model: model
            .float
            .as_ref()
            .filter(|_| given.input)
            .map(|source| Fidelity::new(source, &inputs, &exact, &got)),
        accuracy: scorer.map(|scorer| scorer.accuracy(&got)).transpose().map_err(Error::other)?,
        stack: Stack {
            used: runs.iter().map(|(_, outcome)| outcome.stack_used).max().unwrap_or(0),
            bound: bundle.contents.memory.stack_size,
        },
        instructions: runs.iter().filter_map(|(_, outcome)| outcome.instructions).max(),
    };
    verdict.passed = verdict.failure().is_none();
    Ok((bundle, verdict))
}

/// What the user's files hold. They are all read before anything runs, so that a wrong one is refused early.
struct UserData<'a> {
    inputs: Option<Vec<Vec<u8>>>,
    expected: Option<Vec<Vec<Tensor>>>,
    scorer: Option<Scorer<'a>>,
}

impl<'a> UserData<'a> {
    fn read(model: &'a Model, options: &'a VerifyOptions, observer: Observer) -> Result<Self, Error> {
        let inputs = match &options.input[..] {
            [] => None,
            paths => Some(samples::load_for(model, paths, observer)?.bytes),
        };
        let count = inputs.as_ref().map_or(options.samples as usize, Vec::len);
        let expected = read_expected(model, &options.expect, count, observer)?;
        let scorer = options.scoring.as_ref().map(|scoring| Scorer::new(scoring, model, count, observer));
        Ok(Self { inputs, expected, scorer: scorer.transpose().map_err(Error::other)? })
    }
}

fn read_expected(
    model: &Model,
    paths: &[PathBuf],
    count: usize,
    observer: Observer,
) -> Result<Option<Vec<Vec<Tensor>>>, Error> {
    let Some(first) = paths.first() else { return Ok(None) };
    let (graph, expected) = (&model.graph, samples::load_expected(model, paths, observer)?.bytes);
    if expected.len() != count {
        let (first, found) = (first.display(), expected.len());
        return Err(Error::other(format!("{first}: it has {found} samples, but the input has {count}")));
    }
    Ok(Some(expected.iter().map(|bytes| tensors(graph, &graph.body.outputs, bytes)).collect()))
}

/// The runs before a sliding window is full, which would leave its older rows unchecked.
fn hops_to_fill(bundle: &Bundle, is_sequence: bool) -> u32 {
    let hop = bundle.contents.hop.as_ref().filter(|_| is_sequence);
    hop.map_or(0, |hop| ((hop.window - 1) / hop.rows).min(MAX_HOPS_TO_FILL) as u32)
}

/// Draws the random samples, and `extra` more. Returns the interpreter's answers, and the samples.
fn random_samples(
    oracle: &mut Oracle,
    options: &VerifyOptions,
    extra: u32,
) -> Result<(Vec<Answer>, Vec<Vec<u8>>), Error> {
    let graph = oracle.graph();
    let bytes: u64 = graph.body.inputs.iter().map(|&input| graph[input].ty.bytes() as u64).sum();
    let most = (MAX_FILE_BYTES / bytes.max(1)).max(1);
    if u64::from(options.samples) > most {
        return Err(Error::other(format!("a sample has {bytes} bytes, so --samples can be at most {most}")));
    }
    let mut random = RandomSamples::new(graph, options.seed);
    let next = |_| {
        let (sample, answer) = random.draw_and_run(oracle);
        Ok((answer.map_err(oracle::advise)?, sample))
    };
    (0..options.samples + extra).map(next).collect()
}
