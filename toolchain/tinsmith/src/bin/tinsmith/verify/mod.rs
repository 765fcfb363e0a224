//! `tinsmith verify`: runs a bundle on a board, and compares it with the interpreter and with the user's own results.

mod accuracy;
mod compare;
mod coverage;
mod locate;
mod rounding;
mod verdict;

use std::path::PathBuf;

use clap::Args;
use tinsmith::internal;
use tinsmith_graph::{Graph, Tensor};

use self::accuracy::Scoring;
use self::compare::{Comparison, answers};
use self::coverage::{Coverage, Given};
use self::verdict::{Stack, Verdict};
use crate::emulation::{Emulation, TimeLimit};
use crate::noise::Noise;
use crate::oracle::{self, Answer, Oracle, tensors};
use crate::subject::OnBoard;
use crate::{Outcome, samples, summary};

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    on_board: OnBoard,
    /// A .npy file of one sample or several, for each of the model's inputs, in order [default: random values]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// How many random samples to run
    #[arg(long, value_name = "COUNT", default_value_t = 8, conflicts_with = "input")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    samples: u32,
    /// Chooses the random samples
    #[arg(long, value_name = "NUMBER", default_value_t = 0, conflicts_with = "input")]
    seed: u64,
    /// A .npy file of the results that the samples should give, for each of the model's outputs, in order
    #[arg(long, value_name = "FILE", requires = "input")]
    expect: Vec<PathBuf>,
    /// How far an output may be from --expect: in steps of a quantized output, or else in its own units [default: what
    /// float rounding explains]
    #[arg(long, value_name = "DISTANCE", requires = "expect", value_parser = up_to(f64::MAX))]
    tolerance: Option<f64>,
    #[command(flatten)]
    scoring: Scoring,
    /// The samples are one sequence, so a model's state carries over from each to the next [default: true, but false
    /// with --labels]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    sequence: Option<bool>,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn up_to(most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    let expected = if most == f64::MAX { "of 0 or more".to_owned() } else { format!("from 0 to {most}") };
    move |text| {
        let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
        number.ok_or_else(|| format!("expected a number {expected}"))
    }
}

/// Prints its findings whether or not they are good.
pub fn verify(arguments: Verify) -> Outcome {
    let is_sequence = arguments.sequence.unwrap_or(arguments.scoring.labels.is_none());
    let mut emulation = Emulation::new(arguments.on_board.board()?, &arguments.time_limit)?;
    let (file, options) = arguments.on_board.subject.resolve()?;
    let model = file.read()?;
    let bundle = internal::compile_for_board(&model, &emulation.board, options)?;
    let graph = internal::graph(&model);
    let given_samples = (!arguments.input.is_empty()).then(|| samples::load(graph, &arguments.input)).transpose()?;
    let given_samples = given_samples.map(|samples| samples.warn().bytes);
    let count = given_samples.as_ref().map_or(arguments.samples as usize, Vec::len);
    let expected = arguments.expected(graph, count)?;
    let scorer = arguments.scoring.scorer(graph, count)?;

    let has_state = !graph.states.is_empty();
    emulation.options.resets_each_sample = has_state && !is_sequence;
    let mut oracle = Oracle::new(graph, !is_sequence, arguments.time_limit.duration());
    let (right, samples) = match given_samples {
        Some(samples) => (oracle.run_all(&samples).map_err(oracle::advise)?, samples),
        None => arguments.random_samples(&mut oracle)?,
    };
    let runs = emulation.run_past_faults(&bundle, &samples)?;
    let got = answers(graph, &runs);
    let interpreter = Comparison::with_interpreter(graph, &got, &right);
    let locate = |sample: usize| {
        let first = if has_state && is_sequence { 0 } else { sample };
        locate::first_wrong_layer(graph, &bundle, &emulation, &samples[first..=sample])
    };
    let coverage = Coverage::of(graph, &right);
    let given = Given { input: !arguments.input.is_empty(), expect: expected.is_some(), resets: !is_sequence };

    let contents = internal::contents(&bundle);
    let verdict = Verdict {
        name: bundle.name(),
        target: &contents.target.name,
        board: &emulation.board.name,
        stand_in: emulation.board.stand_in.as_deref(),
        samples: samples.len(),
        seed: arguments.input.is_empty().then_some(arguments.seed),
        sequence: has_state.then_some(is_sequence),
        suspects: interpreter.first_sample().map(locate).unwrap_or_default(),
        interpreter,
        inconclusive: coverage.shortfall(given),
        coverage,
        expected: expected.map(|expected| Comparison::with_user(graph, &got, expected, arguments.tolerance)),
        accuracy: scorer.map(|scorer| scorer.accuracy(&got)).transpose()?,
        stack: Stack {
            used: runs.iter().map(|(_, outcome)| outcome.stack_used).max().unwrap_or(0),
            bound: contents.memory.stack_size,
        },
        instructions: runs.iter().filter_map(|(_, outcome)| outcome.instructions).max(),
    };
    let text = if arguments.json { verdict.json() } else { summary::text(&bundle) + &verdict.text() };
    match verdict.failure() {
        None => Ok(text),
        Some(failure) => {
            crate::terminal::print(&text)?;
            Err(format!("{}: {failure}", file.path.display()).into())
        }
    }
}

impl Verify {
    /// Gives the interpreter's answer to each, and the samples.
    fn random_samples(&self, oracle: &mut Oracle) -> Result<(Vec<Answer>, Vec<Vec<u8>>), String> {
        let graph = oracle.graph();
        let bytes: u64 = graph.body.inputs.iter().map(|&input| graph[input].ty.bytes() as u64).sum();
        let most = (samples::MAX_FILE_BYTES / bytes.max(1)).max(1);
        if u64::from(self.samples) > most {
            return Err(format!("a sample has {bytes} bytes, so --samples can be at most {most}"));
        }
        let mut noise = Noise::new(graph, self.seed);
        let next = |_| {
            let (sample, answer) = noise.tried(oracle);
            Ok((answer.map_err(oracle::advise)?, sample))
        };
        (0..self.samples).map(next).collect()
    }

    fn expected(&self, graph: &Graph, count: usize) -> Result<Option<Vec<Vec<Tensor>>>, String> {
        let Some(first) = self.expect.first() else { return Ok(None) };
        match samples::load_expected(graph, &self.expect)?.warn().bytes {
            expected if expected.len() == count => {
                Ok(Some(expected.iter().map(|bytes| tensors(graph, &graph.body.outputs, bytes)).collect()))
            }
            other => Err(format!("{}: it has {} samples, but the input has {count}", first.display(), other.len())),
        }
    }
}
