//! `tinsmith profile`: the instructions of each layer, counted on QEMU.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use clap::Args;
use tinsmith::{Bundle, Model, Options, internal};
use tinsmith_board::Board;

use crate::costs::{self, Costs, Measurement, percent};
use crate::emulation::{Emulation, TimeLimit};
use crate::report::{self, grouped};
use crate::subject::Subject;
use crate::table::{Align, table};
use crate::{Outcome, json, noise, samples, trace};

#[derive(Args)]
pub struct Profile {
    #[command(flatten)]
    subject: Subject,
    /// A name from `tinsmith boards`, or a board's folder
    #[arg(long)]
    board: String,
    #[command(flatten)]
    counting: Counting,
    /// Also write each step to this file as a Chrome trace, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Counting {
    /// A .npy file for each of the model's inputs, in order. Its first sample is run [default: random values]
    #[arg(long, value_name = "FILE", requires = "board")]
    input: Vec<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

pub fn profile(arguments: Profile) -> Outcome {
    let board = Board::find(&arguments.board)?;
    let (file, options) = arguments.subject.resolve()?;
    let (model, outline) = costs::read_model(&file)?;
    let (bundle, measurement) = arguments.counting.measure(&model, board, options)?;
    if let Some(path) = &arguments.trace {
        let written = fs::write(path, trace::chrome_trace(&bundle, &measurement));
        written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    let costs = Costs::new(&outline, &bundle, Some(measurement));
    Ok(if arguments.json { json::document(&costs) } else { report::summary(&bundle) + &as_text(&costs) })
}

impl Counting {
    /// The total is that of the bundle itself, and the steps are those of a copy with hooks.
    pub fn measure(
        &self,
        model: &Model,
        board: Board,
        options: Options,
    ) -> Result<(Bundle, Measurement), Box<dyn Error>> {
        if !board.counts_instructions() {
            return Err(
                format!("{} cannot count instructions; choose a bare-metal board that QEMU runs", board.name).into()
            );
        }
        let graph = internal::graph(model);
        let samples = match self.input[..] {
            [] => noise::samples(graph, 1, 0),
            _ => samples::load(graph, &self.input)?.warn().bytes,
        };
        let emulation = Emulation::new(board, &self.time_limit)?;
        let bundle = internal::compile_for_board(model, &emulation.board, options)?;
        let instructions = emulation.run(&bundle, &samples[..1])?[0].instructions.expect("the board counts them");
        let profile = emulation.profile(&internal::with_hooks(model, &emulation.target, &bundle)?, &samples[0])?;
        Ok((bundle, Measurement { board: emulation.board, instructions, profile }))
    }
}

fn as_text(costs: &Costs) -> String {
    let total = costs.instructions.unwrap_or(0);
    let row = |name: &str, kernels: &[&str], steps: Option<u64>, instructions: Option<u64>, macs: u64| {
        let count = instructions.unwrap_or(0);
        [
            name.to_owned(),
            kernels.join(", "),
            steps.map(grouped).unwrap_or_default(),
            grouped(count),
            format!("{:.1}%", percent(count, total)),
            if macs == 0 { String::new() } else { grouped(macs) },
            if macs == 0 { String::new() } else { format!("{:.2}", count as f64 / macs as f64) },
        ]
    };
    let mut rows = vec![["layer", "kernel", "steps", "instructions", "share", "MACs", "per MAC"].map(String::from)];
    rows.extend(
        costs.layers.iter().map(|each| row(&each.name, &each.kernels, each.steps, each.instructions, each.macs)),
    );
    rows.push(row("moves", &[], costs.moves.steps, costs.moves.instructions, 0));
    rows.push(row("other", &[], None, costs.other.instructions, 0));
    rows.push(row("total", &[], None, costs.instructions, costs.macs));
    let (left, right, board) = (Align::Left, Align::Right, costs.machine().unwrap_or_default());
    let table = table([left, left, right, right, right, right, right], &rows);
    format!("\n{table}\ncounted on QEMU's {board}: these are instructions, not a chip's cycles\n")
}
