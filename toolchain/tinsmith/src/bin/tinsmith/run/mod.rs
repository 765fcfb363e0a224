//! `tinsmith run`: on an emulated board, or in this process.

mod dump;
mod outcomes;

use std::error::Error;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use clap::Args;
use tinsmith::{Jit, Weights, internal};
use tinsmith_board::{Board, Outcome};

use crate::emulation::{Emulation, TimeLimit};
use crate::subject::{Subject, board_help};
use crate::{samples, summary};

#[derive(Args)]
#[command(mut_arg("board", |flag| flag.help(board_help("Without one, the model runs in this process"))))]
pub struct Run {
    #[command(flatten)]
    subject: Subject,
    /// A .npy file of one sample or several for each of the model's inputs, in order, or one .npz file
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Also write each layer's output into this folder, as a .npy file
    #[arg(long, value_name = "DIR")]
    dump_layers: Option<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Run) -> crate::Outcome {
    let (mut file, options) = arguments.subject.resolve()?;
    file.sources.extend_from_slice(&arguments.input);
    arguments.dump_layers.iter().try_for_each(|folder| dump::check(folder, &file.sources))?;
    // Only a board's firmware links hooks, added objects and external weights.
    let needs_linking =
        arguments.dump_layers.is_some() || !options.objects.is_empty() || options.weights == Weights::External;
    let board = match arguments.subject.board()? {
        None if needs_linking => Some(Board::find("host")?),
        given => given,
    };
    let emulation = board.map(|board| Emulation::new(board, &arguments.time_limit)).transpose()?;
    let model = file.read()?;
    let samples = samples::load(internal::graph(&model), &arguments.input)?.warn();
    let mut dumped = String::new();
    let (bundle, outcomes) = match &emulation {
        Some(emulation) => {
            let bundle = internal::compile_for_board(&model, &emulation.board, options)?;
            // First, since the layers of a run that fails are the ones worth seeing.
            let dump = |folder| dump::dump_layers(&model, &bundle, emulation, &samples.bytes, folder);
            dumped = arguments.dump_layers.as_deref().map(dump).transpose()?.unwrap_or_default();
            let outcomes = emulation.run(&bundle, &samples.bytes)?;
            (bundle, outcomes)
        }
        None => {
            let jit = Jit::new(&model, &options)?;
            (jit.bundle().clone(), in_process(jit, samples.bytes, arguments.time_limit.duration())?)
        }
    };
    let board = emulation.as_ref().map(|emulation| &emulation.board);
    if arguments.json {
        return Ok(outcomes::json(&bundle, board, &outcomes, &samples.warnings));
    }
    Ok(summary::text(&bundle) + &outcomes::text(&bundle, board, &outcomes) + &dumped)
}

/// Runs the samples in order. A model's loop may never end, so they run on a thread that can be left behind.
fn in_process(mut jit: Jit, samples: Vec<Vec<u8>>, time_limit: Duration) -> Result<Vec<Outcome>, Box<dyn Error>> {
    let sizes = Vec::from_iter(internal::contents(jit.bundle()).inputs.iter().map(|port| port.ty.bytes()));
    let run = move |(index, sample): (usize, &Vec<u8>)| {
        let mut rest = &sample[..];
        let inputs = Vec::from_iter(sizes.iter().filter_map(|&size| rest.split_off(..size)));
        let outputs = jit.run(&inputs).map_err(|error| format!("on sample {index}: {error}"))?;
        Ok(Outcome { outputs: outputs.into_iter().map(<[u8]>::to_vec).collect(), stack_used: 0, instructions: None })
    };
    let (sender, receiver) = mpsc::channel();
    let runner = thread::spawn(move || sender.send(samples.iter().enumerate().map(run).collect::<Result<_, String>>()));
    match receiver.recv_timeout(time_limit) {
        Ok(outcomes) => Ok(outcomes?),
        Err(RecvTimeoutError::Disconnected) => panic::resume_unwind(runner.join().expect_err("it sent nothing")),
        Err(RecvTimeoutError::Timeout) => {
            Err(format!("the samples had not ended after {} s; --time-limit allows more", time_limit.as_secs()).into())
        }
    }
}
