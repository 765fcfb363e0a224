//! `tinsmith profile`: the instructions of each layer, counted on QEMU.

use std::path::PathBuf;

use clap::Args;
use tinsmith::internal;

use crate::costs::{Costs, Layer, Line};
use crate::counting::Counting;
use crate::numbers::{grouped, percent};
use crate::subject::OnBoard;
use crate::table::{Align, table};
use crate::{Outcome, json, summary, trace};

#[derive(Args)]
pub struct Profile {
    #[command(flatten)]
    on_board: OnBoard,
    #[command(flatten)]
    counting: Counting,
    /// Also write each step to this file as a Chrome trace, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn profile(arguments: Profile) -> Outcome {
    let board = arguments.on_board.board()?;
    let (mut file, options) = arguments.on_board.subject.resolve()?;
    file.sources.extend_from_slice(&arguments.counting.input);
    arguments.trace.iter().try_for_each(|path| trace::check(path, &file.sources))?;
    let (model, outline) = file.read_with_outline()?;
    let (bundle, measurement) = arguments.counting.measure(&model, board, options)?;
    if let Some(path) = &arguments.trace {
        trace::write(path, internal::model_sources(&model), &trace::chrome_trace(&bundle, &measurement))?;
    }
    let costs = Costs::new(&model, &outline, &bundle, Some(measurement));
    Ok(if arguments.json { json::document(&costs) } else { summary::text(&bundle) + &as_text(&costs) })
}

fn as_text(costs: &Costs) -> String {
    let total = costs.instructions.unwrap_or(0);
    let row = |line: Line| {
        let count = line.instructions.unwrap_or(0);
        [
            "  ".repeat(line.depth) + line.name,
            line.layer.kernels.join(", "),
            line.layer.steps.map(grouped).unwrap_or_default(),
            grouped(count),
            format!("{:.1}%", percent(count, total)),
            line.macs_text(),
            if line.macs == 0 || count == 0 {
                String::new()
            } else {
                format!("{:.2}", count as f64 / line.macs as f64)
            },
            line.note(),
        ]
    };
    let rest = [
        Layer { steps: costs.moves.steps, ..Layer::named("moves", costs.moves.instructions) },
        Layer::named("other", costs.other.instructions),
        Layer { macs: costs.macs, macs_exact: costs.macs_exact, ..Layer::named("total", costs.instructions) },
    ];
    let mut rows = vec![["layer", "kernel", "steps", "instructions", "share", "MACs", "per MAC", ""].map(String::from)];
    rows.extend(costs.layers.iter().chain(&rest).flat_map(Layer::lines).map(row));
    let (left, right, board) = (Align::Left, Align::Right, costs.machine().unwrap_or_default());
    let table = table([left, left, right, right, right, right, right, left], &rows);
    let legend = summary::macs_legend(costs.macs_exact);
    format!("\n{table}\n{legend}counted on QEMU's {board}: these are instructions, not a chip's cycles\n")
}
