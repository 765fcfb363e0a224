//! `tinsmith verify`.

mod text;

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::json;
use tinsmith::workflow::verify::{DEFAULT_SAMPLES, Scoring, VerifyOptions, verify};

use super::Printout;
use crate::flags::{OnBoard, TimeLimit};
use crate::{progress, summary, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    on_board: OnBoard,
    /// A file or a folder of samples, for each of the model's inputs, in order [default: random values]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// How many random samples to run
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_SAMPLES, conflicts_with = "input")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    samples: u32,
    /// Chooses the random samples
    #[arg(long, value_name = "NUMBER", default_value_t = 0, conflicts_with = "input")]
    seed: u64,
    /// A file or a folder of the results that the samples should give, for each of the model's outputs, in order
    #[arg(long, value_name = "FILE", requires = "input")]
    expect: Vec<PathBuf>,
    /// How far an output may be from --expect: in steps of a quantized output, or else in its own units [default: what
    /// float rounding explains]
    #[arg(long, value_name = "DISTANCE", requires = "expect", value_parser = up_to(f64::MAX))]
    tolerance: Option<f64>,
    #[command(flatten)]
    scoring: ScoringFlags,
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

#[derive(Args)]
struct ScoringFlags {
    /// A file of each sample's class, or a folder with a subfolder for each class, to give the model's accuracy
    #[arg(long, value_name = "FILE", requires = "input")]
    labels: Option<PathBuf>,
    /// The output that answers the labels, by its position or its name [default: the one that fits them]
    #[arg(long, value_name = "OUTPUT", requires = "labels")]
    labels_output: Option<String>,
    /// A single score above this means class 1 [default: 0 for a logit, and 0.5 for a probability]
    #[arg(long, value_name = "SCORE", requires = "labels", allow_negative_numbers = true, value_parser = finite)]
    threshold: Option<f64>,
    /// Fail if the accuracy is below this
    #[arg(long, value_name = "PERCENT", requires = "labels", value_parser = percentage)]
    min_accuracy: Option<f64>,
}

/// Prints the findings whether or not they are good.
pub fn execute(arguments: Arguments) -> Printout {
    let Arguments { on_board, input, samples, seed, expect, tolerance, scoring, sequence, time_limit, json } =
        arguments;
    let ScoringFlags { labels, labels_output, threshold, min_accuracy } = scoring;
    let scoring = labels.map(|labels| Scoring { labels, labels_output, threshold, min_accuracy });
    let time_limit = time_limit.duration();
    let options = VerifyOptions { input, samples, seed, expect, tolerance, scoring, sequence, time_limit };
    let (bundle, verdict) = verify(&on_board.into_subject(), &options, &progress::show)?;

    let text = if json { json::document(&verdict) } else { summary::sizes(&bundle) + &text::verdict(&verdict) };
    let Some(failure) = verdict.failure() else { return Ok(text) };
    terminal::print(&text)?;
    Err(format!("{}: {failure}", verdict.model.display()).into())
}

/// Makes a parser of the numbers from 0 to `most`.
fn up_to(most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    let expected = if most == f64::MAX { "of 0 or more".to_owned() } else { format!("from 0 to {most}") };
    move |text| {
        let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
        number.ok_or_else(|| format!("expected a number {expected}"))
    }
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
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
