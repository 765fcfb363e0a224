//! `tinsmith run`.

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::json;
use tinsmith::workflow::run::{LayerDump, Output, Run, RunOptions, Saved, run};
use tinsmith::workflow::text::grouped;

use super::Printout;
use crate::flags::{SubjectFlags, TimeLimit, board_help};
use crate::{progress, summary};

#[derive(Args)]
#[command(mut_arg("board", |flag| flag.help(board_help("Without one, the model runs in this process"))))]
pub struct Arguments {
    #[command(flatten)]
    subject: SubjectFlags,
    /// Samples for each of the model's inputs, in order: a .npy, CSV, WAV, PNG, JPEG or .bin file, or a folder of them.
    /// One .npz file can hold all the inputs
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Write the outputs to this .npy, .npz or .csv file, in place of printing them
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write each layer's output into this folder, as a .npy file
    #[arg(long, value_name = "DIR")]
    dump_layers: Option<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(Arguments { subject, input, output, dump_layers, time_limit, json }: Arguments) -> Printout {
    let options = RunOptions { input, output, dump_layers, time_limit: time_limit.duration() };
    let run = run(&subject.into_subject(), &options, &progress::show)?;
    Ok(if json { json::document(&run) } else { summary::sizes(&run.bundle) + &text(&run) })
}

fn text(run: &Run) -> String {
    let machine = match (&run.board, &run.stand_in) {
        (Some(board), Some(stand_in)) => format!("{stand_in} in place of {board}"),
        (Some(board), None) => board.clone(),
        (None, _) => "this computer".to_owned(),
    };
    let mut text = String::new();
    for (number, sample) in run.samples.iter().enumerate() {
        let cost = sample.instructions.map(|count| format!(": {} instructions, counted on QEMU", grouped(count)));
        text += &format!("sample {number} on {machine}{}\n", cost.unwrap_or_default());
        text.extend(sample.outputs.iter().enumerate().map(|(index, output)| output_text(index, output)));
    }
    if let Some(Saved { path, samples }) = &run.output {
        let plural = if *samples == 1 { "" } else { "s" };
        text += &format!("ran {} sample{plural} on {machine}, and wrote {}\n", grouped(samples), path.display());
    }
    if let Some(LayerDump { folder, tensors, index }) = &run.dump {
        text += &format!("wrote {tensors} tensors and {index} in {}\n", folder.display());
    }
    text
}

fn output_text(index: usize, output: &Output) -> String {
    let Output { name, dtype, shape, stored, real } = output;
    let lines = [
        Some(format!("  output {index} {name:?}: {dtype} {shape:?}\n")),
        stored.as_ref().map(|stored| format!("    stored   {stored:?}\n")),
        real.as_ref().map(|real| format!("    real     {real:?}\n")),
        output.largest_score().map(|at| format!("    largest  at index {at}\n")),
    ];
    lines.into_iter().flatten().collect()
}
