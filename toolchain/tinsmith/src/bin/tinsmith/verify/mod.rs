//! `tinsmith verify`: runs a bundle on a board, and compares it with the interpreter and with the user's own results.

mod compare;
mod labels;
mod locate;
mod rounding;
mod verdict;

use std::path::PathBuf;

use clap::Args;
use tinsmith::internal;
use tinsmith_graph::Graph;

use self::compare::{Comparison, outputs, tensors};
use self::labels::Labels;
use self::verdict::{Stack, Verdict};
use crate::emulation::{Emulation, TimeLimit};
use crate::subject::OnBoard;
use crate::{Outcome, noise, samples, summary};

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
    /// How far an output may be from --expect: in steps of a quantized output, or else in its own units
    #[arg(long, value_name = "DISTANCE", default_value_t = 0.0, requires = "expect", value_parser = up_to(f64::MAX))]
    tolerance: f64,
    /// A .npy file of each sample's class, to give the accuracy of the first output
    #[arg(long, value_name = "FILE", requires = "input")]
    labels: Option<PathBuf>,
    /// Fail if the accuracy is below this
    #[arg(long, value_name = "PERCENT", requires = "labels", value_parser = percentage)]
    min_accuracy: Option<f64>,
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

/// A fraction taken for a percentage would let any model pass.
fn percentage(text: &str) -> Result<f64, String> {
    let number = up_to(100.0)(text)?;
    if number > 0.0 && number <= 1.0 {
        Err("expected a percentage, as in 90, and not a fraction".to_owned())
    } else {
        Ok(number)
    }
}

/// Prints its findings whether or not they are good.
pub fn verify(arguments: Verify) -> Outcome {
    let emulation = Emulation::new(arguments.on_board.board()?, &arguments.time_limit)?;
    let (file, options) = arguments.on_board.subject.resolve()?;
    let model = file.read()?;
    let bundle = internal::compile_for_board(&model, &emulation.board, options)?;
    let graph = internal::graph(&model);
    let samples = arguments.samples(graph)?;
    let expected = arguments.expected(graph, samples.len())?;
    let labels = arguments.labels.as_deref().map(|path| Labels::read(path, graph, samples.len())).transpose()?;

    let outcomes = emulation.run(&bundle, &samples)?;
    let got = outputs(graph, &outcomes);
    let interpreter = Comparison::with_interpreter(graph, &got, &samples)?;
    let locate = |sample: usize| locate::first_wrong_layer(graph, &bundle, &emulation, &samples[sample..=sample]);

    let contents = internal::contents(&bundle);
    let verdict = Verdict {
        name: bundle.name(),
        target: &contents.target.name,
        board: &emulation.board.name,
        stand_in: emulation.board.stand_in.as_deref(),
        samples: samples.len(),
        seed: arguments.input.is_empty().then_some(arguments.seed),
        suspects: interpreter.first.as_ref().map(|difference| locate(difference.sample)).unwrap_or_default(),
        interpreter,
        expected: expected.map(|expected| {
            let expected: Vec<_> = expected.iter().map(|bytes| tensors(graph, &graph.body.outputs, bytes)).collect();
            Comparison::new(graph, &got, &expected, arguments.tolerance)
        }),
        accuracy: labels.map(|labels| labels.accuracy(&got, arguments.min_accuracy)),
        stack: Stack {
            used: outcomes.iter().map(|outcome| outcome.stack_used).max().unwrap_or(0),
            bound: contents.memory.stack_size,
        },
        instructions: outcomes.iter().filter_map(|outcome| outcome.instructions).max(),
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
    fn samples(&self, graph: &Graph) -> Result<Vec<Vec<u8>>, String> {
        if !self.input.is_empty() {
            return Ok(samples::load(graph, &self.input)?.warn().bytes);
        }
        let bytes: u64 = graph.body.inputs.iter().map(|&input| graph[input].ty.bytes() as u64).sum();
        let most = (samples::MAX_FILE_BYTES / bytes.max(1)).max(1);
        if u64::from(self.samples) > most {
            return Err(format!("a sample has {bytes} bytes, so --samples can be at most {most}"));
        }
        Ok(noise::samples(graph, self.samples as usize, self.seed))
    }

    fn expected(&self, graph: &Graph, count: usize) -> Result<Option<Vec<Vec<u8>>>, String> {
        let Some(first) = self.expect.first() else { return Ok(None) };
        match samples::load_expected(graph, &self.expect)?.warn().bytes {
            expected if expected.len() == count => Ok(Some(expected)),
            other => Err(format!("{}: it has {} samples, but the input has {count}", first.display(), other.len())),
        }
    }
}
