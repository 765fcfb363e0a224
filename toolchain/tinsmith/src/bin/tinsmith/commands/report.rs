//! `tinsmith report`.

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::report::{ReportOptions, report};

use super::{Printout, sorted_json};
use crate::flags::{Counting, SubjectFlags, board_help};
use crate::{progress, summary};

#[derive(Args)]
#[command(mut_arg("board", |flag| flag.required_unless_present("target")))]
#[command(mut_arg("board", |flag| flag.help(board_help("A board on QEMU also gives each layer's modelled cycles"))))]
pub struct Arguments {
    #[command(flatten)]
    subject: SubjectFlags,
    /// In place of --board: a name from `tinsmith targets`, or the path of a target file. Nothing is run
    #[arg(long, conflicts_with_all = ["board", "input", "clock"])]
    target: Option<String>,
    /// The page to write [default: NAME.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    counting: Counting,
    /// Also print the page's figures, as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(Arguments { subject, target, out, counting, json }: Arguments) -> Printout {
    let mut subject = subject.into_subject();
    subject.settings.target = target;
    let Counting { input, clock, time_limit } = counting;
    let options = ReportOptions { out, input, clock, time_limit: time_limit.duration() };
    let report = report(&subject, &options, &progress::show)?;
    if json {
        return Ok(sorted_json(report));
    }
    Ok(format!("{}wrote {}\n", summary::sizes(&report.bundle), report.page.display()))
}
