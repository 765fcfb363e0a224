//! Runs a model on samples, on an emulated board or in this process.

mod dump;
mod outputs;
mod saving;

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use serde::Serialize;
use tinsmith_board::{Board, Outcome};

pub use self::dump::LayerDump;
pub use self::outputs::{Output, Sample};
use self::saving::OutputFile;
pub use self::saving::Saved;
use super::emulation::Emulation;
use super::{Observer, Subject, json, samples};
use crate::board::compile_for_board;
use crate::{Bundle, Error, Jit, Weights};

pub struct RunOptions {
    /// A file or a folder for each of the model's inputs, or one `.npz` file.
    pub input: Vec<PathBuf>,
    /// The file to write the outputs to, in place of returning them.
    pub output: Option<PathBuf>,
    /// The folder to write each layer's output into.
    pub dump_layers: Option<PathBuf>,
    /// How long all the samples may take.
    pub time_limit: Duration,
}

#[derive(Serialize)]
pub struct Run {
    /// It is `None` if the model ran in this process.
    pub board: Option<String>,
    /// The emulated board that ran in its place.
    pub stand_in: Option<String>,
    #[serde(serialize_with = "json::bundle")]
    pub bundle: Bundle,
    /// The list is empty if the outputs are in a file.
    pub samples: Vec<Sample>,
    pub output: Option<Saved>,
    /// The warnings about the input files.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub dump: Option<LayerDump>,
}

/// Compiles the model, and runs the samples in order. Without a board, they run in this process if they can.
pub fn run(subject: &Subject, options: &RunOptions, observer: Observer) -> Result<Run, Error> {
    let file = subject.resolve(&options.input, observer)?;
    options.dump_layers.iter().try_for_each(|folder| dump::check(folder, &file.sources))?;
    let output = options.output.as_deref().map(|path| OutputFile::new(path, &file.sources)).transpose()?;
    let compile_options = file.settings.compile_options();
    // Only a board's firmware links hooks, added objects and external weights.
    let needs_linking = options.dump_layers.is_some()
        || !compile_options.objects.is_empty()
        || compile_options.weights == Weights::External;
    let board = match subject.board()? {
        None if needs_linking => Some(Board::find("host").map_err(Error::other)?),
        given => given,
    };
    let emulation = board.map(|board| Emulation::new(board, options.time_limit, observer)).transpose()?;
    let model = file.read(observer)?;
    output.iter().try_for_each(|output| output.check_holds(&model))?;
    let inputs = samples::load_for(&model, &options.input, observer)?;

    let (bundle, dump, outcomes) = match &emulation {
        Some(emulation) => {
            let bundle = compile_for_board(&model, &emulation.board, compile_options)?;
            // The dump comes first, since the layers of a run that fails are the ones worth seeing.
            let dump = |folder| dump::dump_layers(&model, &bundle, emulation, &inputs.bytes, folder, observer);
            let dump = options.dump_layers.as_deref().map(dump).transpose()?;
            let outcomes = emulation.run(&bundle, &inputs.bytes)?;
            (bundle, dump, outcomes)
        }
        None => {
            let jit = Jit::new(&model, &compile_options)?;
            (jit.bundle().clone(), None, in_process(jit, inputs.bytes, options.time_limit)?)
        }
    };
    let board = emulation.map(|emulation| emulation.board);
    let save = |output: OutputFile| output.write(&bundle.contents.outputs, &outcomes, &model.files, observer);
    let output = output.map(save).transpose()?;
    let listed = if output.is_some() { &[] } else { &outcomes[..] };
    Ok(Run {
        stand_in: board.as_ref().and_then(|board| board.stand_in.clone()),
        board: board.map(|board| board.name),
        samples: listed.iter().map(|outcome| Sample::new(&bundle, outcome)).collect(),
        output,
        bundle,
        warnings: inputs.warnings,
        dump,
    })
}

/// Runs the samples in order. A model's loop may never end, so they run on a thread that can be left behind.
fn in_process(mut jit: Jit, samples: Vec<Vec<u8>>, time_limit: Duration) -> Result<Vec<Outcome>, Error> {
    let run = move |(index, sample): (usize, &Vec<u8>)| {
        let outputs = jit.run_joined(sample).map_err(|error| Error::other(format!("on sample {index}: {error}")))?;
        Ok(Outcome { outputs: outputs.into_iter().map(<[u8]>::to_vec).collect(), stack_used: 0, instructions: None })
    };
    let (sender, receiver) = mpsc::channel();
    let runner = thread::spawn(move || sender.send(samples.iter().enumerate().map(run).collect::<Result<_, Error>>()));
    match receiver.recv_timeout(time_limit) {
        Ok(outcomes) => outcomes,
        Err(RecvTimeoutError::Disconnected) => panic::resume_unwind(runner.join().expect_err("it sent nothing")),
        Err(RecvTimeoutError::Timeout) => {
            let seconds = time_limit.as_secs();
            Err(Error::other(format!("the samples had not ended after {seconds} s; --time-limit allows more")))
        }
    }
}
