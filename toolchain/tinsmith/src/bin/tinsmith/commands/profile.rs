//! `tinsmith profile`.

use std::path::PathBuf;

use clap::Args;
use tinsmith::workflow::costs::{Costs, Layer, Line};
use tinsmith::workflow::profile::{ProfileOptions, profile};
use tinsmith::workflow::text::{grouped, macs_legend};
use tinsmith::workflow::{json, percent};

use super::Printout;
use crate::flags::{Counting, OnBoard};
use crate::table::{Align, table};
use crate::{progress, summary};

#[derive(Args)]
pub struct Arguments {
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

pub fn execute(Arguments { on_board, counting, trace, json }: Arguments) -> Printout {
    let options = ProfileOptions { input: counting.input, trace, time_limit: counting.time_limit.duration() };
    let profile = profile(&on_board.into_subject(), &options, &progress::show)?;
    Ok(if json { json::document(&profile) } else { summary::sizes(&profile.bundle) + &text(&profile.costs) })
}

fn text(costs: &Costs) -> String {
    let total = costs.instructions.unwrap_or(0);
    let row = |line: Line| {
        let count = line.instructions.unwrap_or(0);
        [
            "  ".repeat(line.depth) + &line.name.to_string(),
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
    let legend = macs_legend(costs.macs_exact);
    format!("\n{table}\n{legend}counted on QEMU's {board}: these are instructions, not a chip's cycles\n")
}
